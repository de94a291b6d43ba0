// The float operations that all the NEON instruction sets share.

constexpr int kLanes = 4, kAccumulators = 24;

#define INGOT_VECTOR_REGISTER "w"
#include "kernels/cpu/vector/types.inc"

inline int8x16_t bytes_of(Words words) { return vreinterpretq_s8_u32(words); }

inline float multiply_add(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }

inline Floats load_halves(const std::byte* from) { return vcvt_f32_f16(load<float16x4_t>(from)); }
inline Floats widen_low_halves(Words words) { return vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32(words))); }

inline void store_halves(std::byte* to, Floats x) { store(to, vcvt_f16_f32(x)); }
// An ordinary store will do, because ARM cores detect a stream of whole cache lines by themselves.
inline void stream(uint32_t* to, Floats x) { store(to, x); }

inline Ints load_bytes(const std::byte* from) {
  const int8x8_t bytes = vreinterpret_s8_u32(vdup_n_u32(load<uint32_t>(from)));
  return vmovl_s16(vget_low_s16(vmovl_s8(bytes)));
}

inline void store_bytes(std::byte* to, Ints values) {
  const int16x4_t shorts = vmovn_s32(values);
  store(to, vget_lane_u32(vreinterpret_u32_s8(vmovn_s16(vcombine_s16(shorts, shorts))), 0));
}

constexpr int32_t kDotOffset = 0;
constexpr bool kPartsSigns = false;

using DotWeights = int8x16_t;

inline DotWeights prepare_dot(Words weights) { return bytes_of(weights); }

using StagedCode = int8_t;

#define INGOT_OWN_CODES
inline Ints widen_codes(PanelCodes codes, int v) {
  const int16x8_t shorts = v < 2 ? vmovl_s8(vget_low_s8(codes)) : vmovl_high_s8(codes);
  return v % 2 == 0 ? vmovl_s16(vget_low_s16(shorts)) : vmovl_high_s16(shorts);
}

inline PanelCodes low_bytes(const Ints (&values)[4]) {
  const auto shorts_of = [&](int v) INGOT_INLINE {
    return vreinterpretq_s8_s16(vuzp1q_s16(vreinterpretq_s16_s32(values[v]), vreinterpretq_s16_s32(values[v + 1])));
  };
  return vuzp1q_s8(shorts_of(0), shorts_of(2));
}

// An instruction picks among 64 entries, and leaves the lanes whose indices lie beyond them.
inline PanelCodes look_up(const int8_t* table, const Ints (&indices)[4]) {
  uint8x16_t rest = vreinterpretq_u8_s8(low_bytes(indices));
  int8x16_t found{};
  for (int first = 0; first < 256; first += 64, rest -= 64) found = vqtbx4q_s8(found, vld1q_s8_x4(table + first), rest);
  return found;
}

// Adds kWords words of each row times as many lines of a panel. One load brings a row's words, and each instruction
// selects the one that it needs, since a load that fills every lane would take a multiplier's slot. A Cortex-A55 runs
// in order, so each vector of weights is loaded while the one before it is used.
template <int kWords, class Sums, int kRows, int kVectors>
[[gnu::always_inline]] inline void add_words_by_lane(Sums (&sums)[kRows][kVectors], auto row, auto weights, auto add) {
  std::conditional_t<kWords == 1, float, Words> words[kRows];
  Words lines[kWords * kVectors] = {load<Words>(weights(0, 0))};
  INGOT_UNROLL
  for (int r = 0; r < kRows; ++r) words[r] = load<std::remove_extent_t<decltype(words)>>(row(r));
  INGOT_UNROLL
  for (int turn = 0; turn < kWords * kVectors; ++turn) {
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      add(sums[r][turn % kVectors], lines[turn], words[r], turn / kVectors);
      if (const int next = turn + 1; r == 0 && next < kWords * kVectors)
        lines[next] = load<Words>(weights(next / kVectors, next % kVectors));
    }
  }
}

#define INGOT_OWN_FLOAT_WORDS
struct FloatWords {
  using Sums = Floats;
  static constexpr int kStep = 1, kMostWords = 4;

  template <int kWords>
  [[gnu::always_inline]] static void add(auto& sums, auto row, auto weights) {
    add_words_by_lane<kWords>(sums, row, weights, [](Floats& sum, Words line, auto words, int lane) INGOT_INLINE {
      if (lane == 0) asm volatile("fmla %0.4s, %1.4s, %2.s[0]" : "+w"(sum) : "w"(line), "w"(words));
      if (lane == 1) asm volatile("fmla %0.4s, %1.4s, %2.s[1]" : "+w"(sum) : "w"(line), "w"(words));
      if (lane == 2) asm volatile("fmla %0.4s, %1.4s, %2.s[2]" : "+w"(sum) : "w"(line), "w"(words));
      if (lane == 3) asm volatile("fmla %0.4s, %1.4s, %2.s[3]" : "+w"(sum) : "w"(line), "w"(words));
    });
  }
  static void rearrange(auto& /*sums*/) {}
};
