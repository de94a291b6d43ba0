// The convolution step.
// The converter builds it, and kernels/ binds it.
#pragma once

#include "model_format/fused_program.hpp"
#include "model_format/steps/window.hpp"
#include "model_format/tensor.hpp"

namespace ingot::schema {
struct Conv;
}  // namespace ingot::schema

namespace ingot::format {

// output = epilogue(convolution + bias, residual), in f32 with channels last, and zeros outside the input.
//
// The weights have a row for each output channel, ordered (taps, the group's input channels). They are row-major f32;
// or in panels, with each group's rows padded to 16. Depthwise weights are row-major f32 [taps, channels].
//
// With i8 weights that have a scale for each row, the input may be i8: codes with the scale 1.
// With a coding table, the output and the residual may be i8. So may a depthwise convolution's input, which then stands
// for code - outside_code.
struct Conv {
  static constexpr std::string_view kFamily = "conv";
  using Stored = schema::Conv;

  TensorId input = kNoTensor;  // [batch, extents..., channels]
  TensorId weights = kNoTensor;
  TensorId bias = kNoTensor, residual = kNoTensor;  // optional
  TensorId output = kNoTensor;                      // [batch, points..., output channels]
  std::vector<WindowAxis> axes;
  int32_t groups = 1;
  bool depthwise = false;  // a group for each channel
  FusedProgram epilogue;
  int8_t outside_code = 0;      // what an i8 input has in its padding
  TensorId coding = kNoTensor;  // [kCodingRows, output channels], in place of a bias

  static void fields(auto& on) {
    on.read(INGOT_FIELD(input));
    on.read(INGOT_FIELD(weights));
    on.may_read(INGOT_FIELD(bias));
    on.may_read(INGOT_FIELD(residual));
    on.write(INGOT_FIELD(output));
    on.value(INGOT_FIELD(axes));
    on.value(INGOT_FIELD(groups));
    on.value(INGOT_FIELD(depthwise));
    on.value(INGOT_FIELD(epilogue));
    on.value(INGOT_FIELD(outside_code));
    on.may_read(INGOT_FIELD(coding), kCodedLayersFeature);
    on.needs(kCodedLayersFeature,
             [](const Conv& step, const Tables& tables) { return step.groups > 1 && tables.holds_codes(step.input); });
  }
  Status check(const Tables& /*tables*/) const { return check_epilogue(epilogue, residual != kNoTensor); }
};

}  // namespace ingot::format
