// 64-bit ARM with the dot-product instructions: Cortex-A55, A76 and later. CMake builds this file alone with their flag
// under clang, whose <arm_neon.h> hides them from a pragma.
#include <arm_neon.h>

#include "kernels/cpu/kernel_set.hpp"

#ifndef __clang__
INGOT_BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif
namespace ingot::kernels::cpu::neon_dotprod {

constexpr std::string_view kId = "neon-dotprod", kName = "NEON dotprod";
constexpr int kByteRows = 4, kSmallRows = 4, kIntegerAccumulators = 16;

#include "kernels/cpu/sets/neon_floats.inc"

#include "kernels/cpu/sets/neon_dot.inc"

// A word is loaded into the first lane alone, since a load that fills every lane takes a multiplier's slot.
inline float load_staged_word(const std::byte* from) { return load<float>(from); }
inline Ints dot_staged(Ints sums, Words weights, float codes) {
  asm volatile("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums) : "w"(weights), "w"(codes));
  return sums;
}

#define INGOT_OWN_STEPS
template <class Decoder>
[[gnu::always_inline]] inline void add_steps(auto& operands, Range words, auto& exact) {
  add_by_lane<Decoder>(operands, words, exact);
}

#include "kernels/cpu/vector/kernels.inc"

}  // namespace ingot::kernels::cpu::neon_dotprod
#ifndef __clang__
INGOT_END_TARGET
#endif
