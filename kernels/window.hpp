// Describes a window that slides over an image with channels last. Pooling and depthwise convolution bind to
// WindowStep, and other convolutions use the Geometry for their patches.
#pragma once

#include "kernels/coding.hpp"

namespace ingot::kernels {

// A geometry always has three spatial axes. Those that a step lacks come first, and have one point. Every coordinate
// fits 31 bits.
struct Geometry {
  struct Axis {
    int64_t extent = 1, points = 1, taps = 1, stride = 1, dilation = 1, before = 0, after = 0;
  };
  using Point = std::array<int64_t, 1 + kMaxWindowAxes>;  // the image, then a place on each axis

  int64_t batch = 0;
  std::array<Axis, kMaxWindowAxes> axes;

  int64_t image_pixels() const { return axes[0].extent * axes[1].extent * axes[2].extent; }
  int64_t points() const { return batch * axes[0].points * axes[1].points * axes[2].points; }
  int64_t taps() const { return axes[0].taps * axes[1].taps * axes[2].taps; }
  // Says whether it has only two axes, in effect.
  bool is_flat() const {
    return axes[0].extent == 1 && axes[0].points == 1 && axes[0].taps == 1 && axes[0].before == 0;
  }
  // Says whether output point i reads input pixel i, and no other.
  bool is_pointwise() const;

  // Returns where an output point's first tap is. It may lie in the padding.
  Point origin_of(int64_t point) const {
    Point at;
    for (int i = kMaxWindowAxes; i-- > 0; point /= axes[i].points)
      at[1 + i] = point % axes[i].points * axes[i].stride - axes[i].before;
    at[0] = point;
    return at;
  }

  // Returns the pixel that a tap reads, or -1 outside the input.
  int64_t pixel_at(const Point& origin, int64_t tap) const;

  static Result<Geometry> of(const std::vector<format::WindowAxis>& axes, format::TensorId output, ElementType type,
                             const Binding& binding);
};

struct WindowStep {
  Geometry geometry;
  int64_t channels = 0;
  Pooling pooling = Pooling::invalid;  // A depthwise convolution has weights instead.
  Region input, weights, bias, residual, output;
  const FusedProgram* epilogue = nullptr;  // This is null if the program is empty.
  Coding coding = {};                      // The maximum of codes has an output of codes, and no table.
  bool takes_codes = false;                // The input is i8.
  int8_t zero_code = 0;                    // A depthwise convolution subtracts this from each code.
  bool takes_halves = false;               // The input is f16.

  ElementType input_type() const { return activation_type(takes_codes, takes_halves); }
  int64_t results() const { return geometry.points() * channels; }
};

Result<WindowStep> bind(const format::Window& step, const Binding& binding);
Result<WindowStep> bind_depthwise(const format::Conv& step, const Binding& binding);

}  // namespace ingot::kernels
