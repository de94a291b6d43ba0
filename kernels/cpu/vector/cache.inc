// Puts keys and values into the cache's layout, for the tasks of cpu/attention.cpp.

// Copies one head after its norm and its rotation, and pads it with zeros to the cache's width.
inline void transform_head(const HeadTransform& transform, const float* x, int64_t width, int64_t padded_width,
                           int64_t position, float* __restrict to) {
  weigh(x, transform.norm.as<float>(), transform.norm ? inverse_rms(x, width, transform.norm_epsilon) : 1, width,
        padded_width, to);
  if (!transform.rotary) return;
  const float* table = transform.rotary.as<float>() + position * width;
  const int64_t half = width / 2;
  INGOT_INDEPENDENT
  for (int64_t i = 0; i < half; ++i) {
    const float a = to[i], b = to[half + i];
    to[i] = a * table[i] - b * table[half + i];
    to[half + i] = b * table[i] + a * table[half + i];
  }
}

// Stores a key or a value as words that lie `stride` bytes apart. It has a limit if its scale is static.
inline void store_in_cache(ElementType type, const HeadCacheLayout& layout, float* x, const float* limit, std::byte* to,
                           int64_t stride, std::byte* scale) {
  int8_t codes[kMaxHeadWidth];
  uint16_t halves[kMaxHeadWidth];
  const void* words = x;
  if (type == ElementType::i8) {
    for (int64_t i = 0; limit != nullptr && i < layout.width; ++i) x[i] = within_limit(x[i], as_uint(*limit));
    const uint32_t largest = larger(largest_magnitude(x, layout.width), limit != nullptr ? as_uint(*limit) : 0);
    write_codes(x, layout.width, largest, codes);
    store(scale, scale_for(largest));
    words = codes;
  } else if (type == ElementType::f16) {
    for (int64_t i = 0; i < layout.width; ++i) halves[i] = narrow_f16(as_uint(x[i]));
    words = halves;
  }
  for (int64_t word = 0; word < layout.words; ++word)
    std::memcpy(to + word * stride, static_cast<const std::byte*>(words) + word * 4, 4);
}

inline void write_cache(const CacheWriteStep& step, Range tokens) {
  const BoundCache& cache = step.cache;
  const HeadCacheLayout layout = cache.head_layout();
  const int64_t scale_bytes = cache.type == ElementType::i8 ? 4 : 0;
  for (int64_t token = tokens.begin; token < tokens.end; ++token) {
    const int64_t position = cache.position_of(token);
    for (int64_t head = 0; head < cache.kv_heads; ++head) {
      std::byte* base = cache.head_of(token, head);
      float x[kMaxHeadWidth];
      transform_head(step.key_transform, step.keys.at(0, head, token), cache.width, layout.width, position, x);
      if (const float* center = step.key_center.as<float>()) {
        for (int64_t i = 0; i < cache.width; ++i) x[i] -= center[head * cache.width + i];
      }
      const float* limits = step.static_scales ? step.limits(head) : nullptr;
      store_in_cache(cache.type, layout, x, limits, base + panel_index(position, 0, layout.words, 1) * 4, 64,
                     base + layout.key_scales_offset + position * scale_bytes);
      weigh(step.values.at(0, head, token), nullptr, 1, cache.width, layout.width, x);
      store_in_cache(cache.type, layout, x, limits ? limits + 1 : nullptr, base + layout.values_offset + position * layout.words * 4, 4,
                     base + layout.value_scales_offset + position * scale_bytes);
    }
  }
}

// Copies one head's keys and values from tensors into the layout of an f32 or int8 cache.
inline void pack_head(const AttendStep& step, int64_t batch, int64_t head, std::byte* packed) {
  const HeadCacheLayout layout = step.head_layout();
  const ElementType type = step.packed_type;
  const int64_t scale_bytes = type == ElementType::i8 ? 4 : 0;
  for (int64_t position = 0; position < layout.positions; ++position) {
    const int64_t real = std::min(position, step.length - 1);
    float x[kMaxHeadWidth];
    weigh(step.keys.at(batch, head, real), nullptr, 1, step.width, layout.width, x);
    store_in_cache(type, layout, x, nullptr, packed + panel_index(position, 0, layout.words, 1) * 4, 64,
                   packed + layout.key_scales_offset + position * scale_bytes);
    std::byte* values = packed + layout.values_offset + position * layout.words * 4;
    weigh(step.values.at(batch, head, real), nullptr, 1, step.width, layout.width,
          type == ElementType::f32 ? reinterpret_cast<float*>(values) : x);
    if (type != ElementType::f32)
      store_in_cache(type, layout, x, nullptr, values, 4, packed + layout.value_scales_offset + position * scale_bytes);
  }
}
