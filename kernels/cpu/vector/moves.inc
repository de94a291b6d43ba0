// The loops that ../moves.hpp declares.

// Takes the lanes kFirst, kFirst + kStride and so on, of which those from kLanes on are in the second vector.
template <int kFirst, int kStride, int... kLane>
[[gnu::always_inline]] inline Words picked(Words a, Words b, std::integer_sequence<int, kLane...> /*lanes*/) {
  // The second vector begins one word early, so that nothing after a run's last word is read.
  return Words{(kFirst + kLane * kStride < kLanes ? a[(kFirst + kLane * kStride) % kLanes]
                                                  : b[(kFirst + kLane * kStride + 1) % kLanes])...};
}

template <Move kMove, int kStep>
[[gnu::always_inline]] inline void move_step(const std::byte* from, std::byte* to, int64_t at) {
  constexpr std::make_integer_sequence<int, kLanes> kAll;
  if constexpr (kMove == Move::bytes) {
    store(to + at, load<std::conditional_t<kStep == sizeof(Words), Words, PanelCodes>>(from + at));
  } else if constexpr (kMove == Move::repeat_word) {
    store(to + 4 * at, Words{} + load<uint32_t>(from));
  } else if constexpr (kMove == Move::even_words) {
    store(to + 4 * at, picked<0, 2>(load<Words>(from + 8 * at), load<Words>(from + 8 * at + 4 * (kLanes - 1)), kAll));
  } else if constexpr (kMove == Move::reversed_words) {
    store(to + 4 * at, picked<kLanes - 1, -1>(load<Words>(from - 4 * (at + kLanes - 1)), Words{}, kAll));
  } else if constexpr (kMove == Move::widen_i8) {
    store(to + 4 * at, load_bytes(from + at));
  } else if constexpr (kMove == Move::widen_u8) {
    store(to + 4 * at, load_bytes(from + at) & 255);
  } else if constexpr (kMove == Move::widen_f16) {
    store(to + 4 * at, load_halves(from + 2 * at));
  } else if constexpr (kMove == Move::narrow_to_bytes) {
    store_bytes(to + at, load<Ints>(from + 4 * at));
  } else {
    store_halves(to + 2 * at, load<Floats>(from + 4 * at));
  }
}

// A run's last step overlaps the one before.
template <Move kMove, int kStep = kLanes>
[[gnu::noinline]] void move_in_steps(const Runs& runs) {
  const std::byte* from = runs.from;
  std::byte* to = runs.to;
  for (int64_t left = runs.count, last = runs.points - kStep; left-- > 0;
       from += runs.from_pitch, to += runs.to_pitch) {
    for (int64_t at = 0; at < last; at += kStep) move_step<kMove, kStep>(from, to, at);
    move_step<kMove, kStep>(from, to, last);
  }
}

inline void look_up_runs(const Runs& given) {
  const Runs runs = given;
  for (int64_t run = 0; run < runs.count; ++run) {
    for (int64_t first = 0; first < runs.points; first += kPanelRows) {
      const int64_t at = std::min(first, runs.points - kPanelRows);
      const auto codes = load<PanelCodes>(runs.from + run * runs.from_pitch + at);
      Ints indices[kPanelVectors];
      INGOT_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) indices[v] = widen_codes(codes, v);
      store(runs.to + run * runs.to_pitch + at, look_up(runs.table, indices));
    }
  }
}

inline void move_runs(Move move, const Runs& runs) {
  switch (move) {
    case Move::bytes:
      if (kLanes > 4 && runs.points < 4 * kLanes) return move_in_steps<Move::bytes, 16>(runs);
      return move_in_steps<Move::bytes, 4 * kLanes>(runs);
    case Move::repeat_word: return move_in_steps<Move::repeat_word>(runs);
    case Move::even_words: return move_in_steps<Move::even_words>(runs);
    case Move::reversed_words: return move_in_steps<Move::reversed_words>(runs);
    case Move::widen_i8: return move_in_steps<Move::widen_i8>(runs);
    case Move::widen_u8: return move_in_steps<Move::widen_u8>(runs);
    case Move::widen_f16: return move_in_steps<Move::widen_f16>(runs);
    case Move::narrow_to_bytes: return move_in_steps<Move::narrow_to_bytes>(runs);
    case Move::narrow_to_f16: return move_in_steps<Move::narrow_to_f16>(runs);
    case Move::looked_up: return look_up_runs(runs);
    case Move::transposed_words: return transpose_runs(runs);
  }
}
