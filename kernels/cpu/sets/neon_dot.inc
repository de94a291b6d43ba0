// The int8 inner loop that neon_dotprod.cpp and neon_i8mm.cpp share.

using SmallSums = Ints;
inline DotWeights prepare_full_dot(Words weights) { return bytes_of(weights); }

// These are written in assembly, because from intrinsics GCC makes more copies and spills than the multiplies can hide.
[[gnu::always_inline]] inline void add_lane(Ints& sums, int8x16_t weights, auto codes, int lane) {
  if (lane == 0) asm volatile("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums) : "w"(weights), "w"(codes));
  if (lane == 1) asm volatile("sdot %0.4s, %1.16b, %2.4b[1]" : "+w"(sums) : "w"(weights), "w"(codes));
  if (lane == 2) asm volatile("sdot %0.4s, %1.16b, %2.4b[2]" : "+w"(sums) : "w"(weights), "w"(codes));
  if (lane == 3) asm volatile("sdot %0.4s, %1.16b, %2.4b[3]" : "+w"(sums) : "w"(weights), "w"(codes));
}

// One load brings 16 codes of a row, and each instruction selects the four that it needs. A Cortex-A55 runs in order,
// so each vector of weights is loaded two iterations before it is used.
template <class Decoder, int kRows, int kVectors>
[[gnu::always_inline]] inline void add_by_lane(auto& operands, Range words, Ints (&exact)[kRows][kVectors]) {
  constexpr int kHalves = Decoder::kQuads / kStepWords, kTurns = kStepWords * kVectors;
  do {
    const auto weights_at = [&](int turn) INGOT_INLINE {
      return in_order(operands.weights(turn % kVectors, words.begin + turn / kVectors));
    };
    Words stored[kTurns] = {weights_at(0), weights_at(1)};
    int8x16_t codes[kHalves][kRows];
    INGOT_UNROLL
    for (int i = 0; i < kHalves * kRows; ++i)
      codes[i / kRows][i % kRows] =
          in_order(load<int8x16_t>(operands.rows[i % kRows] + 4 * Decoder::quad_at(words.begin) + i / kRows * 16));
    INGOT_PRAGMA(GCC unroll 64)
    for (int turn = 0; turn < kTurns; ++turn) {
      int8x16_t weights[kHalves];
      INGOT_UNROLL
      for (int half = 0; half < kHalves; ++half) {
        const int quad = turn / kVectors * kHalves + half;
        weights[half] =
            bytes_of(Decoder::unpack(stored[turn], operands.second_plane(turn % kVectors, words.begin, quad), quad));
        if (kHalves > 1) weights[half] = in_order(weights[half]);
      }
      INGOT_UNROLL
      for (int i = 0; i < kHalves * kRows; ++i) {
        const int half = i / kRows, r = i % kRows, quad = turn / kVectors * kHalves + half;
        add_lane(exact[r][turn % kVectors], weights[half], codes[quad / 4][r], quad % 4);
        if (i == 0 && turn + 2 < kTurns) stored[turn + 2] = weights_at(turn + 2);
      }
    }
    operands.prefetch(words.begin);
  } while ((words.begin += Decoder::kWords) < words.end);
}
