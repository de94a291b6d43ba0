// Cuts a depthwise convolution over one or two axes into boxes, which vector/depthwise.inc computes. window.cpp calls
// it.
#include "kernels/cpu/families.hpp"
#include "kernels/cpu/finisher.hpp"
#include "kernels/cpu/subnormals.hpp"

namespace ingot::kernels::cpu {
namespace {

// A box's slots should stay in the nearest cache. A large window may take the whole workspace.
constexpr int64_t kUsualSlots = 512, kMostSlots = Workspace::kBytes / 64 - DepthwiseBox::kSpareSlots;

int64_t span_of(const Geometry::Axis& axis) { return (axis.taps - 1) * axis.dilation + 1; }

}  // namespace

bool run_in_boxes(const WindowStep& step, const Machine& machine) {
  const Geometry::Axis &planes = step.geometry.axes[0], &lines = step.geometry.axes[1], &pixels = step.geometry.axes[2];
  if (step.channels < kPanelRows || step.geometry.taps() > DepthwiseBox::kMostTaps || planes.taps != 1 ||
      planes.extent != 1 || planes.points != 1 || planes.before != 0 || span_of(lines) > kMostSlots ||
      pixels.stride > kMostSlots)
    return false;
  const int64_t columns = ceil_div(pixels.points, DepthwiseBox::kMostPoints), width = ceil_div(pixels.points, columns);
  const int64_t phase_slots = width + (span_of(pixels) - 1) / pixels.stride, line_slots = phase_slots * pixels.stride;
  if (line_slots * span_of(lines) > kMostSlots) return false;

  // Neighbouring boxes both copy the lines between them, so a box has at least a few windows' worth.
  const int64_t input_lines = std::min(std::max(kUsualSlots / line_slots, 3 * span_of(lines)), kMostSlots / line_slots);
  const int64_t panels = ceil_div(step.channels, kPanelRows), images = step.geometry.batch;
  const int64_t cost = step.geometry.points() * panels * (step.geometry.taps() + 8) / 8;
  const int64_t sharers = std::clamp<int64_t>(cost / 1500, 1, machine.pool.threads());
  int64_t bands = ceil_div(lines.points, (input_lines - span_of(lines)) / lines.stride + 1);
  // The products on either side give each thread some of the rows, unless they are very few.
  if (images == 1 && lines.points >= 4 * sharers) bands = round_up(bands, sharers);
  const int64_t boxes = images * bands * columns;
  const int64_t parts = std::min(ceil_div(std::clamp<int64_t>(cost / sharers / 4000, 1, 4) * sharers, boxes), panels);

  const StepFinisher finisher(step, machine.kernels);
  machine.pool.run(boxes * parts, [&](int64_t task, Workspace& workspace) {
    const FlushedSubnormals flushed;
    const int64_t part = task % parts, column = task / parts % columns, band = task / parts / columns % bands;
    const Range some{band * lines.points / bands, (band + 1) * lines.points / bands};
    if (some.size() == 0) return;
    const DepthwiseBox box{.image = task / parts / columns / bands,
                           .lines = some,
                           .points = {column * pixels.points / columns, (column + 1) * pixels.points / columns},
                           .channels = {part * panels / parts * kPanelRows,
                                        std::min((part + 1) * panels / parts * kPanelRows, step.channels)},
                           .phase_slots = phase_slots,
                           .line_slots = line_slots,
                           .input_lines = (some.size() - 1) * lines.stride + span_of(lines),
                           .slots = reinterpret_cast<float*>(workspace.bytes)};
    machine.kernels.convolve_box(step, box, finisher);
  });
  return true;
}

}  // namespace ingot::kernels::cpu
