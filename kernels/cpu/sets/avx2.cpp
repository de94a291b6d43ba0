// The CPU kernels for x86-64 with AVX2, FMA and F16C.
#include <immintrin.h>

#include "kernels/cpu/kernel_set.hpp"

INGOT_BEGIN_TARGET("avx2,fma,f16c")
namespace ingot::kernels::cpu::avx2 {

constexpr std::string_view kId = "avx2", kName = "AVX2";
constexpr int kLanes = 8, kAccumulators = 12, kByteRows = 2, kSmallRows = 4, kIntegerAccumulators = 8;

#define INGOT_VECTOR_REGISTER "x"
#include "kernels/cpu/vector/types.inc"

inline __m256i bits(Words words) { return reinterpret_cast<__m256i>(words); }

inline float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

inline Floats load_halves(const std::byte* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

inline void store_halves(std::byte* to, Floats x) { store(to, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)); }
inline void stream(uint32_t* to, Floats x) { _mm256_stream_ps(reinterpret_cast<float*>(to), x); }

inline Ints load_bytes(const std::byte* from) {
  return reinterpret_cast<Ints>(_mm256_cvtepi8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
}

inline void store_bytes(std::byte* to, Ints values) {
  const __m256i packed = _mm256_shuffle_epi8(reinterpret_cast<__m256i>(values), _mm256_set1_epi32(0x0c080400));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to),
                   _mm_unpacklo_epi32(_mm256_castsi256_si128(packed), _mm256_extracti128_si256(packed, 1)));
}

inline Floats widen_low_halves(Words words) {
  const __m256i packed = _mm256_shuffle_epi8(bits(words), _mm256_set1_epi64x(0x0d0c090805040100));
  return _mm256_cvtph_ps(_mm256_castsi256_si128(_mm256_permute4x64_epi64(packed, 0x08)));
}

// The byte multiply takes one unsigned operand, and saturates each pair of products at 16 bits. A code's magnitude is
// that operand, and its sign flips the weight's bits: -w - 1 is in range for every w, and a pair is within 2 * 128 *
// 128 below and 2 * 128 * 127 above. The block's start pays back the -1. (vpsignb would compete with the multiplies.)
constexpr bool kPartsSigns = true;
constexpr int32_t kDotOffset = 0;

inline Words prepare_dot(Words weights) { return weights; }
inline Words prepare_full_dot(Words weights) { return weights; }

using SmallSums = int16_t __attribute__((vector_size(32)));

inline SmallSums pairs_of(Words unsigned_bytes, Words signed_bytes) {
  return reinterpret_cast<SmallSums>(_mm256_maddubs_epi16(bits(unsigned_bytes), bits(signed_bytes)));
}
inline Ints widened(SmallSums pairs) {
  return reinterpret_cast<Ints>(_mm256_madd_epi16(reinterpret_cast<__m256i>(pairs), _mm256_set1_epi16(1)));
}

inline Ints dot(Ints sums, Words weights, Words magnitudes) {
  return in_order(sums + widened(pairs_of(magnitudes, weights)));
}

inline SmallSums dot_small(SmallSums sums, Words small, Words codes) { return in_order(sums + pairs_of(small, codes)); }

// With static scales, codes and weights are both widened to 16 bits beforehand, and their products never saturate.
using StagedCode = int16_t;
inline Words load_staged_word(const std::byte* from) { return Words{} + load<uint32_t>(from); }
inline Ints dot_staged(Ints sums, Words weights, Words codes) {
  return in_order(sums + reinterpret_cast<Ints>(_mm256_madd_epi16(bits(weights), bits(codes))));
}

#define INGOT_OWN_CODES
inline Ints widen_codes(PanelCodes codes, int v) {
  const auto both = reinterpret_cast<__m128i>(codes);
  return reinterpret_cast<Ints>(_mm256_cvtepi8_epi32(v == 0 ? both : _mm_unpackhi_epi64(both, both)));
}

inline PanelCodes low_bytes(const Ints (&values)[2]) {
  const __m256i shorts = _mm256_permute4x64_epi64(
      _mm256_packus_epi32(reinterpret_cast<__m256i>(values[0] & 255), reinterpret_cast<__m256i>(values[1] & 255)),
      0xd8);
  return reinterpret_cast<PanelCodes>(
      _mm_packus_epi16(_mm256_castsi256_si128(shorts), _mm256_extracti128_si256(shorts, 1)));
}

// A shuffle picks among 16 entries, and gives 0 where an index has its top bit set.
inline PanelCodes look_up(const int8_t* table, const Ints (&indices)[2]) {
  __m256i rest = _mm256_broadcastsi128_si256(reinterpret_cast<__m128i>(low_bytes(indices))), found{};
  rest = _mm256_sub_epi8(rest, _mm256_set_m128i(_mm_set1_epi8(16), _mm_setzero_si128()));
  INGOT_PRAGMA(GCC unroll 1)
  for (int first = 0; first < 256; first += 32, rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(32)))
    found |= _mm256_shuffle_epi8(load<__m256i>(table + first), _mm256_adds_epu8(rest, _mm256_set1_epi8(0x70)));
  return reinterpret_cast<PanelCodes>(_mm256_castsi256_si128(found) | _mm256_extracti128_si256(found, 1));
}

#include "kernels/cpu/vector/kernels.inc"

}  // namespace ingot::kernels::cpu::avx2
INGOT_END_TARGET
