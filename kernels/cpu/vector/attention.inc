// The loops of Attend, which cpu/attention.cpp hands out as tasks. It is an online softmax over keys and values in the
// cache's layout, for a block of queries and a stretch of positions at a time. A few queries read the cache as it is.
// attention_tiles.inc takes more.

constexpr int kStretch = 256;  // positions

// Queries that read the same keys and values, and their running softmax.
struct Queries {
  HeadCacheLayout layout;
  // The rows of these two are as long as the layout is wide.
  alignas(64) float vectors[kBlockQueries * kMaxHeadWidth];
  alignas(64) float sums[kBlockQueries * kMaxHeadWidth];  // of the weighted values
  alignas(64) float weights[kRowGrain][kStretch];         // These are for some of the queries, and hold scores first.
  float top[kBlockQueries], total[kBlockQueries];
  Range visible[kBlockQueries];
  int64_t output_row[kBlockQueries];
  const float *masks[kBlockQueries], *kept[kBlockQueries];  // Each query's row of these operands, if the step has them.
  const std::byte* source;                            // one KV head, in the cache's layout
  int count;

  const float* scales_at(int64_t offset, Range stretch) const {
    return reinterpret_cast<const float*>(source + offset) + stretch.begin;
  }

  // Returns the positions that any of some queries sees, from the start of a panel.
  Range seen_by(Range rows) const {
    Range seen = visible[rows.begin];
    for (int64_t r = rows.begin; r < rows.end; ++r)
      seen = {std::min(seen.begin, visible[r].begin), std::max(seen.end, visible[r].end)};
    return {seen.begin / kPanelRows * kPanelRows, seen.end};
  }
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
    for (int v = 0; v < kVectors; ++v) sums[r][v] = load<Floats>(queries.sums + r * width + channel + v * kLanes);
  }
  for (int64_t position = 0; position < count; ++position) {
    const std::byte* row = values + (position * width + channel) * element_bytes(kType);
    __builtin_prefetch(row + 16 * width * element_bytes(kType));
    add_outer_product(
        sums, [&](int r) INGOT_INLINE { return queries.weights[r][position]; },
        [&](int v) INGOT_INLINE { return load_values<kType>(row + v * kLanes * element_bytes(kType)); });
  }
  store_sums(sums, queries.sums + channel, width);
}

template <ElementType kType, int kRows>
void add_values(Queries& queries, const std::byte* values, int64_t width, int64_t count) {
  constexpr int kStrips = panels_beside(kRows, kAccumulators);
  for (int r = queries.count; r < kRows; ++r) {
    std::memset(queries.weights[r], 0, count * sizeof(float));
    std::memset(queries.sums + r * width, 0, width * sizeof(float));
  }
  int64_t channel = 0;
  for (; channel + kStrips * 16 <= width; channel += kStrips * 16)
    add_strips<kType, kRows, kStrips>(queries, values, width, channel, count);
  for (; kStrips > 1 && channel < width; channel += 16)
    add_strips<kType, kRows, 1>(queries, values, width, channel, count);
}

// Returns the largest of lanes that hold no NaN.
template <int kMask = kLanes / 2>
[[gnu::always_inline]] inline float largest_number(Floats x) {
  const Floats other = exchanged<kMask>(x, std::make_integer_sequence<int, kLanes>()), most = x > other ? x : other;
  if constexpr (kMask > 1) return largest_number<kMask / 2>(most);
  return most[0];
}

// Replaces the values outside a range, of a multiple of kLanes.
[[gnu::always_inline]] inline void keep_only(Range kept, int64_t count, float filler, float* values) {
  if (kept.size() == count) return;
  Ints lanes;
  for (int lane = 0; lane < kLanes; ++lane) lanes[lane] = lane;
  for (int64_t at = kept.begin > 0 ? 0 : kept.end / kLanes * kLanes; at < count; at += kLanes) {
    const auto places = reinterpret_cast<Words>(lanes + static_cast<int32_t>(at - kept.begin));
    store(values + at, places < static_cast<uint32_t>(kept.size()) ? load<Floats>(values + at) : splat(filler));
  }
}

// Caps and masks query r's scores for a stretch, and returns those of its positions that the query sees.
[[gnu::always_inline]] inline Range mask_scores(const AttendStep& step, const Queries& queries, int64_t r, Range stretch,
                                                float* __restrict scores) {
  const int64_t count = stretch.size();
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
  keep_only({first, end}, count, -INFINITY, scores);
  return {first, end};
}

