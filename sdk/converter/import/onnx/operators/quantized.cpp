// Quantization, and products of 8-bit integers. They are exact, and run in the kernels for floats.
#include "sdk/converter/import/onnx/integers.hpp"
#include "sdk/converter/import/onnx/operators/formulas.hpp"
#include "sdk/converter/import/onnx/operators/table.hpp"

namespace ingot::converter::onnx {
namespace {

Term quantized(const Term& scaled, const Term& zero_point) {
  const auto [least, most] = limits_of(zero_point.type());
  if (element_bytes(zero_point.type()) != 1) refuse("it can't quantize to ", name_of(zero_point.type()));
  return clamp(nearest(scaled) + zero_point.to(kFloat), least, most).to(zero_point.type());
}

// A scale or a zero point, which is one for the tensor, for each place on an axis, or for each block along it.
Term spread_over(Call& call, const Term& x, const Term& values) {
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
    return call.integer(attribute, 0) == 0 ? otherwise : call.context().type_of(call.integer(attribute, 0));
  };
  const Term x = call.input().to(kFloat), zero = x.at(x.builder().fill(0, type("output_dtype", ElementType::u8)));
  const ElementType precision = type("precision", is_float(call.declared(1)) ? call.declared(1) : kFloat);
  const Term scaled = (x / spread_over(call, x, call.input(1).to(kFloat))).to(precision).to(kFloat);
  call.give(quantized(scaled, call.has(2) ? spread_over(call, x, call.input(2)) : zero));
}

void import_dequantize(Call& call) {
  const Term x = call.input().to(kFloat);
  const int64_t output = call.integer("output_dtype", 0);
  const Term centered = call.has(2) ? x - spread_over(call, x, call.input(2).to(kFloat)) : x;
  call.give(centered * spread_over(call, x, call.input(1)), 0,
            output == 0 ? call.declared(1) : call.context().type_of(output));
}

void import_dynamic_quantize(Call& call) {
  const Term x = call.input();
  const std::vector<int> all = axes_between(0, x.rank());
  const Term above = maximum(x.largest(all), 0).reshape({}), below = maximum((-x).largest(all), 0).reshape({});
  const Term scale = select(equal(above + below, 0), 1, above + below) / UINT8_MAX;
  const Term zero_point = quantized(below / scale, x.to(ElementType::u8).fill(0));
  call.give(quantized(x / scale, zero_point));
  call.give(scale, 1);
  call.give(zero_point, 2);
}

// As i32, for whole numbers from -255 to 255 and sums of `depth` products. x is cut into digits so small that no sum
// passes what an f32 holds exactly.
Term exact_product(Term x, const Dim& depth, const std::function<Term(const Term&)>& multiply) {
  constexpr int64_t kLargest = 256, kDeepest = kMostExact / kLargest / 2;
  x.expect_at_most(depth, kDeepest, "its sums are too long");
  x.builder().keep_products_exact();
  int64_t base = kLargest;
  while (base > 2 && base * kLargest * depth.range().high > kMostExact) base /= 2;
  Term total = x.counting(0).fill(0);
  int64_t weight = 1;
  for (; weight * base < kLargest; weight *= base) {
    const Term higher = floor(x * (1.0 / static_cast<double>(base)));
    total = total + multiply(x - higher * base).to(kInt) * weight;
    x = higher;
  }
  return total + multiply(x).to(kInt) * weight;
}

// A vector's values are for the places on the axis that has `trailing` more after it.
Term along_axis(const Term& values, int trailing) {
  if (values.count() == 1) return values.reshape({});
  return values.rank() == 1 ? values.reshape(1, 1, Shape(trailing, 1)) : values;
}

Term centered_codes(Call& call, size_t codes, size_t zero_point, int trailing) {
  const Term x = call.input(codes);
  if (element_bytes(x.type()) != 1) refuse("it takes 8-bit integers, not ", name_of(x.type()));
  return call.has(zero_point) ? x.to(kFloat) - along_axis(call.input(zero_point).to(kFloat), trailing) : x.to(kFloat);
}

Term integer_matmul(Call& call, size_t left_zero, size_t right, size_t right_zero) {
  const Term a = centered_codes(call, 0, left_zero, 1), b = centered_codes(call, right, right_zero, 0);
  return exact_product(a, a.size(-1), [&](const Term& digits) { return matmul(digits, b); });
}

Term integer_conv(Call& call, size_t input_zero, size_t filter, size_t filter_zero) {
  const Term x = centered_codes(call, 0, input_zero, 0),
             weights = centered_codes(call, filter, filter_zero, call.input(filter).with_rank(3).rank() - 1);
  return exact_product(x, weights.count(1, weights.rank()),
                       [&](const Term& digits) { return convolve(call, digits, weights); });
}

void import_linear_matmul(Call& call) {
  const Term factor = along_axis(call.input(1), 1) * along_axis(call.input(4), 0) / along_axis(call.input(6), 1);
  call.give(quantized(integer_matmul(call, 2, 3, 5).to(kFloat) * factor, along_axis(call.input(7), 1)));
}

void import_linear_conv(Call& call) {
  Term sums = integer_conv(call, 2, 3, 5);
  if (call.has(8)) sums = sums + for_each_channel(call.input(8), sums);
  const Term factor = call.input(1).reshape({}) * for_each_channel(call.input(4), sums) / call.input(6).reshape({});
  call.give(quantized(sums.to(kFloat) * factor, call.input(7).reshape({})));
}

}  // namespace

Operators quantized_operators() {
  return {{"ConvInteger", [](Call& call) { call.give(integer_conv(call, 2, 1, 3)); }},
          {"DequantizeLinear", import_dequantize},
          {"DynamicQuantizeLinear", import_dynamic_quantize},
          {"MatMulInteger", [](Call& call) { call.give(integer_matmul(call, 2, 1, 3)); }},
          {"QLinearConv", import_linear_conv},
          {"QLinearMatMul", import_linear_matmul},
          {"QuantizeLinear", import_quantize}};
}

}  // namespace ingot::converter::onnx
