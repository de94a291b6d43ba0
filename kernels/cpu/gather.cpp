#include "kernels/cpu/gather.hpp"

namespace ingot::kernels::cpu {
namespace {

// Gathers the patches of the points of one line after another.
class PatchGatherer {
 public:
  PatchGatherer(const RowGatherer& from, const Pieces& first_row, Range depths)
      : tiles_(from.tiles),
        geometry_(from.operands.geometry),
        across_(geometry_.axes[2]),
        channels_(from.operands.channels),
        value_bytes_(element_bytes(from.step.input_type())),
        first_row_(first_row),
        depths_(depths),
        // Where a point has all its taps, each line of them may be one piece.
        joined_(across_.dilation == 1 && first_row.from_pitch == channels_ * value_bytes_
                    ? Range{points_inside(0).begin, points_inside(across_.taps - 1).end}
                    : Range{}) {}

  void gather(Range rows) {
    for (int64_t row = rows.begin; row < rows.end;) {
      const int64_t x = row % across_.points, count = std::min(across_.points - x, rows.end - row);
      const Geometry::Point origin = geometry_.origin_of(row);
      to_ = first_row_.to + (row - rows.begin - x) * first_row_.to_pitch;
      const auto& [planes, lines, pixels] = geometry_.axes;
      for (int64_t plane = 0, depth = 0; plane < planes.taps; ++plane) {
        for (int64_t line = 0; line < lines.taps; ++line, depth += pixels.taps * channels_) {
          const int64_t z = origin[1] + plane * planes.dilation, y = origin[2] + line * lines.dilation;
          if (z >= 0 && z < planes.extent && y >= 0 && y < lines.extent) {
            gather_line(((origin[0] * planes.extent + z) * lines.extent + y) * pixels.extent, {x, x + count}, depth);
          } else {
            copy({x, x + count}, {depth, depth + pixels.taps * channels_}, kPadding);
          }
        }
      }
      row += count;
    }
  }

 private:
  static constexpr int64_t kPadding = INT64_MIN;

  // Returns the points of a line for which a tap is inside the image.
  Range points_inside(int64_t tap) const {
    const int64_t offset = tap * across_.dilation - across_.before;
    const auto reaching = [&](int64_t pixel) {
      return across_.stride == 1 ? pixel - offset : ceil_div(std::max<int64_t>(pixel - offset, 0), across_.stride);
    };
    return {reaching(0), reaching(across_.extent)};
  }

  static Range common(Range a, Range b) {
    const int64_t begin = std::clamp(b.begin, a.begin, a.end);
    return {begin, std::clamp(b.end, begin, a.end)};
  }

  // Gathers one line of taps, which read the image's line that begins at `pixel`.
  void gather_line(int64_t pixel, Range points, int64_t depth) const {
    const int64_t length = across_.taps * channels_;
    if (depth >= depths_.end || depth + length <= depths_.begin) return;
    pixel -= across_.before;
    if (joined_.size() <= 0) {
      for (int64_t tap = 0; tap < across_.taps; ++tap, depth += channels_) {
        const Range inside = common(points, points_inside(tap)), piece{depth, depth + channels_};
        copy({points.begin, inside.begin}, piece, kPadding);
        copy(inside, piece, pixel + tap * across_.dilation);
        copy({inside.end, points.end}, piece, kPadding);
      }
      return;
    }
    const Range middle = common(points, joined_);
    copy(middle, {depth, depth + length}, pixel);
    for (const Range edge : {Range{points.begin, middle.begin}, Range{middle.end, points.end}}) {
      for (int64_t x = edge.begin; x < edge.end; ++x) {
        const int64_t left = x * across_.stride - across_.before;
        const Range taps = common({0, across_.taps}, {-left, across_.extent - left});
        copy({x, x + 1}, {depth, depth + taps.begin * channels_}, kPadding);
        copy({x, x + 1}, {depth + taps.begin * channels_, depth + taps.end * channels_}, pixel + taps.begin);
        copy({x, x + 1}, {depth + taps.end * channels_, depth + length}, kPadding);
      }
    }
  }

