// Register tiles of quantized operands: weights in groups, and int8 activations.

enum class Scaled { by_row, bytes_by_group, nibbles_by_group };

// Sums of 16 bits hold one step of nibbles, so there a step counts as a block.
constexpr bool kNarrowNibbles = !std::is_same_v<NibbleSums, Ints>;

// Where a tile's rows begin, and kPanels of its panels.
template <int kRows, int kPanels>
struct Operands {
  const std::byte* rows[kRows];
  const BlockSummary* summaries[kRows];
  const std::byte *panels[kPanels], *scales[kPanels];
  int64_t signs;  // how far a code's sign is from its magnitude, in a set that parts them
  const std::byte* ahead;
  int64_t ahead_step, words;

  [[gnu::always_inline]] Operands(const Tile& tile, int first_panel)
      : signs(tile.row_bytes / 2),
        ahead(tile.ahead + first_panel * tile.words * tile.ahead_step),
        ahead_step(tile.ahead_step),
        words(tile.words) {
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      rows[r] = tile.rows + tile.row(r) * tile.row_bytes;
      summaries[r] = tile.summaries + tile.row(r) * tile.blocks;
    }
    INGOT_UNROLL
    for (int p = 0; p < kPanels; ++p) {
      panels[p] = tile.panel(first_panel + p);
      scales[p] = tile.scales_of(first_panel + p);
    }
  }

  // Once for each step.
  [[gnu::always_inline]] void prefetch(int64_t word) {
    if constexpr (kRows == 1) {
      const int64_t at = ahead_of<kPanels>(word, words);
      INGOT_UNROLL
      for (int i = 0; i < kStepWords * kPanels; ++i) __builtin_prefetch(panels[i % kPanels] + at + i / kPanels * 64);
    } else {
      const std::byte* line = std::exchange(ahead, ahead + kStepWords * kPanels * ahead_step);
      do {
        __builtin_prefetch(line, 0, 2);
      } while ((line += 64) < ahead);
    }
  }
  [[gnu::always_inline]] Words weights(int v, int64_t word) const {
    return load<Words>(panels[v / kPanelVectors] + word * 64 + v % kPanelVectors * sizeof(Words));
  }
  // Of the group whose scales are `offset` bytes in: those, or from plane 1 its zero points.
  [[gnu::always_inline]] Floats group_vector(int v, int64_t offset, int plane) const {
    const std::byte* at = scales[v / kPanelVectors] + offset;
    if (kRows == 1 && plane == 0 && v % kPanelVectors == 0) __builtin_prefetch(at + 256);
    return load_halves(at + 2 * (plane * kPanelRows + v % kPanelVectors * kLanes));
  }
  [[gnu::always_inline]] Words codes(int r, int64_t word, int64_t offset = 0) const {
    return Words{} + load<uint32_t>(rows[r] + offset + word * 4);
  }
};

