// The register tiles of cpu/product.cpp, which are the same for floats and for codes: each word of a row is broadcast,
// and multiplies a line of each panel.

// A Kind says what the words hold. add() takes kMostWords of them or, near the end, kStep. rearrange() turns sums into
// the order that add() keeps them in, or back.
#ifndef INGOT_OWN_FLOAT_WORDS
struct FloatWords {
  using Sums = Floats;
  static constexpr int kStep = 1, kMostWords = 1;

  template <int kWords, int kRows, int kVectors>
  [[gnu::always_inline]] static void add(Floats (&sums)[kRows][kVectors], auto row, auto weights) {
    Floats loaded[kVectors];
    INGOT_UNROLL
    for (int v = 0; v < kVectors; ++v) loaded[v] = load<Floats>(weights(0, v));
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Floats activation = splat(load<float>(row(r)));
      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = in_order(multiply_add(loaded[v], activation, sums[r][v]));
    }
  }
  static void rearrange(auto& /*sums*/) {}
};
#endif

#ifdef INGOT_DOT_TARGET
INGOT_BEGIN_TARGET(INGOT_DOT_TARGET)
#endif
#ifndef INGOT_OWN_CODE_WORDS
struct CodeWords {
  using Sums = Ints;
  static constexpr int kStep = 1, kMostWords = 1;

  template <int kWords, int kRows, int kVectors>
  [[gnu::always_inline]] static void add(Ints (&sums)[kRows][kVectors], auto row, auto weights) {
    Words loaded[kVectors];
    INGOT_UNROLL
    for (int v = 0; v < kVectors; ++v) loaded[v] = load<Words>(weights(0, v));
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const auto codes = load_staged_word(row(r));
      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[r][v] = dot_staged(sums[r][v], loaded[v], codes);
    }
  }
  static void rearrange(auto& /*sums*/) {}
};
#endif
namespace of_codes {
using Kind = CodeWords;
#include "kernels/cpu/vector/word_tiles.inc"
}  // namespace of_codes
#ifdef INGOT_DOT_TARGET
INGOT_END_TARGET
#endif

namespace of_floats {
using Kind = FloatWords;
#include "kernels/cpu/vector/word_tiles.inc"
}  // namespace of_floats

// Copies kCount values of `In` as values of `Out`.
template <int kCount, class In, class Out>
[[gnu::always_inline]] inline void copy_as(const void* from, std::byte* to, Out flipped_bits) {
  using Loaded [[gnu::vector_size(kCount * sizeof(In))]] = In;
  using Stored [[gnu::vector_size(kCount * sizeof(Out))]] = Out;
  store(to, __builtin_convertvector(load<Loaded>(from), Stored) ^ flipped_bits);
}

template <class In, class Out>
[[gnu::always_inline]] inline void gather_as(const Pieces& given, In padding, Out flipped_bits) {
  constexpr int kAtOnce = sizeof(Words) / sizeof(Out), kFew = 16 / sizeof(Out);
  auto [to, to_pitch, from, from_pitch, count, length, end, outside_code] = given;
  if (from == nullptr) {
    using Stored [[gnu::vector_size(sizeof(Words))]] = Out;
    const Stored filler = Stored{} + static_cast<Out>(padding ^ flipped_bits);
    for (; count > 0; --count, to += to_pitch) {
      for (int64_t i = 0; i < length; i += kAtOnce) store(to + i * sizeof(Out), filler);
    }
    return;
  }
  // Short pieces have loops of their own, unless they are at the very end of the input.
  const int64_t reach = round_up(length, kAtOnce) * int64_t{sizeof(In)};
  if (length > 0 && length <= kAtOnce && end - from >= (count - 1) * from_pitch + reach && from_pitch >= 0) {
    if (length <= kFew) {
      for (; count > 0; --count, from += from_pitch, to += to_pitch) copy_as<kFew, In>(from, to, flipped_bits);
    } else {
      for (; count > 0; --count, from += from_pitch, to += to_pitch) copy_as<kAtOnce, In>(from, to, flipped_bits);
    }
    return;
  }
  for (; count > 0; --count, from += from_pitch, to += to_pitch) {
    const int64_t whole = end - from >= reach ? length : length - length % kAtOnce;
    int64_t i = 0;
    for (; i < whole; i += kAtOnce) copy_as<kAtOnce, In>(from + i * sizeof(In), to + i * sizeof(Out), flipped_bits);
    if (i < length) [[unlikely]] {
      In rest[kAtOnce] = {};
      std::memcpy(rest, from + i * sizeof(In), (length - i) * sizeof(In));
      copy_as<kAtOnce, In>(rest, to + i * sizeof(Out), flipped_bits);
    }
  }
}

inline void gather_floats(const Pieces& pieces) { gather_as<uint32_t, uint32_t>(pieces, 0, 0); }

// Flipping a byte's top bit adds 128.
inline void gather_codes(const Pieces& pieces) { gather_as(pieces, pieces.outside_code, static_cast<StagedCode>(kDotOffset)); }

// With codes of 16 bits, each word of weights becomes two.
inline void widen_weight_codes(const std::byte* panel, int64_t words, std::byte* to) {
  for (int64_t at = 0; at < words * 64; at += sizeof(Words)) {
    const auto bytes = load<Words>(panel + at);
    const auto widened = [&](int index) INGOT_INLINE {
      return reinterpret_cast<Words>(reinterpret_cast<Ints>(bytes << (24 - 8 * index)) >> 24);
    };
    std::byte* line = to + at + at / 64 * 64;
    store(line, (widened(0) & 0xffff) | widened(1) << 16);
    store(line + 64, (widened(2) & 0xffff) | widened(3) << 16);
  }
}

#ifndef INGOT_OWN_WEIGHTS
constexpr auto kStageWeights = sizeof(StagedCode) == 2 ? widen_weight_codes : nullptr;
#endif

constexpr TileKernels kCodeTiles = {.value_bytes = sizeof(StagedCode),
                                    .step = 4 * CodeWords::kStep,
                                    .converts = sizeof(StagedCode) != 1 || kDotOffset != 0,
                                    .has_offset = kDotOffset != 0,
                                    .panels = of_codes::kMostPanels,
                                    .gather = gather_codes,
                                    .stage_weights = kStageWeights,
                                    .multiply = of_codes::multiply_words};
constexpr TileKernels kFloatTiles = {.value_bytes = 4,
                                     .step = 1,
                                     .panels = of_floats::kMostPanels,
                                     .gather = gather_floats,
                                     .multiply = of_floats::multiply_words};

template <ElementType kType>
void widen_panel_of(const std::byte* panel, const float* scales, Range depths, float* to) {
  constexpr int kPerWord = 4 / element_bytes(kType);
  for (int64_t k = depths.begin; k < depths.end; ++k, to += kPanelRows) {
    for (int column = 0; column < kPanelRows; column += kLanes) {
      const Floats values = element_of<kType>(load<Words>(panel + k / kPerWord * 64 + column * 4), k % kPerWord);
      store(to + column, kType == ElementType::i8 ? values * load<Floats>(scales + column) : values);
    }
  }
}

inline void widen_panel(ElementType type, const std::byte* panel, const float* scales, Range depths, float* to) {
  const auto widen = type == ElementType::f16    ? widen_panel_of<ElementType::f16>
                     : type == ElementType::bf16 ? widen_panel_of<ElementType::bf16>
                                                 : widen_panel_of<ElementType::i8>;
  widen(panel, scales, depths, to);
}
