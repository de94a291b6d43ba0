// Operators that cut tensors, join them and pad them.
#include <algorithm>

#include "sdk/converter/import/onnx/integers.hpp"
#include "sdk/converter/import/onnx/operators/table.hpp"

namespace ingot::converter::onnx {
namespace {

Shape as_sizes(const std::vector<int64_t>& numbers) { return {numbers.begin(), numbers.end()}; }

// Reads sizes from an attribute in older opsets, and from an input in newer ones.
Shape moved_sizes(Call& call, std::string_view attribute, size_t index) {
  return call.has(index) ? call.sizes(index, concat("its ", attribute))
                         : as_sizes(call.need<std::vector<int64_t>>(attribute));
}

// A place on an axis, counted from the end if it is negative, and kept from `low` to `high`.
Dim slice_bound(const Dim& given, const Dim& length, const Dim& low, const Dim& high) {
  const int64_t fixed = given.constant().value_or(0);
  if (fixed >= INT32_MAX || fixed <= -INT32_MAX) return fixed > 0 ? high : min(low, high);
  const Dim negative = min(max(0 - given, 0), 1);
  return min(max(given + length * negative, low), high);
}

// Returns n if `end` is spelled as `start` + n.
std::optional<long double> distance_between(const Value& start, const Value& end) {
  const Graph& graph = start.builder().graph();
  const Node& sum = graph[graph.behind_reshapes(end.id())];
  for (size_t side = 0; sum.applies(Opcode::add) && side < 2; ++side) {
    if (graph.behind_reshapes(sum.inputs[side]) == graph.behind_reshapes(start.id()))
      return start.at(sum.inputs[1 - side]).number();
  }
  return std::nullopt;
}

// A slice of a fixed length at a place that only the run knows, as a loop's body takes one. Its size can't shrink, so
// the run fails if it passes an end of the axis.
std::optional<Value> moving_slice(Call& call) {
  if (!call.has(2) || call.input(1).count() != 1 || call.input(1).node().origin != Origin::data) return std::nullopt;
  const std::optional<long double> length = distance_between(call.input(1), call.input(2));
  if (!length || *length < 1 || *length > INT32_MAX) return std::nullopt;
  if (call.has(4) && call.numbers(4, "its steps") != std::vector<int64_t>{1}) return std::nullopt;
  const std::vector<int64_t> axes = call.moved_list("axes", 3).value_or(std::vector<int64_t>{0});
  if (axes.size() != 1) return std::nullopt;
  const Value x = call.input(), start = as_index(call.input(1));
  const int axis = x.axis(axes[0]);
  const auto count = static_cast<int64_t>(*length);
  // A negative start counts from the end, and then so must the end.
  const Value first = select(less(start, -count), start + x.size(axis), start);
  return x.take(axis, first + x.counting(count));
}

void import_slice(Call& call) {
  if (const std::optional<Value> moving = moving_slice(call)) return call.give(*moving);
  Value x = call.input();
  const Shape starts = moved_sizes(call, "starts", 1), ends = moved_sizes(call, "ends", 2);
  const auto listed = call.moved_list("axes", 3);
  const std::vector<int> axes = listed ? x.axes(*listed) : axes_between(0, static_cast<int>(starts.size()));
  const auto steps = call.has(4) ? call.numbers(4, "its steps") : std::vector<int64_t>(starts.size(), 1);
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    refuse("its starts, ends, axes and steps differ in length");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t step = std::clamp<int64_t>(steps[i], -INT32_MAX, INT32_MAX);
    if (step == 0) refuse("a step is 0");
    const Dim length = x.size(axes[i]), high = step > 0 ? length : length - 1;
    const Dim start = slice_bound(starts[i], length, 0, high),
              end = slice_bound(ends[i], length, step > 0 ? 0 : -1, high);
    x = x.inner_slice(axes[i], start, max(ceil_div(step > 0 ? end - start : start - end, std::abs(step)), 0), step);
  }
  call.give(x);
}

void import_split(Call& call) {
  const Value x = call.input();
  const int axis = x.axis(call.integer("axis", 0));
  const auto parts = static_cast<int64_t>(call.output_count());
  call.only("num_outputs", parts);
  Shape lengths(parts, ceil_div(x.size(axis), parts));
  if (call.opset() >= 18) lengths.back() = x.size(axis) - lengths[0] * (parts - 1);  // the last may be short
  if (call.has(1) || call.find<std::vector<int64_t>>("split")) lengths = moved_sizes(call, "split", 1);
  if (std::ssize(lengths) != parts) refuse("it has ", lengths.size(), " lengths for ", parts, " outputs");
  Dim start = 0;
  for (int64_t part = 0; part < parts; start = start + lengths[part++])
    call.give(x.inner_slice(axis, start, lengths[part]), part);
  x.expect_equal(start, x.size(axis), "its parts don't add up to the whole");
}

// Returns, for each point of a padded axis, the index of the input point that it copies.
Value padding_source(const Value& x, int axis, const Dim& before, const Dim& after, std::string_view mode) {
  const Dim length = x.size(axis), period = mode == "wrap" ? length : max(length * 2 - 2, 1);
  x.expect_at_most(1, length, "it pads an axis that is empty");
  const Value place = x.counting(before + length + after) - before;
  if (mode == "edge") return clamp(place, 0, length - 1);
  const Value rest = place - place / period * period, turned = select(less(rest, 0), rest + period, rest);
  return mode == "wrap" ? turned : minimum(turned, period - turned);
}

// Pads an axis with slices of itself, which are copied much faster than single elements are gathered. Returns nothing
// unless the sizes show that the padding is one such slice on each side.
std::optional<Value> padded_by_slices(const Value& x, int axis, const Dim& before, const Dim& after,
                                      std::string_view mode) {
  const Dim length = x.size(axis);
  if (!before.constant() || !after.constant()) return std::nullopt;
  const Dim least = mode == "edge" ? 1 : max(before, after) + (mode == "reflect" ? 1 : 0);
  if (!(length - least).never_negative()) return std::nullopt;
  const auto margin = [&](const Dim& count, bool leading) {
    if (mode == "wrap") return x.inner_slice(axis, leading ? length - count : 0, count);
    if (mode == "reflect") return x.inner_slice(axis, leading ? 1 : length - 1 - count, count).reversed(axis);
    Shape shape = x.shape();
    shape[axis] = count;
    return x.inner_slice(axis, leading ? 0 : length - 1, 1).broadcast(shape);
  };
  std::vector<Value> parts = {x};
  if (before != 0) parts.insert(parts.begin(), margin(before, true));
  if (after != 0) parts.push_back(margin(after, false));
  return concatenate(parts, axis);
}

void import_pad(Call& call) {
  Value x = call.input();
  const std::string mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Shape pads = moved_sizes(call, "pads", 1);
  const Value value =
      call.has(2) && call.input(2).count() != 0 ? call.input(2).reshape({}) : x.fill(call.real("value", 0));
  const std::vector<int> axes = call.has(3) ? x.axes(call.numbers(3, "its axes")) : axes_between(0, x.rank());
  if (pads.size() != 2 * axes.size()) refuse("it has ", pads.size(), " pads for ", axes.size(), " axes");
  for (size_t i = 0; i < axes.size(); ++i) {
    const int axis = axes[i];
    const Dim &first = pads[i], &last = pads[axes.size() + i], before = max(first, 0), after = max(last, 0);
    const Dim padded = x.size(axis) + first + last, cut = before - first;
    if (mode == "constant") {  // a crop may reach into the other side's padding
      x = x.pad(axis, before, after, value).inner_slice(axis, cut, padded);
      continue;
    }
    x = x.inner_slice(axis, cut, padded - before - after);
    if (before == 0 && after == 0) continue;
    const std::optional<Value> sliced = padded_by_slices(x, axis, before, after, mode);
    x = sliced ? *sliced : x.take(axis, padding_source(x, axis, before, after, mode));
  }
  call.give(x);
}

void import_triangle(Call& call) {
  const Value x = call.input().with_rank(2);
  const Value diagonal = x.counting(x.size(-1)) - x.counting(x.size(-2), 1);
  const Value k = call.has(1) ? as_index(call.input(1)).reshape({}) : diagonal.fill(0);
  call.give(select(call.flag("upper", true) ? less(diagonal, k) : less(k, diagonal), 0, x));
}

}  // namespace

Operators slicing_operators() {
  return {{"Concat",
           [](Call& call) { call.give(concatenate(call.inputs(), call.input().axis(call.need<int64_t>("axis")))); }},
          {"Pad", import_pad},
          {"Slice", import_slice},
          {"Split", import_split},
          {"Trilu", import_triangle}};
}

}  // namespace ingot::converter::onnx
