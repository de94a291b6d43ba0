#include "kernels/cpu/fused_plan.hpp"

#include <numeric>

namespace ingot::kernels::cpu {
namespace {

constexpr int64_t kLongestSweep = 2048;
// With fewer points than this, a tile takes longer to set up than to compute.
constexpr int64_t kSmallTile = 256;
// A value that holds one word for each run has room for this many.
constexpr int64_t kMostRuns = 64;
// Below this length, the work that each row takes costs more than reading across the rows does.
constexpr int64_t kShortRow = 40;
// From this length on, a run is a tile by itself: tensors are then read in place. Across rows, that is
// worth less than a full tile, up to the second length.
constexpr int64_t kLongRun = 128, kLongRunAcrossRows = 512;

}  // namespace

FusedPlan::FusedPlan(const FusedProgram& fused, int outer_rank, std::span<const int64_t> step_extents,
                     std::span<const View> views, bool may_have_tables)
    : program(fused), operand_count(static_cast<int>(views.size())), makes_tables_(may_have_tables) {
  for (int i = 0; i < operand_count; ++i) {
    operands[i].view = &views[i];
    operands[i].guarded = views[i].guarded_axes != 0;
  }
  merge_axes(outer_rank, step_extents);
  choose_axes();
  if (!gather_rows_together()) choose_loops(false);
  const bool can_sweep = choose_sweeps();
  if (keep_values_between_phases(can_sweep)) {
    deferred = nullptr;
  } else {
    swept = can_sweep;
    shape_tiles(kLongestTile);
  }
}

void FusedPlan::fill_tables(const KernelSet& kernels) {
  for (int id = 0; table_count_ > 0 && id < std::ssize(program.instructions); ++id) {
    if (values[id].method == Method::table) fill_table(id, kernels);
  }
}

// `from` is the step's axis, or -1 for padding.
void FusedPlan::add_axis(int64_t extent, int from) {
  for (Operand& operand : std::span(operands, operand_count)) {
    const bool guarded = from >= 0 && (operand.view->guarded_axes >> from & 1) != 0;
    operand.strides[axes] = from < 0 ? 0 : operand.view->strides[from];
    operand.begin[axes] = guarded ? operand.view->begin[from] : 0;
    operand.end[axes] = guarded ? operand.view->end[from] : INT64_MAX;
  }
  extents[axes++] = extent;
}

void FusedPlan::merge_axes(int outer_rank, std::span<const int64_t> step_extents) {
  const auto continues = [&](int previous, int axis) {
    return previous >= 0 && std::all_of(operands, operands + operand_count, [&](const Operand& operand) {
             const View& view = *operand.view;
             const Checked span = Checked(view.strides[axis]) * step_extents[axis];
             return (view.guarded_axes & (1U << previous | 1U << axis)) == 0 && span.ok() &&
                    view.strides[previous] == span.value();
           });
  };
  for (const auto& [first, end] :
       {std::pair(0, outer_rank), std::pair(outer_rank, static_cast<int>(step_extents.size()))}) {
    std::pair<int64_t, int> merged[kMaxRank];
    int count = 0;
    for (int axis = first; axis < end; ++axis) {
      const int64_t extent = step_extents[axis];
      (axis < outer_rank ? rows : row_length) *= extent;
      if (extent == 1) continue;  // a guard that keeps its point out has made the view empty
      const bool joins = continues(count == 0 ? -1 : merged[count - 1].second, axis);
      count += joins ? 0 : 1;
      merged[count - 1] = {joins ? merged[count - 1].first * extent : extent, axis};
    }
    outer_axes = axes;
    for (int padding = count; padding < 2; ++padding) add_axis(1, -1);
    for (int i = 0; i < count; ++i) add_axis(merged[i].first, merged[i].second);
  }
}

void FusedPlan::swap_axes(int a, int b) {
  std::swap(extents[a], extents[b]);
  for (Operand& operand : std::span(operands, operand_count)) {
    for (PerAxis* numbers : {&operand.strides, &operand.begin, &operand.end}) std::swap((*numbers)[a], (*numbers)[b]);
  }
}

// If the last two axes would make a small tile, longer ones take their place.
void FusedPlan::choose_long_axes() {
  const auto is_below = [&](int64_t points) { return extents[minor] * extents[major] < points; };
  for (int axis = major; axis >= 0 && extents[minor] < 4 && is_below(kSmallTile); --axis) {
    if (extents[axis] >= kBlock) swap_axes(axis, minor);
  }
  for (int axis = major - 1; axis >= 0 && is_below(kLongestTile); --axis) {
    if (extents[axis] > extents[major]) swap_axes(axis, major);
  }
}

// Runs go where the tensors are adjacent.
void FusedPlan::choose_axes() {
  const std::span all(operands, operand_count);
  int favour_across = 0;
  for (const Operand& operand : all) {
    if (operand.strides[axes - 1] == 1 && operand.strides[outer_axes - 1] != 0) --favour_across;
    if (operand.strides[axes - 1] > 1 && operand.strides[outer_axes - 1] == 1) ++favour_across;
  }
  across_rows = row_length <= 1 || (row_length < kShortRow && rows > row_length) ||
                (favour_across > 0 && extents[outer_axes - 1] >= 4);
  minor = (across_rows ? outer_axes : axes) - 1;
  major = minor - 1;
  if (row_length == 1) choose_long_axes();
  width = std::max<int64_t>(extents[minor], 1);

  // A reduction across rows takes several of its points in a tile, if the rows are few or its points are adjacent.
  const int last = axes - 1;
  const auto any = [&](auto test) { return std::any_of(all.begin(), all.end(), test); };
  if (across_rows && row_length > 1 && extents[last] >= 4) {
    in_squares_ = width >= kBlock && any([&](const Operand& operand) {
                    return operand.strides[last] == 1 && std::abs(operand.strides[minor]) > 1;
                  });
    if (in_squares_ || (width < kLongRunAcrossRows && extents[last] >= extents[major])) major = last;
  }
  if (major != last || !across_rows) choose_squares();

  const bool by_runs = any([&](const Operand& operand) { return operand.is_level(minor) && !operand.is_level(major); });
  const bool long_runs = width >= (across_rows && !by_runs ? kLongRunAcrossRows : kLongRun);
  set_height(long_runs && !in_squares_ ? 1 : std::max<int64_t>(extents[major], 1));
}

void FusedPlan::set_height(int64_t runs) {
  height = runs;
  for (Operand& operand : std::span(operands, operand_count))
    operand.uniform = operand.is_level(minor) && (height == 1 || operand.is_level(major));
}

// Even long rows are gathered several to a tile, if their indices can then be computed together. Returns whether the
// plan does so.
bool FusedPlan::gather_rows_together() {
  const auto gathers = [](const Instruction& instruction) { return instruction.op == Opcode::load_indexed; };
  if (row_length != 1 || height != 1 || extents[major] <= 1 || width > kPoolWords / 4 ||
      std::ranges::none_of(program.instructions, gathers))
    return false;
  set_height(extents[major]);
  choose_loops(false);
  if (!levels_by_run) set_height(1);
  return levels_by_run;
}

// A tensor that is read across its runs is read in squares.
void FusedPlan::choose_squares() {
  const std::span all(operands, operand_count);
  for (const Operand& operand : all) {
    for (int axis = across_rows ? 0 : outer_axes; axis < minor && std::abs(operand.strides[minor]) > 1; ++axis) {
      if (operand.strides[axis] != 1 || extents[axis] < 4) continue;
      in_squares_ = true;
      return swap_axes(axis, major);
    }
  }
}

bool FusedPlan::match(const Sweep& sweep, bool halves, int sink, SweptPhase& phase) const {
  const ElementType data = halves ? ElementType::f16 : ElementType::f32;
  const auto is_run = [&](const Value& access, ElementType type) {
    const Operand& operand = operands[access.operand];
    return operand.view->type == type && operand.strides[minor] == 1 && !operand.guarded && !operand.view->empty;
  };
  const auto operands_of = [&](int id, Opcode op, int /*reader*/) {
    return values[id].op == op && !values[id].uniform ? values[id].operands : nullptr;
  };
  const auto is_source = [&](int id, int source) {
    if (sweep.sources[source] == '1') return values[id].uniform;
    return values[id].op == Opcode::load && is_run(values[id], sweep.sources[source] == 'x' ? data : ElementType::f32);
  };
  Sources bound;
  if (values[sink].op != sweep.sink || (sweep.sink == Opcode::store && !is_run(values[sink], data)) ||
      !sweep.formula.match(values[sink].sources[0], bound, operands_of, is_source))
    return false;
  phase = {static_cast<int8_t>(2 * (&sweep - sweeps::kAll) + (halves ? 1 : 0)), static_cast<uint8_t>(sink),
           static_cast<uint8_t>(sweep.sources.size())};
  std::copy(bound.begin(), bound.end(), phase.sources);
  return true;
}

bool FusedPlan::choose_sweeps() {
  if (height != 1 || width < kSweepStep ||
      (across_rows && (program.phases.size() > 1 || program.phases[0].level != Level::row)))
    return false;
  SweptPhase* fetcher = nullptr;
  for (int id = 0; id < std::ssize(program.instructions); ++id) {
    const Value& value = values[id];
    if (!value.needed || (!across_rows && program.phases[value.phase].level == Level::row)) continue;
    if (value.op == Opcode::load_indexed && !value.uniform) return false;
    if (value.op != Opcode::store && !is_reduction(value.op)) continue;
    SweptPhase& phase = swept_phases[value.phase];
    const auto fits = [&](const Sweep& sweep) {
      return match(sweep, false, id, phase) || match(sweep, true, id, phase);
    };
    if (phase.loop >= 0 || std::none_of(std::begin(sweeps::kAll), std::end(sweeps::kAll), fits)) return false;
    // The last reduction has the most arithmetic to hide the wait behind.
    if (fetcher == nullptr || is_reduction(value.op)) fetcher = &phase;
  }
  if (fetcher == nullptr) return false;
  fetcher->fetches = true;
  const SweptPhase& last = swept_phases[program.phases.size() - 1];
  if (last.loop >= 0 && extents[major] == 1 && axes == outer_axes + 2 &&
      fetcher->loop == 2 * sweeps::kAll[last.loop / 2].partner + last.loop % 2)
    deferred = &last;
  return true;
}

// Each element phase of a program computes again what it needs of the earlier ones. If a tile can hold whole rows,
// their values are still there. Returns whether the plan now uses them, in tiles that have been shaped for that.
// Sweeps are faster unless they compute a costly function twice, which `only_costly` asks for.
bool FusedPlan::keep_values_between_phases(bool only_costly) {
  const auto is_element = [](const Phase& phase) { return phase.level == Level::element; };
  if (std::ranges::count_if(program.phases, is_element) < 2 || row_length > kPoolWords / 2 ||
      (across_rows && !spans_reduced_axis()))
    return false;
  const auto costly = [&] {
    return std::count_if(values, values + program.instructions.size(),
                         [](const Value& value) { return is_costly(value.op) && !value.uniform; });
  };
  const auto before = costly();
  if (only_costly && (before < 2 || rows * row_length < kLongestTile)) return false;
  const std::pair whole(height, width);
  choose_loops(true);
  shape_tiles(across_rows ? kLongestTile : kPoolWords);
  if (row_tiles == 1 && (!only_costly || costly() < before)) return true;
  std::tie(height, width) = whole;
  choose_loops(false);
  return false;
}

// Gives each wide value a slot, and returns the number of slots. A value that only its own phase reads, and that isn't
// kept for the next tile, leaves its slot to another after its last reader.
int FusedPlan::assign_slots(const bool* is_wide, int* slots) const {
  const auto count = static_cast<int>(program.instructions.size());
  int last_reader[kMaxInstructions] = {}, busy_until[kMaxInstructions], slot_count = 0;
  for (int id = 0; id < count; ++id) {
    const Value& value = values[id];
    if (!value.needed) continue;
    for (const uint8_t source : std::span(value.sources, value.source_count)) last_reader[source] = id;
    for (const Link& link : std::span(links + value.first_link, value.link_count)) last_reader[link.operand] = id;
  }
  for (int id = 0; id < count; ++id) {
    if (!is_wide[id]) continue;
    const Value& value = values[id];
    const bool is_kept = value.steady || is_reduction(value.op) || values[last_reader[id]].phase != value.phase;
    const auto is_free = [&](int until) { return !is_kept && until < id; };
    slots[id] = static_cast<int>(std::find_if(busy_until, busy_until + slot_count, is_free) - busy_until);
    slot_count = std::max(slot_count, slots[id] + 1);
    busy_until[slots[id]] = is_kept ? count : std::max(last_reader[id], id);
  }
  return slot_count;
}

void FusedPlan::shape_tiles(int64_t longest) {
  const std::span all(values, program.instructions.size());
  const auto has_buffer = [](const Value& value) { return value.needed && value.op != Opcode::store; };
  const auto is_by_run = [&](const Value& value) {
    return has_buffer(value) && levels_by_run && value.level && !value.uniform;
  };
  const auto count = [&](auto test) { return std::ranges::count_if(all, test); };
  bool is_wide[kMaxInstructions] = {};
  std::ranges::transform(all, is_wide,
                         [&](const Value& value) { return has_buffer(value) && !value.uniform && !is_by_run(value); });
  int slots[kMaxInstructions];
  // Each buffer is followed by a block that loops may run into.
  const int64_t wide = std::max(assign_slots(is_wide, slots), 1);
  const int64_t narrow = count(has_buffer) - std::count(is_wide, is_wide + all.size(), true);
  const int64_t room = (kPoolWords - kBlock * (wide + narrow) - kMostRuns * count(is_by_run)) / wide;
  if (!in_squares_ && !spans_reduced_axis()) longest = std::max(longest, kPoolWords / 2 / wide);
  const int64_t tile = swept ? kLongestSweep : std::min(room, longest) / kBlock * kBlock;
  if (count(is_by_run) > 0) height = std::min(height, kMostRuns);
  const int64_t side = height < kShortRow ? height : 2 * kBlock;
  if (in_squares_) width = std::min(width, std::max<int64_t>(tile / side / kBlock, 1) * kBlock);
  if (width > tile)
    width = std::min(round_up(ceil_div(width, ceil_div(width, tile)), swept ? kSweepStep : kBlock), tile);
  height = std::min(height, tile / width);
  const int64_t whole_blocks = in_squares_ ? kBlock : kBlock / std::gcd(width, int64_t{kBlock});
  if (height > whole_blocks && height < extents[major]) height -= height % whole_blocks;
  goes_down_first = in_squares_ && row_length == 1 && extents[major] < extents[minor];
  row_tiles = 1;
  for (int axis = outer_axes; axis < axes; ++axis)
    row_tiles *= ceil_div(extents[axis], axis == minor ? width : axis == major ? height : 1);
  const int64_t words = swept ? kSweepStep : round_up(height * width, kBlock);
  int64_t next = wide * (words + kBlock);
  for (size_t id = 0; id < all.size(); ++id) {
    Value& value = all[id];
    value.buffer = static_cast<int>(is_wide[id] ? slots[id] * (words + kBlock) : has_buffer(value) ? next : 0);
    if (has_buffer(value) && !is_wide[id]) next += kBlock + (is_by_run(value) ? kMostRuns : 0);
  }
}

}  // namespace ingot::kernels::cpu
