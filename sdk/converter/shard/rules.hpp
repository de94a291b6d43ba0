// How each kind of node can be split.
#pragma once

#include "sdk/converter/shard/marks.hpp"

namespace ingot::converter::shard {

// As in an einsum, axes with one label are split alike. A label that the result lacks is summed over, so splitting it
// leaves an addend on each rank. An axis labelled kWhole is never split, and a node with no rule has only those.
struct Rule {
  static constexpr int kLabels = kMaxRank + 1;

  std::vector<std::vector<int>> labels;  // by operand and axis: the inputs, and then the result

  const std::vector<int>& result() const { return labels.back(); }
  void keep_whole(int label);
};

// Of each node. The axes that one of the source's operators normalizes over stay whole in all its nodes.
std::vector<Rule> rules_of(const Graph& graph, const SourceNames& names);

// An input, which may be kNoValue, or past those the node itself.
inline ValueId operand_at(const Graph& graph, ValueId id, size_t index) {
  return index < graph[id].inputs.size() ? graph[id].inputs[index] : id;
}

}  // namespace ingot::converter::shard
