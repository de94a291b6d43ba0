// GraphBuilder's nodes that become steps of their own, such as matmuls, convolutions and attention.
#include "sdk/converter/graph/builder.hpp"

namespace ingot::converter {
namespace {

constexpr ElementType kF32 = ElementType::f32;

// Returns the shape [batch, output sizes..., channels].
Shape image_shape(const Dim& batch, const std::vector<op::WindowAxis>& axes, const Dim& channels) {
  Shape shape = {batch};
  for (const op::WindowAxis& axis : axes) shape.push_back(axis.points);
  shape.push_back(channels);
  return shape;
}

}  // namespace

bool GraphBuilder::check_f32(std::initializer_list<ValueId> values, int least_rank) {
  for (const ValueId id : values) {
    if (!failed() && (graph_[id].type != kF32 || graph_[id].rank() < least_rank)) {
      refuse("it takes floats with ", least_rank, " axes or more, not ", name_of(graph_[id].type), " ",
             graph_.describe(graph_[id].shape));
    }
  }
  return !failed();
}

ValueId GraphBuilder::matmul(ValueId x, ValueId weights) {
  if (!check_f32({x, weights}, 1)) return kNoValue;
  const Shape right = graph_[weights].shape;
  Shape shape = graph_[x].shape;
  if (graph_[weights].origin != Origin::constants || right.size() != 2 || !expect_equal(shape.back(), right[1])) {
    return refuse("a matmul takes [..., K] and a constant [N, K], not ", graph_.describe(shape), " and ",
                  graph_.describe(right));
  }
  shape.back() = right[0];
  if (element_count(right) == 0) return fill(0, kF32, std::move(shape));
  return add_node(kF32, std::move(shape), {with_size(x, -1, right[1]), weights, kNoValue, kNoValue, kNoValue},
                  op::MatMul{{.precision_fixed = exact_}});
}

ValueId GraphBuilder::batch_matmul(ValueId left, ValueId right) {
  if (!check_f32({left, right}, 2)) return kNoValue;
  const Shape a = graph_[left].shape, b = graph_[right].shape;
  if (!expect_equal(a.back(), b.back()))
    return refuse("the rows of ", graph_.describe(a), " and of ", graph_.describe(b), " differ in length");
  Shape front(a.begin(), a.end() - 2);
  if (!join_shapes(front, {b.begin(), b.end() - 2})) return kNoValue;
  const Dim inner = front.empty() ? 1 : front.back();
  const Dim outer = front.empty() ? 1 : element_count(std::span(front).first(front.size() - 1));
  const Dim &rows = a[a.size() - 2], &columns = b[b.size() - 2], &depth = a.back();
  const auto with_front = [&](const Dim& height, const Dim& width) {
    Shape shape = front;
    shape.insert(shape.end(), {height, width});
    return shape;
  };
  if (depth == 0) return fill(0, kF32, with_front(rows, columns));
  const auto operand = [&](ValueId x, const Dim& height) {
    return reshape(broadcast(with_size(x, -1, depth), with_front(height, depth)), {outer, inner, height, depth});
  };
  return reshape(
      add_node(kF32, {outer, inner, rows, columns}, {operand(left, rows), operand(right, columns)}, op::BatchMatMul{}),
      with_front(rows, columns));
}

ValueId GraphBuilder::conv(ValueId x, ValueId weights, std::vector<op::WindowAxis> axes, int groups) {
  if (!check_f32({x, weights}, 2)) return kNoValue;
  const Shape filter = graph_[weights].shape;
  const Dim &width = filter.front(), &depth = filter.back();
  if (axes.size() > kMaxWindowAxes || filter.size() != axes.size() + 2 || filter.size() != graph_[x].shape.size() ||
      groups < 1 || !expect_equal(floor_div(width, groups) * groups, width) ||
      !expect_equal(graph_[x].shape.back(), depth * groups)) {
    return refuse("with channels last, weights of ", graph_.describe(filter), " in ", groups,
                  " groups don't suit an input of ", graph_.describe(graph_[x].shape));
  }
  Shape shape = image_shape(graph_[x].shape[0], axes, width);
  if (element_count(filter) == 0) return fill(0, kF32, std::move(shape));
  // Where each channel gives a few of its own, it is repeated, and the convolution is depthwise. As groups, they would
  // each fill only a little of a panel.
  const int64_t multiplier = depth == 1 && groups > 1 ? width.constant().value_or(0) / groups : 0;
  if (multiplier > 1 && multiplier <= kPanelRows / 2) {
    Shape repeated = graph_[x].shape, joined = repeated;
    repeated.back() = groups;
    joined.back() = width;
    repeated.emplace_back(1);
    x = reshape(with_size(x, -1, groups), repeated);
    repeated.back() = multiplier;
    return conv(reshape(broadcast(x, repeated), joined), weights, std::move(axes),
                groups * static_cast<int>(multiplier));
  }
  op::Conv conv{{}, std::move(axes), groups, depth == 1 && width == groups};
  conv.precision_fixed = exact_;
  weights = reshape(weights, {width, element_count(std::span(filter).subspan(1))});
  if (conv.depthwise) weights = transpose(weights, {1, 0});
  return add_node(kF32, std::move(shape), {with_size(x, -1, depth * groups), weights, kNoValue, kNoValue, kNoValue},
                  std::move(conv));
}

ValueId GraphBuilder::window(ValueId x, std::vector<op::WindowAxis> axes, Pooling pooling) {
  if (!check_f32({x}, 2)) return kNoValue;
  const Shape& input = graph_[x].shape;
  if (axes.size() > kMaxWindowAxes || input.size() != axes.size() + 2)
    return refuse("a window with ", axes.size(), " axes doesn't suit ", graph_.describe(input));
  Shape shape = image_shape(input[0], axes, input.back());
  return add_node(pooling == Pooling::arg_maximum ? ElementType::i32 : kF32, std::move(shape), {x},
                  op::Window{{}, std::move(axes), pooling});
}

// State is updated in place, and only the readers of the new version are ordered after the update. So the old version
// must have no other user.
bool GraphBuilder::claim_state(ValueId state) {
  if (!graph_[state].is_state() || read_states_.contains(state) || !updated_states_.insert(state).second)
    refuse("'", graph_[state].name, "' may be updated only once in a run, and before it is read");
  return !failed();
}

ValueId GraphBuilder::write_cache(ValueId cache, ValueId keys, ValueId values, const TokenPlaces& places) {
  if (!check_f32({keys, values}, 2) || !claim_state(cache)) return kNoValue;
  const Shape shape = graph_[cache].shape, rows = {graph_[places.positions].shape[0], shape[1] * shape[3]};
  if (graph_[keys].shape != rows || graph_[values].shape != rows) {
    return refuse("keys of ", graph_.describe(graph_[keys].shape), " and values of ",
                  graph_.describe(graph_[values].shape), " don't suit a cache of ", graph_.describe(shape));
  }
  return add_node(kF32, shape, {keys, places.slots, places.positions, cache, kNoValue, kNoValue, values, kNoValue},
                  op::CacheWrite{{{}, places.span}});
}

ValueId GraphBuilder::attend_to_cache(ValueId queries, ValueId cache, const TokenPlaces& places,
                                      const op::Scoring& scoring) {
  if (!check_f32({queries}, 2)) return kNoValue;
  const Shape rows = graph_[queries].shape, shape = graph_[cache].shape;
  if (updated_states_.contains(cache)) return refuse("it reads '", graph_[cache].name, "' as it was before its update");
  if (rows.size() != 2 || rows[0] != graph_[places.positions].shape[0] || !rows[1].divided_by(shape[1] * shape[3]))
    return refuse("queries of ", graph_.describe(rows), " don't suit a cache of ", graph_.describe(shape));
  read_states_.insert(cache);
  return add_node(kF32, rows, {queries, places.slots, places.positions, cache, kNoValue, kNoValue},
                  op::CachedAttend{{{}, places.span}, scoring});
}

ValueId GraphBuilder::causal_conv(ValueId state, ValueId x, ValueId weights, const TokenPlaces& places) {
  if (!check_f32({x, weights}, 2) || !claim_state(state)) return kNoValue;
  const Shape rows = graph_[x].shape, taps = graph_[weights].shape, shape = graph_[state].shape;
  if (shape.size() != 4 || taps != Shape{shape[2], shape[3]} ||
      rows != Shape{graph_[places.positions].shape[0], shape[3]}) {
    return refuse("an input of ", graph_.describe(rows), " and weights of ", graph_.describe(taps),
                  " don't suit a state of ", graph_.describe(shape));
  }
  return add_node(kF32, rows, {x, places.slots, places.positions, state, weights}, op::CausalConv{});
}

}  // namespace ingot::converter
