// Runs a matrix product of floats, or of codes with static scales, in register tiles. matmul.cpp calls it.
//
// A thread gathers a band of rows into its workspace, unless they are dense already, and multiplies it by one strip of
// weights after another. The depth is taken a stretch at a time, so that its weights stay in the cache while every row
// passes them. Sums are finished a few rows at a time, before they leave the nearest cache.
#include <bitset>

#include "kernels/cpu/finisher.hpp"
#include "kernels/cpu/gather.hpp"
#include "kernels/cpu/strips.hpp"
#include "kernels/cpu/subnormals.hpp"

namespace ingot::kernels::cpu {
namespace {

constexpr int64_t kStretchWords = 512, kMostRows = 384;
constexpr int64_t kSpareBytes = 64;
// A band's gathered rows should stay in the second cache, or with a single strip in the nearest.
constexpr int64_t kBandBytes = 384 << 10, kNarrowBandBytes = 20 << 10;

struct ProductMemory {
  float sums[kMostRows * kStripColumns];
  float start[2 * kStripColumns];
  std::byte weights[kStripPanels * kStretchWords * 64];
  float widened[2 * kStretchWords * kPanelRows];
  std::byte zeros[4 * kStretchWords + kSpareBytes];
  std::byte rows[kMostRows * (4 * kStretchWords + 2 * kSpareBytes)];
};
static_assert(sizeof(ProductMemory) <= Workspace::kBytes && kBandBytes <= sizeof(ProductMemory::rows));

const TileKernels& tiles_for(const MatMulStep& step, const Machine& machine) {
  if (step.takes_codes) return machine.kernels.matmul.code_tiles;
  return machine.half_tiles != nullptr && step.in_panels() && step.rows > 4 ? *machine.half_tiles
                                                                            : machine.kernels.float_tiles;
}

class TiledProduct {
 public:
  TiledProduct(const MatMulStep& step, const Machine& machine, const int32_t* row_terms)
      : step_(step),
        row_terms_(row_terms),
        kernels_(machine.kernels),
        tiles_(tiles_for(step, machine)),
        operands_(step.strided()),
        layout_(step.panels()),
        finisher_(step, kernels_),
        depth_(round_up(step.depth, tiles_.step)),
        stretches_(std::max<int64_t>(ceil_div(depth_ * tiles_.value_bytes, 4 * kStretchWords), 1)),
        stretch_(round_up(ceil_div(depth_, stretches_), 64 / tiles_.value_bytes)) {
    const bool is_dense = operands_.geometry.is_pointwise() && depth_ == step.depth;
    const int64_t panels = ceil_div(step.width, kPanelRows), row_bytes = depth_ * tiles_.value_bytes;
    gathers_ = !is_dense || tiles_.converts;
    // A band of deep rows would be too short to pay for reading the weights, so it is gathered again for each strip.
    gathers_all_ = gathers_ && (row_bytes + 2 * kSpareBytes) * 2 * kRowGrain <= int64_t{sizeof(ProductMemory::rows)};
    if (!gathers_) {
      pitch_ = operands_.left.strides[2] * tiles_.value_bytes;
    } else if (is_dense && gathers_all_ && !step.batches) {
      pitch_ = row_bytes;
    } else {
      pitch_ = round_up(gathers_all_ ? row_bytes : stretch_ * tiles_.value_bytes, 64) + kSpareBytes;
    }
    const int64_t budget = panels <= kStripPanels ? kNarrowBandBytes : kBandBytes;
    const int64_t fitting = gathers_all_ && pitch_ > 0 ? budget / pitch_ / kRowGrain * kRowGrain : kMostRows;
    const int64_t input_bytes = element_bytes(step.input_type());
    tasks_.emplace(StripTasks::Work{.batches = step.batch_count(),
                                    .rows = step.rows,
                                    .panels = panels,
                                    .most_rows = std::clamp(fitting, 2 * kRowGrain, kMostRows),
                                    .most_panels = kStripPanels,
                                    .row_bytes = (operands_.channels + step.width / 2) * input_bytes,
                                    .panel_bytes = kPanelRows * step.depth * input_bytes,
                                    .has_groups = step.patches && step.batches,
                                    .cost = step.batch_count() * step.rows * panels * (row_bytes / 32 + 1)},
                   step.choice, machine.pool.threads());
  }

  int64_t task_count() const { return tasks_->count(); }

