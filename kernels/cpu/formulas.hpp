// The expressions that each instruction set has a compiled loop for: every pure opcode, and the hot runs of them. A
// formula gives the very bits that its instructions would, one by one.
#pragma once

#include <array>

#include "model_format/fused_program.hpp"

namespace ingot::kernels::cpu {

constexpr int kMaxSources = 6;

// In prefix order. A term with no opcode is a source.
struct Formula {
  struct Term {
    Opcode op = Opcode::invalid;
    uint8_t source = 0;
    uint8_t operands = 0;
    uint8_t length = 1;  // with its operands
  };
  std::array<Term, 24> terms{};
};

namespace formulas {

template <class... Operands>
constexpr Formula of(Opcode op, const Operands&... operands) {
  Formula formula;
  Formula::Term& head = formula.terms[0] = {op, 0, sizeof...(operands)};
  for (const Formula& operand : {operands...}) {
    for (int i = 0; i < operand.terms[0].length; ++i) formula.terms[head.length++] = operand.terms[i];
  }
  return formula;
}

constexpr Formula source(uint8_t index) {
  Formula formula;
  formula.terms[0].source = index;
  return formula;
}

constexpr Formula operator+(const Formula& x, const Formula& y) { return of(Opcode::add, x, y); }
constexpr Formula operator-(const Formula& x, const Formula& y) { return of(Opcode::subtract, x, y); }
constexpr Formula operator*(const Formula& x, const Formula& y) { return of(Opcode::multiply, x, y); }
constexpr Formula max(const Formula& x, const Formula& y) { return of(Opcode::maximum, x, y); }
constexpr Formula min(const Formula& x, const Formula& y) { return of(Opcode::minimum, x, y); }

constexpr Formula a = source(0), b = source(1), c = source(2), d = source(3), e = source(4), f = source(5);
constexpr Formula kNormalized = (a - b) * c * d + e, kSilu = a * of(Opcode::sigmoid, a);

// The first that matches is taken.
constexpr Formula kHot[] = {
    max(kNormalized, f),  // LayerNorm and ReLU
    kNormalized,
    (a - b) * (a - b),
    kSilu* b,  // SwiGLU
    kSilu,
    a*(of(Opcode::erf, a* b) + c) * d,  // GELU
    a* min(max(a* b + c, d), e),        // hard swish
    of(Opcode::exp, a - b) * c,         // softmax
    of(Opcode::exp, a - b),
    a - b - c,  // log-softmax
    a* b* c,    // RMSNorm
    a* b + c,
    max(a + b, c),
    of(Opcode::select, of(Opcode::less, a, b), a* c, a),  // leaky ReLU
};

constexpr Formula single(Opcode op, int reads) {
  return reads < 2 ? of(op, a) : reads == 2 ? of(op, a, b) : of(op, a, b, c);
}

constexpr auto all() {
  constexpr std::pair<Opcode, int> kOpcodes[] = {
#define INGOT_OPCODE(name, value, reads) {Opcode::name, (reads)},
#include "model_format/opcodes.inc"
#undef INGOT_OPCODE
  };
  constexpr size_t kImpure = 7;
  static_assert(!is_pure(kOpcodes[kImpure - 1].first) && is_pure(kOpcodes[kImpure].first));
  std::array<Formula, std::size(kHot) + std::size(kOpcodes) - kImpure> list;
  size_t count = 0;
  for (const Formula& formula : kHot) list[count++] = formula;
  for (const auto& [op, reads] : std::span(kOpcodes).subspan(kImpure)) list[count++] = single(op, reads);
  return list;
}

}  // namespace formulas

inline constexpr auto kFormulas = formulas::all();

}  // namespace ingot::kernels::cpu
