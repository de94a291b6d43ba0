// The loops of the attention steps, which cpu/attention.cpp hands out as tasks. Attend is an online softmax over keys and
// values in the cache's layout, a few queries and a stretch of positions at a time.

constexpr int kStretch = 256;  // positions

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
inline void store_in_cache(const BoundCache& cache, float* x, const float* limit, std::byte* to, int64_t stride,
                           std::byte* scale) {
  const HeadCacheLayout layout = cache.head_layout();
  int8_t codes[kMaxHeadWidth];
  uint16_t halves[kMaxHeadWidth];
  const void* words = x;
  if (cache.type == ElementType::i8) {
    for (int64_t i = 0; limit != nullptr && i < cache.width; ++i) x[i] = within_limit(x[i], as_uint(*limit));
    const uint32_t largest = larger(largest_magnitude(x, layout.width), limit != nullptr ? as_uint(*limit) : 0);
    write_codes(x, layout.width, largest, codes);
    store(scale, scale_for(largest));
    words = codes;
  } else if (cache.type == ElementType::f16) {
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
      store_in_cache(cache, x, limits, base + panel_index(position, 0, layout.words, 1) * 4, 64,
                     base + layout.key_scales_offset + position * scale_bytes);
      weigh(step.values.at(0, head, token), nullptr, 1, cache.width, layout.width, x);
      store_in_cache(cache, x, limits ? limits + 1 : nullptr, base + layout.values_offset + position * layout.words * 4, 4,
                     base + layout.value_scales_offset + position * scale_bytes);
    }
  }
}

// Copies one head's keys and values from tensors into the layout of an f32 cache.
inline void pack_head(const AttendStep& step, int64_t batch, int64_t head, std::byte* packed) {
  const HeadCacheLayout layout = step.head_layout();
  auto *keys = reinterpret_cast<float*>(packed), *values = reinterpret_cast<float*>(packed + layout.values_offset);
  for (int64_t position = 0; position < layout.positions; ++position) {
    const int64_t real = std::min(position, step.length - 1);
    const float* key = step.keys.at(batch, head, real);
    float* column = keys + panel_index(position, 0, layout.words, 1);
    for (int64_t i = 0; i < layout.width; ++i) column[i * kPanelRows] = i < step.width ? key[i] : 0;
    weigh(step.values.at(batch, head, real), nullptr, 1, step.width, layout.width, values + position * layout.width);
  }
}

// Queries that read the same keys and values, and their running softmax.
struct Queries {
  alignas(64) float vectors[kFloatRows][kMaxHeadWidth];
  alignas(64) float sums[kFloatRows][kMaxHeadWidth];  // of the weighted values
  alignas(64) float weights[kFloatRows][kStretch];    // These hold the stretch's scores first.
  float top[kFloatRows], total[kFloatRows];
  Range visible[kFloatRows];
  int64_t output_row[kFloatRows];
  const float *masks[kFloatRows], *kept[kFloatRows];  // Each query's row of these operands, if the step has them.
  const std::byte* source;                            // one KV head, in the cache's layout
  int count;
};

template <ElementType kType>
[[gnu::always_inline]] inline Floats load_values(const std::byte* from) {
  if constexpr (kType == ElementType::f32) return load<Floats>(from);
  if constexpr (kType == ElementType::f16) return load_halves(from);
  if constexpr (kType == ElementType::i8) return to_floats(load_bytes(from));
}

// Adds the weighted values of `count` positions, for kStrips times 16 channels from `channel` on.
template <ElementType kType, int kRows, int kStrips>
[[gnu::always_inline]] inline void add_strips(Queries& queries, const std::byte* values, int64_t width, int64_t channel,
                                              int64_t count) {
  constexpr int kVectors = kStrips * kPanelVectors;
  Floats sums[kRows][kVectors];
  INGOT_UNROLL
  for (int r = 0; r < kRows; ++r) {
    INGOT_UNROLL
    for (int v = 0; v < kVectors; ++v) sums[r][v] = load<Floats>(&queries.sums[r][channel + v * kLanes]);
  }
  for (int64_t position = 0; position < count; ++position) {
    const std::byte* row = values + (position * width + channel) * element_bytes(kType);
    __builtin_prefetch(row + 16 * width * element_bytes(kType));
    add_outer_product(
        sums, [&](int r) INGOT_INLINE { return queries.weights[r][position]; },
        [&](int v) INGOT_INLINE { return load_values<kType>(row + v * kLanes * element_bytes(kType)); });
  }
  store_sums(sums, &queries.sums[0][channel], kMaxHeadWidth);
}

