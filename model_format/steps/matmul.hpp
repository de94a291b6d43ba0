// The steps that multiply matrices: activations by weights, and activations by activations.
// The converter builds them, and kernels/ binds them.
#pragma once

#include <algorithm>

#include "model_format/fused_program.hpp"
#include "model_format/steps/coding.hpp"
#include "model_format/steps/strided.hpp"
#include "model_format/tensor.hpp"

namespace ingot::schema {
struct MatMul;
struct BatchMatMul;
}  // namespace ingot::schema

namespace ingot {

// A gated matmul has two sets of weights, and its epilogue joins their products. Files of version 1.0 have the value 2
// for a fixed SiLU gate, which upgrade.cpp translates.
enum class Gate : uint8_t { invalid = 0, none = 1, epilogue = 3 };
constexpr bool is_valid(Gate gate) { return gate == Gate::none || gate == Gate::epilogue; }
constexpr std::string_view feature_of(Gate gate) { return gate == Gate::epilogue ? "gated_epilogue" : ""; }

constexpr int kMaxActivationBlock = 256;
// The activation block that gives a row one scale. It is also the longest such row: int32 sums could overflow beyond.
constexpr int kWholeRow = 65536;
// With zero points on both operands, a product reaches 255 * 255, so int32 holds the sum of only half as many.
constexpr int kDeepestCodedBatch = kWholeRow / 2;

}  // namespace ingot

namespace ingot::format {

// output = epilogue(norm(input) * weights' + bias, residual), over rows of f32. All but the product is optional.
//
// The input may instead be i8: codes with the scale 1. It then takes no norm and no factors, and its block is the
// weights' group, or kWholeRow if they have none. Weights in groups must then have packed codes.
// With a coding table, the output and the residual may be i8 too.
struct MatMul {
  static constexpr std::string_view kFamily = "matmul";
  using Stored = schema::MatMul;

  TensorId input = kNoTensor;    // [..., K]
  TensorId weights = kNoTensor;  // [N, K], in panels
  TensorId output = kNoTensor;   // [..., width]
  TensorId norm = kNoTensor;     // [K]: x * rsqrt(mean(x * x) + norm_epsilon) * norm
  float norm_epsilon = 0;
  // If not 0, each run of so many activations becomes int8 with the scale max|x| / 127, rounding to nearest even, and
  // its products with int8 weights are summed in int32. It is a multiple of 32 up to kMaxActivationBlock, or kWholeRow.
  // If the weights are in groups, it is their length, so groups of 16 take only f32 activations.
  int32_t activation_block = 0;
  TensorId bias = kNoTensor;  // [N]
  // Without a gate, N is the width. With one, N is twice the width padded to 16, and the panels alternate between the
  // epilogue's first product and its second. SwiGLU is the epilogue silu(first) * second.
  Gate gate = Gate::none;
  TensorId residual = kNoTensor;  // as the output
  FusedProgram epilogue;
  TensorId factors = kNoTensor;  // [K], in place of a norm: x * factors
  TensorId coding = kNoTensor;   // [kCodingRows, N], in place of a bias. It doesn't go with a gate.

  static void fields(auto& on) {
    on.read(INGOT_FIELD(input));
    on.read(INGOT_FIELD(weights));
    on.write(INGOT_FIELD(output));
    on.may_read(INGOT_FIELD(norm));
    on.value(INGOT_FIELD(norm_epsilon));
    on.value(INGOT_FIELD(activation_block));
    on.may_read(INGOT_FIELD(bias));
    on.value(INGOT_FIELD(gate));
    on.may_read(INGOT_FIELD(residual));
    on.value(INGOT_FIELD(epilogue));
    on.may_read(INGOT_FIELD(factors));
    on.may_read(INGOT_FIELD(coding), kCodedLayersFeature);
  }
  Status check(const Tables& /*tables*/) const {
    return check_epilogue(epilogue, residual != kNoTensor, gate != Gate::none);
  }
};

// output[i, j] = left[i, j] * right[i, j]'
struct BatchMatMul {
  static constexpr std::string_view kFamily = "matmul";
  using Stored = schema::BatchMatMul;

  Strided left;                 // [I, J, M, K], whose last stride is 1
  Strided right;                // [I, J, N, K]
  TensorId output = kNoTensor;  // [I, J, M, N], of f32 unless there is a coding table
  SizeId depth = kNoSize;       // K

  // With this, both operands are i8, and a result is scale * sum((left - left_zero) * (right - right_zero)). The zero
  // points are i8 too, and K is at most kDeepestCodedBatch.
  bool of_codes = false;
  int32_t left_zero = 0, right_zero = 0;
  float scale = 0;
  // With this table, [kCodingRows, 1], the output of such a product is i8. Only its factor and its zero point count.
  TensorId coding = kNoTensor;

  static void fields(auto& on) {
    constexpr std::string_view kCodedBatches = "coded_batches";
    on.value(INGOT_FIELD(left));
    on.value(INGOT_FIELD(right));
    on.write(INGOT_FIELD(output));
    on.size(INGOT_FIELD(depth));
    on.value(INGOT_FIELD(of_codes), kCodedBatches);
    on.value(INGOT_FIELD(left_zero), kCodedBatches);
    on.value(INGOT_FIELD(right_zero), kCodedBatches);
    on.value(INGOT_FIELD(scale), kCodedBatches);
    on.may_read(INGOT_FIELD(coding), kCodedBatches);
  }

  Status check(const Tables& /*tables*/) const {
    INGOT_TRY(require(of_codes || coding == kNoTensor, "it has a coding table, but its operands are not codes"));
    return require(std::min(left_zero, right_zero) >= INT8_MIN && std::max(left_zero, right_zero) <= INT8_MAX,
                   "a zero point is outside i8");
  }
};

}  // namespace ingot::format
