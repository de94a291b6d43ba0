// Attention for many queries, on the tiles of product.inc. The keys of a stretch, and then its values, are the weights.
//
// An int8 cache is multiplied as codes. A query, or a row of softmax weights, is rounded to 16 bits for that, and
// becomes two rows of bytes. That takes half the multiplications of f32, and rounds 256 times less than the cache does.

// The most bytes of a row of digits, with the spare ones that gathering needs.
constexpr int64_t kDigitRowBytes = 2 * std::max<int64_t>(kStretch, kMaxHeadWidth) + 64;

struct AttentionMemory {
  Queries queries;
  // These hold a stretch, where the tiles don't take the cache's form.
  alignas(64) std::byte keys[4 * kStretch * kMaxHeadWidth];
  alignas(64) std::byte values[4 * kStretch * kMaxHeadWidth];
  // The rest is for an int8 cache. Each array of digits begins with those of a row of zeros.
  alignas(64) std::byte query_digits[(2 + 2 * kBlockQueries) * kDigitRowBytes];
  alignas(64) std::byte weight_digits[(2 + kRowGrain) * kDigitRowBytes];
  alignas(64) float products[kRowGrain][kStretch], zero_scores[2][kStretch], zero_sums[2][kStretch];
  float query_scales[kBlockQueries];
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

// Rounds a multiple of 16 values to numbers from 0 to 65535, and gives the tiles a row of their high bytes and a row of
// their low ones. Zero becomes 0 or, for values with signs, 32768. Returns the value of one step.
inline float split_into_digits(const TileKernels& tiles, const float* x, int64_t count, bool have_signs, std::byte* to) {
  Ints largest{};
  for (int64_t i = 0; i < count; i += kLanes) {
    const Ints magnitudes = load<Ints>(x + i) & 0x7fffffff;
    largest = magnitudes > largest ? magnitudes : largest;
  }
  const auto bits = static_cast<uint32_t>(largest_lane(largest));
  const float steps = have_signs ? 32767 : 65535;
  const Floats factor = splat(bits > 0x10000000 ? steps / as_float(bits) : 0), lift = splat(kLift + (65535 - steps));
  alignas(64) std::byte digits[2][kStretch];
  for (int64_t i = 0; i < count; i += kPanelRows) {
    Ints high[kPanelVectors], low[kPanelVectors];  // Each byte's code is 128 less.
    INGOT_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) {
      low[v] = reinterpret_cast<Ints>(multiply_add(load<Floats>(x + i + v * kLanes), factor, lift)) ^ 0x8080;
      high[v] = low[v] >> 8;
    }
    store(digits[0] + i, low_bytes(high));
    store(digits[1] + i, low_bytes(low));
  }
  tiles.gather({to, kDigitRowBytes, digits[0], kStretch, 2, count, digits[1] + kStretch, 0});
  return as_float(bits) / steps;
}

// Returns a vector of products, from those of two rows of digits. Taking off those of zero removes every offset.
[[gnu::always_inline]] inline Floats joined_digits(const float (*rows)[kStretch], const float (*zero)[kStretch], int64_t i) {
  const Words joined = (load<Words>(rows[0] + i) << 8) + load<Words>(rows[1] + i) - load<Words>(zero[0] + i);
  return to_floats(reinterpret_cast<Ints>(joined));
}

// Multiplies the digits of a row of zeros, and joins their products in the first row of `to`.
inline void multiply_zeros(const TileKernels& tiles, TileRun run, float (&to)[2][kStretch]) {
  run.row_count = 2;
  run.sums = to[0];
  multiply_strips(tiles, run);
  for (int64_t i = 0; i < run.panels * kPanelRows; i += kLanes)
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
  constexpr int64_t kAtOnce = kRowGrain / 2;
  Queries& queries = memory.queries;
  const int64_t width = queries.layout.width, count = round_up(stretch.size(), kPanelRows);
  const std::byte* keys = queries.source + stretch.begin * width;
  // Returns a run over panels of codes, which it copies to `spare` if the tiles need another form.
  const auto run_over = [&](const std::byte* codes, int64_t columns, int64_t depth, std::byte* spare, std::byte* digits) {
    if (tiles.stage_weights != nullptr) tiles.stage_weights(codes, columns * depth / 64, spare);
    return TileRun{.rows = digits,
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
  multiply_zeros(tiles, scoring, memory.zero_scores);
  multiply_zeros(tiles, summing, memory.zero_sums);
  summing.rows += 2 * kDigitRowBytes;
  const float* key_scales = queries.scales_at(queries.layout.key_scales_offset, stretch);

  for (int64_t first = 0; first < queries.count; first += kAtOnce) {
    const int64_t rows = std::min(kAtOnce, queries.count - first);
    scoring.rows = memory.query_digits + (2 + 2 * first) * kDigitRowBytes;
    scoring.row_count = summing.row_count = 2 * rows;
    multiply_strips(tiles, scoring);
    for (int64_t r = 0; r < rows; ++r) {
      const Floats scale = splat(memory.query_scales[first + r]);
      for (int64_t i = 0; i < count; i += kLanes)
        store(queries.weights[r] + i,
              joined_digits(memory.products + 2 * r, memory.zero_scores, i) * scale * load<Floats>(key_scales + i));
    }
    weigh_stretch(step, queries, {first, first + rows}, {stretch.begin, stretch.begin + count});
    float scales[kAtOnce];
    for (int64_t r = 0; r < rows; ++r)
      scales[r] = split_into_digits(tiles, queries.weights[r], count, false, memory.weight_digits + (2 + 2 * r) * kDigitRowBytes);
    multiply_strips(tiles, summing);
    for (int64_t r = 0; r < rows; ++r) {
      float* sums = queries.sums + (first + r) * width;
      for (int64_t i = 0; i < width; i += kLanes) {
        const Floats products = joined_digits(memory.products + 2 * r, memory.zero_sums, i);
        store(sums + i, multiply_add(products, splat(scales[r]), load<Floats>(sums + i)));
      }
    }
  }
}

inline void attend_in_tiles(const AttendStep& step, const KernelSet& kernels, AttentionMemory& memory) {
  const Queries& queries = memory.queries;
  const TileKernels& tiles = kernels.matmul.code_tiles;
  const bool of_codes = step.stored_type() == ElementType::i8;
  if (of_codes) {
    const int64_t width = queries.layout.width;
    const float zeros[kStretch] = {};
    split_into_digits(tiles, zeros, width, true, memory.query_digits);
    split_into_digits(tiles, zeros, kStretch, false, memory.weight_digits);
    for (int64_t r = 0; r < queries.count; ++r) {
      memory.query_scales[r] = split_into_digits(tiles, queries.vectors + r * width, width, true,
                                                 memory.query_digits + (2 + 2 * r) * kDigitRowBytes);
    }
  }
  const Range seen = queries.seen_by({0, queries.count});
  for (int64_t begin = seen.begin; begin < seen.end; begin += kStretch) {
    const Range stretch{begin, std::min(begin + kStretch, seen.end)};
    of_codes ? attend_codes(step, tiles, stretch, memory) : attend_floats(step, kernels, stretch, memory);
  }
}
