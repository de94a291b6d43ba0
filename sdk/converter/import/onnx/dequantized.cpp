#include "sdk/converter/import/onnx/dequantized.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "sdk/converter/passes/evaluate.hpp"
#include "sdk/converter/passes/passes.hpp"

namespace ingot::converter::onnx {
namespace {

Value as_scalar_if_uniform(const Value& x) {
  if (const std::optional<long double> number = x.number()) return x.fill(*number);
  const Value source = x.at(x.builder().graph().before_broadcast(x.id()));
  return source.count() == 1 ? source.reshape({}) : x;
}

std::optional<Dequantized> through_view(const Node& view, const Dequantized& input) {
  const auto apply = [&](const Value& x) {
    if (x.rank() == 0 && x.id() != input.codes.id()) return x;
    if (const auto* slice = view.as<op::Slice>())
      return x.at(x.builder().inner_slice(x.id(), slice->axis, slice->start, view.shape[slice->axis], slice->step));
    return view.is<op::Reshape>() ? x.reshape(view.shape) : x.transpose(view.as<op::Transpose>()->order);
  };
  return Dequantized{apply(input.codes), apply(input.zero_point), apply(input.scale)};
}

std::optional<Dequantized> follow(const Value& x, int steps) {
  const Node node = x.node();  // NOLINT(performance-unnecessary-copy-initialization): adding nodes moves it
  if (steps == 0 || node.type != kFloat) return std::nullopt;
  if (node.is<op::Cast>()) {
    const Value codes = x.at(node.inputs[0]);
    const bool is_byte = codes.type() == ElementType::i8 || codes.type() == ElementType::u8;
    return is_byte ? std::optional(Dequantized{codes, x.fill(0), x.fill(1)}) : std::nullopt;
  }
  const bool is_view = node.is<op::Reshape, op::Transpose, op::Slice>();
  if (!is_view && !node.applies(Opcode::subtract) && !node.applies(Opcode::multiply)) return std::nullopt;
  std::optional<Dequantized> parts = follow(x.at(node.inputs[0]), steps - 1);
  if (!parts || is_view) return parts ? through_view(node, *parts) : parts;
  const Value other = as_scalar_if_uniform(x.at(node.inputs[1]));
  if (node.applies(Opcode::multiply))
    return Dequantized{parts->codes, parts->zero_point, parts->scale.number() == 1 ? other : parts->scale * other};
  if (parts->scale.number() != 1 || parts->zero_point.number() != 0) return std::nullopt;
  return Dequantized{parts->codes, other, parts->scale};
}

// A scalar stands for every element.
struct Elements {
  std::vector<float> values;
  float operator[](int64_t index) const { return values[values.size() == 1 ? 0 : index]; }

  bool are_level(int64_t columns, int64_t run) const {
    for (int64_t first = 0; first < std::ssize(values); first += columns) {
      for (int64_t k = 0; values.size() > 1 && k < columns; ++k) {
        if (values[first + k] != values[first + k - k % run]) return false;
      }
    }
    return std::all_of(values.begin(), values.end(), [](float x) { return std::isfinite(x); });
  }
};

// Codes are moved by their zero point, as far as the bits allow. What is left of it stays.
CodedWeights fit(const Elements& codes, const Elements& zero_points, const Elements& scales, int64_t count,
                 int64_t columns, int group) {
  CodedWeights coded{{group == 0 ? CodeType::i8 : CodeType::i4, group}, std::vector(count, CodeRow(group, columns))};
  const int64_t run = coded.rows[0].run;
  const auto for_each_run = [&](auto visit) {
    for (int64_t row = 0; row < count; ++row) {
      for (int64_t k = 0; k < columns; k += run) {
        const std::span own = std::span(codes.values).subspan(row * columns + k, std::min(run, columns - k));
        const auto [least, most] = std::minmax_element(own.begin(), own.end());
        visit(coded.rows[row], k, row * columns + k, own, *least, *most);
      }
    }
  };
  for_each_run([&](CodeRow&, int64_t, int64_t, auto, float least, float most) {
    const Codec& narrow = *coded.encoding.format().codec;
    if (most - least > static_cast<float>(narrow.highest - narrow.lowest)) coded.encoding.codes = CodeType::i8;
  });
  const Codec& codec = *coded.encoding.format().codec;
  const auto lowest = static_cast<float>(codec.lowest), highest = static_cast<float>(codec.highest);
  for_each_run([&](CodeRow& row, int64_t k, int64_t index, std::span<const float> own, float least, float most) {
    const float base = std::clamp(std::round(zero_points[index]), most - highest, least - lowest);
    std::transform(own.begin(), own.end(), &row.codes[k], [&](float code) { return static_cast<int8_t>(code - base); });
    row.scales[k / run] = scales[index];
    row.zero_points[k / run] = zero_points[index] - base;
    coded.encoding.zero_points |= row.zero_points[k / run] != 0;
  });
  return coded;
}

// Rounds the scales to f16. Returns false if that would lose more than f16's usual relative error of a row's largest
// scale.
bool narrow_scales(CodedWeights& coded) {
  for (CodeRow& row : coded.rows) {
    float largest = 0, error = 0;
    for (size_t i = 0; i < row.scales.size(); ++i) {
      const float scale = std::exchange(row.scales[i], nearest_half(row.scales[i]));
      row.zero_points[i] = nearest_half(row.zero_points[i]);
      if (std::isinf(row.zero_points[i])) return false;
      std::tie(largest, error) =
          std::pair(std::max(largest, std::fabs(scale)), std::max(error, std::fabs(scale - row.scales[i])));
    }
    if (error > largest * 0x1p-10F) return false;
  }
  return true;
}

}  // namespace

std::optional<Dequantized> as_dequantized(const Value& x) {
  constexpr int kMostSteps = 32;  // A transposed convolution's weights pass through many views.
  return follow(x, kMostSteps);
}

std::optional<std::vector<float>> elements_of(const Value& x) {
  if (x.node().origin != Origin::constants) return std::nullopt;
  const Value floats = x.to(kFloat);
  const Result<std::vector<std::byte>> bytes = evaluate(x.builder().graph(), floats.id());
  if (!bytes.ok() || bytes->empty()) return std::nullopt;
  std::vector<float> values(bytes->size() / sizeof(float));
  std::memcpy(values.data(), bytes->data(), bytes->size());
  return values;
}

std::optional<CodedWeights> CodedWeights::of(const Value& weights, bool may_have_groups) {
  const std::optional<Dequantized> parts =
      weights.node().origin == Origin::constants ? as_dequantized(weights) : std::nullopt;
  if (!parts) return std::nullopt;
  Elements codes, zero_points, scales;
  for (const auto& [term, to] :
       {std::pair(parts->codes, &codes), {parts->zero_point, &zero_points}, {parts->scale, &scales}}) {
    std::optional<std::vector<float>> values = elements_of(term);
    if (!values) return std::nullopt;
    to->values = std::move(*values);
  }
  const int64_t count = weights.fixed_size(0), columns = std::ssize(codes.values) / count;
  const auto suits = [&](int64_t run) { return zero_points.are_level(columns, run) && scales.are_level(columns, run); };
  if (suits(columns)) return fit(codes, zero_points, scales, count, columns, 0);
  for (int group = kLongestGroup; may_have_groups && group >= kCodeBlock; group /= 2) {
    if (!suits(group)) continue;
    CodedWeights coded = fit(codes, zero_points, scales, count, columns, group);
    return narrow_scales(coded) ? std::optional(std::move(coded)) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace ingot::converter::onnx
