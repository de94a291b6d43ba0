// The body of avx512.cpp. The tests also build it over SIMDe, for machines without these instructions.

constexpr std::string_view kId = "avx512-vnni", kName = "AVX-512 VNNI";
constexpr int kLanes = 16, kAccumulators = 24, kByteRows = 6, kSmallRows = 6, kIntegerAccumulators = 12;

#include "kernels/cpu/vector/types.inc"

inline float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

// The masked intrinsics are used with every lane on, because with the plain ones GCC 12 warns about its own header.
constexpr uint16_t kAllLanes = 0xffff;

inline Floats load_halves(const std::byte* from) { return _mm512_maskz_cvtph_ps(kAllLanes, load<__m256i>(from)); }

inline void store_halves(std::byte* to, Floats x) { store(to, _mm512_maskz_cvtps_ph(kAllLanes, x, 0)); }
inline void stream(uint32_t* to, Floats x) { _mm512_stream_ps(reinterpret_cast<float*>(to), x); }

inline Ints load_bytes(const std::byte* from) {
  return reinterpret_cast<Ints>(_mm512_maskz_cvtepi8_epi32(kAllLanes, load<__m128i>(from)));
}

inline void store_bytes(std::byte* to, Ints values) {
#ifdef INGOT_DOT_TARGET  // GCC 12 would convert the vector one lane at a time
  store(to, _mm512_maskz_cvtepi32_epi8(kAllLanes, reinterpret_cast<__m512i>(values)));
#else
  using Bytes = int8_t __attribute__((vector_size(16)));
  store(to, __builtin_convertvector(values, Bytes));
#endif
}

inline Floats widen_low_halves(Words words) {
  using Halves = uint16_t __attribute__((vector_size(32)));
  return _mm512_maskz_cvtph_ps(kAllLanes, reinterpret_cast<__m256i>(__builtin_convertvector(words, Halves)));
}

// VNNI multiplies unsigned by signed bytes. Flipping a weight's top bit adds 128 to it, which is subtracted again using
// the block's sum of activation codes.
constexpr int32_t kDotOffset = 128;
constexpr bool kPartsSigns = false;
using DotWeights = Words;
using SmallSums = Ints;

inline DotWeights prepare_dot(Words weights) { return weights ^ 0x80808080U; }
inline DotWeights prepare_full_dot(Words weights) { return prepare_dot(weights); }

#ifdef INGOT_DOT_TARGET
INGOT_BEGIN_TARGET(INGOT_DOT_TARGET)
#endif
inline Ints dot(Ints sums, DotWeights weights, Words activations) {
#ifdef INGOT_DOT_TARGET  // around the intrinsic, GCC 12 copies the sums from register to register, and spills
  asm volatile("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(activations));
  return sums;
#else
  return reinterpret_cast<Ints>(_mm512_dpbusd_epi32(reinterpret_cast<__m512i>(sums), reinterpret_cast<__m512i>(weights),
                                                    reinterpret_cast<__m512i>(activations)));
#endif
}
inline Ints dot_small(Ints sums, Words small, Words codes) { return dot(sums, small, codes); }

// With static scales, the activations are the unsigned operand, and get the offset as they are gathered.
using StagedCode = int8_t;
inline Words load_staged_word(const std::byte* from) { return Words{} + load<uint32_t>(from); }
inline Ints dot_staged(Ints sums, Words weights, Words codes) { return dot(sums, codes, weights); }

#ifdef INGOT_DOT_TARGET
INGOT_END_TARGET

#define INGOT_OWN_COLUMNS
inline uint16_t mask_of(int64_t columns) { return (1U << columns) - 1; }
inline void load_columns(Panel& to, const void* from, int64_t count) { to[0] = _mm512_maskz_loadu_ps(mask_of(count), from); }
inline void load_columns(PanelCodes& to, const void* from, int64_t count) {
  to = reinterpret_cast<PanelCodes>(_mm_maskz_loadu_epi8(mask_of(count), from));
}
inline void store_columns(void* to, const Panel& from, int64_t count) { _mm512_mask_storeu_ps(to, mask_of(count), from[0]); }
inline void store_columns(void* to, PanelCodes from, int64_t count) {
  _mm_mask_storeu_epi8(to, mask_of(count), reinterpret_cast<__m128i>(from));
}

#define INGOT_OWN_CODES
inline Ints widen_codes(PanelCodes codes, int /*v*/) {
  return reinterpret_cast<Ints>(_mm512_maskz_cvtepi8_epi32(kAllLanes, reinterpret_cast<__m128i>(codes)));
}
inline PanelCodes low_bytes(const Ints (&values)[1]) {
  return reinterpret_cast<PanelCodes>(_mm512_maskz_cvtepi32_epi8(kAllLanes, reinterpret_cast<__m512i>(values[0])));
}

// The table is 64 words. Each permutation picks among half of them, and a shift picks the byte.
inline PanelCodes look_up(const int8_t* table, const Ints (&indices)[1]) {
  const auto words = reinterpret_cast<__m512i>(indices[0] >> 2);
  const auto among = [&](const int8_t* half) INGOT_INLINE {
    return reinterpret_cast<Ints>(_mm512_permutex2var_epi32(load<__m512i>(half), words, load<__m512i>(half + 64)));
  };
  return low_bytes({((indices[0] & 128) == 0 ? among(table) : among(table + 128)) >> (indices[0] << 3 & 24)});
}
#endif

#include "kernels/cpu/vector/kernels.inc"