  void run(int64_t index, Workspace& workspace) const {
    const StripTasks::Task task = (*tasks_)[index];
    if (task.panels.size() == 0) return;
    const FlushedSubnormals flushed;
    auto& memory = *reinterpret_cast<ProductMemory*>(workspace.bytes);
    const int64_t i = task.batch / operands_.batches[1], j = task.batch % operands_.batches[1];
    const RowGatherer gatherer{step_, operands_, tiles_};
    if (gathers_all_ && std::exchange(workspace.contents[kBand], task.band) != task.band)
      gatherer.gather(i, j, task.rows, {0, depth_}, memory.rows, pitch_);
    const int64_t strip = task.batch * layout_.count + task.panels.begin;
    const Stretches idle = idle_stretches(task.rows);
    const bool has_strip = std::exchange(workspace.contents[kStrip], idle.any() ? -1 : strip) == strip && idle.none();
    const bool has_start = has_zero_point() || (step_.takes_codes && idle.any());
    if (has_start && !has_strip) find_start(j, task.panels, idle, memory);

    const auto busy_from = [&](int64_t stretch) {
      while (is_among(idle, stretch)) ++stretch;
      return stretch;
    };
    for (int64_t first = busy_from(0), stretch = first, next = 0;; stretch = next) {
      next = busy_from(stretch + 1);
      const Range depths = depths_of(stretch);
      TileRun run = run_of(i, j, task.panels, depths, has_strip && stretches_ == 1, memory);
      if (gathers_ && !gathers_all_) gatherer.gather(i, j, task.rows, depths, memory.rows, pitch_);
      run.rows = gathers_
                     ? memory.rows
                     : step_.input.as<std::byte>() + operands_.left.address(i, j, task.rows.begin) * tiles_.value_bytes;
      if (!gathers_ || gathers_all_) run.rows += depths.begin * tiles_.value_bytes;
      run.row_pitch = pitch_;
      run.continues = stretch > first;
      run.start = run.continues ? memory.sums : has_start ? memory.start : nullptr;
      Prefetch ahead = next < stretches_ ? prefetch_of(j, task.panels, depths_of(next), task.rows)
                                         : prefetch_of(j, task.next_panels, depths_of(first), task.rows);
      if (next == stretches_) return multiply_and_finish(task, run, ahead);
      run.row_count = task.rows.size();
      tiles_.multiply(run, ahead);
    }
  }

 private:
  using Stretches = std::bitset<64>;  // Any later ones are never among them.

  int8_t left_zero() const { return static_cast<int8_t>(step_.batches ? step_.batches->left_zero : 0); }
  bool has_zero_point() const { return tiles_.has_offset || left_zero() != 0; }

  static bool is_among(const Stretches& stretches, int64_t stretch) {
    return stretch < std::ssize(stretches) && stretches[stretch];
  }

  // Returns the stretches in which some rows read only padding, as many do with a large dilation. At least one is left.
  Stretches idle_stretches(Range rows) const {
    Stretches idle;
    const auto& [planes, lines, pixels] = operands_.geometry.axes;
    if (stretches_ == 1 || std::max(lines.dilation, pixels.dilation) == 1) return idle;
    for (int64_t stretch = 0; stretch < std::min(stretches_, std::ssize(idle)); ++stretch)
      idle[stretch] = reads_only_padding(operands_, rows, depths_of(stretch));
    return static_cast<int64_t>(idle.count()) < stretches_ ? idle : Stretches();
  }

  Range depths_of(int64_t stretch) const {
    return {std::min(stretch * stretch_, depth_), std::min((stretch + 1) * stretch_, depth_)};
  }

  // Returns where the file has a panel's weights from `depth` on.
  const std::byte* stored_panel(int64_t j, int64_t panel, int64_t depth) const {
    return step_.weights.as<std::byte>() + (j * layout_.count + panel) * layout_.panel_bytes() +
           depth * kPanelRows * element_bytes(step_.weight_type);
  }

  // Returns a run that has a stretch's weights and the place of its sums. The weights are used where they lie, if the
  // tiles take that form. Otherwise they are copied, unless `are_staged` says that they have been.
  TileRun run_of(int64_t i, int64_t j, Range panels, Range depths, bool are_staged, ProductMemory& memory) const {
    const int64_t words = depths.size() * tiles_.value_bytes / 4;
    TileRun run{.weights = memory.weights,
                .panel_bytes = words * 64,
                .panels = panels.size(),
                .words = words,
                .sums = memory.sums,
                .sums_pitch = panels.size() * kPanelRows};
    const bool is_stored = step_.takes_codes || (step_.in_panels() && step_.weight_type == ElementType::f32);
    if (is_stored && tiles_.stage_weights == nullptr) {
      run.weights = stored_panel(j, panels.begin, depths.begin);
      run.panel_bytes = layout_.panel_bytes();
      return run;
    }
    for (int64_t panel = panels.begin; !are_staged && panel < panels.end; ++panel) {
      std::byte* to = memory.weights + (panel - panels.begin) * run.panel_bytes;
      float* floats = tiles_.stage_weights != nullptr ? memory.widened : reinterpret_cast<float*>(to);
      if (!is_stored) copy_as_floats(i, j, panel, depths, floats);
      if (tiles_.stage_weights == nullptr) continue;
      tiles_.stage_weights(is_stored ? stored_panel(j, panel, depths.begin) : reinterpret_cast<std::byte*>(floats),
                           step_.takes_codes ? depths.size() / 4 : depths.size(), to);
    }
    return run;
  }

