// The CPU kernels for any processor, written with the compiler's generic four-lane vectors.
#include "kernels/cpu/kernel_set.hpp"
#include "kernels/portable/portable.hpp"

namespace ingot::kernels::cpu::baseline {

constexpr std::string_view kId = "baseline", kName = "baseline";
constexpr int kLanes = 4, kAccumulators = 12, kByteRows = 2, kSmallRows = 2, kIntegerAccumulators = 8;

#include "kernels/cpu/vector/types.inc"

using portable::multiply_add;
inline Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }

// Without instructions for f16, each conversion is long, and the kernels have hundreds. So they are calls.
[[gnu::noinline]] inline Floats widen_low_halves(Words words) {
  for (int lane = 0; lane < kLanes; ++lane) words[lane] = portable::widen_f16(words[lane]);
  return reinterpret_cast<Floats>(words);
}

inline Floats load_halves(const std::byte* from) {
  using Halves = uint16_t __attribute__((vector_size(8)));
  return widen_low_halves(__builtin_convertvector(load<Halves>(from), Words));
}

[[gnu::noinline]] inline void store_halves(std::byte* to, Floats x) {
  for (int lane = 0; lane < kLanes; ++lane)
    store(to + 2 * lane, static_cast<uint16_t>(portable::narrow_f16(portable::as_uint(x[lane]))));
}

inline void stream(uint32_t* to, Floats x) { store(to, x); }

// These two go by way of 16 bits, because in one step GCC 12 converts one lane at a time.
using Bytes = int8_t __attribute__((vector_size(4)));
using FourShorts = int16_t __attribute__((vector_size(8)));

inline Ints load_bytes(const std::byte* from) {
  return __builtin_convertvector(__builtin_convertvector(load<Bytes>(from), FourShorts), Ints);
}

inline void store_bytes(std::byte* to, Ints values) {
  store(to, __builtin_convertvector(__builtin_convertvector(values, FourShorts), Bytes));
}

// Products of 16-bit lanes. The opposite of a sum of two still fits 16 bits.
using Shorts = int16_t __attribute__((vector_size(16)));
using UnsignedShorts = uint16_t __attribute__((vector_size(16)));
constexpr int32_t kDotOffset = 0;
constexpr bool kPartsSigns = false;
using SmallSums = Ints;

struct DotWeights {
  Shorts even, odd;
};

inline DotWeights prepare_dot(Words bytes) {
  return {reinterpret_cast<Shorts>(reinterpret_cast<UnsignedShorts>(bytes) << 8) >> 8,
          reinterpret_cast<Shorts>(bytes) >> 8};
}

inline Ints dot(Ints sums, const DotWeights& weights, Words activations) {
  const DotWeights x = prepare_dot(activations);
#ifdef __SSE2__
  return sums + __builtin_ia32_pmaddwd128(weights.even, x.even) + __builtin_ia32_pmaddwd128(weights.odd, x.odd);
#else
  const auto pairs = reinterpret_cast<Words>(-(weights.even * x.even) - weights.odd * x.odd);
  return sums - (reinterpret_cast<Ints>(pairs << 16) >> 16) - (reinterpret_cast<Ints>(pairs) >> 16);
#endif
}

inline DotWeights prepare_full_dot(Words weights) { return prepare_dot(weights); }
inline Ints dot_small(Ints sums, Words small, Words codes) { return dot(sums, prepare_dot(small), codes); }

using StagedCode = int8_t;
inline Words load_staged_word(const std::byte* from) { return Words{} + load<uint32_t>(from); }
inline Ints dot_staged(Ints sums, Words weights, Words codes) { return dot(sums, prepare_dot(weights), codes); }

#include "kernels/cpu/vector/kernels.inc"

}  // namespace ingot::kernels::cpu::baseline
