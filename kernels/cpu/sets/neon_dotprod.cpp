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

#define INGOT_OWN_CODE_WORDS
struct CodeWords {
  using Sums = Ints;
  static constexpr int kStep = 1, kMostWords = 4;

  template <int kWords>
  [[gnu::always_inline]] static void add(auto& sums, auto row, auto weights) {
    add_words_by_lane<kWords>(sums, row, weights, [](Ints& sum, Words line, auto words, int lane) INGOT_INLINE {
      add_lane(sum, bytes_of(line), words, lane);
    });
  }
  static void rearrange(auto& /*sums*/) {}
};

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
