// Stores one token's key and value for one KV head. A wave takes each, eight channels to a lane.
#pragma once

#include "kernels/gpu/heads.cuh"

namespace ingot::gpu {

template <uint kType>
INGOT_FUNCTION void store_in_cache(const AttentionArguments& arguments, const Token& token, bool is_key,
                                   const float (&x)[8], uint limit = 0) {
  constexpr uint kOctetWords = 8 / kPerWord<kType>;
  const AttentionParameters& p = arguments.p;
  const uint octet = thread_index() % kWave, words = p.quads / 2 * kOctetWords;
  const uint largest = kType == kI8 ? reduce_lanes<Reduction::maximum_of_bits>(larger(largest_magnitude(x), limit)) : 0;
  if (octet >= p.quads / 2) return;
  uint* lane = bound<uint>(arguments, 3) + token.cache_lane;
  if (kType == kI8 && octet == 0) {
    lane[(is_key ? p.key_scales_offset : p.value_scales_offset) + token.position] = as_uint(scale_for(largest));
  }
  const Octet<kType> stored = octet_of<kType>(x, code_factor_for(largest));
  const uint first = is_key ? key_at(token.position, words) : p.values_offset + token.position * words;
  INGOT_UNROLL
  for (uint i = 0; i < kOctetWords; ++i) lane[first + (octet * kOctetWords + i) * (is_key ? 16 : 1)] = stored.words[i];
}

INGOT_FUNCTION void append(const AttentionArguments& arguments) {
  const AttentionParameters& p = arguments.p;
  const uint index = group_index() / p.kv_heads, kv_head = group_index() % p.kv_heads;
  const Token token(arguments, index, kv_head);
  if (!token.in_range) report_bad_index(arguments);
  if (token.cache_lane == kNowhere) return;

  const bool is_key = thread_index() < kWave;
  Head head(arguments, index, p.heads + (is_key ? 0 : p.kv_heads) + kv_head);
  if (is_key) head.find_norm_factor(kWave);
  float x[8];
  INGOT_UNROLL
  for (uint i = 0; i < 8; ++i) {
    // Loads that no branch guards can all be in flight at once.
    const uint padded = thread_index() % kWave * 8 + i, channel = smaller(padded, p.width - 1);
    float value = is_key ? head.rotated(channel, token.position) : head.as_it_is(channel);
    if (is_key && flagged(arguments, kHasCenter))
      value -= bound<const float>(arguments, 6)[kv_head * p.width + channel];
    x[i] = padded < p.width ? value : 0;
  }
  if (arguments.variant[0] == kF32) store_in_cache<kF32>(arguments, token, is_key, x);
  if (arguments.variant[0] == kF16) store_in_cache<kF16>(arguments, token, is_key, x);
  uint limit = 0;
  if (flagged(arguments, kHasLimits)) {
    limit = bound<const uint>(arguments, 6)[p.kv_heads * p.width + 2 * kv_head + (is_key ? 0 : 1)];
    INGOT_UNROLL
    for (float& value : x) value = within_limit(value, limit);
  }
  if (arguments.variant[0] == kI8) store_in_cache<kI8>(arguments, token, is_key, x, limit);
}

}  // namespace ingot::gpu
