#include "kernels/cpu/families.hpp"
#include "kernels/cpu/interpreter.hpp"

namespace ingot::kernels::cpu {
namespace {

// So large a result has left the caches before anything reads it. Writing past them saves reading its old lines.
constexpr int64_t kStreamingElements = int64_t{4} << 20;

// A step with at least this many points is cut where its guards begin and end, so that each part of a concat is a plain
// copy.
constexpr int64_t kWorthCutting = 4096;

// Part of a step's outer axes.
struct Box {
  Coordinates extents;
  std::span<const View> views;
};

bool run_plan(const FusedPlan& plan, const Machine& machine) {
  const int64_t items = Interpreter::item_count(plan), points = plan.rows * std::max<int64_t>(plan.row_length, 1);
  if (items == 0) return true;
  if (has_rows_to_share(plan)) return run_shared_rows(plan, machine);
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

bool run_whole(const FusedStep& step, const Box& box, const Machine& machine) {
  const std::span extents = std::span(box.extents).first(step.rank);
  FusedPlan plan(*step.program, step.outer_rank, extents, box.views, true);
  if (run_as_byte_map(plan, machine)) return true;
  plan.fill_tables(machine.kernels);
  return run_plan(plan, machine);
}

// Returns whether a step is bitwise logic on dense tensors of bytes, so that a register can hold four points.
bool is_logic_on_bytes(const FusedStep& step) {
  const auto is_logic = [](const Instruction& instruction) {
    const Opcode op = instruction.op;
    return op == Opcode::constant || op == Opcode::load || op == Opcode::store ||
           (op >= Opcode::bit_and && op <= Opcode::bit_xor);
  };
  const auto is_dense = [&](const View& view) {
    int64_t stride = 1;
    for (int axis = step.rank; axis-- > 0; stride *= step.extents[axis]) {
      if (step.extents[axis] > 1 && view.strides[axis] != stride) return false;
    }
    return element_bytes(view.type) == 1 && view.guarded_axes == 0 && !view.empty && view.offset == 0 &&
           reinterpret_cast<uintptr_t>(view.region.as<std::byte>()) % 4 == 0;
  };
  return step.row_length == 1 && step.rows > 0 && step.rows % 4 == 0 &&
         std::ranges::all_of(step.program->instructions, is_logic) && std::ranges::all_of(step.views, is_dense);
}

bool run_on_words(const FusedStep& step, const Machine& machine) {
  View views[kMaxViews];
  for (size_t i = 0; i < step.views.size(); ++i)
    views[i] = {.region = step.views[i].region, .tensor = step.views[i].tensor, .strides = {1}};
  const int64_t words[] = {step.rows / 4};
  FusedPlan plan(*step.program, 1, words, std::span(views, step.views.size()));
  plan.packs_bytes = true;
  return run_plan(plan, machine);
}

// Narrows a view to a part that starts at `begin` on `axis`. No guard may begin or end within the part.
View part_of(View view, int axis, int64_t begin) {
  if (view.empty || begin < view.begin[axis] || begin >= view.end[axis]) return {.type = view.type, .empty = true};
  view.offset += begin * view.strides[axis];
  view.guarded_axes &= ~(1U << axis);
  return view;
}

bool run_in_parts(const FusedStep& step, const Box& box, int64_t points, const Machine& machine) {
  uint32_t guarded = 0;
  for (const View& view : box.views) guarded |= view.guarded_axes;
  const int axis = std::countr_zero(guarded);
  if (axis >= step.outer_rank || points < kWorthCutting) return run_whole(step, box, machine);
  bool in_range = true;
  for (int64_t begin = 0, end = 0; begin < box.extents[axis]; begin = end) {
    View views[kMaxViews];
    Box part{box.extents, std::span(views, box.views.size())};
    end = box.extents[axis];
    for (size_t i = 0; i < box.views.size(); ++i) {
      views[i] = part_of(box.views[i], axis, begin);
      for (const int64_t edge : {box.views[i].begin[axis], box.views[i].end[axis]})
        end = edge > begin ? std::min(end, edge) : end;
    }
    part.extents[axis] = end - begin;
    in_range = run_in_parts(step, part, points / box.extents[axis] * (end - begin), machine) && in_range;
  }
  return in_range;
}

}  // namespace

int64_t scratch_bytes(const FusedStep& step) { return scratch_for_shared_rows(step); }

bool run(const FusedStep& step, const Machine& machine) {
  if (is_logic_on_bytes(step)) return run_on_words(step, machine);
  return run_in_parts(step, {step.extents, step.views}, step.rows * step.row_length, machine);
}

}  // namespace ingot::kernels::cpu
