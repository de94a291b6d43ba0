// Rebuilds a graph node by node, for the passes that add nodes. A node is dropped unless an output or an update of
// state depends on it.
#pragma once

#include <algorithm>

#include "sdk/converter/graph/builder.hpp"

namespace ingot::converter {

class Rewriter : public GraphBuilder {
 public:
  // Returns the new value for a node of the old graph, or kNoValue to copy the node unchanged. `inputs` already belong
  // to the new graph.
  using Rule = std::function<ValueId(Rewriter& rewriter, ValueId old_id, const std::vector<ValueId>& inputs)>;
  static Status rewrite(Graph& graph, const Rule& rule);

  const Graph& old() const { return old_; }
  bool has_one_reader(ValueId old_id) const { return reads_[old_id] == 1; }
  bool have_one_reader(const std::vector<ValueId>& old_ids) const {
    return std::ranges::all_of(old_ids, [&](ValueId id) { return has_one_reader(id); });
  }
  int reads(ValueId old_id) const { return reads_[old_id]; }
  ValueId new_value(ValueId old_id) const { return old_id == kNoValue ? kNoValue : new_values_[old_id]; }

 private:
  explicit Rewriter(const Graph& old)
      : GraphBuilder(with_sizes_of(old)),
        old_(old),
        reads_(old.count_reads()),
        new_values_(old.nodes.size(), kNoValue) {}

  const Graph& old_;
  std::vector<int> reads_;
  std::vector<ValueId> new_values_;
};

}  // namespace ingot::converter
