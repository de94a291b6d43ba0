// Attention for many queries, on the tiles of product.inc. The keys of a stretch, and then its values, are the weights.
//
// An int8 cache is multiplied as codes. A query, or a row of softmax weights, is rounded to 16 bits for that, and
// becomes two rows of bytes. That takes half the multiplications of f32, and rounds 256 times less than the cache does.
// If a step over tensors may use int8, its keys and values are rounded as such a cache's are. A query, or a row of
// weights, is then rounded to 8 bits, and becomes one row of bytes.

// The most bytes of a row of digits, with the spare ones that gathering needs.
constexpr int64_t kDigitRowBytes = 2 * std::max<int64_t>(kStretch, kMaxHeadWidth) + 64;

struct AttentionMemory {
  Queries queries;
  // These hold a stretch, where the tiles don't take the cache's form.
  alignas(64) std::byte keys[4 * kStretch * kMaxHeadWidth];
  alignas(64) std::byte values[4 * kStretch * kMaxHeadWidth];
  // The rest is for keys and values in int8. Each array of digits begins with those of a row of zeros.
  alignas(64) std::byte query_digits[(2 + 2 * kBlockQueries) * kDigitRowBytes];
  alignas(64) std::byte weight_digits[(2 + kRowGrain) * kDigitRowBytes];
  alignas(64) std::byte ungathered_digits[kRowGrain][kStretch];
  alignas(64) float products[kRowGrain][kStretch], zero_scores[2][kStretch], zero_sums[2][kStretch];
  float query_scales[kBlockQueries];
  int64_t digits;  // This is the number of rows of bytes that stand for a row of floats.
};
static_assert(sizeof(AttentionMemory) <= Workspace::kBytes && kMaxHeadWidth <= kStretch);

// Runs the tiles over any number of panels.
inline void multiply_strips(const TileKernels& tiles, TileRun run) {
  Prefetch nothing;
  for (int64_t left = run.panels; left > 0; left -= kStripPanels) {
    run.panels = std::min<int64_t>(left, kStripPanels);
    tiles.multiply(run, nothing);
    run.weights += kStripPanels * run.panel_bytes;
    run.sums += kStripPanels * kPanelRows;
    if (run.continues) run.start = run.sums;
  }
}

inline void attend_floats(const AttendStep& step, const KernelSet& kernels, Range stretch, AttentionMemory& memory) {
  Queries& queries = memory.queries;
  const HeadCacheLayout& layout = queries.layout;
  const int64_t width = layout.width;
  const std::byte* keys = queries.source + stretch.begin * layout.words * 4;
  const std::byte* values = keys + layout.values_offset;
  if (step.stored_type() == ElementType::f16) {
    widen_panel(ElementType::f16, keys, nullptr, {0, ceil_div(stretch.size(), kPanelRows) * width},
                reinterpret_cast<float*>(memory.keys));
    for (int64_t i = 0, count = stretch.size() * width; i < count; i += kLanes)
      store(memory.values + 4 * i, load_halves(values + 2 * i));
    keys = memory.keys;
    values = memory.values;
  }
  for (int64_t first = 0; first < queries.count; first += kRowGrain) {
    const Range rows{first, std::min<int64_t>(first + kRowGrain, queries.count)};
    const int64_t count = std::min(stretch.end, queries.seen_by(rows).end) - stretch.begin;
    if (count <= 0) continue;
    const int64_t panels = ceil_div(count, kPanelRows);
    multiply_strips(kernels.float_tiles, {.rows = reinterpret_cast<std::byte*>(queries.vectors + first * width),
                                          .row_pitch = 4 * width,
                                          .row_count = rows.size(),
                                          .weights = keys,
                                          .panel_bytes = 64 * width,
                                          .panels = panels,
                                          .words = width,
                                          .sums = queries.weights[0],
                                          .sums_pitch = kStretch});
    weigh_stretch(step, queries, rows, {stretch.begin, stretch.begin + panels * kPanelRows});
    multiply_strips(kernels.float_tiles, {.rows = reinterpret_cast<std::byte*>(queries.weights),
                                          .row_pitch = 4 * kStretch,
                                          .row_count = rows.size(),
                                          .weights = values,
                                          .panel_bytes = 64,
                                          .panels = width / kPanelRows,
                                          .words = count,
                                          .sums = queries.sums + first * width,
                                          .sums_pitch = width,
                                          .start = queries.sums + first * width,
                                          .continues = true,
                                          .word_bytes = 4 * width});
  }
}

