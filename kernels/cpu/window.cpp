#include "kernels/cpu/families.hpp"
#include "kernels/cpu/finisher.hpp"
#include "kernels/cpu/subnormals.hpp"
#include "kernels/portable/portable.hpp"

namespace ingot::kernels::cpu {
namespace {

void find_maxima(const WindowStep& step, int64_t point) {
  const Geometry::Point origin = step.geometry.origin_of(point);
  const int64_t first_pixel = origin[0] * step.geometry.image_pixels();
  const uint32_t* image = step.input.as<uint32_t>() + first_pixel * step.channels;
  int32_t* places = step.output.as<int32_t>() + point * step.channels;
  std::fill_n(places, step.channels, -1);
  for (int64_t tap = 0; tap < step.geometry.taps(); ++tap) {
    const int64_t pixel = step.geometry.pixel_at(origin, tap) - first_pixel;
    for (int64_t channel = 0; pixel >= 0 && channel < step.channels; ++channel) {
      const auto key = [&](int64_t at) { return portable::sort_key(image[at * step.channels + channel]); };
      if (places[channel] < 0 || key(pixel) > key(places[channel])) places[channel] = static_cast<int32_t>(pixel);
    }
  }
}

// A depthwise convolution's products wait in the nearest cache for their epilogue.
void convolve_points(const WindowStep& step, Range points, const BlockFinisher& finisher, const KernelSet& kernels) {
  constexpr int64_t kProductsAtOnce = 4096;
  const FlushedSubnormals flushed;
  alignas(64) float products[kProductsAtOnce + kPanelRows];
  for (int64_t channel = 0; channel < step.channels; channel += kProductsAtOnce) {
    const int64_t columns = std::min(kProductsAtOnce, step.channels - channel), at_once = kProductsAtOnce / columns;
    for (int64_t first = points.begin; first < points.end; first += at_once) {
      const Range some{first, std::min(first + at_once, points.end)};
      kernels.slide(step, some, {channel, channel + columns}, products);
      finisher.finish({.values = products,
                       .rows = some.size(),
                       .columns = columns,
                       .pitch = columns,
                       .at = first * step.channels + channel,
                       .stride = step.channels,
                       .channel = channel,
                       .bias = step.bias ? step.bias.as<float>() + channel : nullptr});
    }
  }
}

}  // namespace

int64_t scratch_bytes(const WindowStep& /*step*/) { return 0; }

bool run(const WindowStep& step, const Machine& machine) {
  if (step.output.bytes == 0 || (step.weights && run_in_boxes(step, machine))) return true;
  const StepFinisher finisher(step, machine.kernels);
  const int64_t cost = ceil_div(step.geometry.taps() * step.channels, 32);
  machine.share(step.geometry.points(), 1, cost, [&](Range points) {
    if (step.weights) {
      convolve_points(step, points, finisher, machine.kernels);
    } else if (step.pooling == Pooling::arg_maximum) {
      for (int64_t point = points.begin; point < points.end; ++point) find_maxima(step, point);
    } else {
      machine.kernels.slide(step, points, {0, step.channels}, nullptr);
    }
  });
  return true;
}

}  // namespace ingot::kernels::cpu
