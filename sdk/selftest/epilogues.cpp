#include "sdk/selftest/epilogues.hpp"

#include <bit>
#include <numbers>

#include "sdk/selftest/error_bounds.hpp"

namespace ingot::selftest {
namespace {

// These are the registers that the epilogues use.
constexpr uint8_t kValue = 0, kAddend = 1, kSpare = 2, kLast = kMaxEpilogueRegisters - 1;

constexpr int kRounds = 9;  // of the longest

class Writer {
 public:
  explicit Writer(bool has_residual) {
    program_.instructions.push_back({.op = Opcode::load, .result = kValue, .operand = kProductView});
    if (has_residual) {
      program_.instructions.push_back({.op = Opcode::load, .result = kAddend, .operand = kResidualView});
    } else {
      constant(0.25F, kAddend);
    }
  }

  uint8_t constant(float value, uint8_t result = kSpare) {
    const auto index = static_cast<uint8_t>(program_.constants.size());
    program_.constants.push_back(std::bit_cast<uint32_t>(value));
    program_.instructions.push_back({.op = Opcode::constant, .result = result, .operand = index});
    return result;
  }

  uint8_t set(uint8_t result, Opcode op, uint8_t a, uint8_t b = 0, uint8_t c = 0) {
    program_.instructions.push_back({op, result, a, b, c});
    return result;
  }

  void update(Opcode op, uint8_t other) { set(kValue, op, kValue, other); }

  void multiply_by_second_product() {
    program_.instructions.push_back({.op = Opcode::load, .result = kSpare, .operand = kSecondProductView});
    update(Opcode::multiply, kSpare);
  }

  FusedProgram finish() {
    program_.instructions.push_back({.op = Opcode::store, .a = kValue, .operand = kProductView});
    program_.phases = {{Level::row, static_cast<uint8_t>(program_.instructions.size())}};
    return program_;
  }

