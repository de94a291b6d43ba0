// 64-bit ARM with the dot-product instructions: Cortex-A55, A76 and later. CMake builds this file alone with their flag
// under clang, whose <arm_neon.h> hides them from a pragma.
#include <arm_neon.h>

#include "kernels/cpu/kernel_set.hpp"

#ifndef __clang__
INGOT_BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif
namespace ingot::kernels::cpu::neon_dotprod {

constexpr std::string_view kId = "neon-dotprod", kName = "NEON dotprod";
constexpr int kIntegerRows = 4, kIntegerAccumulators = 16;

#include "kernels/cpu/sets/neon_floats.inc"

inline Ints dot(Ints sums, DotWeights weights, Words activations) {
  return vdotq_s32(sums, weights, bytes_of(activations));
}

inline DotWeights prepare_full_dot(Words weights) { return bytes_of(weights); }
inline Ints dot_nibbles(Ints sums, Words low, Words high, Words early, Words late) {
  return dot(dot(sums, bytes_of(low), early), bytes_of(high), late);
}

#include "kernels/cpu/vector/kernels.inc"

}  // namespace ingot::kernels::cpu::neon_dotprod
#ifndef __clang__
INGOT_END_TARGET
#endif
