#include "kernels/attention.hpp"

#include <algorithm>

namespace ingot::kernels {

Result<AttentionStep> bind(const format::Attention& step, const Binding& binding) {
  const BoundTensor& cache = binding.tensors[step.cache];
  if (cache.declared->layout != Layout::kv_cache || cache.elements() == 0 || cache.shape[2] > INT32_MAX) {
    return error(Code::bad_model, "its cache is malformed");
  }
  AttentionStep bound{.tokens = binding.tensors[step.positions].elements(),
                      .heads = step.heads,
                      .kv_heads = cache.shape[1],
                      .width = cache.shape[3],
                      .slot_count = cache.shape[0],
                      .context = cache.shape[2],
                      .span = std::clamp<int64_t>(binding.sizes[step.span], 1, cache.shape[2]),
                      .scale = step.scale,
                      .norm_epsilon = step.norm_epsilon,
                      .cache_type = cache.declared->type,
                      .cache = cache.region,
                      .static_scales = step.static_scales};
  if (bound.heads <= 0 || bound.heads % bound.kv_heads != 0 || step.window < 0) {
    return error(Code::bad_model, "its heads or its window are impossible");
  }

  constexpr ElementType f32 = ElementType::f32;
  if (step.rotary != format::kNoTensor) {
    const int64_t length = binding.tensors[step.rotary].elements() / bound.width;
    if (bound.width % 2 != 0 || length == 0) return error(Code::bad_model, "its rotary table is malformed");
    INGOT_ASSIGN(bound.rotary, binding.dense(step.rotary, f32, length * bound.width));
    bound.span = std::min(bound.span, length);
  }
  bound.window = step.window == 0 ? bound.span : std::min<int64_t>(step.window, bound.span);

  INGOT_ASSIGN(bound.qkv, binding.dense(step.qkv, f32, Checked(bound.tokens) * bound.qkv_width()));
  INGOT_ASSIGN(bound.slots, binding.dense(step.slots, ElementType::i32, bound.tokens));
  INGOT_ASSIGN(bound.positions, binding.dense(step.positions, ElementType::i32, bound.tokens));
  INGOT_ASSIGN(bound.output, binding.dense(step.output, f32, Checked(bound.tokens) * bound.heads * bound.width));
  INGOT_ASSIGN(bound.query_norm, binding.dense(step.query_norm, f32, bound.width));
  INGOT_ASSIGN(bound.key_norm, binding.dense(step.key_norm, f32, bound.width));
  INGOT_ASSIGN(bound.key_center,
               binding.dense(step.key_center, f32, bound.kv_heads * (bound.width + (step.static_scales ? 2 : 0))));
  if (step.static_scales && (!bound.key_center || bound.cache_type != ElementType::i8))
    return error(Code::bad_model, "its static scales don't suit its cache");
  return bound;
}

}  // namespace ingot::kernels
