// Register tiles of quantized operands: weights in groups, and int8 activations.

enum class Scaled { by_row, bytes_by_group, nibbles_by_group };

// Vector `v` of a line in each of some panels.
template <int kPanels>
[[gnu::always_inline]] inline Words words_at(const std::byte* const (&panels)[kPanels], int v, int64_t word) {
  return load<Words>(panels[v / kPanelVectors] + word * 64 + v % kPanelVectors * sizeof(Words));
}

// The same of a group's scales; or, from plane 1, of its zero points.
[[gnu::always_inline]] inline Floats group_vector(const Tile& tile, int first_panel, int v, int64_t group, int plane) {
  return load_halves(tile.scales_of(first_panel + v / kPanelVectors, group) +
                     2 * (plane * kPanelRows + v % kPanelVectors * kLanes));
}

// Where a tile's rows begin, and kPanels of its panels.
template <int kRows, int kPanels>
struct Operands {
  const std::byte* rows[kRows];
  const std::byte* panels[kPanels];

  [[gnu::always_inline]] Operands(const Tile& tile, int first_panel) {
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) rows[r] = tile.rows + tile.row(r) * tile.row_bytes;
    INGOT_UNROLL
    for (int p = 0; p < kPanels; ++p) panels[p] = tile.panel(first_panel + p);
  }

  [[gnu::always_inline]] void prefetch(int64_t word) const {
    INGOT_UNROLL
    for (int p = 0; p < kPanels; ++p) prefetch_weights<kRows>(panels[p] + word * 64);
  }
  [[gnu::always_inline]] Words codes(int r, int64_t word) const { return Words{} + load<uint32_t>(rows[r] + word * 4); }
};

// f32 activations. A code times its scale is exact, so a weight is rounded at most once.
template <int kBits, int kRows>
void grouped_float_tile(const Tile& tile) {
  constexpr int kPanels = panels_beside(kRows + 3, kAccumulators), kVectors = kPanels * kPanelVectors;
  constexpr int kPerWord = 32 / kBits;
  for (int first = 0; first < tile.panel_count; first += kPanels) {
    const Operands<kRows, kPanels> operands(tile, first);
    Floats sums[kRows][kVectors] = {};
    for (int64_t group = 0, word = 0; group < tile.blocks; ++group) {
      Floats scales[kVectors], offsets[kVectors];
      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        scales[v] = group_vector(tile, first, v, group, 0);
        offsets[v] = tile.has_zero_points() ? -group_vector(tile, first, v, group, 1) * scales[v] : Floats{};
      }
      for (const int64_t end = std::min(word + tile.block_words, tile.words); word < end; ++word) {
        operands.prefetch(word);
        INGOT_PRAGMA(GCC unroll 2)
        for (int i = 0; i < kPerWord; ++i) {
          const int up = kBits == 8 ? 24 - 8 * i : 28 - i % 4 * 8 - i / 4 * 4;
          INGOT_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            const Words stored = words_at(operands.panels, v, word) ^ (kBits == 8 ? 0 : 0x88888888U);
            const Floats codes = to_floats(reinterpret_cast<Ints>(stored << up) >> (32 - kBits));
            const Floats weights = multiply_add(codes, scales[v], offsets[v]);
            INGOT_UNROLL
            for (int r = 0; r < kRows; ++r) {
              const Floats activation = splat(load<float>(operands.rows[r] + 4 * (word * kPerWord + i)));
              sums[r][v] = multiply_add(weights, activation, sums[r][v]);
            }
          }
        }
      }
    }
    store_sums(sums, tile.sums + first * kPanelRows, tile.sums_stride);
  }
}

// For up to kFloatRows rows.
template <int kBits>
void multiply_groups(const Tile& tile) {
  if (tile.row_count == 1) return grouped_float_tile<kBits, 1>(tile);
  grouped_float_tile<kBits, kFloatRows>(tile);
}

#ifdef INGOT_DOT_TARGET
INGOT_BEGIN_TARGET(INGOT_DOT_TARGET)
#endif

// Adds the products of one word of weights. `prepare` picks among the overloads of dot().
template <auto prepare, int kRows, int kPanels, int kVectors>
[[gnu::always_inline]] inline void add_bytes(const Operands<kRows, kPanels>& operands, int64_t word,
                                             Ints (&exact)[kRows][kVectors]) {
  decltype(prepare(Words{})) weights[kVectors];
  INGOT_UNROLL
  for (int v = 0; v < kVectors; ++v) weights[v] = prepare(words_at(operands.panels, v, word));
  INGOT_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const Words activations = operands.codes(r, word);
    INGOT_UNROLL
    for (int v = 0; v < kVectors; ++v) exact[r][v] = dot(exact[r][v], weights[v], activations);
  }
}