// f32 activations. A code times its scale is exact, so a weight is rounded at most once.
template <int kBits, int kRows>
void grouped_float_tile(const Tile& tile) {
  constexpr int kPanels = panels_beside(kRows + 3, kAccumulators), kVectors = kPanels * kPanelVectors;
  constexpr int kPerWord = 32 / kBits;
  for (int first = 0; first < tile.panel_count; first += kPanels) {
    Operands<kRows, kPanels> operands(tile, first);
    Floats sums[kRows][kVectors] = {};
    for (int64_t group = 0, word = 0; group < tile.blocks; ++group) {
      Floats scales[kVectors], offsets[kVectors];
      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        scales[v] = operands.group_vector(v, group * tile.group_bytes, 0);
        offsets[v] =
            tile.has_zero_points() ? -operands.group_vector(v, group * tile.group_bytes, 1) * scales[v] : Floats{};
      }
      for (const int64_t end = std::min(word + tile.block_words, tile.words); word < end; ++word) {
        if (word % kStepWords == 0) operands.prefetch(word);
        INGOT_PRAGMA(GCC unroll 2)
        for (int i = 0; i < kPerWord; ++i) {
          const int up = kBits == 8 ? 24 - 8 * i : 28 - i % 4 * 8 - i / 4 * 4;
          INGOT_UNROLL
          for (int v = 0; v < kVectors; ++v) {
            const Words stored = operands.weights(v, word) ^ (kBits == 8 ? 0 : 0x88888888U);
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

// These add the products of some steps of weights. `prepare` picks among the overloads of dot().
template <auto prepare, int kRows, int kPanels, int kVectors>
[[gnu::always_inline]] inline void add_bytes(Operands<kRows, kPanels>& operands, Range words,
                                             Ints (&exact)[kRows][kVectors]) {
#ifdef INGOT_OWN_STEPS
  add_steps<8>(operands, words, exact);
#else
  do {
    operands.prefetch(words.begin);
    // With more rows than vectors, the weights stay in registers while the rows pass.
    constexpr int kKept = kRows > kVectors ? kVectors : 1;
    INGOT_PRAGMA(GCC unroll 64)
    for (int i = 0; i < kStepWords * kVectors; i += kKept) {
      const int64_t word = words.begin + i / kVectors;
      decltype(prepare(Words{})) weights[kKept];
      INGOT_UNROLL
      for (int k = 0; k < kKept; ++k) weights[k] = prepare(operands.weights(i % kVectors + k, word));
      INGOT_UNROLL
      for (int r = 0; r < kRows; ++r) {
        INGOT_UNROLL
        for (int k = 0; k < kKept; ++k) {
          Ints& sums = exact[r][i % kVectors + k];
          if constexpr (kPartsSigns) {
            sums = dot(sums, weights[k] ^ operands.codes(r, word, operands.signs), operands.codes(r, word));
          } else {
            sums = dot(sums, weights[k], operands.codes(r, word));
          }
        }
      }
    }
  } while ((words.begin += kStepWords) < words.end);
#endif
}

template <int kRows, int kPanels, int kVectors, class Sums>
[[gnu::always_inline]] inline void add_nibble_step(Operands<kRows, kPanels>& operands, int64_t word,
                                                   Sums (&sums)[kRows][kVectors]) {
  operands.prefetch(word);
  INGOT_UNROLL
  for (int half = 0; half < 2 * kStepWords; ++half) {
    Words nibbles[kVectors];
    INGOT_UNROLL
    for (int v = 0; v < kVectors; ++v)
      nibbles[v] = operands.weights(v, word + half / 2) >> (half % 2 * 4) & 0x0f0f0f0fU;
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Words codes = operands.codes(r, 2 * word + half);
      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = dot_nibbles(sums[r][v], nibbles[v], codes);
    }
  }
}

template <int kRows, int kVectors>
[[gnu::always_inline]] inline void begin_block(const auto& operands, int64_t block, Ints (&exact)[kRows][kVectors]) {
  INGOT_UNROLL
  for (int r = 0; r < kRows; ++r) {
    INGOT_UNROLL
    for (int v = 0; v < kVectors; ++v) exact[r][v] = Ints{} + operands.summaries[r][block].start;
  }
}

template <class Sums = NibbleSums, int kRows, int kPanels, int kVectors>
[[gnu::always_inline]] inline void sum_nibbles(Operands<kRows, kPanels>& operands, int64_t block, Range words,
                                               Ints (&exact)[kRows][kVectors]) {
  if constexpr (kNarrowNibbles) {
    Sums sums[kRows][kVectors] = {};
    add_nibble_step(operands, words.begin, sums);
    begin_block(operands, block, exact);
    INGOT_UNROLL
    for (int i = 0; i < kRows * kVectors; ++i)
      exact[i / kVectors][i % kVectors] += widened(sums[i / kVectors][i % kVectors]);
  } else {
    begin_block(operands, block, exact);
#ifdef INGOT_OWN_STEPS
    add_steps<4>(operands, words, exact);
#else
    do {
      add_nibble_step(operands, words.begin, exact);
    } while ((words.begin += kStepWords) < words.end);
#endif
  }
}

// int32 sums over a block, then scaled into f32.
template <Scaled kScaled, int kRows>
void integer_tile(const Tile& tile) {
  constexpr int kPanels = panels_beside(kRows, kIntegerAccumulators), kVectors = kPanels * kPanelVectors;
  constexpr bool kNibbles = kScaled == Scaled::nibbles_by_group;
  for (int first = 0; first < tile.panel_count; first += kPanels) {
    Operands<kRows, kPanels> operands(tile, first);
    Floats sums[kRows][kVectors] = {};
    for (int64_t block = 0; block < tile.blocks; ++block) {
      Ints exact[kRows][kVectors];
      const Range words{block * tile.block_words, std::min((block + 1) * tile.block_words, tile.words)};
      if constexpr (kNibbles) {
        sum_nibbles(operands, block, words, exact);
      } else {
        begin_block(operands, block, exact);
        add_bytes<prepare_dot>(operands, words, exact);
      }
      const int64_t group = kNibbles && kNarrowNibbles ? block >> tile.blocks_in_group_log : block;
      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const Floats group_scale =
            kScaled == Scaled::by_row ? splat(1) : operands.group_vector(v, group * tile.group_bytes, 0);
        Floats products[kRows];
        INGOT_UNROLL
        for (int r = 0; r < kRows; ++r) products[r] = to_floats(exact[r][v]);
        if (kScaled != Scaled::by_row && tile.has_zero_points()) {
          const Floats zero_point = operands.group_vector(v, group * tile.group_bytes, 1);
          INGOT_UNROLL
          for (int r = 0; r < kRows; ++r) {
            const float codes = -operands.summaries[r][block].sum;
            products[r] = multiply_add(zero_point, splat(codes), products[r]);
          }
        }
        INGOT_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const Floats scale = splat(operands.summaries[r][block].scale);
          sums[r][v] = multiply_add(products[r] * group_scale, scale, sums[r][v]);
        }
      }
    }
    store_sums(sums, tile.sums + first * kPanelRows, tile.sums_stride);
  }
}

// For up to kByteRows or kNibbleRows rows.
template <Scaled kScaled>
void multiply_integers(const Tile& tile) {
  constexpr int kRows = kScaled == Scaled::nibbles_by_group ? kNibbleRows : kByteRows;
  if (tile.row_count == 1) return integer_tile<kScaled, 1>(tile);
  if (tile.row_count == 2) return integer_tile<kScaled, 2>(tile);
  if (tile.row_count <= 4) return integer_tile<kScaled, std::min(kRows, 4)>(tile);
  integer_tile<kScaled, kRows>(tile);
}

// A row that is one block keeps no f32 sums, so its tile is wider. Its codes may be -128.
template <int kRows>
void whole_row_tile(const Tile& tile) {
  constexpr int kPanels = panels_beside(kRows, kAccumulators), kVectors = kPanels * kPanelVectors;
  for (int first = 0; first < tile.panel_count; first += kPanels) {
    Operands<kRows, kPanels> operands(tile, first);
    Ints exact[kRows][kVectors];
    begin_block(operands, 0, exact);

    add_bytes<prepare_full_dot>(operands, {0, tile.words}, exact);
    Floats sums[kRows][kVectors];
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = to_floats(exact[r][v]) * operands.summaries[r]->scale;
    }
    store_sums(sums, tile.sums + first * kPanelRows, tile.sums_stride);
  }
}

inline void multiply_whole_rows(const Tile& tile) {
  if (tile.row_count == 1) return whole_row_tile<1>(tile);
  whole_row_tile<kByteRows>(tile);
}

#ifdef INGOT_DOT_TARGET
INGOT_END_TARGET
#endif
