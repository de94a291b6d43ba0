// Quantization, and products of 8-bit integers. Those with constant weights run in the integer kernels.
#include "sdk/converter/import/onnx/dequantized.hpp"
#include "sdk/converter/import/onnx/integers.hpp"
#include "sdk/converter/import/onnx/operators/formulas.hpp"
#include "sdk/converter/import/onnx/operators/table.hpp"

namespace ingot::converter::onnx {
namespace {

Value quantized(const Value& scaled, const Value& zero_point) {
  const auto [least, most] = limits_of(zero_point.type());
  if (element_bytes(zero_point.type()) != 1) refuse("it can't quantize to ", name_of(zero_point.type()));
  const Value codes = clamp(nearest(scaled) + zero_point.to(kFloat), least, most);
  // The CPU has a quick cast for values that it can see are whole. A zero point from the data hides that.
  return (zero_point.node().origin == Origin::data ? nearest(codes) : codes).to(zero_point.type());
}

// A scale or a zero point, which is one for the tensor, for each place on an axis, or for each block along it.
Value spread_over(Call& call, const Value& x, const Value& values) {
  const int64_t block = call.integer("block_size", 0), given = call.integer("axis", 1);
  if (values.count() == 1 && block == 0) return values.reshape({});
  const int axis = x.axis(given);
  if (block == 0) return values.with_rank(1, 1).reshape(1, 1, Shape(x.rank() - 1 - axis, 1)).broadcast(x.shape());
  x.expect_equal(values.with_rank(x.rank(), x.rank()).size(axis), ceil_div(x.size(axis), block),
                 "its scales don't suit its block_size");
  return values.repeat(axis, block).inner_slice(axis, 0, x.size(axis)).broadcast(x.shape());
}

void import_quantize(Call& call) {
  call.ignore({"saturate"});
  const auto type = [&](std::string_view attribute, ElementType otherwise) {
    return call.integer(attribute, 0) == 0 ? otherwise : Context::type_of(call.integer(attribute, 0));
  };
  const Value x = call.input().to(kFloat), zero = x.at(x.builder().fill(0, type("output_dtype", ElementType::u8)));
  const ElementType precision = type("precision", is_float(call.declared(1)) ? call.declared(1) : kFloat);
  const Value scaled = (x / spread_over(call, x, call.input(1).to(kFloat))).to(precision).to(kFloat);
  call.give(quantized(scaled, call.has(2) ? spread_over(call, x, call.input(2)) : zero));
}

void import_dequantize(Call& call) {
  const Value x = call.input().to(kFloat);
  const int64_t output = call.integer("output_dtype", 0);
  const Value centered = call.has(2) ? x - spread_over(call, x, call.input(2).to(kFloat)) : x;
  call.give(centered * spread_over(call, x, call.input(1)), 0,
            output == 0 ? call.declared(1) : Context::type_of(output));
}

void import_dynamic_quantize(Call& call) {
  const Value x = call.input();
  const std::vector<int> all = axes_between(0, x.rank());
  const Value above = maximum(x.largest(all), 0).reshape({}), below = maximum((-x).largest(all), 0).reshape({});
  const Value scale = select(equal(above + below, 0), 1, above + below) / UINT8_MAX;
  const Value zero_point = quantized(below / scale, x.to(ElementType::u8).fill(0));
  call.give(quantized(x / scale, zero_point));
  call.give(scale, 1);
  call.give(zero_point, 2);
}

// No sum of magnitudes along the given axes is above this. Weights beyond an i8 are moved into one, which adds to it.
int64_t largest_sum(const Value& weights, const std::vector<int>& axes, const Dim& depth) {
  const int64_t any = 256 * depth.range().high;
  if (weights.node().origin != Origin::constants || weights.count() == 0) return any;
  const Value sums = abs(weights).sum(axes) + maximum(abs(weights).largest(axes) - 127, 0) * depth;
  const std::optional<std::vector<float>> found = elements_of(sums.largest(axes_between(0, sums.rank())));
  return found ? std::min(static_cast<int64_t>((*found)[0]), any) : any;
}

// Multiplies integers from -255 to 255, and sums the products along `axes` of the weights. An i32 result is exact,
// because x is split into digits so small that no sum exceeds what an f32 holds. An f32 result may be rounded from 2^24
// on.
Value exact_product(Value x, const Value& weights, const std::vector<int>& axes, ElementType type,
                    const std::function<Value(const Value&)>& multiply) {
  constexpr int64_t kLargest = 256, kDeepest = kMostExact / kLargest / 2;
  Dim depth = 1;
  for (const int axis : axes) depth = depth * weights.size(axis);
  x.expect_at_most(depth, kDeepest, "its sums are too long");
  x.builder().keep_products_exact();
  if (type == kFloat && weights.node().origin == Origin::constants) return multiply(x);
  const int64_t most = largest_sum(weights, axes, depth);
  int64_t base = kLargest;
  while (base > 2 && base * most > kMostExact) base /= 2;
  if (base == kLargest) return multiply(x).to(type);
  Value total = x.counting(0).fill(0);
  int64_t weight = 1;
  for (; weight * base < kLargest; weight *= base) {
    const Value higher = floor(x * (1.0 / static_cast<double>(base)));
    total = total + multiply(x - higher * base).to(kInt) * weight;
    x = higher;
  }
  return (total + multiply(x).to(kInt) * weight).to(type);
}

// A vector's values are for the places on the axis that has `trailing` more after it.
Value along_axis(const Value& values, int trailing) {
  if (values.count() == 1) return values.reshape({});
  return values.rank() == 1 ? values.reshape(1, 1, Shape(trailing, 1)) : values;
}

Value centered_codes(Call& call, size_t codes, size_t zero_point, int trailing) {
  const Value x = call.input(codes);
  if (element_bytes(x.type()) != 1) refuse("it takes 8-bit integers, not ", name_of(x.type()));
  return call.has(zero_point) ? x.to(kFloat) - along_axis(call.input(zero_point).to(kFloat), trailing) : x.to(kFloat);
}

Value integer_matmul(Call& call, size_t left_zero, size_t right, size_t right_zero, ElementType type) {
  const Value a = centered_codes(call, 0, left_zero, 1), b = centered_codes(call, right, right_zero, 0);
  return exact_product(a, b, {std::max(b.with_rank(1).rank() - 2, 0)}, type,
                       [&](const Value& digits) { return matmul(digits, b); });
}

Value integer_conv(Call& call, size_t input_zero, size_t filter, size_t filter_zero, ElementType type) {
  const Value x = centered_codes(call, 0, input_zero, 0),
              weights = centered_codes(call, filter, filter_zero, call.input(filter).with_rank(3).rank() - 1);
  return exact_product(x, weights, axes_between(1, weights.rank()), type,
                       [&](const Value& digits) { return convolve(call, digits, weights); });
}

void import_linear_matmul(Call& call) {
  const Value factor = along_axis(call.input(1), 1) * along_axis(call.input(4), 0) / along_axis(call.input(6), 1);
  call.give(quantized(integer_matmul(call, 2, 3, 5, kFloat) * factor, along_axis(call.input(7), 1)));
}

void import_linear_conv(Call& call) {
  Value sums = integer_conv(call, 2, 3, 5, kFloat);
  if (call.has(8)) sums = sums + for_each_channel(call.input(8).to(kFloat), sums);
  const Value factor = call.input(1).reshape({}) * for_each_channel(call.input(4), sums) / call.input(6).reshape({});
  call.give(quantized(sums * factor, call.input(7).reshape({})));
}

// ---- ONNX Runtime's own. Each tensor of codes is followed by its scale and its zero point.

Value dequantized_input(Call& call, size_t codes) {
  return centered_codes(call, codes, codes + 2, 0) * call.input(codes + 1).reshape({});
}

void give_codes(Call& call, const Value& y, size_t scale, size_t like) {
  const Value zero_point = call.has(scale + 1) ? call.input(scale + 1).reshape({}) : call.input(like).fill(0);
  call.give(quantized(y / call.input(scale).reshape({}), zero_point));
}

void import_linear_concat(Call& call) {
  std::vector<Value> parts;
  for (size_t codes = 2; codes < std::max<size_t>(call.input_count(), 3); codes += 3)
    parts.push_back(dequantized_input(call, codes));
  give_codes(call, concatenate(parts, parts[0].axis(call.need<int64_t>("axis"))), 0, 2);
}

void import_linear_global_pool(Call& call) {
  const Value x = dequantized_input(call, 0).with_rank(3);
  const int first = call.flag("channels_last") ? 1 : 2;
  give_codes(call, x.mean(axes_between(first, first + x.rank() - 2)), 3, 0);
}

void import_quantized_gemm(Call& call) {
  const auto operand = [&](size_t codes, std::string_view transposed) {
    const Value given = call.input(codes).with_rank(2, 2),
                x = (call.flag(transposed) ? given.transpose({1, 0}) : given).to(kFloat);
    return call.has(codes + 2) ? x - along_axis(call.input(codes + 2).to(kFloat), 0) : x;
  };
  const Value a = operand(0, "transA"), b = operand(3, "transB");
  Value y = exact_product(a, b, {0}, kFloat, [&](const Value& digits) { return matmul(digits, b); });
  if (call.has(6)) y = y + call.input(6).to(kFloat);
  y = y * (call.input(1).reshape({}) * along_axis(call.input(4), 0) * call.real("alpha", 1));
  call.has(7) ? give_codes(call, y, 7, 0) : call.give(y, 0, kFloat);
}

// Unpacks the bytes of the last axis into codes, with the lowest bits first.
Value unpacked(const Value& bytes, int64_t bits) {
  if (bytes.type() != ElementType::u8) refuse("its packed codes are ", name_of(bytes.type()), ", not u8");
  const Value wide = bytes.to(kInt).reshape(bytes.rank(), bytes.rank(), {1});
  std::vector<Value> parts;
  for (int64_t shift = 0; shift < 8; shift += bits) parts.push_back(wide / (1 << shift) & ((1 << bits) - 1));
  return concatenate(parts, -1)
      .reshape(bytes.rank() - 1, bytes.rank() + 1, {bytes.size(-1) * (8 / bits)})
      .to(ElementType::u8)
      .to(kFloat);
}

void import_n_bit_matmul(Call& call) {
  constexpr int kInt8Activations = 4;  // as accuracy_level
  const int64_t depth = call.count("K"), width = call.count("N"), block = call.count("block_size"),
                bits = call.integer("bits", 4);
  if ((bits != 2 && bits != 4 && bits != 8) || block % 4 != 0)
    refuse(bits, " bits in blocks of ", block, " are not supported");
  const int64_t blocks = ceil_div(depth, block);
  const auto for_blocks = [&](const Value& values) { return values.reshape({width, blocks, 1}); };
  Value weights = unpacked(call.input(1).reshape({width, blocks, block * bits / 8}), bits);
  if (!call.has(3)) weights = weights - (1 << (bits - 1));
  if (call.has(3)) {
    const Value given = call.input(3);
    weights = weights -
              for_blocks(is_float(given.type())
                             ? given
                             : unpacked(given.reshape({width, ceil_div(blocks * bits, 8)}), bits).slice(1, 0, blocks));
  }
  weights = (weights * for_blocks(call.input(2))).reshape({width, blocks * block}).slice(1, 0, depth);
  Value y = matmul(call.input(0), weights.transpose({1, 0}));
  Node product = y.node();
  if (call.integer("accuracy_level", 0) == kInt8Activations && product.is<op::MatMul>()) {
    const std::optional<WeightEncoding> encoding = encoding_of(y.at(product.inputs[op::Product::kWeights]).node());
    if (encoding) product.as<op::MatMul>()->activation_block = encoding->group != 0 ? encoding->group : kCodeBlock;
    y = y.at(y.builder().add_node(kFloat, product.shape, product.inputs, product.op));
  }
  call.give(call.has(5) ? y + call.input(5) : y);
}

}  // namespace

Operators quantized_contrib_operators() {
  return {{"DequantizeLinear", import_dequantize},
          {"MatMulNBits", import_n_bit_matmul},
          {"QGemm", import_quantized_gemm},
          {"QLinearAdd",
           [](Call& call) { give_codes(call, dequantized_input(call, 0) + dequantized_input(call, 3), 6, 0); }},
          {"QLinearConcat", import_linear_concat},
          {"QLinearGlobalAveragePool", import_linear_global_pool},
          {"QLinearMul",
           [](Call& call) { give_codes(call, dequantized_input(call, 0) * dequantized_input(call, 3), 6, 0); }},
          {"QLinearSigmoid", [](Call& call) { give_codes(call, sigmoid(dequantized_input(call, 0)), 3, 0); }},
          {"QuantizeLinear", import_quantize}};
}

Operators quantized_operators() {
  return {{"ConvInteger", [](Call& call) { call.give(integer_conv(call, 2, 1, 3, kInt)); }},
          {"DequantizeLinear", import_dequantize},
          {"DynamicQuantizeLinear", import_dynamic_quantize},
          {"MatMulInteger", [](Call& call) { call.give(integer_matmul(call, 2, 1, 3, kInt)); }},
          {"QLinearConv", import_linear_conv},
          {"QLinearMatMul", import_linear_matmul},
          {"QuantizeLinear", import_quantize}};
}

}  // namespace ingot::converter::onnx