 private:
  FusedProgram program_;
};

void write_gelu(Writer& code) {
  code.set(kLast, Opcode::multiply, kValue, code.constant(std::numbers::sqrt2_v<float> / 2));
  code.set(kLast, Opcode::erf, kLast);
  code.update(Opcode::multiply, code.set(kLast, Opcode::add, kLast, code.constant(1)));
  code.update(Opcode::multiply, code.constant(0.5F));
}

void write_tanh_gelu(Writer& code) {
  code.set(kLast, Opcode::multiply, kValue, kValue);
  code.set(kLast, Opcode::multiply, kLast, code.constant(0.0356774081F));
  code.set(kLast, Opcode::add, kLast, code.constant(0.797884561F));
  code.set(kLast, Opcode::tanh, code.set(kLast, Opcode::multiply, kValue, kLast));
  code.update(Opcode::multiply, code.set(kLast, Opcode::add, kLast, code.constant(1)));
  code.update(Opcode::multiply, code.constant(0.5F));
}

void write_rounding(Writer& code, float least, float most, float scale, float zero_point = 0) {
  code.set(kValue, Opcode::nearest, kValue);
  if (zero_point != 0) code.update(Opcode::add, code.constant(zero_point));
  code.update(Opcode::maximum, code.constant(least));
  code.update(Opcode::minimum, code.constant(most));
  code.update(Opcode::multiply, code.constant(scale));
}

void write_hard_swish(Writer& code) {
  code.set(kLast, Opcode::multiply, kValue, code.constant(0.25F));
  code.set(kLast, Opcode::add, kLast, code.constant(0.5F));
  code.set(kLast, Opcode::maximum, kLast, code.constant(0));
  code.update(Opcode::multiply, code.set(kLast, Opcode::minimum, kLast, code.constant(1)));
}

void write_gate(Writer& code, Gating gating) {
  if (gating == Gating::swiglu) code.update(Opcode::multiply, code.set(kLast, Opcode::sigmoid, kValue));
  if (gating == Gating::geglu) write_gelu(code);
  if (gating == Gating::glu) code.set(kValue, Opcode::sigmoid, kValue);
  code.multiply_by_second_product();
}

// Repeats x = x * c + r, with each c near -1, and then takes the larger of x and r.
void write_longest(Writer& code) {
  static_assert(2 + 3 * kRounds + 3 == kMaxEpilogueInstructions);
  for (int i = 0; i < kRounds; ++i) {
    code.set(kLast, Opcode::multiply, kValue, code.constant(static_cast<float>(i) / 64 - 1, kSpare + i % 3));
    code.set(kValue, Opcode::add, kLast, kAddend);
  }
  code.set(kValue, Opcode::select, code.set(kSpare, Opcode::less, kValue, kAddend), kAddend, kValue);
}

}  // namespace

std::string suffix_of(Epilogue epilogue) {
  constexpr const char* kSuffixes[] = {"",
                                       ", relu",
                                       ", clip",
                                       ", relu then add",
                                       ", gelu",
                                       ", silu",
                                       ", sigmoid gate",
                                       ", the longest epilogue",
                                       ", rounded first",
                                       ", hard swish",
                                       ", a function of one code",
                                       ", a function of a rounded quotient",
                                       ", gelu by tanh"};
  return kSuffixes[static_cast<int>(epilogue)];
}

FusedProgram program_of(Epilogue epilogue, bool has_residual, Gating gating) {
  Writer code(has_residual);
  if (gating != Gating::none) write_gate(code, gating);
  switch (epilogue) {
    case Epilogue::none:
      if (gating == Gating::none) return {};
      if (has_residual) code.update(Opcode::add, kAddend);
      break;
    case Epilogue::tanh_gelu:
      write_tanh_gelu(code);
      if (has_residual) code.update(Opcode::add, kAddend);
      break;
    case Epilogue::of_a_quotient:
      code.update(Opcode::divide, code.constant(2));
      write_rounding(code, -128, 127, 0x1p-5F, 27);
      write_hard_swish(code);
      break;
    case Epilogue::of_one_code: write_rounding(code, -100, 155, 0x1p-5F); [[fallthrough]];
    case Epilogue::hard_swish:
      write_hard_swish(code);
      if (has_residual) code.update(Opcode::add, kAddend);
      break;
    case Epilogue::rounded: write_rounding(code, -2, 1, 0.5F); [[fallthrough]];
    case Epilogue::relu:
    case Epilogue::clip:
      if (has_residual) code.update(Opcode::add, kAddend);
      code.update(Opcode::maximum, code.constant(epilogue == Epilogue::clip ? -0.25F : 0));
      if (epilogue == Epilogue::clip) code.update(Opcode::minimum, code.constant(0.5F));
      break;
    case Epilogue::relu_then_add:
      code.update(Opcode::maximum, code.constant(0));
      code.update(Opcode::add, kAddend);
      break;
    case Epilogue::gelu:
      write_gelu(code);
      code.update(Opcode::add, kAddend);
      break;
    case Epilogue::silu:
      code.update(Opcode::multiply, code.set(kLast, Opcode::sigmoid, kValue));
      code.update(Opcode::add, kAddend);
      break;
    case Epilogue::gate: code.set(kValue, Opcode::multiply, code.set(kLast, Opcode::sigmoid, kValue), kAddend); break;
    case Epilogue::longest: write_longest(code); break;
  }
  return code.finish();
}

// The reference rounds after each instruction too, so each counts for a whole unit.
double error_after(Epilogue epilogue, double product_error, double product_size) {
  switch (epilogue) {
    case Epilogue::gelu: return 1.13 * product_error + (kErfError + 4 * kUlp) * (product_size + 1);  // its top slope
    case Epilogue::tanh_gelu: return 1.13 * product_error + (kTanhError + 4 * kUlp) * (product_size + 1);
    case Epilogue::silu: return 1.1 * product_error + (kSigmoidError + 2 * kUlp) * (product_size + 1);
    case Epilogue::hard_swish: return 1.5 * product_error + 4 * kUlp * (product_size + 1);
    case Epilogue::gate: return product_error / 4 + kSigmoidError + 2 * kUlp;
    case Epilogue::longest: return product_error + 2 * kRounds * kUlp * (product_size + 2);
    default: return product_error + kUlp * (product_size + 1);
  }
}

}  // namespace ingot::selftest
