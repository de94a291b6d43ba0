#include <algorithm>
#include <numeric>

#include "sdk/converter/graph/rewriter.hpp"
#include "sdk/converter/passes/passes.hpp"

namespace ingot::converter {
namespace {

using Order = std::vector<int>;

Order inverse_of(const Order& order) {
  Order inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

// Returns whether a value is available in another axis order at no cost.
bool turns_freely(const Graph& graph, ValueId id, const Order& order) {
  const Node& node = graph[id];
  if (const auto* transpose = node.as<op::Transpose>()) return transpose->order == order || node.only_reshapes();
  if (node.is<op::Cast>()) return graph[node.inputs[0]].is<op::Input>();
  const auto varies = [](const Dim& size) { return size != 1; };
  return node.origin != Origin::data || node.is<op::Input, op::Broadcast>() ||
         std::count_if(node.shape.begin(), node.shape.end(), varies) <= 1;
}

// Rewrites f(transpose(x), y) as transpose(f(x, y transposed back)).
ValueId sink(Rewriter& r, ValueId id, const std::vector<ValueId>& inputs) {
  const Node& node = r.old()[id];
  const Graph& graph = r.graph();
  if (!node.is<op::Elementwise, op::Cast, op::Reduce, op::Slice, op::Concat>() || node.origin != Origin::data)
    return kNoValue;
  const auto leader = std::find_if(inputs.begin(), inputs.end(), [&](ValueId x) {
    return graph[x].is<op::Transpose>() && graph[x].origin == Origin::data;
  });
  if (leader == inputs.end()) return kNoValue;
  const Order order = graph[*leader].as<op::Transpose>()->order, back = inverse_of(order);
  if (!std::all_of(inputs.begin(), inputs.end(), [&](ValueId x) { return turns_freely(graph, x, order); }))
    return kNoValue;

  Node turned = node;
  for (int axis = 0; axis < node.rank(); ++axis) turned.shape[order[axis]] = node.shape[axis];
  for (size_t i = 0; i < inputs.size(); ++i) turned.inputs[i] = r.transpose(inputs[i], back);
  if (auto* slice = turned.as<op::Slice>()) slice->axis = order[slice->axis];
  if (auto* joined = turned.as<op::Concat>()) joined->axis = order[joined->axis];
  if (auto* reduce = turned.as<op::Reduce>()) {
    for (int& axis : reduce->axes) axis = order[axis];
    std::sort(reduce->axes.begin(), reduce->axes.end());
  }
  return r.transpose(r.copy(turned, turned.inputs), order);
}

// Rewrites channels_first(pool(channels_last(x))) as a pooling of images with one channel. The CPU's vectors then lie
// along a line, which needs a stride of 1 there.
ValueId pool_planes(Rewriter& r, ValueId id, const std::vector<ValueId>& inputs) {
  const Node& node = r.old()[id];
  if (!node.is<op::Transpose>() || !r.has_one_reader(node.inputs[0])) return kNoValue;
  const Node pooled = r.graph()[inputs[0]];
  const auto* window = pooled.as<op::Window>();
  if (window == nullptr || window->axes.back().stride != 1 || window->pooling == Pooling::arg_maximum) return kNoValue;
  Order channels_last(node.rank());
  std::iota(channels_last.begin(), channels_last.end(), 0);
  std::rotate(channels_last.begin() + 1, channels_last.begin() + 2, channels_last.end());
  const Node image = r.graph()[pooled.inputs[0]];
  if (node.as<op::Transpose>()->order != inverse_of(channels_last) || !image.is<op::Transpose>() ||
      image.as<op::Transpose>()->order != channels_last)
    return kNoValue;
  Shape planes = image.shape;
  planes[0] = planes[0] * std::exchange(planes.back(), 1);
  return r.reshape(r.window(r.reshape(image.inputs[0], planes), window->axes, window->pooling), node.shape);
}

}  // namespace

Status sink_transposes(Graph& graph) {
  INGOT_TRY(Rewriter::rewrite(graph, sink));
  return std::ranges::any_of(graph.nodes, &Node::is<op::Window>) ? Rewriter::rewrite(graph, pool_planes) : Status();
}

}  // namespace ingot::converter
