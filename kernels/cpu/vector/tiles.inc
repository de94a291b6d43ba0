// Register tiles: a few rows of activations times a few panels. Each lane owns an output, so nothing is summed across
// lanes. Matmul uses them on weights, and attention on keys.

constexpr int kFloatRows = kAccumulators / kPanelVectors < 6 ? kAccumulators / kPanelVectors : 6;
constexpr int kTileRows = std::max({kFloatRows, kByteRows, kSmallRows});
constexpr int kTilePanels = kStripPanels;

// Returns how many panels the registers can hold beside `rows` rows, rounded down to a divisor of kTilePanels.
constexpr int panels_beside(int rows, int accumulators) {
  const int room = accumulators / (rows * kPanelVectors);
  return room >= 4 ? 4 : room >= 2 ? 2 : 1;
}

// A tile has a fixed size. Where there are fewer rows or panels, it repeats the last one. The caller has room for those
// extra sums, and ignores them.
struct Tile {
  const std::byte* rows;
  int64_t row_bytes;
  int row_count;
  const std::byte* panels;
  int64_t words;  // in a row of a panel
  int panel_count;
  float* sums;  // [row][16 * panel]
  int64_t sums_stride;
  // For int8 activations, these are indexed [row][block].
  const BlockSummary* summaries = nullptr;
  int64_t blocks = 0, block_words = 0;
  // These are for weights in groups. Each group spans one or more activation blocks.
  const std::byte* group_scales = nullptr;
  int64_t groups = 0, blocks_in_block_log = 0;
  int64_t group_bytes = 0;  // of one panel's scales for a group
  // A tile of several rows prefetches later weights from here, advancing by `ahead_step` bytes for each line that it
  // reads.
  const std::byte* ahead = nullptr;
  int64_t ahead_step = 0;

  int64_t row(int index) const { return index < row_count ? index : row_count - 1; }
  const std::byte* scales_of(int index) const {
    return group_scales + (index < panel_count ? index : panel_count - 1) * groups * group_bytes;
  }
  bool has_zero_points() const { return group_bytes > 2 * kPanelRows; }
  const std::byte* panel(int index) const {
    return panels + (index < panel_count ? index : panel_count - 1) * words * 64;
  }
};

// Returns where in a panel to prefetch. With few rows, memory is the limit, and the hardware's prefetcher stops at each
// page. Near the panel's end, the address is in the panel that will be read next in its place.
template <int kPanels>
[[gnu::always_inline]] inline int64_t ahead_of(int64_t word, int64_t words) {
  constexpr int64_t kWordsAhead = 16;
  return 64 * (word + kWordsAhead + (word + kWordsAhead >= words ? (kPanels - 1) * words : 0));
}

// Adds left(r) times right(v) to each sum. The shorter side stays in registers while the other passes.
template <int kRows, int kVectors>
[[gnu::always_inline]] inline void add_outer_product(Floats (&sums)[kRows][kVectors], auto left, auto right) {
  constexpr bool kKeepsRows = kRows < kVectors;
  constexpr int kKept = std::min(kRows, kVectors), kPassing = std::max(kRows, kVectors);
  Floats kept[kKept];
  INGOT_UNROLL
  for (int i = 0; i < kKept; ++i) kept[i] = kKeepsRows ? splat(left(i)) : right(i);
  INGOT_UNROLL
  for (int j = 0; j < kPassing; ++j) {
    const Floats passing = kKeepsRows ? right(j) : splat(left(j));
    INGOT_UNROLL
    for (int i = 0; i < kKept; ++i) {
      Floats& sum = kKeepsRows ? sums[i][j] : sums[j][i];
      sum = in_order(multiply_add(kept[i], passing, sum));
    }
  }
}

template <ElementType kType>
[[gnu::always_inline]] inline Floats element_of(Words words, int index) {
  if constexpr (kType == ElementType::f32) return reinterpret_cast<Floats>(words);
  if constexpr (kType == ElementType::f16) return widen_low_halves(words >> (16 * index));
  if constexpr (kType == ElementType::bf16)
    return reinterpret_cast<Floats>(index == 0 ? words << 16 : words & 0xffff0000U);
  if constexpr (kType == ElementType::i8) return to_floats(reinterpret_cast<Ints>(words << (24 - 8 * index)) >> 24);
}

template <int kRows, int kVectors>
[[gnu::always_inline]] inline void store_sums(const Floats (&sums)[kRows][kVectors], float* to, int64_t stride) {
  INGOT_UNROLL
  for (int r = 0; r < kRows; ++r) {
    INGOT_UNROLL
    for (int v = 0; v < kVectors; ++v) store(to + r * stride + v * kLanes, sums[r][v]);
  }
}

template <ElementType kType, int kRows>
void float_tile(const Tile& tile) {
  constexpr int kPanels = panels_beside(kRows, kAccumulators), kVectors = kPanels * kPanelVectors;
  constexpr int kPerWord = 4 / element_bytes(kType);
  const float* x[kRows];
  INGOT_UNROLL
  for (int r = 0; r < kRows; ++r) x[r] = reinterpret_cast<const float*>(tile.rows + tile.row(r) * tile.row_bytes);
  for (int first = 0; first < tile.panel_count; first += kPanels) {
    const std::byte* panels[kPanels];
    INGOT_UNROLL
    for (int p = 0; p < kPanels; ++p) panels[p] = tile.panel(first + p);
    Floats sums[kRows][kVectors] = {};
    for (int64_t word = 0, words = tile.words; word < words; ++word) {
      INGOT_UNROLL
      for (int p = 0; p < kPanels; ++p) __builtin_prefetch(panels[p] + ahead_of<kPanels>(word, words));
      INGOT_UNROLL
      for (int i = 0; i < kPerWord; ++i) {
        add_outer_product(
            sums, [&](int r) INGOT_INLINE { return x[r][word * kPerWord + i]; },
            [&](int v) INGOT_INLINE {
              return element_of<kType>(
                  load<Words>(panels[v / kPanelVectors] + word * 64 + v % kPanelVectors * sizeof(Words)), i);
            });
      }
    }
    store_sums(sums, tile.sums + first * kPanelRows, tile.sums_stride);
  }
}

// The tile may have up to kFloatRows rows.
template <ElementType kType>
void multiply_floats(const Tile& tile) {
  if (tile.row_count == 1) return float_tile<kType, 1>(tile);
  if (tile.row_count <= 3) return float_tile<kType, 3>(tile);
  float_tile<kType, kFloatRows>(tile);
}
