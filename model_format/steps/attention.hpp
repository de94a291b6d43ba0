// The attention steps. CacheWrite stores keys and values in a KV cache, and Attend attends to a cache or to plain
// tensors. The converter builds them, and kernels/attention.cpp binds them.
//
// A KV cache is a state tensor [slots, KV heads, context, width] in the kv_cache layout. It is f32, f16 or i8; as i8,
// each key and each value has the scale max|x| / 127. A step that uses one has a slot and a position for each token.
// One that is out of range fails the run.
//
// Both steps can transform each head of their keys or queries first. An RMS norm has f32 weights [width]. A rotation
// then turns channel i with channel i + width / 2, by the token's row of an f32 table [positions, width], which holds
// cosines and then sines.
#pragma once

#include "model_format/steps/coding.hpp"
#include "model_format/steps/strided.hpp"
#include "model_format/tensor.hpp"

namespace ingot::schema {
struct Attend;
struct CacheWrite;
}  // namespace ingot::schema

namespace ingot::format {

// Stores each token's key and value at its slot and position.
struct CacheWrite {
  static constexpr std::string_view kFamily = "attention", kFeature = "cache_write";
  using Stored = schema::CacheWrite;

  Strided keys, values;  // [1, KV heads, tokens, width], with 1 as the last stride
  TensorId cache = kNoTensor;
  TensorId slots = kNoTensor, positions = kNoTensor;  // i32 [tokens]
  SizeId span = kNoSize;                              // Every position in the run is below this.
  TensorId key_norm = kNoTensor;
  float norm_epsilon = 0;
  TensorId rotary = kNoTensor;
  // This optional f32 [KV heads, width] is taken off every key last. That moves all of a query's scores by one amount,
  // which softmax doesn't notice unless the scores have a soft cap.
  TensorId key_center = kNoTensor;
  // With static scales the cache is i8, and the centres are followed by [KV heads, 2] limits, of the keys and of the
  // values. A vector is clamped to its limit, which then stands for its max|x|.
  bool static_scales = false;

  static void fields(auto& on) {
    on.value(INGOT_FIELD(keys));
    on.value(INGOT_FIELD(values));
    on.update(INGOT_FIELD(cache));
    on.read(INGOT_FIELD(slots));
    on.read(INGOT_FIELD(positions));
    on.size(INGOT_FIELD(span));
    on.may_read(INGOT_FIELD(key_norm));
    on.value(INGOT_FIELD(norm_epsilon));
    on.may_read(INGOT_FIELD(rotary));
    on.may_read(INGOT_FIELD(key_center));
    on.value(INGOT_FIELD(static_scales));
  }
};

// output = softmax(cap(scale * queries * keys') + mask) * values. The keys and values come from one of two sources.
//
// From a cache, the batch is 1 and attention is causal: a token sees its slot's positions up to its own, as the cache
// stores them. Query heads share KV heads in order. From tensors, a query sees every key, but for the mask.
struct Attend {
  static constexpr std::string_view kFamily = "attention", kFeature = "attend";
  using Stored = schema::Attend;

  Strided queries;              // [batch, heads, tokens, width], with 1 as the last stride
  TensorId output = kNoTensor;  // [batch, tokens, heads, width], of f32 unless there is a coding table
  SizeId batch = kNoSize, heads = kNoSize, tokens = kNoSize, width = kNoSize;
  SizeId length = kNoSize;  // This is the number of keys in tensors, or is above every position in a cache.
  float scale = 1;
  float soft_cap = 0;  // If this is not 0, cap(s) is soft_cap * tanh(s / soft_cap).

  // These fields are for a cache.
  TensorId cache = kNoTensor;
  TensorId slots = kNoTensor, positions = kNoTensor;  // i32 [tokens]
  int32_t window = 0;                                 // If this is not 0, a token sees only so many positions.
  TensorId query_norm = kNoTensor;
  float norm_epsilon = 0;
  TensorId rotary = kNoTensor;

  // These fields are for tensors.
  Strided keys = {}, values = {};  // [batch, heads, length, width], with 1 as the last stride
  Strided mask = {};               // [batch, heads, tokens, length], optional
  Strided kept = {};  // This may go with a mask. Where it is 0 the mask replaces the score, even one that is NaN.
  bool nan_as_zero = false;  // A query whose weights are NaN, as when every key is masked by -infinity, gives zeros.
  // With this table, [kCodingRows, heads * width], the output is i8. Only its factors and zero points count.
  TensorId coding = kNoTensor;
  // A backend may round each query, key and value to 255 levels within its largest magnitude. It may then round the
  // softmax weights, times their values' scales, to 256 levels up to the largest of them.
  bool may_use_int8 = false;

  static void fields(auto& on) {
    on.value(INGOT_FIELD(queries));
    on.write(INGOT_FIELD(output));
    on.size(INGOT_FIELD(batch));
    on.size(INGOT_FIELD(heads));
    on.size(INGOT_FIELD(tokens));
    on.size(INGOT_FIELD(width));
    on.size(INGOT_FIELD(length));
    on.value(INGOT_FIELD(scale));
    on.value(INGOT_FIELD(soft_cap));
    on.may_read(INGOT_FIELD(cache));
    on.may_read(INGOT_FIELD(slots));
    on.may_read(INGOT_FIELD(positions));
    on.value(INGOT_FIELD(window));
    on.may_read(INGOT_FIELD(query_norm));
    on.value(INGOT_FIELD(norm_epsilon));
    on.may_read(INGOT_FIELD(rotary));
    on.optional(INGOT_FIELD(keys));
    on.optional(INGOT_FIELD(values));
    on.optional(INGOT_FIELD(mask));
    on.optional(INGOT_FIELD(kept));
    on.value(INGOT_FIELD(nan_as_zero));
    on.may_read(INGOT_FIELD(coding), kCodedLayersFeature);
    on.value(INGOT_FIELD(may_use_int8), "int8_attention");
  }

  Status check(const Tables& tables) const {
    const bool cached = cache != kNoTensor;
    const bool has_source = cached ? tables.has_role(cache, Role::state) && slots != kNoTensor && positions != kNoTensor
                                   : keys.is_present() && values.is_present();
    const bool mixes_sources = cached ? keys.is_present() || values.is_present() || mask.is_present() || nan_as_zero ||
                                            coding != kNoTensor || may_use_int8
                                      : slots != kNoTensor || positions != kNoTensor || window != 0 ||
                                            query_norm != kNoTensor || rotary != kNoTensor;
    INGOT_TRY(require(has_source && (mask.is_present() || !kept.is_present()), "it lacks an operand"));
    INGOT_TRY(require(!mixes_sources, "it has fields both for a cache and for tensors"));
    return require(window >= 0 && soft_cap >= 0, "its window or its soft cap is negative");
  }
};

}  // namespace ingot::format
