#include <algorithm>

#include "sdk/converter/shard/marks.hpp"

namespace ingot::converter::shard {
namespace {

using op::Attention;
using op::Product;

// An output of codes, or of rows that aren't pooled, is no sum of the ranks' parts.
bool has_tables_to_deal(const Node& node) {
  return node.is<op::EmbeddingBag>() && is_float(node.type) && !node.as<op::EmbeddingBag>()->step.unpooled;
}

void mark(const Graph& graph, ValueId id, int axis, Marks& marks) {
  Mapping mapping(graph[id].rank(), kWhole);
  mapping[axis] = 0;
  marks.tensors.push_back({graph[id].name, id, mapping});
}

// A rank has whole groups of heads. With more ranks than groups, several share a group, and each keeps its keys.
void mark_heads(const Graph& graph, ValueId id, Marks& marks) {
  const Node& node = graph[id];
  const Shape& cache = graph[node.inputs[Attention::kCache]].shape;
  const int ranks = marks.mesh.ranks(), heads = node.as<Attention>()->heads,
            groups = static_cast<int>(*cache[1].constant());
  const int group = heads / groups;
  Cut &qkv = marks.cuts[{node.inputs[Attention::kQkv], 1}], &kept = marks.cuts[{node.inputs[Attention::kCache], 1}],
      &result = marks.cuts[{id, 1}];
  const auto give = [&](const Span& queries, const Span& keys) {
    const auto columns = [&](const Span& span, int before) {
      return Span{(span.begin + before) * cache[3], span.count * cache[3]};
    };
    qkv.push_back({columns(queries, 0), columns(keys, heads), columns(keys, heads + groups)});
    kept.push_back({keys});
    result.push_back({columns(queries, 0)});
  };
  const Cut parts = even_cut(std::max(groups, ranks), std::min(groups, ranks));
  for (int index = 0; index < std::ssize(parts); ++index) {
    const Span& part = parts[index][0];
    if (ranks <= groups) {
      give({part.begin * group, part.count * group}, part);
      continue;
    }
    for (const auto& share : even_cut(group, static_cast<int>(*part.count.constant())))
      give({share[0].begin + int64_t{index} * group, share[0].count}, {index, 1});
  }
  mark(graph, id, 1, marks);
}

// Its weights alternate between panels of gates and of values. Whole blocks of activations round as they did.
void mark_gate(const Graph& graph, ValueId id, Marks& marks) {
  const Node& node = graph[id];
  const int64_t width = *node.shape.back().constant(), ranks = marks.mesh.ranks();
  if (ceil_div(width, kPanelRows) < ranks) return;
  Cut cut = even_cut(width, marks.mesh.ranks(), width >= 256 * ranks ? 64 : kPanelRows);
  marks.cuts[{id, node.rank() - 1}] = cut;
  for (auto& part : cut) part[0] = {part[0].begin * 2, 2 * round_up(*part[0].count.constant(), kPanelRows)};
  for (const ValueId rows : {node.inputs[Product::kWeights], node.inputs[Product::kBias]}) {
    if (rows != kNoValue) marks.cuts[{rows, 0}] = cut;
  }
  mark(graph, id, node.rank() - 1, marks);
}

// The largest first, each to the rank that has least.
void deal_tables(const Graph& graph, std::vector<ValueId> tables, Marks& marks) {
  const auto bytes_of = [&](ValueId id) { return *element_count(graph[id].shape).constant(); };
  std::stable_sort(tables.begin(), tables.end(), [&](ValueId a, ValueId b) { return bytes_of(a) > bytes_of(b); });
  std::vector<int64_t> loads(marks.mesh.ranks());
  for (const ValueId id : tables) {
    const auto least = std::min_element(loads.begin(), loads.end());
    if (marks.table_owners.emplace(id, least - loads.begin()).second) *least += bytes_of(id);
  }
}

}  // namespace

Status check_splittable(const Graph& graph, int ranks) {
  bool splits = false;
  for (const Node& node : graph.nodes) {
    splits = splits || node.is<Attention>() || has_tables_to_deal(node);
    if (node.is<Attention>() && node.as<Attention>()->heads < ranks)
      return error(Code::invalid_argument, "the model has ", node.as<Attention>()->heads,
                   " heads, which can't be split over ", ranks, " ranks");
  }
  if (splits) return {};
  return error(
      Code::invalid_argument,
      "the model is no decoder, and has no pooled tables with a float output. Say what to split with --shard.");
}

Marks automatic_marks(const Graph& graph, int ranks) {
  Marks marks{{{ranks}}};
  const std::vector<int> reads = graph.count_reads();
  const bool is_decoder =
      std::any_of(graph.nodes.begin(), graph.nodes.end(), [](const Node& n) { return n.is<Attention>(); });
  std::vector<ValueId> tables;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (reads[id] == 0) continue;
    if (node.is_leaf() || node.is_own_step()) marks.names.tensors.emplace(node.name, id);
    if (has_tables_to_deal(node)) {
      for (const auto& table : node.as<op::EmbeddingBag>()->step.tables) tables.push_back(node.inputs[table.rows]);
    }
    if (!is_decoder) continue;
    if (node.is<Attention>()) mark_heads(graph, id, marks);
    if (node.is<op::MatMul>() && node.as<op::MatMul>()->gate != Gate::none) mark_gate(graph, id, marks);
    if (node.is<op::Gather>() && graph[node.inputs[0]].is<op::Constant>()) mark(graph, node.inputs[0], 0, marks);
  }
  if (is_decoder) mark(graph, graph.outputs[0], 1, marks);
  deal_tables(graph, std::move(tables), marks);
  return marks;
}

}  // namespace ingot::converter::shard
