// A chain is a series of cheap instructions, in which each result is read only by the next. One loop runs it while the
// values stay in the processor's registers, and decodes each link once for several vectors. Quantizers and
// dequantizers make long chains. FusedPlan finds them.
#pragma once

#include "model_format/fused_program.hpp"
#include "model_format/tensor.hpp"

namespace ingot::kernels::cpu {

constexpr bool is_costly(Opcode op) { return op >= Opcode::sqrt && op <= Opcode::atan; }

constexpr bool is_unary_link(Opcode op) {
  return op == Opcode::nearest || op == Opcode::int_to_float || op == Opcode::float_to_low;
}

constexpr bool is_link(Opcode op) {
  return (op >= Opcode::add && op <= Opcode::equal) || op == Opcode::add_int || op == Opcode::subtract_int ||
         (op >= Opcode::bit_and && op <= Opcode::bit_xor) || op == Opcode::nearest || op == Opcode::int_to_float;
}

// A link applies its opcode to the running value and to a second operand. The opcode float_to_low stands for a whole
// quantizer: it clamps the value, rounds it to the nearest integer and adds a zero point, and gives 0 for NaN.
struct Link {
  Opcode op;
  uint8_t operand;  // This is an index into ChainCall::places.
  uint8_t step;     // It is 1, or 0 for an operand that is one block of one value.
  int32_t zero_point;
  float low, high;  // These are whole numbers, within ±2^21.
};

struct ChainCall {
  std::span<const Link> links;
  const uint32_t* const* places;
  const void* source;
  void* result;
  int count;              // It is a multiple of a block.
  const uint32_t* ahead;  // The loop prefetches `count` words from here.
  bool streaming;         // The result is aligned to a block, and bypasses the caches.
  bool apart;             // The result is none of the operands, so a point may be computed twice.
  // A chain may read bytes where a tensor has them, and may write the low bytes of its results.
  ElementType source_type = ElementType::i32;
  bool gives_bytes = false;
};

}  // namespace ingot::kernels::cpu
