// Imports a matmul or a convolution whose operands the model has already quantized, keeping the model's own integer
// codes. The MatMul, Gemm, Conv and ConvTranspose operators call it.
#pragma once

#include "sdk/converter/nn/value.hpp"

namespace ingot::converter::onnx {

using namespace nn;

struct ProductKind {
  // Builds the plain node. Channels are the last axis of x and of the result, and the first of the weights.
  std::function<ValueId(const Value& x, const Value& weights)> build;
  bool is_matmul = false;
  bool is_grouped = false;  // a convolution with several groups, which stays in floats if its weights have zero points
};

// If both operands come from dequantized integers, with one scale for x and one for each row of the weights, the
// product runs in the integer kernel. If only the weights do, they are stored as codes.
Value product_keeping_codes(const Value& x, const Value& weights, const ProductKind& kind);

}  // namespace ingot::converter::onnx