// Rounds a multiple of 16 values to whole numbers of one or two bytes, and writes a row for each byte, the high one
// first. Zero becomes 0 or, for values with signs, the middle number. Returns the value of one step.
template <int kDigits>
[[gnu::always_inline]] inline float round_to_digits(const float* x, int64_t count, bool have_signs, std::byte* to) {
  constexpr float kMost = kDigits == 1 ? 255 : 65535;
  Ints largest{};
  for (int64_t i = 0; i < count; i += kLanes) {
    const Ints magnitudes = load<Ints>(x + i) & 0x7fffffff;
    largest = magnitudes > largest ? magnitudes : largest;
  }
  const auto bits = static_cast<uint32_t>(largest_lane(largest));
  const float steps = have_signs ? (kMost - 1) / 2 : kMost;
  const Floats factor = splat(bits > 0x10000000 ? steps / as_float(bits) : 0), lift = splat(kLift + (kMost - steps));
  for (int64_t i = 0; i < count; i += kPanelRows) {
    Ints high[kPanelVectors], low[kPanelVectors];  // Each byte's code is 128 less.
    INGOT_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) {
      low[v] = reinterpret_cast<Ints>(multiply_add(load<Floats>(x + i + v * kLanes), factor, lift)) ^ 0x8080;
      high[v] = low[v] >> 8;
    }
    if constexpr (kDigits == 2) store(to + i, low_bytes(high));
    store(to + (kDigits - 1) * kStretch + i, low_bytes(low));
  }
  return as_float(bits) / steps;
}

// Rows of floats, of which there are at most kRowGrain / AttentionMemory::digits.
struct FloatRows {
  const float* values;
  int64_t pitch, rows, count;
  bool have_signs;
};

// Gives the tiles the digits of some rows, and `steps` the value of one step in each row.
inline void split_into_digits(const TileKernels& tiles, const FloatRows& x, std::byte* to, float* steps,
                              AttentionMemory& memory) {
  auto& digits = memory.ungathered_digits;
  for (int64_t r = 0; r < x.rows; ++r) {
    steps[r] = memory.digits == 1 ? round_to_digits<1>(x.values + r * x.pitch, x.count, x.have_signs, digits[r])
                                  : round_to_digits<2>(x.values + r * x.pitch, x.count, x.have_signs, digits[2 * r]);
  }
  tiles.gather({to, kDigitRowBytes, digits[0], kStretch, x.rows * memory.digits, x.count, digits[kRowGrain - 1] + kStretch, 0});
}

// Calls visit(i, products) for each vector of one row's products, which it joins from those of the row's digits. Taking
// off those of zero removes every offset.
[[gnu::always_inline]] inline void for_each_product(const AttentionMemory& memory, int64_t row, const float* zero,
                                                    int64_t count, auto visit) {
  const float* first = memory.products[row * memory.digits];
  const auto give = [&](int64_t i, Words joined) INGOT_INLINE {
    visit(i, to_floats(reinterpret_cast<Ints>(joined - load<Words>(zero + i))));
  };
  if (memory.digits == 1) {
    for (int64_t i = 0; i < count; i += kLanes) give(i, load<Words>(first + i));
  } else {
    for (int64_t i = 0; i < count; i += kLanes) give(i, (load<Words>(first + i) << 8) + load<Words>(first + kStretch + i));
  }
}

// Multiplies the digits of a row of zeros, and joins their products in the first row of `to`.
inline void multiply_zeros(const TileKernels& tiles, TileRun run, int64_t digits, float (&to)[2][kStretch]) {
  run.row_count = digits;
  run.sums = to[0];
  multiply_strips(tiles, run);
  for (int64_t i = 0; digits == 2 && i < run.panels * kPanelRows; i += kLanes)
    store(to[0] + i, (load<Words>(to[0] + i) << 8) + load<Words>(to[1] + i));
}

// Copies int8 values into panels of 16 channels, in which each word holds four positions.
inline void transpose_values(const std::byte* values, int64_t width, int64_t count, std::byte* to) {
  for (int64_t channel = 0; channel < width; channel += kPanelRows) {
    for (int64_t position = 0; position < count; position += 4, to += 64) {
      INGOT_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) {
        Words words{};
        INGOT_UNROLL
        for (int i = 0; i < 4; ++i) {
          const Ints codes = widen_codes(load<PanelCodes>(values + (position + i) * width + channel), v);
          words |= (reinterpret_cast<Words>(codes) & 255) << (8 * i);
        }
        store(to + v * sizeof(Words), words);
      }
    }
  }
}

