#include "sdk/converter/graph/rewriter.hpp"

namespace ingot::converter {

Status Rewriter::rewrite(Graph& graph, const Rule& rule) {
  Rewriter rewriter(graph);
  for (const bool leaves : {true, false}) {
    for (ValueId id = 0; id < graph.size(); ++id) {
      const Node& node = graph[id];
      if (node.is_leaf() != leaves || (rewriter.reads(id) == 0 && !node.is<op::Input>())) continue;
      rewriter.set_scope(node.name);
      std::vector<ValueId> inputs;
      for (const ValueId input : node.inputs) inputs.push_back(rewriter.new_value(input));
      const ValueId replacement = leaves ? kNoValue : rule(rewriter, id, inputs);
      rewriter.new_values_[id] = replacement != kNoValue ? replacement : rewriter.copy(node, std::move(inputs));
      INGOT_TRY(rewriter.take_error());
    }
  }
  for (const ValueId id : graph.outputs) rewriter.output(graph[id].name, rewriter.new_value(id));
  INGOT_ASSIGN(graph, std::move(rewriter).finish());
  return {};
}

}  // namespace ingot::converter
