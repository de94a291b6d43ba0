// Any 64-bit ARM processor.
#include <arm_neon.h>

#include "kernels/cpu/kernel_set.hpp"

namespace ingot::kernels::cpu::neon {

constexpr std::string_view kId = "neon", kName = "NEON";
constexpr int kByteRows = 4, kNibbleRows = 4, kIntegerAccumulators = 16;

#include "kernels/cpu/sets/neon_floats.inc"

// A pair of products fits 16 bits: 2 * 128 * 127.
inline Ints dot(Ints sums, DotWeights weights, Words activations) {
  const int8x16_t x = bytes_of(activations);
  return vpadalq_s16(sums, vpaddq_s16(vmull_s8(vget_low_s8(weights), vget_low_s8(x)), vmull_high_s8(weights, x)));
}

// With activations of -128 it may not.
struct FullWeights {
  int8x16_t bytes;
};
inline FullWeights prepare_full_dot(Words weights) { return {bytes_of(weights)}; }
inline Ints dot(Ints sums, FullWeights weights, Words activations) {
  const int8x16_t x = bytes_of(activations);
  return sums + vpaddq_s32(vpaddlq_s16(vmull_s8(vget_low_s8(weights.bytes), vget_low_s8(x))),
                           vpaddlq_s16(vmull_high_s8(weights.bytes, x)));
}

inline Ints dot_nibbles(Ints sums, Words low, Words high, Words early, Words late) {
  const int8x16_t a = bytes_of(low), b = bytes_of(high), x = bytes_of(early), y = bytes_of(late);
  const int16x8_t front = vmlal_s8(vmull_s8(vget_low_s8(a), vget_low_s8(x)), vget_low_s8(b), vget_low_s8(y));
  return vpadalq_s16(sums, vpaddq_s16(front, vmlal_high_s8(vmull_high_s8(a, x), b, y)));
}

#include "kernels/cpu/vector/kernels.inc"

}  // namespace ingot::kernels::cpu::neon