  // Copies a piece of the depth for some points. The line's point 0 would read it from `pixel` on.
  [[gnu::always_inline]] void copy(Range points, Range piece, int64_t pixel) const {
    const int64_t first = std::max(piece.begin, depths_.begin), length = std::min(piece.end, depths_.end) - first;
    if (points.size() <= 0 || length <= 0) return;
    const int64_t pixel_pitch = first_row_.from_pitch;
    tiles_.gather({.to = to_ + points.begin * first_row_.to_pitch + (first - depths_.begin) * tiles_.value_bytes,
                   .to_pitch = first_row_.to_pitch,
                   .from = pixel == kPadding ? nullptr
                                             : first_row_.from + (pixel + points.begin * across_.stride) * pixel_pitch +
                                                   (first - piece.begin) * value_bytes_,
                   .from_pitch = across_.stride * pixel_pitch,
                   .count = points.size(),
                   .length = length,
                   .end = first_row_.end,
                   .outside_code = first_row_.outside_code});
  }

  const TileKernels& tiles_;
  const Geometry& geometry_;
  const Geometry::Axis across_;
  const int64_t channels_, value_bytes_;
  const Pieces first_row_;  // It reads the input's first pixel.
  const Range depths_, joined_;
  std::byte* to_ = nullptr;  // This is where the current line's point 0 would go.
};

}  // namespace

bool reads_only_padding(const StridedOperands& operands, Range rows, Range depths) {
  const auto& [planes, lines, pixels] = operands.geometry.axes;
  Range some_lines{rows.begin / pixels.points, (rows.end - 1) / pixels.points + 1};
  const int64_t before = some_lines.begin - some_lines.begin % lines.points;
  some_lines = some_lines.end - before <= lines.points ? Range{some_lines.begin - before, some_lines.end - before}
                                                       : Range{0, lines.points};
  const auto misses = [](const Geometry::Axis& axis, Range points, int64_t tap) {
    const int64_t offset = tap % axis.taps * axis.dilation - axis.before;
    return (points.end - 1) * axis.stride + offset < 0 || points.begin * axis.stride + offset >= axis.extent;
  };
  for (int64_t tap = depths.begin / operands.channels; tap * operands.channels < depths.end; ++tap) {
    if (!misses(lines, some_lines, tap / pixels.taps) && !misses(pixels, {0, pixels.points}, tap)) return false;
  }
  return true;
}

void RowGatherer::gather(int64_t i, int64_t j, Range rows, Range depths, std::byte* to, int64_t pitch) const {
  const int64_t value_bytes = element_bytes(step.input_type());
  const Range real{depths.begin, std::min(depths.end, step.depth)};
  const std::byte* input = step.input.as<std::byte>();
  Pieces pieces{.to = to,
                .to_pitch = pitch,
                .from = input + operands.left.address(i, j, 0) * value_bytes,
                .from_pitch = operands.left.strides[2] * value_bytes,
                .count = rows.size(),
                .length = real.size(),
                .end = input + step.input.bytes,
                .outside_code = step.patches ? step.patches->outside_code : int8_t{0}};
  if (operands.geometry.is_pointwise()) {
    pieces.from += rows.begin * pieces.from_pitch + depths.begin * value_bytes;
    if (pitch == real.size() * tiles.value_bytes) pieces.length *= std::exchange(pieces.count, 1);
    tiles.gather(pieces);
  } else {
    PatchGatherer(*this, pieces, real).gather(rows);
  }
  // The weights past the depth are zeros. That cancels any code, but not a NaN.
  if (real.end < depths.end && !step.takes_codes)
    tiles.gather({to + real.size() * tiles.value_bytes, pitch, nullptr, 0, rows.size(), depths.end - real.end});
}

}  // namespace ingot::kernels::cpu
