// Matmul on 64-bit ARM with the int8 matrix instructions: Cortex-A510, A710, X2 and later. See neon_dotprod.cpp on
// flags.
#include <arm_neon.h>

#include "kernels/cpu/kernel_set.hpp"

#ifndef __clang__
INGOT_BEGIN_TARGET("arch=armv8.2-a+dotprod+i8mm")
#endif
namespace ingot::kernels::cpu::neon_i8mm {

constexpr int kByteRows = 6, kSmallRows = 6, kIntegerAccumulators = 24;

// clang-format off
#include "kernels/cpu/sets/neon_floats.inc"
#include "kernels/cpu/sets/neon_dot.inc"
// clang-format on

// Two rows of two outputs and of the next two become four outputs of each row; and the reverse.
template <int kRows, int kVectors>
[[gnu::always_inline]] inline void swap_halves(Ints (&sums)[kRows][kVectors]) {
  INGOT_UNROLL
  for (int i = 0; i < kRows / 2 * kVectors; ++i) {
    Ints &first = sums[i / kVectors * 2][i % kVectors], &second = sums[i / kVectors * 2 + 1][i % kVectors];
    const Ints fronts = vcombine_s32(vget_low_s32(first), vget_low_s32(second));
    second = vcombine_s32(vget_high_s32(first), vget_high_s32(second));
    first = fronts;
  }
}

// One instruction multiplies two rows by two outputs over eight depths. The weights are paired on the way.
#define INGOT_OWN_STEPS
template <class Decoder, int kRows, int kVectors>
[[gnu::always_inline]] inline void add_steps(auto& operands, Range words, Ints (&exact)[kRows][kVectors]) {
  if constexpr (kRows == 1) {
    add_by_lane<Decoder>(operands, words, exact);
  } else {
    constexpr int kPairs = kRows / 2;
    swap_halves(exact);
    if (words.begin >= words.end) __builtin_unreachable();
    const auto first_quad = static_cast<uint32_t>(Decoder::quad_at(words.begin));
    for (uint32_t quad = first_quad, end = Decoder::quad_at(words.end); quad < end; quad += 2) {
      if (quad % Decoder::kQuads == 0) operands.prefetch(Decoder::first_word(quad));
      int8x16_t codes[kPairs];
      INGOT_UNROLL
      for (int pair = 0; pair < kPairs; ++pair) {
        codes[pair] = vcombine_s8(load<int8x8_t>(operands.rows[2 * pair] + 4 * int64_t{quad}),
                                  load<int8x8_t>(operands.rows[2 * pair + 1] + 4 * int64_t{quad}));
      }

      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Ints early = vreinterpretq_s32_u32(operands.unpacked(v, 0, quad / 2 * 2)),
                   late = vreinterpretq_s32_u32(operands.unpacked(v, 0, quad / 2 * 2 + 1));
        INGOT_UNROLL
        for (int half = 0; half < 2; ++half) {
          const int8x16_t weights = vreinterpretq_s8_s32(half == 0 ? vzip1q_s32(early, late) : vzip2q_s32(early, late));
          INGOT_UNROLL
          for (int pair = 0; pair < kPairs; ++pair)
            exact[2 * pair + half][v] = in_order(vmmlaq_s32(exact[2 * pair + half][v], codes[pair], weights));
        }
      }
    }
    swap_halves(exact);
  }
}

// With static scales, the weights are paired beforehand. Two lines then hold the front and back halves of each vector.
inline void pair_weights(const std::byte* panel, int64_t words, std::byte* to) {
  for (int64_t pair = 0; pair < words * 64; pair += 128) {
    for (int64_t at = pair; at < pair + 64; at += 16) {
      const auto early = load<Ints>(panel + at), late = load<Ints>(panel + at + 64);
      store(to + at, vzip1q_s32(early, late));
      store(to + at + 64, vzip2q_s32(early, late));
    }
  }
}
#define INGOT_OWN_WEIGHTS
constexpr auto kStageWeights = pair_weights;

#define INGOT_OWN_CODE_WORDS
struct CodeWords {
  using Sums = Ints;
  static constexpr int kStep = 2, kMostWords = 2;

  template <int kWords, int kRows, int kVectors>
  [[gnu::always_inline]] static void add(Ints (&sums)[kRows][kVectors], auto row, auto weights) {
    int8x16_t codes[kRows / 2];
    INGOT_UNROLL
    for (int r = 0; r < kRows; r += 2) codes[r / 2] = vcombine_s8(load<int8x8_t>(row(r)), load<int8x8_t>(row(r + 1)));
    INGOT_UNROLL
    for (int i = 0; i < 2 * kVectors; ++i) {
      const auto paired = load<int8x16_t>(weights(i % 2, i / 2));
      INGOT_UNROLL
      for (int r = 0; r < kRows; r += 2)
        sums[r + i % 2][i / 2] = in_order(vmmlaq_s32(sums[r + i % 2][i / 2], codes[r / 2], paired));
    }
  }

  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void rearrange(Ints (&sums)[kRows][kVectors]) {
    swap_halves(sums);
  }
};

#include "kernels/cpu/vector/matmul_kernels.inc"

const MatMulKernels kMatMul = kMatMulKernels;

}  // namespace ingot::kernels::cpu::neon_i8mm
#ifndef __clang__
INGOT_END_TARGET
#endif
