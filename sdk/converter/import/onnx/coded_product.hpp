// A matmul or a convolution of what a model has quantized. It keeps the model's own codes.
#pragma once

#include "sdk/converter/import/onnx/term.hpp"

namespace ingot::converter::onnx {

struct ProductKind {
  // Builds the plain node. Channels are the last axis of x and of the result, and the first of the weights.
  std::function<ValueId(const Term& x, const Term& weights)> build;
  bool is_matmul = false;
  bool is_grouped = false;  // a convolution with several groups, whose activations stay floats
};

// If both operands are dequantized, with one scale for x and one for each row of the weights, their codes meet in the
// integer kernel. If only the weights are, they are stored as codes.
Term product_keeping_codes(const Term& x, const Term& weights, const ProductKind& kind);

}  // namespace ingot::converter::onnx
