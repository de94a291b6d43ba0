// Where inference begins: a few tensors whose placement is given.
#pragma once

#include <tuple>

#include "sdk/converter/graph/source_names.hpp"
#include "sdk/converter/shard/request.hpp"

namespace ingot::converter::shard {

struct Span {
  Dim begin, count;
  bool operator==(const Span&) const = default;
  bool operator<(const Span& other) const { return std::tie(begin, count) < std::tie(other.begin, other.count); }
};

// For each coordinate along a mesh axis, what it holds of a tensor's axis.
using Cut = std::vector<std::vector<Span>>;

// In whole units, as even as can be, with the larger parts first.
Cut even_cut(const Dim& extent, int parts, int64_t unit = 1);

struct Mark {
  std::string name;
  ValueId value;
  Mapping mapping;
};

struct Marks {
  Mesh mesh;
  std::vector<Mark> tensors = {};
  std::map<std::pair<ValueId, int>, Cut> cuts = {};  // for axes that can't be cut just anywhere
  std::map<ValueId, int> table_owners = {};          // by a table's rows
  SourceNames names = {};
};

// Checks the user's marks, on a graph as it was imported.
Result<Marks> given_marks(const Graph& graph, const Request& request, SourceNames names);

// Refuses what automatic_marks() can't split. It takes a graph at any stage.
Status check_splittable(const Graph& graph, int ranks);
// For a folded graph: attention by heads, gated matmuls, the vocabulary, and embedding tables.
Marks automatic_marks(const Graph& graph, int ranks);

}  // namespace ingot::converter::shard