inline void attend_codes(const AttendStep& step, const TileKernels& tiles, Range stretch, AttentionMemory& memory) {
  const int64_t digits = memory.digits, at_once = kRowGrain / digits;
  Queries& queries = memory.queries;
  const int64_t width = queries.layout.width, count = round_up(stretch.size(), kPanelRows);
  const std::byte* keys = queries.source + stretch.begin * width;
  // Returns a run over panels of codes, which it copies to `spare` if the tiles need another form.
  const auto run_over = [&](const std::byte* codes, int64_t columns, int64_t depth, std::byte* spare, std::byte* rows) {
    if (tiles.stage_weights != nullptr) tiles.stage_weights(codes, columns * depth / 64, spare);
    return TileRun{.rows = rows,
                   .row_pitch = kDigitRowBytes,
                   .weights = tiles.stage_weights != nullptr ? spare : codes,
                   .panel_bytes = kPanelRows * depth * tiles.value_bytes,
                   .panels = columns / kPanelRows,
                   .words = depth * tiles.value_bytes / 4,
                   .sums = memory.products[0],
                   .sums_pitch = kStretch};
  };
  transpose_values(keys + queries.layout.values_offset, width, count, memory.values);
  TileRun scoring = run_over(keys, count, width, memory.keys, memory.query_digits);
  TileRun summing = run_over(memory.values, width, count, memory.values + count * width, memory.weight_digits);
  multiply_zeros(tiles, scoring, digits, memory.zero_scores);
  multiply_zeros(tiles, summing, digits, memory.zero_sums);
  summing.rows += 2 * kDigitRowBytes;
  const float* key_scales = queries.scales_at(queries.layout.key_scales_offset, stretch);

  for (int64_t first = 0; first < queries.count; first += at_once) {
    const int64_t rows = std::min(at_once, queries.count - first);
    scoring.rows = memory.query_digits + (2 + digits * first) * kDigitRowBytes;
    scoring.row_count = summing.row_count = digits * rows;
    multiply_strips(tiles, scoring);
    for (int64_t r = 0; r < rows; ++r) {
      const Floats scale = splat(memory.query_scales[first + r]);
      for_each_product(memory, r, memory.zero_scores[0], count, [&](int64_t i, Floats products) INGOT_INLINE {
        store(queries.weights[r] + i, products * scale * load<Floats>(key_scales + i));
      });
    }
    weigh_stretch(step, queries, {first, first + rows}, {stretch.begin, stretch.begin + count});
    float steps[kRowGrain];
    split_into_digits(tiles, {queries.weights[0], kStretch, rows, count, false},
                      memory.weight_digits + 2 * kDigitRowBytes, steps, memory);
    multiply_strips(tiles, summing);
    for (int64_t r = 0; r < rows; ++r) {
      float* sums = queries.sums + (first + r) * width;
      for_each_product(memory, r, memory.zero_sums[0], width, [&](int64_t i, Floats products) INGOT_INLINE {
        store(sums + i, multiply_add(products, splat(steps[r]), load<Floats>(sums + i)));
      });
    }
  }
}

inline void attend_in_tiles(const AttendStep& step, const KernelSet& kernels, AttentionMemory& memory) {
  const Queries& queries = memory.queries;
  const TileKernels& tiles = kernels.matmul.code_tiles;
  const bool of_codes = step.stored_type() == ElementType::i8;
  if (of_codes) {
    const int64_t width = queries.layout.width, digits = memory.digits = step.has_cache() ? 2 : 1;
    const float zeros[kStretch] = {};
    split_into_digits(tiles, {zeros, 0, 1, width, true}, memory.query_digits, memory.query_scales, memory);
    split_into_digits(tiles, {zeros, 0, 1, kStretch, false}, memory.weight_digits, memory.query_scales, memory);
    for (int64_t r = 0, at_once = kRowGrain / digits; r < queries.count; r += at_once) {
      split_into_digits(tiles, {queries.vectors + r * width, width, std::min(at_once, queries.count - r), width, true},
                        memory.query_digits + (2 + digits * r) * kDigitRowBytes, memory.query_scales + r, memory);
    }
  }
  const Range seen = queries.seen_by({0, queries.count});
  for (int64_t begin = seen.begin; begin < seen.end; begin += kStretch) {
    const Range stretch{begin, std::min(begin + kStretch, seen.end)};
    of_codes ? attend_codes(step, tiles, stretch, memory) : attend_floats(step, kernels, stretch, memory);
  }
}
