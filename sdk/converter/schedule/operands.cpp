#include "sdk/converter/schedule/operands.hpp"

#include "sdk/converter/schedule/index_space.hpp"

namespace ingot::converter {
namespace {

// Returns the address at which a view reads its input, for its own point at `address`.
std::optional<Index> address_in_input(const Graph& graph, const Node& view, const Index& address, IndexSpace& space) {
  if (view.only_reshapes()) return address;
  if (!view.is<op::Transpose, op::Slice, op::Broadcast>()) return std::nullopt;
  const std::optional<Coordinates> at = space.unflatten(address, view.shape);
  if (!at) return std::nullopt;
  return flatten(source_point(graph, view, *at), graph[view.inputs[0]].shape);
}

// Looks through as many views behind `id` as can be expressed as strides.
Operand strided(const Graph& graph, ValueId id, bool any_last_stride) {
  const Shape& shape = graph[id].shape;
  std::vector<IndexSpace::Axis> axes;
  Coordinates at;
  for (const Dim& size : shape) {
    at.push_back(size == 1 ? Index() : Index::of(static_cast<int>(axes.size())));
    axes.push_back({size});
  }
  IndexSpace space(axes);
  Operand best;
  for (std::optional<Index> address = flatten(at, shape); address; id = graph[id].inputs[0]) {
    Operand operand{id, address->offset, std::vector<Dim>(shape.size())};
    bool suits = true;
    for (const auto& [axis, stride] : address->terms) {
      operand.strides[axis] = stride;
      suits = suits && stride.never_negative();
    }
    suits = suits && (any_last_stride || shape.back() == 1 || operand.strides.back() == 1);
    if (suits || best.value == kNoValue || (best.strides == operand.strides && best.offset == operand.offset))
      best = std::move(operand);
    address = address_in_input(graph, graph[id], *address, space);
    if (!address) break;
  }
  return best;
}

}  // namespace

Operand operand_of(const Graph& graph, const Node& step, size_t input) {
  const ValueId id = step.inputs[input];
  if (id == kNoValue) return {};
  if (step.is<op::BatchMatMul>() && input != op::BatchMatMul::kCoding)
    return strided(graph, id, input == op::BatchMatMul::kRight);
  if (step.is<op::Attend>() && input != op::Attend::kCoding) return strided(graph, id, input >= op::Attend::kMask);
  if (step.is<op::CacheWrite, op::CachedAttend>() &&
      (input == op::CacheAccess::kHeads || input == op::CacheWrite::kValues))
    return strided(graph, id, false);
  // A product's weights are packed by their shape, so reshapes of them aren't looked through.
  return {step.is_product() && input == op::Product::kWeights ? id : graph.behind_reshapes(id)};
}

}  // namespace ingot::converter
