// x86-64 with AVX2, FMA and F16C.
#include <immintrin.h>

#include "kernels/cpu/kernel_set.hpp"

INGOT_BEGIN_TARGET("avx2,fma,f16c")
namespace ingot::kernels::cpu::avx2 {

constexpr std::string_view kId = "avx2", kName = "AVX2";
constexpr int kLanes = 8, kAccumulators = 12, kIntegerRows = 4, kIntegerAccumulators = 8;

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

inline Floats widen_low_halves(Words words) {
  const __m256i packed = _mm256_shuffle_epi8(bits(words), _mm256_set1_epi64x(0x0d0c090805040100));
  return _mm256_cvtph_ps(_mm256_castsi256_si128(_mm256_permute4x64_epi64(packed, 0x08)));
}

// The byte multiply takes one unsigned operand, and saturates each pair of products at 16 bits. Moving the weight's
// sign onto the activation keeps a pair within 2 * 128 * 127.
constexpr int32_t kDotOffset = 0;

struct DotWeights {
  __m256i signs, magnitudes;
};

inline DotWeights prepare_dot(Words weights) { return {bits(weights), _mm256_abs_epi8(bits(weights))}; }

inline Ints dot(Ints sums, const DotWeights& weights, Words activations) {
  const __m256i pairs = _mm256_maddubs_epi16(weights.magnitudes, _mm256_sign_epi8(bits(activations), weights.signs));
  return sums + reinterpret_cast<Ints>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

// An activation of -128 has no opposite, so here both operands are widened to 16 bits.
struct FullWeights {
  __m256i even, odd;
};
inline FullWeights prepare_full_dot(Words bytes) {
  return {_mm256_srai_epi16(_mm256_slli_epi16(bits(bytes), 8), 8), _mm256_srai_epi16(bits(bytes), 8)};
}
inline Ints dot(Ints sums, const FullWeights& weights, Words activations) {
  const FullWeights x = prepare_full_dot(activations);
  return sums + reinterpret_cast<Ints>(_mm256_madd_epi16(weights.even, x.even)) +
         reinterpret_cast<Ints>(_mm256_madd_epi16(weights.odd, x.odd));
}

inline Ints dot_nibbles(Ints sums, Words low, Words high, Words early, Words late) {
  const __m256i pairs =
      _mm256_add_epi16(_mm256_maddubs_epi16(bits(low), bits(early)), _mm256_maddubs_epi16(bits(high), bits(late)));
  return sums + reinterpret_cast<Ints>(_mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
}

#include "kernels/cpu/vector/kernels.inc"

}  // namespace ingot::kernels::cpu::avx2
INGOT_END_TARGET
