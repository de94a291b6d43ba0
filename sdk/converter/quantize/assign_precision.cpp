#include <set>

#include "sdk/converter/quantize/quantize.hpp"

namespace ingot::converter {
namespace {

// Each group's rows begin a panel.
void pad_groups(Graph& graph, ValueId id) {
  const Node weights = graph[graph[id].inputs[op::Product::kWeights]];
  const int64_t groups = graph[id].as<op::Conv>()->groups, depth = *weights.shape[1].constant();
  const int64_t rows = *weights.shape[0].constant() / groups, padded = round_up(rows, kPanelRows);
  if (groups == 1 || rows == padded) return;
  ConstantData data;
  for (int64_t group = 0; group < groups; ++group) {
    data.append(weights.as<op::Constant>()->data, group * rows * depth, rows * depth);
    data.append(ConstantData::zeros((padded - rows) * depth));
  }
  const ValueId copy = graph.add_constant(weights.name, weights.type, {groups * padded, depth}, std::move(data));
  graph[id].inputs[op::Product::kWeights] = copy;
}

void store_as(op::Constant& constant, const std::optional<ElementType>& type) {
  constant.stored_type = type.value_or(constant.data.exact_type());
  constant.may_be_infinite = constant.may_be_infinite && (!type || type == ElementType::f32);
}

}  // namespace

bool packs_weights(const Graph& graph, const Node& node) {
  return node.is_product() && graph[node.inputs[op::Product::kWeights]].is<op::Constant>() &&
         !(node.is<op::Conv>() && node.as<op::Conv>()->depthwise);
}

void assign_precision(Graph& graph, const Precision& precision) {
  const std::vector<int> reads = graph.count_reads();
  const ValueId count = graph.size();
  std::vector<int> lookups(count);
  std::set<ValueId> integer_weights;
  for (ValueId id = 0; id < count; ++id) {
    if (reads[id] > 0 && graph[id].is<op::Conv>() && packs_weights(graph, graph[id])) pad_groups(graph, id);
    Node& node = graph[id];
    if (reads[id] == 0) continue;
    if (node.is<op::Cache>()) node.type = precision.cache;
    if (const auto* gather = node.as<op::Gather>(); gather != nullptr && gather->axis == 0) ++lookups[node.inputs[0]];
    const bool exact =
        node.is<op::MatMul>() ? node.as<op::MatMul>()->exact : node.is<op::Conv>() && node.as<op::Conv>()->exact;
    if (exact) integer_weights.insert(node.inputs[op::Product::kWeights]);
    if (packs_weights(graph, node)) {
      auto& weights = *graph[node.inputs[op::Product::kWeights]].as<op::Constant>();
      store_as(weights, precision.weights);
      weights.layout = Layout::panels;
      weights.may_be_infinite = false;
    }
  }
  for (ValueId id = 0; id < count; ++id) {
    Node& node = graph[id];
    if (integer_weights.contains(id) && node.is<op::Constant>()) store_as(*node.as<op::Constant>(), std::nullopt);
    if (node.is<op::MatMul>() && !integer_weights.contains(node.inputs[op::Product::kWeights]))
      node.as<op::MatMul>()->activation_block = precision.activation_block;
    const bool table = node.is<op::Constant>() && node.type == ElementType::f32 && node.rank() == 2 && reads[id] > 0 &&
                       lookups[id] == reads[id];
    if (table) store_as(*node.as<op::Constant>(), precision.weights);
  }
}

}  // namespace ingot::converter
