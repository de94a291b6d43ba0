// The attention steps, bound to sizes and memory for a backend to run. model_format/steps/attention.hpp says what they
// compute. A slot or a position that is out of range fails the run, and is never used as an address.
#pragma once

#include "kernels/coding.hpp"

namespace ingot::kernels {

// A KV cache, and the places of a run's tokens in it.
struct BoundCache {
  ElementType type = ElementType::invalid;
  int64_t slot_count = 0, kv_heads = 0, context = 0, width = 0;
  int64_t span = 0;  // Positions are below this. It is at most the context and the length of the step's rotary table.
  Region memory, slots, positions;

  bool operator==(const BoundCache&) const = default;
  HeadCacheLayout head_layout() const { return {type, context, width}; }

  // These read the tokens' places, so only kernels on the host may call them.
  int64_t position_of(int64_t token) const { return positions.as<int32_t>()[token]; }
  bool holds(int64_t token) const {
    const int64_t slot = slots.as<int32_t>()[token];
    return slot >= 0 && slot < slot_count && position_of(token) >= 0 && position_of(token) < span;
  }
  // Returns the keys and values of one KV head in a token's slot.
  std::byte* head_of(int64_t token, int64_t kv_head) const {
    return memory.as<std::byte>() + (slots.as<int32_t>()[token] * kv_heads + kv_head) * head_layout().bytes;
  }
};

// An optional RMS norm of each head, and then an optional rotation.
struct HeadTransform {
  Region norm = {};
  float norm_epsilon = 0;
  Region rotary = {};
};

struct CacheWriteStep {
  int64_t tokens = 0;
  BoundCache cache;
  Strided keys, values;  // [0, KV head, token, channel]
  HeadTransform key_transform = {};
  Region key_center = {};
  bool static_scales = false;

  // With static scales, this returns the limit of a KV head's keys, followed by that of its values.
  const float* limits(int64_t kv_head) const {
    return key_center.as<float>() + cache.kv_heads * cache.width + 2 * kv_head;
  }
};

struct AttendStep {
  int64_t batch = 1, heads = 0, tokens = 0, width = 0;
  int64_t length = 0;  // This is the number of keys in tensors, or the cache's span.
  Strided queries;     // [batch, head, token, channel]
  Region output;       // [batch, token, head, channel]
  float scale = 1, soft_cap = 0;

  BoundCache cache = {};  // It has no memory if the source is tensors.
  int64_t window = 0;     // For a cache, this is from 1 to the length.
  HeadTransform query_transform = {};

  Strided keys = {}, values = {}, mask = {}, kept = {};  // [batch, head, position, ...]
  bool nan_as_zero = false, may_use_int8 = false;
  // Kernels copy tensors into the layout of a cache of this type, so that one loop serves both sources.
  ElementType packed_type = ElementType::f32;
  Coding coding = {};
  static constexpr Region residual = {};  // The code that writes results asks every step for one.

  bool has_cache() const { return static_cast<bool>(cache.memory); }
  // Returns the number of query heads that share a KV head.
  int64_t group() const { return has_cache() ? heads / cache.kv_heads : 1; }
  ElementType stored_type() const { return has_cache() ? cache.type : packed_type; }
  HeadCacheLayout head_layout() const { return {stored_type(), has_cache() ? cache.context : length, width}; }
  // Returns whether a query whose keys are all masked gives zeros rather than NaN.
  bool may_be_blind() const { return nan_as_zero || length == 0; }
};

Result<CacheWriteStep> bind(const format::CacheWrite& step, const Binding& binding);
Result<AttendStep> bind(const format::Attend& step, const Binding& binding);

}  // namespace ingot::kernels
