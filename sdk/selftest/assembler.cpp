#include "sdk/selftest/assembler.hpp"

#include <bit>

namespace ingot::selftest {

Assembler::Assembler(const Shape& outer, const Shape& reduced) {
  for (const int64_t extent : outer) step_.outer.push_back(size(extent));
  for (const int64_t extent : reduced) step_.reduced.push_back(size(extent));
  phase(Level::row);
}

void Assembler::phase(Level level) {
  std::vector<Phase>& phases = step_.program.phases;
  if (!phases.empty() && phases.back().length == 0) phases.pop_back();
  phases.push_back({level, 0});
}

Assembler& Assembler::into(Register target) {
  target_ = target;
  return *this;
}

Register Assembler::constant(float value) {
  step_.program.constants.push_back(std::bit_cast<uint32_t>(value));
  return emit({.op = Opcode::constant, .operand = static_cast<uint8_t>(step_.program.constants.size() - 1)});
}

Register Assembler::coordinate(const Shape& strides, int64_t offset, const std::vector<Limit>& guards) {
  return emit({.op = Opcode::coordinate, .operand = add_view({format::kNoTensor, strides, offset, guards})});
}

Register Assembler::load(const Access& access) { return emit({.op = Opcode::load, .operand = add_view(access)}); }

Register Assembler::gather(const Access& access, Register index, int64_t index_stride, int64_t index_limit) {
  const uint8_t view = add_view(access);
  step_.views[view].index_stride = size(index_stride);
  step_.views[view].index_limit = size(index_limit);
  return emit({.op = Opcode::load_indexed, .a = index, .operand = view});
}

Register Assembler::apply(Opcode op, Register a, Register b, Register c) { return emit({op, 0, a, b, c}); }

Register Assembler::compute(const kernels::Formula& formula, int at) {
  const kernels::Formula::Term& term = formula.terms[at];
  if (term.op == Opcode::invalid) return term.source;
  Register operands[3] = {};
  for (int i = 0, next = at + 1; i < term.operands; next += formula.terms[next].length, ++i)
    operands[i] = compute(formula, next);
  return into(kernels::kMaxSources + at).apply(term.op, operands[0], operands[1], operands[2]);
}

void Assembler::store(const Access& access, Register value) {
  emit({.op = Opcode::store, .a = value, .operand = add_view(access)});
}

Trial& Assembler::finish() {
  set_step({"fused", step_});
  return *this;
}

uint8_t Assembler::add_view(const Access& access) {
  format::View view{.tensor = access.tensor, .offset = size(access.offset)};
  if (access.tensor != format::kNoTensor && tensor(access.tensor).type != ElementType::i64) {
    view.type = tensor(access.tensor).type;
  }
  for (const int64_t stride : access.strides) view.strides.push_back(size(stride));
  for (const Limit& limit : access.guards) view.guards.push_back({limit.axis, size(limit.begin), size(limit.end)});
  step_.views.push_back(std::move(view));
  return static_cast<uint8_t>(step_.views.size() - 1);
}

Register Assembler::emit(Instruction instruction) {
  if (instruction.op != Opcode::store) instruction.result = target_ >= 0 ? std::exchange(target_, -1) : registers_++;
  step_.program.instructions.push_back(instruction);
  ++step_.program.phases.back().length;
  return instruction.result;
}

}  // namespace ingot::selftest