// Turns kCount vectors of scores into weights, adds them to the totals, and multiplies them by the scales, if any.
template <int kCount>
[[gnu::always_inline]] inline void weigh_scores(float* scores, Floats top, const float* scales, Floats& totals) {
  Floats x[kCount];
  set_each(x, [&](int i) INGOT_INLINE { return load<Floats>(scores + i * kLanes) - top; });
  apply_softmax_weight(x);
  INGOT_UNROLL
  for (int i = 0; i < kCount; ++i) totals += x[i];
  if (scales != nullptr) set_each(x, [&](int i) INGOT_INLINE { return x[i] * load<Floats>(scales + i * kLanes); });
  INGOT_UNROLL
  for (int i = 0; i < kCount; ++i) store(scores + i * kLanes, x[i]);
}

// Turns some queries' scores for a stretch, of a multiple of 16 positions, into weights, and rescales what they have
// summed. Each pass takes all the queries, so that the processor can overlap their long chains of operations.
inline void weigh_stretch(const AttendStep& step, Queries& queries, Range rows, Range stretch) {
  const int64_t count = stretch.size(), width = queries.layout.width;
  Range seen[kRowGrain];
  float tops[kRowGrain], fades[kRowGrain + kLanes] = {};
  for (int64_t i = 0; i < rows.size(); ++i) {
    const float* scores = queries.weights[i];
    seen[i] = mask_scores(step, queries, rows.begin + i, stretch, queries.weights[i]);
    // This passes over a NaN, which reaches the total through its weight.
    Floats most = splat(queries.top[rows.begin + i]);
    for (int64_t at = 0; at < count; at += kLanes) most = load<Floats>(scores + at) > most ? load<Floats>(scores + at) : most;
    tops[i] = largest_number(most);
    fades[i] = std::exchange(queries.top[rows.begin + i], tops[i]) - tops[i];
  }
  Floats ignored{};
  for (int64_t i = 0; i < rows.size(); i += kLanes) weigh_scores<1>(fades + i, Floats{}, nullptr, ignored);
  const float* scales = step.stored_type() == ElementType::i8 ? queries.scales_at(queries.layout.value_scales_offset, stretch) : nullptr;
  for (int64_t i = 0; i < rows.size(); ++i) {
    float *scores = queries.weights[i], *sums = queries.sums + (rows.begin + i) * width;
    const Floats top = splat(tops[i]), fade = splat(fades[i]);
    Floats totals{};
    int64_t at = 0;
    for (; at + kInterleaved * kLanes <= count; at += kInterleaved * kLanes)
      weigh_scores<kInterleaved>(scores + at, top, scales != nullptr ? scales + at : nullptr, totals);
    for (; at < count; at += kLanes) weigh_scores<1>(scores + at, top, scales != nullptr ? scales + at : nullptr, totals);
    if (scales != nullptr) keep_only(seen[i], count, 0, scores);  // The scale of an unseen position may be anything.
    queries.total[rows.begin + i] = queries.total[rows.begin + i] * fades[i] + across_lanes<true>(totals);
    for (at = 0; at < width; at += kLanes) store(sums + at, load<Floats>(sums + at) * fade);
  }
}

template <ElementType kType>
void attend_few(const AttendStep& step, Queries& queries) {
  const HeadCacheLayout& layout = queries.layout;
  const Range seen = queries.seen_by({0, queries.count});
  for (int64_t begin = seen.begin; begin < seen.end; begin += kStretch) {
    const int64_t count = std::min<int64_t>(kStretch, seen.end - begin), panels = ceil_div(count, kPanelRows);
    multiply_floats<kType>({.rows = reinterpret_cast<const std::byte*>(queries.vectors),
                            .row_bytes = 4 * layout.width,
                            .row_count = queries.count,
                            .panels = queries.source + begin * layout.words * 4,
                            .words = layout.words,
                            .panel_count = static_cast<int>(panels),
                            .sums = queries.weights[0],
                            .sums_stride = kStretch});
    const Range stretch{begin, begin + panels * kPanelRows};
    for (int r = 0; kType == ElementType::i8 && r < queries.count; ++r) {
      const float* scales = queries.scales_at(layout.key_scales_offset, stretch);
      for (int64_t i = 0; i < stretch.size(); i += kLanes)
        store(queries.weights[r] + i, load<Floats>(queries.weights[r] + i) * load<Floats>(scales + i));
    }
    weigh_stretch(step, queries, {0, queries.count}, stretch);
    const auto add = queries.count == 1   ? add_values<kType, 1>
                     : queries.count <= 3 ? add_values<kType, 3>
                                          : add_values<kType, kFloatRows>;
    add(queries, queries.source + layout.values_offset + begin * layout.words * 4, layout.width, count);
  }
}

