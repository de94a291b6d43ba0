// Runs a fused step that turns each int8 code into another, by a table of its 256 results. In a QDQ file, that is what
// becomes of an activation, and of each part of a concat that has a new scale. fused.cpp calls it.
#include <numeric>

#include "kernels/cpu/families.hpp"
#include "kernels/cpu/interpreter.hpp"

namespace ingot::kernels::cpu {
namespace {

// Filling the table takes about as long as computing this many points.
constexpr int64_t kWorthTable = 4096;

struct ByteMap {
  int from = -1, to = -1;  // These are its views.
};

// The parts of a concat share one vector of scales, and each part's own are often all alike.
bool has_one_value(const FusedPlan& plan, const FusedPlan::Operand& operand, Opcode op) {
  if (operand.strides[0] != 0 || operand.strides[1] == 0) return operand.strides[0] == 0;
  if (op != Opcode::load || operand.view->type != ElementType::f32 || operand.strides[1] != 1 || plan.extents[0] == 1)
    return false;
  const uint32_t* values = operand.view->region.as<uint32_t>() + operand.view->offset;
  return std::equal(values + 1, values + plan.extents[1], values);
}

// Finds the one load and the one store, if nothing else varies from point to point. A mere copy needs no table.
std::optional<ByteMap> as_byte_map(const FusedPlan& plan) {
  ByteMap map;
  bool computes = false;
  for (const Instruction& instruction : plan.program.instructions) {
    computes = computes || instruction.op == Opcode::multiply;
    if (is_reduction(instruction.op) || instruction.op == Opcode::load_indexed) return std::nullopt;
    if (!uses_view(instruction.op) || plan.operands[instruction.operand].view->empty) continue;
    const View& view = *plan.operands[instruction.operand].view;
    if (view.guarded_axes != 0) return std::nullopt;
    if (instruction.op != Opcode::store && has_one_value(plan, plan.operands[instruction.operand], instruction.op))
      continue;
    int& found = instruction.op == Opcode::store ? map.to : map.from;
    const bool holds_codes = view.type == ElementType::i8 || view.type == ElementType::u8;
    if (instruction.op == Opcode::coordinate || !holds_codes || found >= 0) return std::nullopt;
    found = instruction.operand;
  }
  return computes && map.from >= 0 && map.to >= 0 && map.from != map.to ? std::optional(map) : std::nullopt;
}

// Runs the program on every byte.
void fill_table(const FusedPlan& whole, ByteMap map, const KernelSet& kernels, int8_t* table) {
  alignas(64) uint8_t bytes[256];
  std::iota(std::begin(bytes), std::end(bytes), 0);
  Buffer from, to;
  from.host = reinterpret_cast<std::byte*>(bytes);
  to.host = reinterpret_cast<std::byte*>(table);
  View views[kMaxViews];
  for (int i = 0; i < whole.operand_count; ++i) {
    views[i] = *whole.operands[i].view;
    views[i].strides = {};
  }
  views[map.from] = {.region = {&from, 0, 256}, .type = views[map.from].type, .strides = {1}};
  views[map.to] = {.region = {&to, 0, 256}, .type = views[map.to].type, .strides = {1}};
  const int64_t extents[] = {256};
  const FusedPlan plan(whole.program, 1, extents, std::span(views, whole.operand_count));
  Interpreter(plan, kernels).run({0, Interpreter::item_count(plan)});
}

}  // namespace

bool run_as_byte_map(const FusedPlan& plan, const Machine& machine) {
  const bool is_large = plan.rows >= kWorthTable && plan.row_length == 1 && plan.outer_axes == 2;
  const std::optional<ByteMap> map = is_large ? as_byte_map(plan) : std::nullopt;
  if (!map) return false;
  const FusedPlan::Operand &from = plan.operands[map->from], &to = plan.operands[map->to];
  const int64_t runs = plan.extents[0], points = plan.extents[1];
  if (from.strides[1] != 1 || to.strides[1] != 1 || points < kBlock) return false;
  alignas(64) int8_t table[256];
  fill_table(plan, *map, machine.kernels, table);

  // A single run is cut into pieces. The last takes what is left over.
  const int64_t pieces = runs == 1 ? points / kBlock : runs;
  machine.share(pieces, 1, runs == 1 ? 1 : 1 + points / kBlock, [&](Range some) {
    const auto first_of = [&](const FusedPlan::Operand& operand) {
      return operand.view->region.as<std::byte>() + operand.view->offset +
             some.begin * (runs == 1 ? kBlock : operand.strides[0]);
    };
    const int64_t length = runs > 1 ? points : (some.end == pieces ? points : some.end * kBlock) - some.begin * kBlock;
    machine.kernels.move_runs(Move::looked_up, {first_of(from), first_of(to), from.strides[0], to.strides[0],
                                                runs == 1 ? 1 : some.size(), length, table});
  });
  return true;
}

}  // namespace ingot::kernels::cpu
