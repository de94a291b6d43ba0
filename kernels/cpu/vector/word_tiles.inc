// The tile loop of product.inc. That includes it once for each Kind, because codes may need more instructions than
// floats do, and a template can't vary its target.

constexpr int kMostPanels = panels_beside(kFloatRows, kAccumulators);

// Two multipliers need eight sums to stay busy.
constexpr int rows_beside(int panels) { return panels * kPanelVectors == 1 ? 8 : kFloatRows / 2 * 2; }

// Multiplies some of a run's rows by kPanels of its panels, a tile at a time. If a tile has two rows, the last may be
// missing.
template <int kRows, int kPanels>
[[gnu::noinline]] void word_tiles(const TileRun& run, Range rows, int64_t first_panel, Prefetch& prefetch) {
  constexpr int kVectors = kPanels * kPanelVectors;
  using Sums = Kind::Sums;
  for (int64_t row = rows.begin; row < rows.end; row += kRows) {
    const int64_t place = as_computed(row * run.sums_pitch + first_panel * kPanelRows);
    Sums sums[kRows][kVectors] = {};
    if (run.start != nullptr) {
      const int64_t pitch = run.continues ? run.sums_pitch : 0;
      const float* start = run.start + (run.continues ? place : first_panel * kPanelRows);
      INGOT_UNROLL
      for (int r = 0; r < kRows; ++r, start = as_computed(start + pitch)) {
        INGOT_UNROLL
        for (int v = 0; v < kVectors; ++v) sums[r][v] = load<Sums>(start + v * kLanes);
      }
      Kind::rearrange(sums);
    }

    const int64_t panel_bytes = run.panel_bytes, word_bytes = run.word_bytes;
    const std::byte* weights = run.weights + first_panel * panel_bytes;
    const std::byte* ahead = weights;
    int64_t step = 0;
    if (prefetch.panels > 0) {
      ahead = prefetch.panel + prefetch.done;
      step = prefetch.step;
      prefetch.advance(step * run.words);
    }
    // The rows' pointers are at their ends, and `at` counts up to zero. That leaves a register for each of them.
    int64_t at = -4 * run.words;
    const std::byte* x[kRows] = {as_computed(run.rows + row * run.row_pitch - at)};
    INGOT_UNROLL
    for (int r = 1; r < kRows; ++r) x[r] = as_computed(x[r - 1] + (kRows == 2 && row + 1 == rows.end ? 0 : run.row_pitch));
    const auto take = [&]<int kWords>(std::integral_constant<int, kWords>) INGOT_INLINE {
      for (; at <= -4 * kWords; at = as_computed(at + 4 * kWords)) {
        __builtin_prefetch(ahead, 0, 2);
        const std::byte* const pairs[] = {weights, kPanels > 2 ? as_computed(weights + 2 * panel_bytes) : weights};
        Kind::add<kWords>(
            sums, [&](int r) INGOT_INLINE { return x[r] + at; },
            [&](int word, int v) INGOT_INLINE {
              const int panel = v / kPanelVectors;
              return pairs[panel / 2] + panel % 2 * panel_bytes + word * word_bytes + v % kPanelVectors * sizeof(Words);
            });
        weights = as_computed(weights + word_bytes * kWords);
        ahead += step * kWords;
      }
    };
    if constexpr (Kind::kMostWords > Kind::kStep) take(std::integral_constant<int, Kind::kMostWords>());
    take(std::integral_constant<int, Kind::kStep>());

    Kind::rearrange(sums);
    float* to = run.sums + place;
    const int64_t pitch = run.sums_pitch;
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r, to = as_computed(to + pitch)) {
      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) store(to + v * kLanes, sums[r][v]);
    }
  }
}

template <int kPanels>
[[gnu::always_inline]] inline void multiply_panels(const TileRun& run, int64_t first_panel, Prefetch& ahead) {
  constexpr int kRows = rows_beside(kPanels);
  const int64_t whole = run.row_count - run.row_count % kRows;
  if (whole > 0) word_tiles<kRows, kPanels>(run, {0, whole}, first_panel, ahead);
  if (whole < run.row_count) word_tiles<2, kPanels>(run, {whole, run.row_count}, first_panel, ahead);
}

inline void multiply_words(const TileRun& run, Prefetch& ahead) {
  if constexpr (kMostPanels == kStripPanels) {
    if (run.panels == 4) return multiply_panels<kMostPanels>(run, 0, ahead);
    if (run.panels == 3) return multiply_panels<std::min(kMostPanels, 3)>(run, 0, ahead);
    if (run.panels == 2) return multiply_panels<std::min(kMostPanels, 2)>(run, 0, ahead);
  }
  for (int64_t panel = 0; panel < run.panels; ++panel) multiply_panels<1>(run, panel, ahead);
}