#include "kernels/cpu/vector/attention_tiles.inc"

inline void add_query(const AttendStep& step, const AttentionPart& part, int64_t token, int64_t head, Queries& queries) {
  const int r = queries.count++;
  const int64_t padded_width = queries.layout.width;
  float* vector = queries.vectors + r * padded_width;
  const int64_t end = step.has_cache() ? step.cache.position_of(token) + 1 : step.length;
  transform_head(step.query_transform, step.queries.at(part.batch, head, token), step.width, padded_width, end - 1,
                 vector);
  for (int64_t i = 0; i < step.width; ++i) vector[i] *= step.scale;
  std::memset(queries.sums + r * padded_width, 0, padded_width * sizeof(float));
  queries.top[r] = as_float(kLowestScoreBits);
  queries.total[r] = 0;
  queries.output_row[r] = (part.batch * step.tokens + token) * step.heads + head;
  queries.masks[r] = step.mask.region ? step.mask.at(part.batch, head, token) : nullptr;
  queries.kept[r] = step.kept.region ? step.kept.at(part.batch, head, token) : nullptr;

  const int64_t begin = step.has_cache() ? std::max<int64_t>(end - step.window, 0) : 0;
  const int64_t share = round_up(ceil_div(end - begin, part.splits), 32);
  queries.visible[r] = {std::min(begin + part.split * share, end), std::min(begin + (part.split + 1) * share, end)};
}

inline void finish_queries(const AttendStep& step, const AttentionPart& part, AttentionMemory& memory) {
  Queries& queries = memory.queries;
  if (queries.count == 0) return;
  if (queries.count > kFloatRows || !step.has_cache()) {
    attend_in_tiles(step, *part.kernels, memory);
  } else {
    const auto few = step.cache.type == ElementType::i8    ? attend_few<ElementType::i8>
                     : step.cache.type == ElementType::f16 ? attend_few<ElementType::f16>
                                                           : attend_few<ElementType::f32>;
    few(step, queries);
  }
  for (int r = 0; r < queries.count; ++r) {
    float* sums = queries.sums + r * queries.layout.width;
    if (part.splits == 1) {
      const int64_t at = queries.output_row[r] * step.width;
      float* output = step.coding.of_output ? sums : step.output.as<float>() + at;
      const float factor = 1 / queries.total[r];
      for (int64_t i = 0; i < step.width; ++i) output[i] = sums[i] * factor;
      if (step.may_be_blind() && !(queries.total[r] > 0)) std::fill_n(output, step.width, 0.0F);
      if (!step.coding.of_output) continue;
      const ResultBlock block{output, 1, step.width, kMaxHeadWidth, at, 0, at % step.coding.channels};
      part.kernels->write_results({Destination(step)}, block);
    } else {
      float* partial = part.partials + (queries.output_row[r] * part.splits + part.split) * (2 + step.width);
      partial[0] = queries.top[r];
      partial[1] = queries.total[r];
      std::memcpy(partial + 2, sums, step.width * sizeof(float));
    }
  }
  queries.count = 0;
}

inline void attend(const AttendStep& step, const AttentionPart& part) {
  // Fewer queries than this don't pay for copying the keys and values, so they go a tile at a time.
  constexpr int64_t kWorthCopying = 16;
  auto& memory = *reinterpret_cast<AttentionMemory*>(part.workspace);
  Queries& queries = memory.queries;
  queries.layout = step.head_layout();
  queries.count = 0;
  const auto source_of = [&](int64_t token) INGOT_INLINE {
    return step.has_cache() ? step.cache.head_of(token, part.kv_head) : part.packed;
  };
  const int64_t group = step.group();
  for (int64_t first = part.tokens.begin, end = first; first < part.tokens.end; first = end) {
    queries.source = source_of(first);
    while (end < part.tokens.end && source_of(end) == queries.source) ++end;
    const int64_t at_once = step.has_cache() && (end - first) * group < kWorthCopying ? kFloatRows : kBlockQueries;
    for (int64_t token = first; token < end; ++token) {
      for (int64_t member = 0; member < group; ++member) {
        add_query(step, part, token, part.kv_head * group + member, queries);
        if (queries.count == at_once) finish_queries(step, part, memory);
      }
    }
    finish_queries(step, part, memory);
  }
}
