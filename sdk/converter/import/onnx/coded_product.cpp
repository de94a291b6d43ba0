#include "sdk/converter/import/onnx/coded_product.hpp"

#include <algorithm>
#include <numeric>

#include "sdk/converter/import/onnx/dequantized.hpp"

namespace ingot::converter::onnx {
namespace {

// Makes a constant from quantized rows. It is named after the initializer that the codes came from, for error messages.
Value as_constant(const Value& weights, const WeightEncoding& encoding, const std::vector<CodeRow>& rows) {
  const Graph& graph = weights.builder().graph();
  ValueId source = weights.id();
  while (!graph[source].inputs.empty()) source = graph[source].inputs[0];
  const std::string name = graph[source].name;
  CodeStore store(encoding, std::ssize(rows), std::ssize(rows[0].codes));
  for (int64_t row = 0; row < std::ssize(rows); ++row) store.put(row, rows[row]);
  const Shape matrix = {std::ssize(rows), std::ssize(rows[0].codes)};
  return weights
      .at(weights.builder().constant(name, kFloat, matrix,
                                     ConstantData::coded(name, std::ssize(rows), std::move(store).finish())))
      .reshape(joined({{matrix[0]}, weights.shape(1, weights.rank())}));
}

Value vector_of(const Value& like, const std::vector<float>& values) {
  if (std::equal(values.begin() + 1, values.end(), values.begin())) return like.fill(values[0]);
  const std::string name = like.node().name;
  return like.at(like.builder().constant(name, kFloat, {std::ssize(values)}, ConstantData::copy_of(name, values)));
}

// Returns an activation's codes as i8, if it is dequantized and its zero point fits i8.
std::optional<Dequantized> activation_codes(const Value& x) {
  const std::optional<Dequantized> parts = as_dequantized(x);
  if (!parts || parts->zero_point.rank() != 0 || parts->scale.rank() != 0) return std::nullopt;
  const std::optional<Dequantized> zero = as_dequantized(parts->zero_point);
  const bool is_code = parts->zero_point.number() == 0 || (zero && zero->codes.type() == parts->codes.type() &&
                                                           zero->zero_point.number() == 0 && zero->scale.number() == 1);
  const std::optional<std::vector<float>> known = elements_of(parts->zero_point);
  const float shift = parts->codes.type() == ElementType::u8 ? 128 : 0, value = known ? (*known)[0] - shift : NAN;
  if (known ? value != std::round(value) || value < INT8_MIN || value > INT8_MAX : !is_code) return std::nullopt;
  const Value codes = shift == 0 ? parts->codes : (parts->codes.to(kInt) - shift).to(ElementType::i8);
  return Dequantized{codes, known ? x.fill(value) : parts->zero_point - shift, parts->scale};
}

// Makes a product read integer codes instead of floats. A convolution pads with the zero point, so if that is known
// only at run time, the codes are padded explicitly first.
void take_codes(Node& product, Value codes, const Value& zero_point) {
  if (auto* matmul = product.as<op::MatMul>()) matmul->activation_block = kWholeRow;
  auto* conv = product.as<op::Conv>();
  if (conv != nullptr && zero_point.number()) conv->outside_code = static_cast<int8_t>(*zero_point.number());
  for (int i = 0; conv != nullptr && !zero_point.number() && i < std::ssize(conv->axes); ++i) {
    op::WindowAxis& axis = conv->axes[i];
    codes =
        codes.pad(1 + i, std::exchange(axis.before, 0), std::exchange(axis.after, 0), zero_point.to(ElementType::i8));
  }
  product.inputs[op::Product::kInput] = codes.id();
}

// The kernel multiplies the integer codes, and the scales and zero points are applied afterwards. If the weights have
// zero points, an extra weight row of ones gives the activation sums that the correction needs.
Value product_of_whole_numbers(const Value& x, const std::optional<Dequantized>& input, const Value& weights,
                               CodedWeights coded, const ProductKind& kind) {
  std::vector<float> scales, zero_points, sums;
  const int64_t count = std::ssize(coded.rows), depth = std::ssize(coded.rows[0].codes);
  if (coded.encoding.zero_points) std::ranges::fill(coded.rows.emplace_back(0, depth).codes, 1);
  for (CodeRow& row : coded.rows) {
    scales.push_back(std::exchange(row.scales[0], 1));
    zero_points.push_back(std::exchange(row.zero_points[0], 0));
    sums.push_back(static_cast<float>(std::accumulate(row.codes.begin(), row.codes.end(), 0)));
  }
  scales.resize(count);
  zero_points.resize(count);

  Node product = x.at(kind.build(x, as_constant(weights, {}, coded.rows))).node();
  product.product().precision_fixed = true;
  if (input) take_codes(product, input->codes, input->zero_point);
  Value y = x.at(x.builder().add_node(kFloat, product.shape, product.inputs, product.op));
  if (input && input->zero_point.number() != 0) y = y - vector_of(y, sums) * input->zero_point;
  if (coded.encoding.zero_points)
    y = y.inner_slice(y.rank() - 1, 0, count) - y.inner_slice(y.rank() - 1, count, 1) * vector_of(y, zero_points);
  const Value factors =
      input && input->scale.number() != 1 ? vector_of(y, scales) * input->scale : vector_of(y, scales);
  return factors.number() == 1 ? y : y * factors;
}

}  // namespace

Value product_keeping_codes(const Value& x, const Value& weights, const ProductKind& kind) {
  const Value plain = x.at(kind.build(x, weights));
  const bool has_rows = plain.node().is_product() && plain.node().origin == Origin::data &&
                        !(plain.node().is<op::Conv>() && plain.node().as<op::Conv>()->depthwise);
  const std::optional<CodedWeights> coded = has_rows ? CodedWeights::of(weights, kind.is_matmul) : std::nullopt;
  if (!coded) return plain;
  const bool by_rows = coded->encoding.group == 0, shifted = by_rows && coded->encoding.zero_points;
  if (kind.is_grouped && shifted) return plain;
  const bool may_take_codes = by_rows && std::ssize(coded->rows[0].codes) <= kWholeRow;
  const std::optional<Dequantized> input = may_take_codes ? activation_codes(x) : std::nullopt;
  if (input || shifted) return product_of_whole_numbers(x, input, weights, *coded, kind);
  return x.at(kind.build(x, as_constant(weights, coded->encoding, coded->rows)));
}

}  // namespace ingot::converter::onnx
