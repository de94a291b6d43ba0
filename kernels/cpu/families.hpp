// Runs each family of steps on the CPU, by cutting its work into tasks for the thread pool. The CPU backend and
// calibration call it. Results don't depend on the number of threads.
#pragma once

#include "kernels/cpu/kernel_set.hpp"
#include "kernels/cpu/thread_pool.hpp"

namespace ingot::kernels::cpu {

// A step's choice gives its tasks their usual size, or makes them smaller or larger. It never changes a result.
constexpr int kChoices = 3;
constexpr int64_t tasks_for(int choice, int64_t usual) {
  return choice == 0 ? usual : choice == 1 ? 4 * usual : ceil_div(usual, 4);
}

struct Machine {
  const KernelSet& kernels;
  ThreadPool& pool;
  std::byte* scratch;
  const TileKernels* half_tiles = nullptr;  // If these are set, they multiply floats by panels of weights.

  // Cuts [0, count) into ranges of a multiple of `grain`, and calls task(range) for each. `cost` is that of one item,
  // in nanoseconds or so: a task is worth handing over from a few microseconds.
  template <class Task>
  void share(int64_t count, int64_t grain, int64_t cost, const Task& task) const {
    const int64_t least = ceil_div(3000, std::max<int64_t>(cost, 1));
    const int64_t size = round_up(std::max(ceil_div(count, 4 * pool.threads()), least), grain);
    pool.run(ceil_div(count, size), [&](int64_t index) {
      task(Range{index * size, std::min(count, (index + 1) * size)});
    });
  }
};

// Each family defines these two. run() returns false if an index from the data was out of range.
#define INGOT_DECLARE(Type)                \
  int64_t scratch_bytes(const Type& step); \
  bool run(const Type& step, const Machine& machine);
INGOT_FOR_EACH_STEP(INGOT_DECLARE)
#undef INGOT_DECLARE

// Returns false, having done nothing, unless each code that the step writes is a function of one that it reads.
struct FusedPlan;
bool run_as_byte_map(const FusedPlan& plan, const Machine& machine);
// These are for a step that is one long row, or one tile of long rows.
int64_t scratch_for_shared_rows(const FusedStep& step);
bool has_rows_to_share(const FusedPlan& plan);
bool run_shared_rows(const FusedPlan& plan, const Machine& machine);

// A matrix product takes this path for strided rows, patches, and many rows that need no prologue.
// `row_terms` is optional, and is [batch][row]. Each is added to the integer sums of its row.
void run_in_tiles(const MatMulStep& step, const Machine& machine, const int32_t* row_terms = nullptr);
// This path is for batches whose operands are both codes.
int64_t scratch_for_coded_batches(const MatMulStep& step);
void run_coded_batches(const MatMulStep& step, const Machine& machine);
// Returns false, having done nothing, if the step is no convolution that Winograd's method speeds up.
bool run_by_winograd(const MatMulStep& step, const Machine& machine);
// Returns false, having done nothing, if the step has too few channels or too large a window for its boxes.
bool run_in_boxes(const WindowStep& step, const Machine& machine);
// Does the same for a convolution whose groups each have as many outputs as inputs, and no more than a vector holds.
int64_t scratch_for_boxes(const MatMulStep& step);
bool run_in_boxes(const MatMulStep& step, const Machine& machine);
// Returns false, having done nothing, unless the step is a convolution of codes in groups that can share a panel.
int64_t scratch_for_joining(const MatMulStep& step);
bool run_in_joined_groups(const MatMulStep& step, const Machine& machine);

}  // namespace ingot::kernels::cpu
