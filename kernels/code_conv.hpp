// A convolution of i8 codes. Each output point's patch is gathered into a row, and the rows take the integer matmul.
#pragma once

#include "kernels/matmul.hpp"
#include "kernels/window.hpp"

namespace ingot::kernels {

struct CodeConvStep {
  Geometry geometry;
  int64_t channels = 0;
  int8_t outside_code = 0;
  MatMulStep product;  // its input is still the image, and its depth that of the weights

  // Patches are padded with zeros to whole words.
  int64_t pitch() const { return round_up(product.depth, 4); }
  int64_t patch_bytes() const { return round_up(product.rows * pitch(), kTensorAlignment); }
  // If so, `product` can run as it is.
  bool image_is_patches() const { return geometry.is_pointwise(); }

  MatMulStep product_of(const Region& patches) const {
    MatMulStep step = product;
    step.input = patches.part(0, product.rows * pitch());
    step.depth = pitch();
    return step;
  }
};

Result<CodeConvStep> bind_codes(const format::Conv& step, const Binding& binding);

}  // namespace ingot::kernels
