// What the NEON sets with dot-product instructions share.

using NibbleSums = Ints;
inline DotWeights prepare_full_dot(Words weights) { return bytes_of(weights); }

// The weights of depths [4 * index, 4 * index + 4), counted from `word`.
template <int kBits>
[[gnu::always_inline]] inline int8x16_t four_depths(const auto& operands, int v, int64_t word, int index) {
  if constexpr (kBits == 8) return bytes_of(operands.weights(v, word + index));
  const uint8x16_t nibbles = vreinterpretq_u8_u32(operands.weights(v, word + index / 2));
  return vreinterpretq_s8_u8(index % 2 == 0 ? nibbles & 15 : nibbles >> 4);
}

template <int kBits, int kLane, int kRows, int kVectors>
[[gnu::always_inline]] inline void add_lane(const auto& operands, int64_t word, const int8x16_t (&codes)[kRows],
                                            Ints (&exact)[kRows][kVectors]) {
  INGOT_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const int8x16_t weights = four_depths<kBits>(operands, v, word, kLane);
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) exact[r][v] = vdotq_laneq_s32(exact[r][v], weights, codes[r], kLane);
  }
  if constexpr (kLane < 3) add_lane<kBits, kLane + 1>(operands, word, codes, exact);
}

// One load brings 16 codes of a row, and each instruction names the four that it wants.
template <int kBits, int kRows, int kVectors>
[[gnu::always_inline]] inline void add_by_lane(auto& operands, Range words, Ints (&exact)[kRows][kVectors]) {
  do {
    operands.prefetch(words.begin);
    INGOT_UNROLL
    for (int i = 0; i < kStepWords; i += kBits / 2) {
      int8x16_t codes[kRows];
      INGOT_UNROLL
      for (int r = 0; r < kRows; ++r) codes[r] = load<int8x16_t>(operands.rows[r] + (words.begin + i) * (32 / kBits));
      add_lane<kBits, 0>(operands, words.begin + i, codes, exact);
    }
  } while ((words.begin += kStepWords) < words.end);
}
