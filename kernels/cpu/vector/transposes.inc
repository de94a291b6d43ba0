// The loops of Move::transposed_words. They write to[run][point] = from[point][run].

// Lane i of the result is lane kPick(i) of the two vectors, taken as one.
template <int (*kPick)(int), class Vector, int... kLane>
[[gnu::always_inline]] inline Vector shuffled(Vector a, Vector b, std::integer_sequence<int, kLane...> /*lanes*/) {
#if __has_builtin(__builtin_shufflevector)
  return __builtin_shufflevector(a, b, kPick(kLane)...);
#else
  return __builtin_shuffle(a, b, Vector{kPick(kLane)...});
#endif
}

// Two lines of a square trade the lanes whose numbers differ in kBit. This gives the first line, or the second.
template <int kSide, int kBit, bool kSecond>
constexpr int traded_lane(int lane) {
  return ((lane & kBit) != 0 ? kSide : 0) + (kSecond ? lane | kBit : lane & ~kBit);
}

template <int kBit = 1, class Vector, int kSide>
[[gnu::always_inline]] inline void transpose_square(Vector (&lines)[kSide]) {
  constexpr std::make_integer_sequence<int, kSide> kAll;
  INGOT_UNROLL
  for (int i = 0; i < kSide; ++i) {
    if ((i & kBit) != 0) continue;
    const Vector first = lines[i], second = lines[i | kBit];
    lines[i] = shuffled<traded_lane<kSide, kBit, false>>(first, second, kAll);
    lines[i | kBit] = shuffled<traded_lane<kSide, kBit, true>>(first, second, kAll);
  }
  if constexpr (2 * kBit < kSide) transpose_square<2 * kBit>(lines);
}

// The last square along each axis overlaps the one before. The lines that are read are far apart, so the hardware
// doesn't predict them.
template <class Vector>
[[gnu::noinline]] void transpose_in_squares(const Runs& given) {
  constexpr int kSide = sizeof(Vector) / 4;
  const Runs runs = given;
  for (int64_t next_point = 0; next_point < runs.points; next_point += kSide) {
    const int64_t point = std::min(next_point, runs.points - kSide);
    for (int64_t next_run = 0; next_run < runs.count; next_run += kSide) {
      const int64_t run = std::min(next_run, runs.count - kSide);
      Vector lines[kSide];
      const std::byte* from = runs.from + point * runs.from_pitch + 4 * run;
      INGOT_UNROLL
      for (int i = 0; i < kSide; ++i, from = as_computed(from + runs.from_pitch)) {
        lines[i] = load<Vector>(from);
        if (run % kBlock == 0) __builtin_prefetch(from + runs.ahead, 0, 2);
      }
      transpose_square(lines);
      std::byte* to = runs.to + run * runs.to_pitch + 4 * point;
      INGOT_UNROLL
      for (int i = 0; i < kSide; ++i, to = as_computed(to + runs.to_pitch)) store(to, lines[i]);
    }
  }
}

// These give one vector of some lines' lanes in turn: first from lines 0 and 1, and then from that result and line 2.
template <int kLines, int kVector>
constexpr int lane_of_two(int lane) {
  const int place = kVector * kLanes + lane;
  return (place % kLines == 1 ? kLanes : 0) + place / kLines;
}
template <int kVector>
constexpr int lane_of_three(int lane) {
  const int place = kVector * kLanes + lane;
  return place % 3 == 2 ? kLanes + place / 3 : lane;
}

template <int kLines, int kVector = 0>
[[gnu::always_inline]] inline void store_interleaved(const Words (&lines)[kLines], std::byte* to) {
  constexpr std::make_integer_sequence<int, kLanes> kAll;
  Words words = shuffled<lane_of_two<kLines, kVector>>(lines[0], lines[1], kAll);
  if constexpr (kLines == 3) words = shuffled<lane_of_three<kVector>>(words, lines[2], kAll);
  store(to + kVector * sizeof(Words), words);
  if constexpr (kVector + 1 < kLines) store_interleaved<kLines, kVector + 1>(lines, to);
}

// This is for runs of two or three points with no gaps between them, such as the colours of a picture.
template <int kLines>
[[gnu::noinline]] void interleave_lines(const Runs& given) {
  const Runs runs = given;
  for (int64_t next = 0; next < runs.count; next += kLanes) {
    const int64_t run = std::min(next, runs.count - kLanes);
    Words lines[kLines];
    INGOT_UNROLL
    for (int i = 0; i < kLines; ++i) lines[i] = load<Words>(runs.from + i * runs.from_pitch + 4 * run);
    store_interleaved(lines, runs.to + 4 * kLines * run);
  }
}

inline void transpose_runs(const Runs& runs) {
  using FourWords = uint32_t __attribute__((vector_size(16)));
  const int64_t side = std::min(runs.count, runs.points);
  if (side >= kLanes) return transpose_in_squares<Words>(runs);
  if (side >= 4) return transpose_in_squares<FourWords>(runs);
  if (runs.count >= kLanes && runs.points > 1 && runs.to_pitch == 4 * runs.points)
    return runs.points == 2 ? interleave_lines<2>(runs) : interleave_lines<3>(runs);
  for (int64_t point = 0; point < runs.points; ++point) {
    INGOT_PRAGMA(GCC unroll 1)
    for (int64_t run = 0; run < runs.count; ++run)
      store(runs.to + run * runs.to_pitch + 4 * point, load<uint32_t>(runs.from + point * runs.from_pitch + 4 * run));
  }
}
