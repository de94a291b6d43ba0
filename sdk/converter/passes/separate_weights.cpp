#include "sdk/converter/passes/passes.hpp"
#include "sdk/converter/quantize/quantize.hpp"

namespace ingot::converter {
namespace {

bool can_read_packed(const Graph& graph, const Node& reader, size_t input) {
  const auto* gather = reader.as<op::Gather>();
  if (gather != nullptr) return gather->axis == 0;
  return input == op::Product::kWeights && packs_weights(graph, reader);
}

}  // namespace

void separate_weights(Graph& graph) {
  const std::vector<int> reads = graph.count_reads();
  const ValueId count = graph.size();
  std::map<ValueId, ValueId> copies;  // of each packed matrix, once one is needed
  for (ValueId id = 0; id < count; ++id) {
    if (reads[id] > 0 && packs_weights(graph, graph[id])) copies[graph[id].inputs[op::Product::kWeights]] = kNoValue;
  }
  for (ValueId id = 0; id < count; ++id) {
    for (size_t input = 0; reads[id] > 0 && input < graph[id].inputs.size(); ++input) {
      const auto copy = copies.find(graph[id].inputs[input]);
      if (copy == copies.end() || can_read_packed(graph, graph[id], input)) continue;
      if (copy->second == kNoValue) copy->second = graph.add(graph[copy->first]);
      graph[id].inputs[input] = copy->second;
    }
  }
}

}  // namespace ingot::converter
