// The CPU kernels for any 64-bit ARM processor.
#include <arm_neon.h>

#include "kernels/cpu/kernel_set.hpp"

namespace ingot::kernels::cpu::neon {

constexpr std::string_view kId = "neon", kName = "NEON";
constexpr int kByteRows = 4, kSmallRows = 2, kIntegerAccumulators = 8;

#include "kernels/cpu/sets/neon_floats.inc"

// A pair of products fits 16 bits: 2 * 128 * 127.
inline Ints dot(Ints sums, DotWeights weights, Words activations) {
  const int8x16_t x = bytes_of(activations);
  return vpadalq_s16(sums, vpaddq_s16(vmull_s8(vget_low_s8(weights), vget_low_s8(x)), vmull_high_s8(weights, x)));
}

// A pair of products may overflow 16 bits if activations can be -128, so that case has its own weights type.
struct FullWeights {
  int8x16_t bytes;
};
inline FullWeights prepare_full_dot(Words weights) { return {bytes_of(weights)}; }
inline Ints dot(Ints sums, FullWeights weights, Words activations) {
  const int8x16_t x = bytes_of(activations);
  return sums + vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8(weights.bytes), vget_low_s8(x))),
                           vpaddlq_s16(vmull_high_s8(weights.bytes, x)));
}

inline Words load_staged_word(const std::byte* from) { return Words{} + load<uint32_t>(from); }
inline Ints dot_staged(Ints sums, Words weights, Words codes) { return dot(sums, prepare_full_dot(weights), codes); }

struct SmallSums {
  int16x8_t front, back;
};
inline SmallSums dot_small(SmallSums sums, Words small, Words codes) {
  const int8x16_t w = bytes_of(small), x = bytes_of(codes);
  return {vmlal_s8(sums.front, vget_low_s8(w), vget_low_s8(x)), vmlal_high_s8(sums.back, w, x)};
}
inline Ints widened(SmallSums sums) { return vpaddlq_s16(vpaddq_s16(sums.front, sums.back)); }

#include "kernels/cpu/vector/kernels.inc"

}  // namespace ingot::kernels::cpu::neon