template <int kRows, int kPanels, int kVectors>
[[gnu::always_inline]] inline void add_nibbles(const Operands<kRows, kPanels>& operands, int64_t word,
                                               Ints (&exact)[kRows][kVectors]) {
  Words low[kVectors], high[kVectors];
  INGOT_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    low[v] = words_at(operands.panels, v, word) & 0x0f0f0f0fU;
    high[v] = words_at(operands.panels, v, word) >> 4 & 0x0f0f0f0fU;
  }
  INGOT_UNROLL
  for (int r = 0; r < kRows; ++r) {
    const Words early = operands.codes(r, 2 * word), late = operands.codes(r, 2 * word + 1);
    INGOT_UNROLL
    for (int v = 0; v < kVectors; ++v) exact[r][v] = dot_nibbles(exact[r][v], low[v], high[v], early, late);
  }
}

// The sums begin as what pays back weights that are seen `offset` too high.
template <int kRows, int kVectors>
[[gnu::always_inline]] inline void begin_block(const Tile& tile, int64_t block, int32_t offset,
                                               Ints (&exact)[kRows][kVectors]) {
  INGOT_UNROLL
  for (int r = 0; r < kRows; ++r) {
    INGOT_UNROLL
    for (int v = 0; v < kVectors; ++v) exact[r][v] = Ints{} - offset * tile.code_sums[tile.row(r) * tile.blocks + block];
  }
}

// int32 sums over a block, then scaled into f32.
template <Scaled kScaled, int kRows>
void integer_tile(const Tile& tile) {
  constexpr int kPanels = panels_beside(kRows, kIntegerAccumulators), kVectors = kPanels * kPanelVectors;
  constexpr bool kNibbles = kScaled == Scaled::nibbles_by_group;
  for (int first = 0; first < tile.panel_count; first += kPanels) {
    const Operands<kRows, kPanels> operands(tile, first);
    Floats sums[kRows][kVectors] = {};
    for (int64_t block = 0, word = 0; block < tile.blocks; ++block) {
      Ints exact[kRows][kVectors];
      begin_block(tile, block, kNibbles ? 8 : kDotOffset, exact);
      const int64_t end = std::min(word + tile.block_words, tile.words);
      do {
        operands.prefetch(word);
        if constexpr (kNibbles) add_nibbles(operands, word, exact);
        if constexpr (!kNibbles) add_bytes<prepare_dot>(operands, word, exact);
      } while (++word < end);
      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Floats group_scale = kScaled == Scaled::by_row ? splat(1) : group_vector(tile, first, v, block, 0);
        Floats products[kRows];
        INGOT_UNROLL
        for (int r = 0; r < kRows; ++r) products[r] = to_floats(exact[r][v]);
        if (kScaled != Scaled::by_row && tile.has_zero_points()) {
          const Floats zero_point = group_vector(tile, first, v, block, 1);
          INGOT_UNROLL
          for (int r = 0; r < kRows; ++r) {
            const auto codes = static_cast<float>(-tile.code_sums[tile.row(r) * tile.blocks + block]);
            products[r] = multiply_add(zero_point, splat(codes), products[r]);
          }
        }
        INGOT_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const Floats scale = splat(tile.scales[tile.row(r) * tile.blocks + block]);
          sums[r][v] = multiply_add(products[r] * group_scale, scale, sums[r][v]);
        }
      }
    }
    store_sums(sums, tile.sums + first * kPanelRows, tile.sums_stride);
  }
}

// For up to kIntegerRows rows.
template <Scaled kScaled>
void multiply_integers(const Tile& tile) {
  if (tile.row_count == 1) return integer_tile<kScaled, 1>(tile);
  if (tile.row_count == 2) return integer_tile<kScaled, 2>(tile);
  integer_tile<kScaled, kIntegerRows>(tile);
}

// A row that is one block keeps no f32 sums, so its tile is wider. Its codes may be -128.
template <int kRows>
void whole_row_tile(const Tile& tile) {
  constexpr int kPanels = panels_beside(kRows, kAccumulators), kVectors = kPanels * kPanelVectors;
  for (int first = 0; first < tile.panel_count; first += kPanels) {
    const Operands<kRows, kPanels> operands(tile, first);
    Ints exact[kRows][kVectors];
    begin_block(tile, 0, kDotOffset, exact);
    int64_t word = 0;
    do {
      operands.prefetch(word);
      add_bytes<prepare_full_dot>(operands, word, exact);
    } while (++word < tile.words);
    Floats sums[kRows][kVectors];
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = to_floats(exact[r][v]) * tile.scales[tile.row(r)];
    }
    store_sums(sums, tile.sums + first * kPanelRows, tile.sums_stride);
  }
}

inline void multiply_whole_rows(const Tile& tile) {
  if (tile.row_count == 1) return whole_row_tile<1>(tile);
  whole_row_tile<kIntegerRows>(tile);
}

#ifdef INGOT_DOT_TARGET
INGOT_END_TARGET
#endif
