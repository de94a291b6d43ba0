// Cuts a depthwise convolution over one or two axes into boxes, which vector/depthwise.inc computes. A convolution in
// small groups takes the same way, since it would fill only part of a panel. window.cpp and matmul.cpp call it.
#include "kernels/cpu/families.hpp"
#include "kernels/cpu/finisher.hpp"
#include "kernels/cpu/subnormals.hpp"

namespace ingot::kernels::cpu {
namespace {

// A box's ring should stay in the nearest cache, and its input in the second. A large window may take the whole
// workspace.
constexpr int64_t kUsualSlots = 384, kMostSlots = Workspace::kBytes / 64 - DepthwiseBox::kSpareSlots;
constexpr int64_t kBoxBytes = 256 << 10;

int64_t span_of(const Geometry::Axis& axis) { return (axis.taps - 1) * axis.dilation + 1; }
int64_t ring_lines(const Geometry::Axis& lines) {
  return static_cast<int64_t>(std::bit_ceil<uint64_t>(span_of(lines)));
}
int64_t phase_slots(const Geometry::Axis& pixels, int64_t points) {
  return points + (span_of(pixels) - 1) / pixels.stride;
}

// The answer doesn't depend on the image's size.
bool suits_boxes(const Geometry& geometry, int64_t channels) {
  const auto& [planes, lines, pixels] = geometry.axes;
  return channels >= kPanelRows && geometry.is_flat() && std::max(lines.taps, pixels.taps) <= DepthwiseBox::kMostTaps &&
         pixels.stride <= DepthwiseBox::kMostStride && span_of(lines) <= kMostSlots &&
         ring_lines(lines) * phase_slots(pixels, DepthwiseBox::kMostPoints) * pixels.stride <= kMostSlots;
}

void convolve_boxes(const WindowStep& step, int64_t group, const Machine& machine) {
  const Geometry::Axis &lines = step.geometry.axes[1], &pixels = step.geometry.axes[2];
  const int64_t widest =
      std::clamp<int64_t>(kUsualSlots / ring_lines(lines) / pixels.stride, 56, DepthwiseBox::kMostPoints);
  const int64_t columns = ceil_div(pixels.points, widest), width = ceil_div(pixels.points, columns);
  const int64_t panels = ceil_div(step.channels, kPanelRows), images = step.geometry.batch;
  const int64_t cost = step.geometry.points() * panels * (step.geometry.taps() * group + 8) / 8;
  const int64_t sharers = std::clamp<int64_t>(cost / 1500, 1, machine.pool.threads());

  // Neighbouring boxes both copy the lines between them, so a box has at least a few windows' worth.
  const int64_t line_bytes = width * pixels.stride * lines.stride * step.channels * element_bytes(step.input_type());
  int64_t bands = ceil_div(lines.points, std::max(kBoxBytes / line_bytes, 3 * span_of(lines) / lines.stride + 1));
  // The products on either side give each thread some of the rows, unless they are very few.
  if (images == 1 && lines.points >= 4 * sharers) bands = round_up(bands, sharers);
  const int64_t boxes = images * bands * columns;
  const int64_t parts = std::min(ceil_div(std::clamp<int64_t>(cost / sharers / 4000, 1, 4) * sharers, boxes), panels);

  const StepFinisher finisher(step, machine.kernels);
  machine.pool.run(boxes * parts, [&](int64_t task, Workspace& workspace) {
    const FlushedSubnormals flushed;
    const int64_t part = task % parts, column = task / parts % columns, band = task / parts / columns % bands;
    const DepthwiseBox box{.image = task / parts / columns / bands,
                           .lines = {band * lines.points / bands, (band + 1) * lines.points / bands},
                           .points = {column * pixels.points / columns, (column + 1) * pixels.points / columns},
                           .channels = {part * panels / parts * kPanelRows,
                                        std::min((part + 1) * panels / parts * kPanelRows, step.channels)},
                           .group = group,
                           .phase_slots = phase_slots(pixels, width),
                           .line_slots = phase_slots(pixels, width) * pixels.stride,
                           .ring_lines = ring_lines(lines),
                           .slots = reinterpret_cast<float*>(workspace.bytes)};
    machine.kernels.convolve_box(step, box, finisher);
  });
}

bool has_small_groups(const MatMulStep& step) {
  return step.patches && step.batches && step.in_panels() && !step.takes_codes &&
         step.patches->channels == step.width && step.width <= kPanelRows &&
         std::has_single_bit<uint64_t>(step.width) && step.depth <= Workspace::kBytes / 64;
}

// Gives one group's weights their places among those of the depthwise convolutions, as DepthwiseBox describes them.
void arrange_group(const MatMulStep& step, int64_t index, const KernelSet& kernels, float* widened, float* arranged) {
  const int64_t group = step.width, channels = step.batch_count() * group, taps = step.depth / group;
  const std::byte* stored = step.weights.as<std::byte>() + index * step.panels().panel_bytes();
  const auto* panel = reinterpret_cast<const float*>(stored);
  if (step.weight_type != ElementType::f32) {
    const float* scales = step.scales ? step.scales.as<float>() + index * kPanelRows : nullptr;
    kernels.widen_panel(step.weight_type, stored, scales, {0, step.depth}, widened);
    panel = widened;
  }
  for (int64_t tap = 0; tap < taps; ++tap, panel += group * kPanelRows) {
    for (int64_t round = 0; round < group; ++round) {
      float* to = arranged + (round * taps + tap) * channels + index * group;
      for (int64_t c = 0; c < group; ++c) to[c] = panel[c * kPanelRows + (c ^ round ^ round / 2)];
    }
  }
}

}  // namespace

bool run_in_boxes(const WindowStep& step, const Machine& machine) {
  if (!suits_boxes(step.geometry, step.channels)) return false;
  convolve_boxes(step, 1, machine);
  return true;
}

int64_t scratch_for_boxes(const MatMulStep& step) {
  return has_small_groups(step) ? 4 * step.batch_count() * step.width * step.depth : 0;
}

bool run_in_boxes(const MatMulStep& step, const Machine& machine) {
  const int64_t groups = step.batch_count();
  if (!has_small_groups(step) || step.width > machine.kernels.lanes ||
      !suits_boxes(step.patches->geometry, groups * step.width))
    return false;
  const int64_t task_groups = round_up(ceil_div(groups, machine.pool.threads()), kPanelRows / step.width);
  machine.pool.run(ceil_div(groups, task_groups), [&](int64_t task, Workspace& workspace) {
    for (int64_t index = task * task_groups; index < std::min((task + 1) * task_groups, groups); ++index) {
      arrange_group(step, index, machine.kernels, reinterpret_cast<float*>(workspace.bytes),
                    reinterpret_cast<float*>(machine.scratch));
    }
  });
  Buffer arranged;
  arranged.host = machine.scratch;
  convolve_boxes({.geometry = step.patches->geometry,
                  .channels = groups * step.width,
                  .input = step.input,
                  .weights = {&arranged, 0, scratch_for_boxes(step)},
                  .bias = step.bias,
                  .residual = step.residual,
                  .output = step.output,
                  .epilogue = step.epilogue,
                  .coding = step.coding},
                 step.width, machine);
  return true;
}

}  // namespace ingot::kernels::cpu
