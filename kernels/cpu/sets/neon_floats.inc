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
