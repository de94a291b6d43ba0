#include "kernels/attention.hpp"

#include <algorithm>

namespace ingot::kernels {
namespace {

// Both steps name their cache and the tokens' places alike.
template <class Step>
Result<BoundCache> bind_cache(const Step& step, SizeId span, int64_t tokens, const Binding& binding) {
  const BoundTensor& cache = binding.tensors[step.cache];
  if (cache.declared->layout != Layout::kv_cache || cache.elements() == 0 || cache.shape[2] > INT32_MAX)
    return error(Code::bad_model, "its cache is malformed");
  BoundCache bound{.type = cache.declared->type,
                   .slot_count = cache.shape[0],
                   .kv_heads = cache.shape[1],
                   .context = cache.shape[2],
                   .width = cache.shape[3],
                   .span = std::clamp<int64_t>(binding.sizes[span], 1, cache.shape[2]),
                   .memory = cache.region};
  INGOT_ASSIGN(bound.slots, binding.dense(step.slots, ElementType::i32, tokens));
  INGOT_ASSIGN(bound.positions, binding.dense(step.positions, ElementType::i32, tokens));
  return bound;
}

// A rotary table that is shorter than the cache lowers its span.
Result<HeadTransform> bind_transform(format::TensorId norm, float epsilon, format::TensorId rotary, BoundCache& cache,
                                     const Binding& binding) {
  HeadTransform bound{.norm_epsilon = epsilon};
  INGOT_ASSIGN(bound.norm, binding.dense(norm, ElementType::f32, cache.width));
  if (rotary == format::kNoTensor) return bound;
  const int64_t length = binding.tensors[rotary].elements() / cache.width;
  if (cache.width % 2 != 0 || length == 0) return error(Code::bad_model, "its rotary table is malformed");
  INGOT_ASSIGN(bound.rotary, binding.dense(rotary, ElementType::f32, length * cache.width));
  cache.span = std::min(cache.span, length);
  return bound;
}

Result<Strided> bind_heads(const format::Strided& operand, const std::array<int64_t, 4>& shape,
                           const Binding& binding) {
  INGOT_ASSIGN(const Strided bound, binding.strided(operand, shape));
  if (bound.strides[3] != 1) return error(Code::bad_model, "an operand's last stride is not 1");
  return bound;
}

Status bind_cached_source(const format::Attend& step, const Binding& binding, AttendStep& bound) {
  INGOT_ASSIGN(bound.cache, bind_cache(step, step.length, bound.tokens, binding));
  if (bound.batch != 1 || bound.width != bound.cache.width || bound.heads == 0 ||
      bound.heads % bound.cache.kv_heads != 0)
    return error(Code::bad_model, "its heads don't suit its cache");
  INGOT_ASSIGN(bound.query_transform,
               bind_transform(step.query_norm, step.norm_epsilon, step.rotary, bound.cache, binding));
  bound.length = bound.cache.span;
  bound.window = step.window == 0 ? bound.length : std::min<int64_t>(step.window, bound.length);
  return {};
}

Status bind_tensor_source(const format::Attend& step, const Binding& binding, AttendStep& bound) {
  INGOT_ASSIGN(bound.length, binding.extent(step.length));
  if (bound.width > kMaxHeadWidth ||
      !(Checked(bound.batch) * bound.heads * (bound.length + 16) * 16 * kMaxHeadWidth).ok())
    return error(Code::bad_model, "its heads are too wide or too long");
  const std::array source = {bound.batch, bound.heads, bound.length, bound.width};
  const std::array scores = {bound.batch, bound.heads, bound.tokens, bound.length};
  INGOT_ASSIGN(bound.keys, bind_heads(step.keys, source, binding));
  INGOT_ASSIGN(bound.values, bind_heads(step.values, source, binding));
  INGOT_ASSIGN(bound.mask, binding.strided(step.mask, scores));
  INGOT_ASSIGN(bound.kept, binding.strided(step.kept, scores));
  bound.nan_as_zero = step.nan_as_zero;
  return {};
}

}  // namespace

Result<CacheWriteStep> bind(const format::CacheWrite& step, const Binding& binding) {
  CacheWriteStep bound{.tokens = binding.tensors[step.positions].elements(), .static_scales = step.static_scales};
  BoundCache& cache = bound.cache;
  INGOT_ASSIGN(cache, bind_cache(step, step.span, bound.tokens, binding));
  INGOT_ASSIGN(bound.keys, bind_heads(step.keys, {1, cache.kv_heads, bound.tokens, cache.width}, binding));
  INGOT_ASSIGN(bound.values, bind_heads(step.values, {1, cache.kv_heads, bound.tokens, cache.width}, binding));
  INGOT_ASSIGN(bound.key_transform, bind_transform(step.key_norm, step.norm_epsilon, step.rotary, cache, binding));
  INGOT_ASSIGN(bound.key_center, binding.dense(step.key_center, ElementType::f32,
                                               cache.kv_heads * (cache.width + (step.static_scales ? 2 : 0))));
  if (step.static_scales && (!bound.key_center || cache.type != ElementType::i8))
    return error(Code::bad_model, "its static scales don't suit its cache");
  return bound;
}

Result<AttendStep> bind(const format::Attend& step, const Binding& binding) {
  AttendStep bound{.scale = step.scale, .soft_cap = step.soft_cap, .may_use_int8 = step.may_use_int8};
  INGOT_ASSIGN(bound.batch, binding.extent(step.batch));
  INGOT_ASSIGN(bound.heads, binding.extent(step.heads));
  INGOT_ASSIGN(bound.tokens, binding.extent(step.tokens));
  INGOT_ASSIGN(bound.width, binding.extent(step.width));
  if (step.coding != format::kNoTensor) {
    bound.coding = {.channels = bound.heads * bound.width, .of_output = true};
    INGOT_ASSIGN(bound.coding.table,
                 binding.dense(step.coding, ElementType::f32, Checked(bound.coding.channels) * int64_t{kCodingRows}));
  }
  INGOT_ASSIGN(bound.output, binding.dense(step.output, bound.coding.output_type(),
                                           Checked(bound.batch) * bound.tokens * bound.heads * bound.width));
  if (binding.tensors[step.output].elements() > INT32_MAX)
    return error(Code::out_of_range, "its output has over 2^31 elements");
  INGOT_TRY(step.cache != format::kNoTensor ? bind_cached_source(step, binding, bound)
                                            : bind_tensor_source(step, binding, bound));
  INGOT_ASSIGN(bound.queries, bind_heads(step.queries, {bound.batch, bound.heads, bound.tokens, bound.width}, binding));
  return bound;
}

}  // namespace ingot::kernels
