// Cuts the attention steps into tasks for the CPU's threads. The loops themselves are in vector/attention.inc.
#include "kernels/cpu/families.hpp"
#include "kernels/portable/portable.hpp"

namespace ingot::kernels::cpu {
namespace {

// Four tokens or fewer would make too few tasks, so their positions are split over tasks as well.
constexpr int64_t kMostSplitTokens = 4;
// Up to this many tokens are probably of different sequences, so each is a task.
constexpr int64_t kFewTokens = 12;
// When the source is tensors, this many heads are packed into scratch at once.
constexpr int64_t kHeadsAtOnce = 16;

int64_t splits_for(int64_t span) { return std::clamp<int64_t>(span / 512, 2, 16); }

// A task is about one block of queries, and the tasks are even.
int64_t tokens_in_task(const AttendStep& step) {
  return ceil_div(step.tokens, ceil_div(step.tokens, std::max<int64_t>(kBlockQueries / step.group(), 1)));
}

bool all_in_range(const BoundCache& cache, int64_t tokens) {
  for (int64_t token = 0; token < tokens; ++token) {
    if (!cache.holds(token)) return false;
  }
  return true;
}

void join_splits(const AttendStep& step, const float* partials, int64_t splits) {
  const int64_t stride = 2 + step.width;
  for (int64_t row = 0; row < step.tokens * step.heads; ++row, partials += splits * stride) {
    float top = partials[0], total = 0;
    for (int64_t split = 1; split < splits; ++split) top = std::max(top, partials[split * stride]);
    float* output = step.output.as<float>() + row * step.width;
    std::fill_n(output, step.width, 0.0F);
    for (int64_t split = 0; split < splits; ++split) {
      const float* partial = partials + split * stride;
      const float weight = portable::softmax_weight(partial[0] - top);
      total += weight * partial[1];
      for (int64_t i = 0; i < step.width; ++i) output[i] += weight * partial[2 + i];
    }
    for (int64_t i = 0; i < step.width; ++i) output[i] /= total;
  }
}

void attend_to_cache(const AttendStep& step, const Machine& machine) {
  const int64_t splits = step.tokens <= kMostSplitTokens ? splits_for(step.length) : 1;
  const int64_t task_tokens = step.tokens <= kFewTokens ? 1 : tokens_in_task(step);
  const int64_t token_tasks = ceil_div(step.tokens, task_tokens);
  auto* partials = reinterpret_cast<float*>(machine.scratch);
  machine.pool.run(step.cache.kv_heads * token_tasks * splits, [&](int64_t task, Workspace& workspace) {
    // The last tokens see the most positions, so their tasks go first.
    const int64_t first = (token_tasks - 1 - task / splits % token_tasks) * task_tokens;
    machine.kernels.attend(step, {.tokens = {first, std::min(first + task_tokens, step.tokens)},
                                  .kv_head = task / splits / token_tasks,
                                  .split = task % splits,
                                  .splits = splits,
                                  .partials = partials,
                                  .kernels = &machine.kernels,
                                  .workspace = workspace.bytes});
  });
  if (splits > 1) join_splits(step, partials, splits);
}

void attend_to_tensors(AttendStep step, const Machine& machine) {
  if (step.may_use_int8) step.packed_type = ElementType::i8;
  const int64_t head_bytes = step.head_layout().bytes, task_tokens = tokens_in_task(step),
                token_tasks = ceil_div(step.tokens, task_tokens);
  for (int64_t first = 0; first < step.batch * step.heads; first += kHeadsAtOnce) {
    const int64_t heads = std::min(kHeadsAtOnce, step.batch * step.heads - first);
    machine.pool.run(heads, [&](int64_t i) {
      machine.kernels.pack_head(step, (first + i) / step.heads, (first + i) % step.heads,
                                machine.scratch + i * head_bytes);
    });
    machine.pool.run(heads * token_tasks, [&](int64_t task, Workspace& workspace) {
      const int64_t i = task / token_tasks, token = task % token_tasks * task_tokens;
      machine.kernels.attend(step, {.tokens = {token, std::min(token + task_tokens, step.tokens)},
                                    .kv_head = (first + i) % step.heads,
                                    .batch = (first + i) / step.heads,
                                    .packed = machine.scratch + i * head_bytes,
                                    .kernels = &machine.kernels,
                                    .workspace = workspace.bytes});
    });
  }
}

}  // namespace

int64_t scratch_bytes(const CacheWriteStep& /*step*/) { return 0; }

bool run(const CacheWriteStep& step, const Machine& machine) {
  if (!all_in_range(step.cache, step.tokens)) return false;
  machine.share(step.tokens, kPanelRows, 2 * step.cache.kv_heads * step.cache.width,
                [&](Range tokens) { machine.kernels.write_cache(step, tokens); });
  return true;
}

int64_t scratch_bytes(const AttendStep& step) {
  if (!step.has_cache()) return std::min(step.batch * step.heads, kHeadsAtOnce) * step.head_layout().bytes;
  return std::min(step.tokens, kMostSplitTokens) * step.heads * splits_for(step.length) * (2 + step.width) * 4;
}

bool run(const AttendStep& step, const Machine& machine) {
  if (step.has_cache() && !all_in_range(step.cache, step.tokens)) return false;
  if (step.output.bytes > 0) step.has_cache() ? attend_to_cache(step, machine) : attend_to_tensors(step, machine);
  return true;
}

}  // namespace ingot::kernels::cpu
