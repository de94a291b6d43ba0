// Lists the expressions that each instruction set has a compiled loop for: the hot ones, and every pure opcode.
// FusedPlan looks for them in a program.
#pragma once

#include "kernels/formulas.hpp"

namespace ingot::kernels::cpu {

constexpr Formula single_formula(Opcode op, int reads) {
  using namespace formulas;
  return reads < 2 ? of(op, a) : reads == 2 ? of(op, a, b) : of(op, a, b, c);
}

constexpr auto all_formulas() {
  constexpr std::pair<Opcode, int> kOpcodes[] = {
#define INGOT_OPCODE(name, value, reads) {Opcode::name, (reads)},
#include "model_format/opcodes.inc"
#undef INGOT_OPCODE
  };
  constexpr size_t kImpure = 7;
  static_assert(!is_pure(kOpcodes[kImpure - 1].first) && is_pure(kOpcodes[kImpure].first));
  std::array<Formula, std::size(formulas::kHot) + std::size(kOpcodes) - kImpure> list;
  size_t count = 0;
  for (const Formula& formula : formulas::kHot) list[count++] = formula;
  for (const auto& [op, reads] : std::span(kOpcodes).subspan(kImpure)) list[count++] = single_formula(op, reads);
  return list;
}

inline constexpr auto kFormulas = all_formulas();

// Returns the formula that is one pure opcode.
constexpr size_t formula_of(Opcode op) {
  size_t index = kFormulas.size() - 1;
  while (kFormulas[index].terms[0].op != op) --index;
  return index;
}

}  // namespace ingot::kernels::cpu