template <ElementType kType, int kRows>
void add_values(Queries& queries, const std::byte* values, int64_t width, int64_t count) {
  constexpr int kStrips = panels_beside(kRows, kAccumulators);
  for (int r = queries.count; r < kRows; ++r) {
    std::memset(queries.weights[r], 0, count * sizeof(float));
    std::memset(queries.sums[r], 0, width * sizeof(float));
  }
  int64_t channel = 0;
  for (; channel + kStrips * 16 <= width; channel += kStrips * 16)
    add_strips<kType, kRows, kStrips>(queries, values, width, channel, count);
  for (; kStrips > 1 && channel < width; channel += 16)
    add_strips<kType, kRows, 1>(queries, values, width, channel, count);
}

// Turns query r's scores for a stretch, of a multiple of 16 positions, into weights, and rescales what it has summed.
inline void weigh_stretch(const AttendStep& step, Queries& queries, int r, Range stretch) {
  const HeadCacheLayout layout = step.head_layout();
  const bool scaled = step.stored_type() == ElementType::i8;
  float* __restrict scores = queries.weights[r];
  const int64_t count = stretch.size();
  if (scaled) {
    const float* scales = reinterpret_cast<const float*>(queries.source + layout.key_scales_offset) + stretch.begin;
    for (int64_t i = 0; i < count; ++i) scores[i] *= scales[i];
  }
  if (const float cap = step.soft_cap; cap != 0) {
    for (int64_t i = 0; i < count; ++i) scores[i] = soft_capped(scores[i], cap);
  }
  const int64_t first = std::clamp<int64_t>(queries.visible[r].begin - stretch.begin, 0, count);
  const int64_t end = std::clamp<int64_t>(queries.visible[r].end - stretch.begin, first, count);
  if (const float* kept = queries.kept[r]) {
    for (int64_t i = first, stride = step.kept.strides[3]; i < end; ++i)
      scores[i] = kept[(stretch.begin + i) * stride] == 0 ? 0 : scores[i];
  }
  if (const float* mask = queries.masks[r]) {
    for (int64_t i = first, stride = step.mask.strides[3]; i < end; ++i) scores[i] += mask[(stretch.begin + i) * stride];
  }
  for (int64_t i = 0; i < first; ++i) scores[i] = -INFINITY;
  for (int64_t i = end; i < count; ++i) scores[i] = -INFINITY;

  Floats tops = splat(queries.top[r]);
  for (int64_t i = 0; i < count; i += kLanes) tops = load<Floats>(scores + i) > tops ? load<Floats>(scores + i) : tops;
  float top = tops[0];
  for (int i = 1; i < kLanes; ++i) top = tops[i] > top ? tops[i] : top;
  for (int64_t i = 0; i < count; ++i) scores[i] = softmax_weight(scores[i] - top);

  const float fade = softmax_weight(queries.top[r] - top);
  queries.top[r] = top;
  queries.total[r] = queries.total[r] * fade + sum_of(scores, count);
  for (int64_t i = 0; i < layout.width; ++i) queries.sums[r][i] *= fade;
  if (scaled) {
    const float* scales = reinterpret_cast<const float*>(queries.source + layout.value_scales_offset) + stretch.begin;
    for (int64_t i = first; i < end; ++i) scores[i] *= scales[i];
  }
}

