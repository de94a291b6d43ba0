// Runs a fused step that reduces a few long rows, by sharing each row among the threads. A global pooling over channels
// that lie last is such a step, and so is the range of a whole tensor. fused.cpp calls it.
//
// Each element phase is a job of its own. Its tasks repeat the row phases before it, from the totals so far.
#include "kernels/cpu/families.hpp"
#include "kernels/cpu/interpreter.hpp"

namespace ingot::kernels::cpu {
namespace {

// The shares are the same for any number of threads, so the sums are too.
constexpr int64_t kMostShares = 8;
// A share should be at least this many points times instructions, which take a few microseconds.
constexpr int64_t kLeastWork = 1 << 17;

// Adds one share's totals to those of the shares before it, or takes the larger of each.
void combine_totals(const FusedPlan& plan, size_t phase, const float* share, bool is_first, float* totals) {
  for (const FusedPlan::Value& value : std::span(plan.values, plan.program.instructions.size())) {
    if (!value.needed || !is_reduction(value.op) || value.phase != phase) continue;
    const float* __restrict from = share + value.buffer;
    float* __restrict to = totals + value.buffer;
    const int64_t count = plan.total_words();
    if (is_first) {
      std::copy_n(from, count, to);
    } else if (value.op == Opcode::reduce_sum) {
      for (int64_t i = 0; i < count; ++i) to[i] += from[i];
    } else {
      for (int64_t i = 0; i < count; ++i) to[i] = from[i] > to[i] || std::isnan(from[i]) ? from[i] : to[i];
    }
  }
}

int64_t work_of(const FusedProgram& program, int64_t points) { return points * std::ssize(program.instructions); }

}  // namespace

int64_t scratch_for_shared_rows(const FusedStep& step) {
  const bool may_share = step.row_length > 1 && work_of(*step.program, step.rows * step.row_length) >= 2 * kLeastWork;
  return may_share ? 4 * (kMostShares + 1) * FusedPlan::kPoolWords : 0;
}

bool has_rows_to_share(const FusedPlan& plan) {
  return plan.row_tiles > 1 && Interpreter::item_count(plan) == 1 &&
         work_of(plan.program, plan.rows * plan.row_length) >= 2 * kLeastWork;
}

bool run_shared_rows(const FusedPlan& plan, const Machine& machine) {
  const int64_t work = work_of(plan.program, plan.rows * plan.row_length);
  const auto shares =
      static_cast<int64_t>(std::bit_floor<uint64_t>(std::min({kMostShares, plan.row_tiles, work / kLeastWork})));
  auto* totals = reinterpret_cast<float*>(machine.scratch);
  const auto totals_of = [&](int64_t share) { return totals + (1 + share) * FusedPlan::kPoolWords; };
  std::atomic<bool> in_range = true;
  for (size_t phase = 0; phase < plan.program.phases.size(); ++phase) {
    const bool is_shared = plan.program.phases[phase].level == Level::element;
    machine.pool.run(is_shared ? shares : 1, [&](int64_t share) {
      const Range tiles{share * plan.row_tiles / shares, (share + 1) * plan.row_tiles / shares};
      if (!Interpreter(plan, machine.kernels).run_share(phase, tiles, totals, totals_of(share)))
        in_range.store(false, std::memory_order_relaxed);
    });
    for (int64_t share = 0; is_shared && share < shares; ++share)
      combine_totals(plan, phase, totals_of(share), share == 0, totals);
  }
  return in_range;
}

}  // namespace ingot::kernels::cpu