  void copy_as_floats(int64_t i, int64_t j, int64_t panel, Range depths, float* to) const {
    if (step_.in_panels()) {
      const float* scales =
          step_.scales ? step_.scales.as<float>() + (j * layout_.count + panel) * kPanelRows : nullptr;
      return kernels_.widen_panel(step_.weight_type, stored_panel(j, panel, 0), scales, depths, to);
    }
    const int64_t column = panel * kPanelRows;
    const int64_t across = operands_.right.strides[2], along = operands_.right.strides[3],
                  count = std::min(kPanelRows, step_.width - column);
    const float* from = operands_.right.at(i, j, column);
    for (int64_t k = depths.begin; k < depths.end; ++k, to += kPanelRows) {
      if (across == 1 && count == kPanelRows) {
        std::memcpy(to, from + k * along, 4 * kPanelRows);
      } else {
        for (int64_t n = 0; n < kPanelRows; ++n) to[n] = n < count ? from[k * along + n * across] : 0;
      }
    }
  }

  // Finds the sums that cancel the offset of the gathered codes, which are minus those of a row of zero points. It adds
  // those of the padding in the idle stretches.
  void find_start(int64_t j, Range panels, const Stretches& idle, ProductMemory& memory) const {
    const std::span start(memory.start, panels.size() * kPanelRows);
    const auto add_row_of = [&](int8_t code, auto takes) {
      tiles_.gather({.to = memory.zeros, .count = 1, .length = stretch_, .outside_code = code});
      for (int64_t stretch = 0; stretch < stretches_; ++stretch) {
        if (!takes(stretch)) continue;
        TileRun run = run_of(0, j, panels, depths_of(stretch), false, memory);
        run.rows = memory.zeros;
        run.row_count = 1;
        run.start = run.sums = memory.start;
        Prefetch nothing;
        tiles_.multiply(run, nothing);
      }
    };
    std::ranges::fill(start, 0);
    if (has_zero_point()) add_row_of(left_zero(), [](int64_t /*stretch*/) { return true; });
    for (float& sum : start) sum = std::bit_cast<float>(-std::bit_cast<uint32_t>(sum));
    if (idle.any()) add_row_of(step_.patches->outside_code, [&](int64_t stretch) { return is_among(idle, stretch); });
  }

  // The tiles of some rows share out the fetching of some panels' weights.
  Prefetch prefetch_of(int64_t j, Range panels, Range depths, Range rows) const {
    if (!step_.in_panels() || panels.size() == 0) return {};
    const int64_t line_bytes = 64 * element_bytes(step_.weight_type) / tiles_.value_bytes;
    const int64_t tiles_for_each =
        std::max<int64_t>(rows.size() / 6 / std::min<int64_t>(tiles_.panels, panels.size()), 1);
    return {stored_panel(j, panels.begin, depths.begin), layout_.panel_bytes(), panels.size(),
            depths.size() * kPanelRows * element_bytes(step_.weight_type), ceil_div(line_bytes, tiles_for_each)};
  }

  // Runs the last stretch.
  void multiply_and_finish(const StripTasks::Task& task, TileRun& run, Prefetch& ahead) const {
    const int64_t i = task.batch / operands_.batches[1], j = task.batch % operands_.batches[1];
    const int64_t column = task.panels.begin * kPanelRows, channel = j * step_.width + column;
    ResultBlock block{
        .values = run.sums,
        .columns = std::min(run.panels * kPanelRows, step_.width - column),
        .pitch = run.panels * kPanelRows,
        .at = operands_.output.address(i, j, task.rows.begin) + column,
        .stride = operands_.output.strides[2],
        .channel = channel,
        .scales = step_.takes_codes ? step_.scales.as<float>() + j * layout_.count * kPanelRows + column : nullptr,
        .bias = step_.bias ? step_.bias.as<float>() + channel : nullptr,
        .row_terms = row_terms_ != nullptr ? row_terms_ + task.batch * step_.rows + task.rows.begin : nullptr};
    const int64_t at_once = kStripPanels / run.panels * kRowGrain;
    for (int64_t left = task.rows.size(); left > 0; left -= block.rows) {
      run.row_count = block.rows = left < at_once + 6 ? left : at_once;
      tiles_.multiply(run, ahead);
      finisher_.finish(block);
      run.rows += block.rows * pitch_;
      if (run.continues) run.start = run.sums = block.values += block.rows * block.pitch;
      block.at += block.rows * block.stride;
      if (row_terms_ != nullptr) block.row_terms += block.rows;
    }
  }

  const MatMulStep& step_;
  const int32_t* row_terms_;
  const KernelSet& kernels_;
  const TileKernels& tiles_;
  const StridedOperands operands_;
  const Panels layout_;
  const StepFinisher finisher_;
  const int64_t depth_, stretches_, stretch_;  // The depth is padded to the tiles' step.
  bool gathers_, gathers_all_;                 // The second says whether a band is gathered with its whole depth.
  int64_t pitch_;                              // of the rows that the tiles read, in bytes
  std::optional<StripTasks> tasks_;
};

}  // namespace

void run_in_tiles(const MatMulStep& step, const Machine& machine, const int32_t* row_terms) {
  if (step.batch_count() * step.rows * step.width == 0) return;
  const TiledProduct product(step, machine, row_terms);
  machine.pool.run(product.task_count(), [&](int64_t index, Workspace& workspace) { product.run(index, workspace); });
}

}  // namespace ingot::kernels::cpu
