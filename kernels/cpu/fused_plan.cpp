#include "kernels/cpu/fused_plan.hpp"

#include <numeric>

namespace ingot::kernels::cpu {
namespace {

constexpr int64_t kLongestTile = 512, kLongestSweep = 2048;
// Below this length, the work that each row takes costs more than reading across the rows does.
constexpr int64_t kShortRow = 40;
// From this length on, a run is a tile by itself: tensors are then read in place.
constexpr int64_t kLongRun = 128;

}  // namespace

FusedPlan::FusedPlan(const FusedProgram& fused, int outer_rank, std::span<const int64_t> step_extents,
                     std::span<const View> views)
    : program(fused), operand_count(static_cast<int>(views.size())) {
  for (int i = 0; i < operand_count; ++i) {
    operands[i].view = &views[i];
    operands[i].guarded = views[i].guarded_axes != 0;
  }
  merge_axes(outer_rank, step_extents);
  choose_axes();
  number_values();
  choose_formulas();
  swept = choose_sweeps();
  shape_tiles();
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

  // A tensor that is read across its runs is read in squares.
  for (const Operand& operand : all) {
    for (int axis = across_rows ? 0 : outer_axes; axis < minor && std::abs(operand.strides[minor]) > 1 && width == 1;
         ++axis) {
      if (operand.strides[axis] != 1 || extents[axis] < 4) continue;
      width = kBlock;
      std::swap(extents[axis], extents[minor - 1]);
      for (Operand& other : all) {
        for (PerAxis* numbers : {&other.strides, &other.begin, &other.end})
          std::swap((*numbers)[axis], (*numbers)[minor - 1]);
      }
    }
  }
  width = std::max<int64_t>(width == 1 ? extents[minor] : std::min(width, extents[minor]), 1);
  height = width >= kLongRun ? 1 : std::max<int64_t>(extents[minor - 1], 1);
  for (Operand& operand : all) {
    const auto level = [&](int axis) { return operand.strides[axis] == 0 && operand.end[axis] == INT64_MAX; };
    operand.uniform = level(minor) && (height == 1 || level(minor - 1));
  }
}

// A concat chooses among its parts by such coordinates.
std::optional<bool> FusedPlan::known_truth(const Value& value) const {
  if (value.op != Opcode::coordinate) return std::nullopt;
  const View& view = *operands[value.operand].view;
  if (view.empty) return false;
  return view.guarded_axes == 0 && view.strides == Coordinates{} ? std::optional(view.offset != 0) : std::nullopt;
}

// A store truncates by itself, so it needs none of what a cast to 8 bits does to the other 24.
uint8_t FusedPlan::same_low_byte(uint8_t id, uint8_t phase) const {
  const auto from = [&](uint8_t of, Opcode op, uint32_t constant) {
    const Value &value = values[of], &second = values[value.operands[1]];
    const bool is_that = value.op == op && value.phase == phase && second.op == Opcode::constant &&
                         program.constants[second.operand] == constant;
    return is_that ? value.operands[0] : of;
  };
  const uint8_t raised = from(id, Opcode::subtract_int, 128), masked = from(raised, Opcode::bit_xor, 128);
  return from(raised != id && masked != raised ? masked : id, Opcode::bit_and, 255);
}

void FusedPlan::number_values() {
  uint8_t holder[kMaxRegisters] = {}, id = 0, phase = 0;
  program.for_each_phase([&](Level /*level*/, std::span<const Instruction> instructions) {
    for (const Instruction& instruction : instructions) {
      Value& value = values[id] = {.op = instruction.op,
                                   .operand = instruction.operand,
                                   .phase = phase,
                                   .stored_by = -1,
                                   .uniform = !uses_view(instruction.op) || operands[instruction.operand].uniform};
      uint8_t sources[] = {holder[instruction.a], holder[instruction.b], holder[instruction.c]};
      if (const auto truth = instruction.op == Opcode::select ? known_truth(values[sources[0]]) : std::nullopt) {
        holder[instruction.result] = sources[*truth ? 1 : 2];
        ++id;
        continue;
      }
      const bool narrows =
          instruction.op == Opcode::store && operands[instruction.operand].view->type == ElementType::f16;
      if (narrows && values[sources[0]].op == Opcode::round_f16 && values[sources[0]].phase == phase)
        sources[0] = values[sources[0]].sources[0];
      if (instruction.op == Opcode::store && element_bytes(operands[instruction.operand].view->type) == 1)
        sources[0] = same_low_byte(sources[0], phase);
      for (const uint8_t from : std::span(sources, registers_read(instruction.op))) {
        Value& source = values[value.sources[value.source_count++] = from];
        source.reads = std::min(source.reads + 1, UINT8_MAX);
        value.uniform = value.uniform && source.uniform;
      }
      std::copy_n(sources, 3, value.operands);
      if (is_reduction(instruction.op)) value.uniform = !across_rows;
      if (instruction.op != Opcode::store) holder[instruction.result] = id;
      ++id;
    }
    ++phase;
  });
}

// A value is folded into its reader's loop only if no other instruction wants it, and it is as wide.
bool FusedPlan::match(const Formula& formula, int root, Sources& bound) const {
  const auto operands_of = [&](int id, Opcode op, int reader) -> const uint8_t* {
    const Value& own = values[id];
    if (own.op != op || own.phase != values[root].phase || own.uniform != values[root].uniform) return nullptr;
    if (reader == -1) return own.sources;
    const std::span read(values[reader].sources, values[reader].source_count);
    return own.reads == std::count(read.begin(), read.end(), id) ? own.sources : nullptr;
  };
  return formula.match(root, bound, operands_of, [](int /*id*/, int /*source*/) { return true; });
}

void FusedPlan::choose_formulas() {
  for (auto id = static_cast<int>(program.instructions.size()); id-- > 0;) {
    Value& value = values[id];
    value.needed = value.needed || value.op == Opcode::store || value.op == Opcode::load_indexed;
    if (!value.needed) continue;
    for (size_t formula = 0; is_pure(value.op); ++formula) {
      Sources bound;
      if (kFormulas[formula].terms[0].op != value.op || !match(kFormulas[formula], id, bound)) continue;
      value.formula = static_cast<uint8_t>(formula);
      value.source_count = static_cast<uint8_t>(std::find(bound.begin(), bound.end(), -1) - bound.begin());
      std::copy_n(bound.begin(), value.source_count, value.sources);
      break;
    }
    for (const uint8_t source : std::span(value.sources, value.source_count)) values[source].needed = true;
    if (Value& source = values[value.sources[0]]; value.op == Opcode::store && is_pure(source.op) && !source.uniform &&
                                                  source.reads == 1 && source.phase == value.phase)
      source.stored_by = static_cast<int8_t>(id);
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
  if (last.loop >= 0 && extents[minor - 1] == 1 && axes == outer_axes + 2 &&
      fetcher->loop == 2 * sweeps::kAll[last.loop / 2].partner + last.loop % 2)
    deferred = &last;
  return true;
}

void FusedPlan::shape_tiles() {
  const std::span all(values, program.instructions.size());
  const auto is_wide = [](const Value& value) { return value.needed && !value.uniform && value.op != Opcode::store; };
  const int64_t room =
      (kPoolWords - kBlock * std::ssize(all)) / std::max<int64_t>(std::count_if(all.begin(), all.end(), is_wide), 1);
  const int64_t tile = swept ? kLongestSweep : std::min(room / kBlock * kBlock, kLongestTile);
  width = std::min(round_up(ceil_div(width, ceil_div(width, tile)), width <= tile ? 1
                                                                    : swept       ? kSweepStep
                                                                                  : kBlock),
                   tile);
  height = std::min(height, tile / width);
  const int64_t whole_blocks = kBlock / std::gcd(width, int64_t{kBlock});
  if (height > whole_blocks && height < extents[minor - 1]) height -= height % whole_blocks;
  for (int axis = outer_axes; axis < axes; ++axis)
    row_tiles *= ceil_div(extents[axis], axis == minor ? width : axis == minor - 1 ? height : 1);
  int next = 0;
  for (Value& value : all) {
    value.buffer = next;
    next += !is_wide(value) ? kBlock : swept ? kSweepStep : static_cast<int>(tile);
  }
}

}  // namespace ingot::kernels::cpu
