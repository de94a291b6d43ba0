#include "sdk/converter/calibrate/layer.hpp"

#include <algorithm>
#include <set>

#include "sdk/converter/quantize/quantize.hpp"

namespace ingot::converter {

namespace {

// Returns the values that a convolution with padding reads.
std::set<ValueId> padded_inputs(const Graph& graph) {
  const auto pads = [](const op::WindowAxis& axis) { return axis.before != 0 || axis.after != 0; };
  std::set<ValueId> inputs;
  for (const Node& node : graph.nodes) {
    if (node.is<op::Conv>() && std::ranges::any_of(node.as<op::Conv>()->axes, pads))
      inputs.insert(node.inputs[op::Product::kInput]);
  }
  return inputs;
}

}  // namespace

std::vector<Layer> find_layers(const Graph& graph, const Precision& precision, bool static_activations) {
  const std::vector<int> reads = graph.count_reads();
  std::vector<int> lookups(graph.size());
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (reads[id] > 0 && graph[id].is<op::Gather>()) ++lookups[graph[id].inputs[0]];
  }
  const std::set<ValueId> padded = padded_inputs(graph);
  std::vector<Layer> layers;
  for (ValueId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (reads[id] == 0 || !packs_weights(graph, node) || node.product().precision_fixed || node.origin != Origin::data)
      continue;
    const ValueId weights = node.inputs[op::Product::kWeights];
    const Node& matrix = graph[weights];
    const int64_t depth = *matrix.shape[1].constant();
    const std::optional<int64_t> channels = graph[node.inputs[op::Product::kInput]].shape.back().constant();
    if (!channels || depth > kWholeRow || reads[weights] != 1 + lookups[weights] ||
        (keeps_codes(precision, matrix) && !static_activations))
      continue;
    const Node& input = graph[node.inputs[op::Product::kInput]];
    const bool follows_product = input.is_product() && !input.is_gated() && node.inputs[op::Product::kNorm] == kNoValue;
    const int64_t groups = node.is<op::Conv>() ? node.as<op::Conv>()->groups : 1;
    layers.push_back({id, matrix.as<op::Constant>()->data, *matrix.shape[0].constant(), depth, *channels / groups,
                      groups, node.is<op::Conv>(), lookups[weights] > 0, follows_product,
                      padded.contains(node.inputs[op::Product::kInput])});
  }
  return layers;
}

}  // namespace ingot::converter
