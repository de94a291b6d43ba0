// The CUDA built-ins that the kernels use.
#pragma once

#include <bit>
#include <cstdint>

#include "tests/emulation/simt/lanes.hpp"

namespace ingot::simt {

constexpr unsigned kWaveSize = 32;

inline void require_full_mask(unsigned mask) {
  if (mask != ~0u) fail("a wave operation whose mask leaves lanes out");
}

}  // namespace ingot::simt

// In the kernels' namespace, so that none collides with a function of the C library.
namespace ingot::gpu {

inline constexpr const simt::Coordinate& threadIdx = simt::running_thread;
inline constexpr const simt::Coordinate& blockIdx = simt::running_block;

[[gnu::always_inline]] inline void __syncthreads() { simt::meet(simt::Meeting::kBlockBarrier); }

[[gnu::always_inline]] inline void __syncwarp(unsigned mask) {
  simt::require_full_mask(mask);
  simt::meet(simt::Meeting::kWaveBarrier);
}

[[gnu::always_inline]] inline unsigned __shfl_sync(unsigned mask, unsigned value, int lane) {
  simt::require_full_mask(mask);
  return simt::shuffle<32>(simt::Meeting::kShuffle, value, lane);
}

[[gnu::always_inline]] inline unsigned __shfl_xor_sync(unsigned mask, unsigned value, int lane_bits) {
  simt::require_full_mask(mask);
  return simt::shuffle<32>(simt::Meeting::kShuffleXor, value, threadIdx.x ^ lane_bits);
}

[[gnu::always_inline]] inline unsigned __ballot_sync(unsigned mask, int vote) {
  simt::require_full_mask(mask);
  return simt::count_votes<32>(vote != 0);
}

inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __fmaf_rn(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float __fsqrt_rn(float x) { return __builtin_sqrtf(x); }
inline float rsqrtf(float x) { return static_cast<float>(1.0 / __builtin_sqrt(x)); }

inline int __float2int_rn(float x) {
  if (__builtin_fabsf(x) < 0x1p31f) return static_cast<int>(__builtin_rintf(x));
  return x > 0 ? INT32_MAX : x < 0 ? INT32_MIN : 0;
}

[[gnu::always_inline]] inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  const auto pick = [=](unsigned place) {
    const unsigned selector = selectors >> 4 * place;
    return ((selector & 4 ? high : low) >> 8 * (selector & 3) & 0xff) << 8 * place;
  };
  return pick(0) | pick(1) | pick(2) | pick(3);
}

[[gnu::always_inline]] inline int __dp4a(int a, int b, int sum) {
  return simt::accumulate(sum, simt::dot_bytes(a, true, b, true), false);
}

}  // namespace ingot::gpu