template <ElementType kType>
void attend_head(const AttendStep& step, Queries& queries) {
  const HeadCacheLayout layout = step.head_layout();
  Range seen = queries.visible[0];
  for (int r = 1; r < queries.count; ++r)
    seen = {std::min(seen.begin, queries.visible[r].begin), std::max(seen.end, queries.visible[r].end)};
  for (int64_t begin = seen.begin / kPanelRows * kPanelRows; begin < seen.end; begin += kStretch) {
    const int64_t count = std::min<int64_t>(kStretch, seen.end - begin), panels = ceil_div(count, kPanelRows);
    multiply_floats<kType>({.rows = reinterpret_cast<const std::byte*>(queries.vectors),
                            .row_bytes = sizeof queries.vectors[0],
                            .row_count = queries.count,
                            .panels = queries.source + begin * layout.words * 4,
                            .words = layout.words,
                            .panel_count = static_cast<int>(panels),
                            .sums = queries.weights[0],
                            .sums_stride = kStretch});
    for (int r = 0; r < queries.count; ++r) weigh_stretch(step, queries, r, {begin, begin + panels * kPanelRows});
    const auto add = queries.count == 1   ? add_values<kType, 1>
                     : queries.count <= 3 ? add_values<kType, 3>
                                          : add_values<kType, kFloatRows>;
    add(queries, queries.source + layout.values_offset + begin * layout.words * 4, layout.width, count);
  }
}

inline void add_query(const AttendStep& step, const AttentionPart& part, int64_t token, int64_t head, Queries& queries) {
  const int r = queries.count++;
  const int64_t padded_width = step.head_layout().width;
  const int64_t end = step.has_cache() ? step.cache.position_of(token) + 1 : step.length;
  transform_head(step.query_transform, step.queries.at(part.batch, head, token), step.width, padded_width, end - 1,
                 queries.vectors[r]);
  for (int64_t i = 0; i < step.width; ++i) queries.vectors[r][i] *= step.scale;
  std::memset(queries.sums[r], 0, padded_width * sizeof(float));
  queries.top[r] = as_float(kLowestScoreBits);
  queries.total[r] = 0;
  queries.output_row[r] = (part.batch * step.tokens + token) * step.heads + head;
  queries.masks[r] = step.mask.region ? step.mask.at(part.batch, head, token) : nullptr;
  queries.kept[r] = step.kept.region ? step.kept.at(part.batch, head, token) : nullptr;

  const int64_t begin = step.has_cache() ? std::max<int64_t>(end - step.window, 0) : 0;
  const int64_t share = round_up(ceil_div(end - begin, part.splits), 32);
  queries.visible[r] = {std::min(begin + part.split * share, end), std::min(begin + (part.split + 1) * share, end)};
}

inline void finish_queries(const AttendStep& step, const AttentionPart& part, Queries& queries) {
  if (queries.count == 0) return;
  if (step.stored_type() == ElementType::f32) attend_head<ElementType::f32>(step, queries);
  if (step.stored_type() == ElementType::f16) attend_head<ElementType::f16>(step, queries);
  if (step.stored_type() == ElementType::i8) attend_head<ElementType::i8>(step, queries);
  for (int r = 0; r < queries.count; ++r) {
    if (part.splits == 1) {
      const int64_t at = queries.output_row[r] * step.width;
      float* output = step.coding.of_output ? queries.sums[r] : step.output.as<float>() + at;
      const float factor = 1 / queries.total[r];
      for (int64_t i = 0; i < step.width; ++i) output[i] = queries.sums[r][i] * factor;
      if (step.may_be_blind() && !(queries.total[r] > 0)) std::fill_n(output, step.width, 0.0F);
      if (!step.coding.of_output) continue;
      const ResultBlock block{output, 1, step.width, kMaxHeadWidth, at, 0, at % step.coding.channels};
      part.kernels->write_results({Destination(step)}, block);
    } else {
      float* partial = part.partials + (queries.output_row[r] * part.splits + part.split) * (2 + step.width);
      partial[0] = queries.top[r];
      partial[1] = queries.total[r];
      std::memcpy(partial + 2, queries.sums[r], step.width * sizeof(float));
    }
  }
  queries.count = 0;
}

inline void attend(const AttendStep& step, const AttentionPart& part) {
  Queries queries;
  queries.count = 0;
  queries.source = nullptr;
  const int64_t group = step.group();
  for (int64_t token = part.tokens.begin; token < part.tokens.end; ++token) {
    const std::byte* source = step.has_cache() ? step.cache.head_of(token, part.kv_head) : part.packed;
    for (int64_t member = 0; member < group; ++member) {
      if (source != queries.source || queries.count == kFloatRows) finish_queries(step, part, queries);
      queries.source = source;
      add_query(step, part, token, part.kv_head * group + member, queries);
    }
  }
  finish_queries(step, part, queries);
}
