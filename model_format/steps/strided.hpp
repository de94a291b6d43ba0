// An operand that is read through strides, so that a transpose or a slice before it costs nothing. Batched products and
// attention take such operands.
#pragma once

#include "model_format/tensor.hpp"

namespace ingot::format {

// The element at (i, j, k, l) is at offset + sum(coordinate * stride). No stride is negative. It is f32, unless the
// step says otherwise.
struct Strided {
  TensorId tensor = kNoTensor;
  SizeId offset = kNoSize;
  std::vector<SizeId> strides;

  static void fields(auto& on) {
    on.read(INGOT_FIELD(tensor));
    on.size(INGOT_FIELD(offset));
    on.size(INGOT_FIELD(strides));
  }
  bool is_present() const { return tensor != kNoTensor; }
};

}  // namespace ingot::format
