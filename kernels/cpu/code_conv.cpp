#include <cstring>

#include "kernels/cpu/families.hpp"

namespace ingot::kernels::cpu {
namespace {

// A line of taps is one copy where it lies inside the image and has no gaps.
void gather_patch(const CodeConvStep& step, int64_t point, std::byte* to) {
  const auto& [planes, lines, pixels] = step.geometry.axes;
  const Geometry::Point origin = step.geometry.origin_of(point);
  const int64_t channels = step.channels;
  const bool adjacent = pixels.dilation == 1 && origin[3] >= 0 && origin[3] + pixels.taps <= pixels.extent;
  const int64_t joined = adjacent ? pixels.taps : 1;
  for (int64_t plane = 0; plane < planes.taps; ++plane) {
    for (int64_t line = 0; line < lines.taps; ++line) {
      const int64_t z = origin[1] + plane * planes.dilation, y = origin[2] + line * lines.dilation;
      const bool line_inside = z >= 0 && z < planes.extent && y >= 0 && y < lines.extent;
      for (int64_t tap = 0; tap < pixels.taps; tap += joined, to += joined * channels) {
        const int64_t x = origin[3] + tap * pixels.dilation;
        if (line_inside && x >= 0 && x < pixels.extent) {
          const int64_t pixel = ((origin[0] * planes.extent + z) * lines.extent + y) * pixels.extent + x;
          std::memcpy(to, step.product.input.as<std::byte>() + pixel * channels, joined * channels);
        } else {
          std::memset(to, step.outside_code, joined * channels);
        }
      }
    }
  }
  std::memset(to, 0, step.pitch() - step.product.depth);
}

// The points whose patches are in scratch at once.
CodeConvStep band_of(CodeConvStep step, int64_t first) {
  constexpr int64_t kBandBytes = 2 << 20;
  MatMulStep& product = step.product;
  product.rows = std::min(product.rows - first, round_up(kBandBytes / step.pitch() + 1, kTaskRows));
  const int64_t row_bytes = 4 * product.width;
  product.output = product.output.part(first * row_bytes, product.rows * row_bytes);
  if (product.residual) product.residual = product.residual.part(first * row_bytes, product.rows * row_bytes);
  return step;
}

}  // namespace

int64_t scratch_bytes(const CodeConvStep& step) {
  const CodeConvStep band = band_of(step, 0);
  return band.patch_bytes() + scratch_bytes(band.product);
}

bool run(const CodeConvStep& step, const Machine& machine) {
  for (int64_t first = 0; first < step.product.rows;) {
    CodeConvStep band = band_of(step, first);
    Buffer patches;
    patches.host = machine.scratch;
    if (step.image_is_patches()) {
      band.product.input = step.product.input.part(first * step.channels, band.product.rows * step.channels);
    } else {
      machine.share(band.product.rows, 1, 20 + step.pitch() / 16, [&](Range points) {
        for (int64_t point = points.begin; point < points.end; ++point)
          gather_patch(step, first + point, machine.scratch + point * step.pitch());
      });
      band.product = band.product_of({&patches});
    }
    run(band.product, {machine.kernels, machine.pool, machine.scratch + band.patch_bytes()});
    first += band.product.rows;
  }
  return true;
}

}  // namespace ingot::kernels::cpu
