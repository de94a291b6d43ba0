#include "kernels/cpu/families.hpp"
#include "kernels/cpu/interpreter.hpp"

namespace ingot::kernels::cpu {
namespace {

// So large a result has left the caches before anything reads it. Writing past them saves reading its old lines.
constexpr int64_t kStreamingElements = int64_t{4} << 20;

}  // namespace

bool run(const FusedStep& step, const Machine& machine) {
  const FusedPlan plan(*step.program, step.outer_rank, std::span(step.extents).first(step.rank), step.views);
  const int64_t items = Interpreter::item_count(plan), points = step.rows * std::max<int64_t>(step.row_length, 1);
  if (items == 0) return true;
  const bool streaming = points >= kStreamingElements;
  std::atomic<bool> in_range = true;
  machine.share(items, 1, 20 + points / items / 2, [&](Range range) {
    if (!Interpreter(plan, machine.kernels, streaming).run(range)) in_range.store(false, std::memory_order_relaxed);
#ifdef __x86_64__
    if (streaming) __builtin_ia32_sfence();
#endif
  });
  return in_range;
}

}  // namespace ingot::kernels::cpu
