// Picks the tiles for a matrix product, and runs those that prepare dense rows in scratch.
#include "kernels/cpu/families.hpp"
#include "kernels/cpu/finisher.hpp"
#include "kernels/cpu/subnormals.hpp"

namespace ingot::kernels::cpu {
namespace {

constexpr int64_t kFewRows = 8;

struct ActivationSizes {
  int64_t values, summaries;

  explicit ActivationSizes(const MatMulStep& step)
      : values(round_up(step.rows * step.panels().padded_columns * (step.activation_block == 0 ? 4 : 2), 64)),
        // Some kernel sets keep a summary for every 32 activations of a group.
        summaries(
            step.activation_block == 0
                ? 0
                : round_up(step.rows * int64_t{sizeof(BlockSummary)} *
                               (step.encoding.group != 0 ? step.panels().padded_columns / kCodeBlock : step.blocks()),
                           64)) {}
};

// Dense rows take the tiles of product.cpp too, if they are many and need no prologue.
bool runs_in_tiles(const MatMulStep& step) {
  return step.patches || step.batches ||
         (step.rows > kFewRows && (step.activation_block == 0 || step.takes_codes) && !step.norm && !step.gated &&
          step.encoding.group == 0);
}

void multiply_dense_rows(const MatMulStep& step, const Machine& machine, Clamp clamp, float* second_products = nullptr,
                         const BlockFinisher* finisher = nullptr) {
  const ActivationSizes sizes(step);
  const Activations activations{machine.scratch, reinterpret_cast<BlockSummary*>(machine.scratch + sizes.values),
                                second_products, finisher};
  machine.share(step.rows, 1, step.depth / 2,
                [&](Range rows) { machine.kernels.matmul.prepare_rows(step, activations, rows); });

  // With few rows, long runs of weights keep the memory busy. With many, small tasks keep the threads level.
  const int64_t panels = step.panels().count, row_tasks = ceil_div(step.rows, kTaskRows);
  const int64_t pieces =
      machine.pool.threads() * tasks_for(step.choice, std::clamp<int64_t>(step.weights.bytes >> 21, 1, 16));
  const int64_t task_panels =
      step.rows <= kFewRows
          ? round_up(ceil_div(panels, pieces), 2)
          : 4 * std::clamp<int64_t>(panels * row_tasks / (4 * tasks_for(step.choice, 16) * machine.pool.threads()), 1,
                                    8);
  const int64_t panel_tasks = ceil_div(panels, task_panels);
  machine.pool.run(row_tasks * panel_tasks, [&](int64_t task) {
    const FlushedSubnormals flushed;
    const int64_t row = task / panel_tasks * kTaskRows, panel = task % panel_tasks * task_panels;
    machine.kernels.matmul.multiply(step, activations, {row, std::min(row + kTaskRows, step.rows)},
                                    {panel, std::min(panel + task_panels, panels)}, clamp);
  });
}

// A gate that is no clamp is a second pass over the products, which wait in the output and in scratch.
void multiply_and_interpret(const MatMulStep& step, const Machine& machine) {
  const ActivationSizes sizes(step);
  auto* second = reinterpret_cast<float*>(machine.scratch + sizes.values + sizes.summaries);
  MatMulStep product = step;
  product.residual = {};
  multiply_dense_rows(product, machine, {}, second);
  const Epilogue epilogue(step.epilogue);
  machine.share(step.rows * step.width, kBlock, 1, [&](Range part) {
    const auto from = [&](const float* values) { return values != nullptr ? values + part.begin : nullptr; };
    Interpreter(epilogue.plan(), machine.kernels)
        .finish(step.output.as<float>() + part.begin, from(step.residual.as<float>()), part.size(), from(second));
  });
}

}  // namespace

int64_t scratch_bytes(const MatMulStep& step) {
  if (step.multiplies_strided_codes()) return scratch_for_coded_batches(step);
  if (step.patches || step.batches) return scratch_for_boxes(step) + scratch_for_joining(step);
  MatMulStep most = step;
  if (runs_in_tiles(step)) most.rows = kFewRows;  // A run with fewer rows must fit too.
  const ActivationSizes sizes(most);
  return sizes.values + sizes.summaries + (step.gated && !clamp_of(step) ? 4 * step.rows * step.width : 0);
}

bool run(const MatMulStep& step, const Machine& machine) {
  if (step.rows == 0) return true;
  if (step.multiplies_strided_codes()) {
    run_coded_batches(step, machine);
  } else if (runs_in_tiles(step)) {
    if (!run_by_winograd(step, machine) && !run_in_boxes(step, machine) && !run_in_joined_groups(step, machine))
      run_in_tiles(step, machine);
  } else if (const std::optional<Clamp> clamp = clamp_of(step); clamp && !step.coding.is_used()) {
    multiply_dense_rows(step, machine, *clamp);
  } else if (step.gated) {
    multiply_and_interpret(step, machine);
  } else {
    const StepFinisher finisher(step, machine.kernels);
    multiply_dense_rows(step, machine, {}, nullptr, &finisher);
  }
  return true;
}

}  // namespace ingot::kernels::cpu
