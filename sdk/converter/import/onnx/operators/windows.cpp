// Convolution and pooling. ONNX has channels first and the kernels have them last, so each is wrapped in transposes,
// which a pass then cancels.
#include "sdk/converter/import/onnx/coded_product.hpp"
#include "sdk/converter/import/onnx/integers.hpp"
#include "sdk/converter/import/onnx/operators/formulas.hpp"
#include "sdk/converter/import/onnx/operators/table.hpp"

namespace ingot::converter::onnx {
namespace {

using WindowAxes = std::vector<op::WindowAxis>;

Value channels_last(const Value& x) { return x.with_rank(3, kMaxWindowAxes + 2).move_axis(1, -1); }
Value channels_first(const Value& x) { return x.move_axis(-1, 1); }

std::vector<int64_t> window_list(Call& call, std::string_view attribute, size_t length, int64_t least) {
  auto list = call.find<std::vector<int64_t>>(attribute).value_or(std::vector<int64_t>());
  if (list.empty()) return std::vector<int64_t>(length, least);  // NOLINT(modernize-return-braced-init-list)
  for (const int64_t value : list) {
    if (list.size() != length || value < least || value > (1 << 24))
      refuse(attribute, " = ", shape_text(list), " doesn't suit ", call.input().describe());
  }
  return list;
}

std::string auto_pad(Call& call) {
  return call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
}

Dim span_of(const op::WindowAxis& axis) { return (axis.taps - 1) * axis.dilation + 1; }

// Splits the total padding between the two sides. If it is odd, the extra cell goes at the end (`upper`) or at the
// start.
void share_padding(op::WindowAxis& axis, const Dim& total, bool upper) {
  axis.before = floor_div(max(total, 0) + (upper ? 0 : 1), 2);
  axis.after = max(total, 0) - axis.before;
}

// Reads the window's attributes. The output sizes (`points`) are not set yet.
WindowAxes declared_window(Call& call, const Shape& taps) {
  const size_t count = taps.size();
  const auto strides = window_list(call, "strides", count, 1), dilations = window_list(call, "dilations", count, 1),
             pads = window_list(call, "pads", 2 * count, 0);
  const bool padded = auto_pad(call) != "VALID";
  WindowAxes axes;
  for (size_t i = 0; i < count; ++i)
    axes.push_back({0, taps[i], padded ? pads[i] : 0, padded ? pads[count + i] : 0, static_cast<int>(strides[i]),
                    static_cast<int>(dilations[i])});
  return axes;
}

WindowAxes sliding_window(Call& call, const Value& x, const Shape& taps, bool rounds_up) {
  const std::string mode = auto_pad(call);
  WindowAxes axes = declared_window(call, taps);
  for (int i = 0; i < std::ssize(axes); ++i) {
    op::WindowAxis& axis = axes[i];
    const Dim extent = x.size(2 + i), room = extent + axis.before + axis.after - span_of(axis);
    if (mode.starts_with("SAME")) {
      axis.points = ceil_div(extent, axis.stride);
      share_padding(axis, (axis.points - 1) * axis.stride + span_of(axis) - extent, mode == "SAME_UPPER");
    } else if (rounds_up && mode != "VALID") {  // but no window starts in the padding at the end
      axis.points = min(ceil_div(room, axis.stride) + 1, ceil_div(extent + axis.before, axis.stride));
    } else {
      axis.points = floor_div(room, axis.stride) + 1;
    }
    x.expect_at_most(1, axis.points, concat("its window doesn't fit ", x.describe()));
  }
  return axes;
}

Shape filter_taps(Call& call, const Value& x, const Value& weights) {
  Shape taps = weights.with_rank(x.rank(), x.rank()).shape(2, x.rank());
  const auto stated = call.find<std::vector<int64_t>>("kernel_shape");
  if (stated && stated->size() != taps.size()) refuse("kernel_shape doesn't suit the weights");
  for (size_t i = 0; stated && i < taps.size(); ++i)
    x.expect_equal(taps[i], (*stated)[i], "kernel_shape doesn't suit the weights");
  return taps;
}

int group_count(Call& call) { return call.find<int64_t>("group") ? static_cast<int>(call.count("group")) : 1; }

void import_conv(Call& call) {
  const Value y = convolve(call, call.input(0), call.input(1));
  call.give(call.has(2) ? y + for_each_channel(call.input(2), y) : y);
}

// Reads a transposed convolution's window, including its output sizes. `before` is the amount cropped from the start of
// the full result.
WindowAxes transposed_window(Call& call, const Value& x, const Shape& taps) {
  const std::string mode = auto_pad(call);
  const auto extra = window_list(call, "output_padding", taps.size(), 0);
  const auto wanted = call.find<std::vector<int64_t>>("output_shape");
  if (wanted && wanted->size() != taps.size() && wanted->size() != taps.size() + 2)
    refuse("output_shape doesn't suit ", x.describe());
  WindowAxes axes = declared_window(call, taps);
  for (int i = 0; i < std::ssize(axes); ++i) {
    op::WindowAxis& axis = axes[i];
    const Dim full = (x.size(2 + i) - 1) * axis.stride + extra[i] + span_of(axis);
    axis.points = full - axis.before - axis.after;
    if (!wanted && !mode.starts_with("SAME")) continue;
    axis.points = wanted ? (*wanted)[wanted->size() - taps.size() + i] : x.size(2 + i) * axis.stride;
    share_padding(axis, full - axis.points, mode == "SAME_UPPER");
  }
  return axes;
}

// Point q * stride + r of the full result uses only the taps r, r + stride, and so on. So a transposed convolution is
// an ordinary one with an output channel for each phase r, and never multiplies by the zeros that the stride would
// insert.
void import_conv_transpose(Call& call) {
  const Value x = call.input(0), image = channels_last(x);
  const WindowAxes axes = transposed_window(call, x, filter_taps(call, x, call.input(1)));
  const int groups = group_count(call), count = x.rank() - 2;
  const Dim depth = floor_div(x.size(1), groups), width = call.input(1).size(1);

  // The weights are rearranged to [groups, phases, width, taps..., depth].
  Value weights = call.input(1).reshape(0, 1, {groups, 1, depth}).move_axis(2, -1);
  WindowAxes ordinary;
  for (int i = 0; i < count; ++i) {
    const op::WindowAxis& axis = axes[i];
    const Dim taps = ceil_div(span_of(axis), axis.stride), points = ceil_div(axis.before + axis.points, axis.stride),
              spread = axis.taps * axis.dilation;
    const int place = 3 + i;
    weights = weights.reshape(place + 1, place + 1, {1})
                  .pad(place + 1, 0, axis.dilation - 1, x.fill(0))
                  .reshape(place, place + 2, {spread});
    weights = weights.pad(place, 0, max(taps * axis.stride - spread, 0), x.fill(0)).slice(place, 0, taps * axis.stride);
    weights = weights.reshape(place, place + 1, {taps, axis.stride}).reversed(place).move_axis(place + 1, 2);
    weights = weights.reshape(1, 3, {weights.count(1, 3)});
    ordinary.push_back({points, taps, taps - 1, max(points - x.size(2 + i), 0)});
  }
  const Shape channels = weights.shape(0, 3);
  const auto build = [&](const Value& input, const Value& filter) {
    return x.builder().conv(input.id(), filter.id(), ordinary, groups);
  };
  Value y = product_keeping_codes(image, weights.reshape(0, 3, {element_count(channels)}),
                                  {.build = build, .is_grouped = groups > 1});
  if (call.has(2)) y = y + call.input(2).reshape({groups, 1, width}).broadcast(channels).reshape({y.size(-1)});
  for (int i = 0; i < count; ++i) {
    const op::WindowAxis& axis = axes[i];
    const Dim rest = floor_div(y.size(-1), Dim(groups) * axis.stride);
    y = y.reshape(count + 1, count + 2, {groups, axis.stride, rest}).move_axis(count + 2, 2 + i);
    y = y.reshape(count + 2, count + 4, {rest * groups}).reshape(1 + i, 3 + i, {ordinary[i].points * axis.stride});
    y = y.inner_slice(1 + i, axis.before, axis.points);
  }
  call.give(channels_first(y));
}

Value pooled(const Value& x, const WindowAxes& axes, Pooling pooling) {
  return channels_first(x.at(x.builder().window(channels_last(as_exact_float(x)).id(), axes, pooling)));
}

WindowAxes pooling_window(Call& call) {
  call.need<std::vector<int64_t>>("kernel_shape");
  const auto taps = window_list(call, "kernel_shape", call.input().with_rank(3).rank() - 2, 1);
  return sliding_window(call, call.input(), {taps.begin(), taps.end()}, call.flag("ceil_mode"));
}

void import_max_pool(Call& call) {
  const Value x = call.input();
  const WindowAxes axes = pooling_window(call);
  call.give(pooled(x, axes, Pooling::maximum).to(x.type()));
  Value place = pooled(x, axes, Pooling::arg_maximum);
  if (call.flag("storage_order")) {  // the first spatial axis runs fastest
    Value rest = place;
    place = place.fill(0);
    for (int axis = x.rank() - 1; axis >= 2; rest = rest / x.size(axis--))
      place = place * x.size(axis) + (rest - rest / x.size(axis) * x.size(axis));
  }
  const Value plane = x.counting(x.count(0, 2)).reshape(joined({x.shape(0, 2), Shape(x.rank() - 2, 1)}));
  call.give(plane.to(kLong) * x.count(2, x.rank()) + place.to(kLong), 1);
}

void import_average_pool(Call& call) {
  call.give(pooled(call.input(), pooling_window(call),
                   call.flag("count_include_pad") ? Pooling::padded_average : Pooling::average));
}

// Global pooling becomes a reduction, like the ReduceMean that other exporters write in its place.
template <bool kAverage>
void import_global_pool(Call& call) {
  const std::vector<int> axes = axes_between(2, call.input().with_rank(2).rank());
  call.give(kAverage ? call.input().mean(axes) : call.input().largest(axes));
}

}  // namespace

Value for_each_channel(const Value& values, const Value& x) {
  return values.reshape(joined({{values.count()}, Shape(std::max(x.rank() - 2, 0), 1)}));
}

Value convolve(Call& call, const Value& x, const Value& weights) {
  const Value image = channels_last(x);
  const WindowAxes axes = sliding_window(call, x, filter_taps(call, x, weights), false);
  const int groups = group_count(call);
  const auto build = [&](const Value& input, const Value& filter) {
    return x.builder().conv(input.id(), filter.id(), axes, groups);
  };
  return channels_first(
      product_keeping_codes(image, channels_last(weights), {.build = build, .is_grouped = groups > 1}));
}

Operators window_operators() {
  return {{"AveragePool", import_average_pool},         {"Conv", import_conv},
          {"ConvTranspose", import_conv_transpose},     {"GlobalAveragePool", import_global_pool<true>},
          {"GlobalMaxPool", import_global_pool<false>}, {"MaxPool", import_max_pool}};
}

}  // namespace ingot::converter::onnx
