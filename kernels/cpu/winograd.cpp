// Runs a 3 x 3 convolution of floats by Winograd's F(2x2, 3x3), which takes 16 multiplications for four results, and
// not 36. matmul.cpp calls it.
//
// Its coefficients are 1 and 1/2, so it rounds about as much as the plain sum does, and a result depends only on the
// pixels in its own window. Larger squares would save more, and lose both of those properties. The filters are
// transformed as they are needed, so the file's weights serve as they are.
#include "kernels/cpu/finisher.hpp"
#include "kernels/cpu/strips.hpp"
#include "kernels/cpu/subnormals.hpp"

namespace ingot::kernels::cpu {
namespace {

constexpr int64_t kStretch = 64;  // channels
constexpr int64_t kMostSquares = 54, kLeastSquares = 12, kMostChannels = 1024;
// Each position's matrix is followed by a spare cache line, so that the 16 don't share one set of the cache.
constexpr int64_t kSpare = 16;

struct WinogradMemory {
  float filters[kWinogradPositions * (kStretch * kStripColumns + kSpare)];
  float products[kWinogradPositions * (kMostSquares * kStripColumns + kSpare)];
  float widened[9 * kStretch * kPanelRows];
  float results[4 * kMostSquares * kStripColumns];
  float zeros[kMostChannels];
  float images[kWinogradPositions * (50 * 256 + kSpare)];
};
static_assert(sizeof(WinogradMemory) <= Workspace::kBytes);

int64_t squares_along(const Geometry::Axis& axis) { return ceil_div(axis.points, 2); }

bool suits_winograd(const MatMulStep& step) {
  // Weights that are int8 codes may stand for whole numbers, whose plain sums are exact.
  if (!step.patches || step.batches || step.weight_type == ElementType::i8) return false;
  const auto& [planes, lines, pixels] = step.patches->geometry.axes;
  const auto is_plain = [](const Geometry::Axis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  // The choice depends only on the size of one image, so a result is the same in any batch.
  const int64_t squares = squares_along(lines) * squares_along(pixels);
  return step.patches->geometry.is_flat() && is_plain(lines) && is_plain(pixels) &&
         step.patches->channels >= kPanelRows && step.patches->channels <= kMostChannels && squares >= kLeastSquares &&
         3 * squares <= lines.points * pixels.points;
}

// The rows of its matrix products are the squares of all the images, line by line.
class WinogradConvolution {
 public:
  WinogradConvolution(const MatMulStep& step, const Machine& machine)
      : step_(step),
        kernels_(machine.kernels),
        lines_(step.patches->geometry.axes[1]),
        pixels_(step.patches->geometry.axes[2]),
        channels_(step.patches->channels),
        pitch_(round_up(channels_, kPanelRows)),
        layout_(step.panels()),
        finisher_(step, kernels_),
        tasks_(work(), step.choice, machine.pool.threads()),
        image_step_(tasks_.height() * pitch_ + kSpare) {}

  int64_t task_count() const { return tasks_.count(); }

  void run(int64_t index, Workspace& workspace) const {
    const StripTasks::Task task = tasks_[index];
    if (task.panels.size() == 0) return;
    const FlushedSubnormals flushed;
    auto& memory = *reinterpret_cast<WinogradMemory*>(workspace.bytes);
    if (std::exchange(workspace.contents[kBand], task.band) != task.band) transform_images(task.rows, memory);
    const bool has_filters =
        std::exchange(workspace.contents[kStrip], task.panels.begin) == task.panels.begin && channels_ <= kStretch;

    const int64_t width = task.panels.size() * kPanelRows, product_step = tasks_.height() * width + kSpare;
    for (int64_t first = 0; first < channels_; first += kStretch) {
      const Range channels{first, std::min(first + kStretch, channels_)};
      const int64_t filter_step = channels.size() * width + kSpare;
      if (!has_filters) transform_filters(task.panels, channels, filter_step, memory);
      for (int position = 0; position < kWinogradPositions; ++position) {
        float* sums = memory.products + position * product_step;
        Prefetch ahead = channels.end < channels_ ? prefetch_of(task.panels, channels.end, position)
                                                  : prefetch_of(task.next_panels, 0, position);
        kernels_.float_tiles.multiply(
            {.rows = reinterpret_cast<std::byte*>(memory.images + position * image_step_ + first),
             .row_pitch = 4 * pitch_,
             .row_count = task.rows.size(),
             .weights = reinterpret_cast<std::byte*>(memory.filters + position * filter_step),
             .panel_bytes = 64 * channels.size(),
             .panels = task.panels.size(),
             .words = channels.size(),
             .sums = sums,
             .sums_pitch = width,
             .start = first > 0 ? sums : nullptr,
             .continues = true},
            ahead);
      }
    }
    finish(task, product_step, memory);
  }

 private:
  StripTasks::Work work() const {
    const int64_t squares = step_.patches->geometry.batch * squares_along(lines_) * squares_along(pixels_);
    const int64_t fitting =
        (int64_t{sizeof(WinogradMemory::images)} / 4 / kWinogradPositions - kSpare) / pitch_ / 2 * 2;
    return {.batches = 1,
            .rows = squares,
            .panels = layout_.count,
            .most_rows = std::min(fitting, squares > 4 * kMostSquares ? 2 * kRowGrain : kMostSquares),
            .most_panels = kernels_.float_tiles.panels,
            .row_bytes = 16 * (channels_ + step_.width / 2),
            .panel_bytes = layout_.panel_bytes(),
            .cost = squares * layout_.count * channels_ * 2};
  }

  // Calls visit(squares, image, y, x) for each run of squares that lie side by side. The first gives the point (y, x).
  void for_each_line(Range squares, const auto& visit) const {
    const int64_t across = squares_along(pixels_), down = squares_along(lines_);
    for (int64_t first = squares.begin; first < squares.end;) {
      const int64_t line = first / across, end = std::min((line + 1) * across, squares.end);
      visit(Range{first - squares.begin, end - squares.begin}, line / down, line % down * 2, first % across * 2);
      first = end;
    }
  }

  void transform_images(Range squares, WinogradMemory& memory) const {
    std::fill_n(memory.zeros, channels_, 0);
    for_each_line(squares, [&](Range some, int64_t image, int64_t y, int64_t x) {
      SquareRun run{.x = x - pixels_.before,
                    .width = pixels_.extent,
                    .count = some.size(),
                    .channels = channels_,
                    .zeros = memory.zeros,
                    .to = memory.images + some.begin * pitch_,
                    .pitch = pitch_,
                    .position_step = image_step_};
      for (int64_t i = 0, line = y - lines_.before; i < 4; ++i, ++line) {
        if (line >= 0 && line < lines_.extent)
          run.lines[i] = step_.input.as<float>() + (image * lines_.extent + line) * pixels_.extent * channels_;
      }
      kernels_.winograd.transform_images(run);
    });
  }

  void transform_filters(Range panels, Range channels, int64_t position_step, WinogradMemory& memory) const {
    const int64_t floats = channels.size() * kPanelRows;
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      const std::byte* stored = step_.weights.as<std::byte>() + panel * layout_.panel_bytes();
      const bool widens = step_.weight_type != ElementType::f32;
      for (int64_t tap = 0; widens && tap < 9; ++tap) {
        kernels_.widen_panel(step_.weight_type, stored, nullptr,
                             {tap * channels_ + channels.begin, tap * channels_ + channels.end},
                             memory.widened + tap * floats);
      }
      kernels_.winograd.transform_filters(
          widens ? memory.widened : reinterpret_cast<const float*>(stored) + channels.begin * kPanelRows,
          widens ? floats : channels_ * kPanelRows, channels.size(), memory.filters + (panel - panels.begin) * floats,
          position_step);
    }
  }

  // The products of nine of the positions each fetch one tap of the filters that come next.
  Prefetch prefetch_of(Range panels, int64_t channel, int64_t position) const {
    const int64_t tap = position * 9 / kWinogradPositions, line_bytes = kPanelRows * element_bytes(step_.weight_type);
    if (position > 0 && tap == (position - 1) * 9 / kWinogradPositions) return {};
    return {
        step_.weights.as<std::byte>() + panels.begin * layout_.panel_bytes() + (tap * channels_ + channel) * line_bytes,
        layout_.panel_bytes(), panels.size(), std::min(kStretch, channels_ - channel) * line_bytes, line_bytes};
  }

  void finish(const StripTasks::Task& task, int64_t product_step, WinogradMemory& memory) const {
    const int64_t width = task.panels.size() * kPanelRows, column = task.panels.begin * kPanelRows;
    for_each_line(task.rows, [&](Range some, int64_t image, int64_t y, int64_t x) {
      const int64_t line_step = 2 * some.size() * width;
      kernels_.winograd.transform_products(memory.products + some.begin * width, product_step, some.size(), width,
                                           memory.results, line_step);
      for (int64_t line = y; line < std::min(y + 2, lines_.points); ++line) {
        finisher_.finish({.values = memory.results + (line - y) * line_step,
                          .rows = std::min(2 * some.size(), pixels_.points - x),
                          .columns = std::min(width, step_.width - column),
                          .pitch = width,
                          .at = ((image * lines_.points + line) * pixels_.points + x) * step_.width + column,
                          .stride = step_.width,
                          .channel = column,
                          .bias = step_.bias ? step_.bias.as<float>() + column : nullptr});
      }
    });
  }

  const MatMulStep& step_;
  const KernelSet& kernels_;
  const Geometry::Axis lines_, pixels_;
  const int64_t channels_, pitch_;
  const Panels layout_;
  const StepFinisher finisher_;
  const StripTasks tasks_;
  const int64_t image_step_;  // between the positions of the transformed images
};

}  // namespace

bool run_by_winograd(const MatMulStep& step, const Machine& machine) {
  if (step.width == 0 || !suits_winograd(step)) return false;
  const WinogradConvolution convolution(step, machine);
  machine.pool.run(convolution.task_count(),
                   [&](int64_t index, Workspace& workspace) { convolution.run(index, workspace); });
  return true;
}

}  // namespace ingot::kernels::cpu
