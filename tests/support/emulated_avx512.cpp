#include "tests/support/emulated_avx512.hpp"

#include "kernels/cpu/kernel_set.hpp"

#ifdef __x86_64__
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#include <simde/x86/avx512/dpbusd.h>
#include <simde/x86/avx512/fmadd.h>

#include "kernels/portable/portable.hpp"

namespace ingot::kernels::cpu::emulated {

using __m128i = simde__m128i;
using __m256i = simde__m256i;
using __m512i = simde__m512i;

// SIMDe 0.7 lacks these.
#undef _mm512_maskz_cvtph_ps
#undef _mm512_maskz_cvtepi8_epi32
#undef _mm512_maskz_cvtps_ph
#undef _mm512_stream_ps

inline __m256i _mm512_maskz_cvtps_ph(uint16_t mask, simde__m512 from, int /*to_nearest*/) {
  std::array<uint16_t, 16> halves{};
  for (int i = 0; i < 16; ++i) halves[i] = (mask >> i & 1) * portable::narrow_f16(portable::as_uint(from[i]));
  return std::bit_cast<__m256i>(halves);
}

inline void _mm512_stream_ps(float* to, simde__m512 from) { std::memcpy(to, &from, sizeof from); }

inline simde__m512 _mm512_maskz_cvtph_ps(uint16_t mask, __m256i from) {
  uint16_t halves[16];
  std::memcpy(halves, &from, sizeof halves);
  simde__m512 to{};
  for (int i = 0; i < 16; ++i) to[i] = (mask >> i & 1) != 0 ? portable::as_float(portable::widen_f16(halves[i])) : 0;
  return to;
}

inline __m512i _mm512_maskz_cvtepi8_epi32(uint16_t mask, __m128i from) {
  using Bytes = int8_t __attribute__((vector_size(16)));
  using Lanes = int32_t __attribute__((vector_size(64)));
  Lanes to = __builtin_convertvector(reinterpret_cast<Bytes>(from), Lanes);
  for (int i = 0; i < 16; ++i) to[i] *= mask >> i & 1;
  return reinterpret_cast<__m512i>(to);
}

#include "kernels/cpu/sets/avx512.inc"

}  // namespace ingot::kernels::cpu::emulated
#endif

namespace ingot::test {

const kernels::cpu::KernelSet* emulated_avx512() {
#ifdef __x86_64__
  if (kernels::cpu::usable_kernel_sets().front() != &kernels::cpu::avx512::kKernels) {
    return &kernels::cpu::emulated::kKernels;
  }
#endif
  return nullptr;
}

}  // namespace ingot::test
