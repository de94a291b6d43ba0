// Tiles that multiply floats in f16, on 64-bit ARM with those instructions: Cortex-A55, A76 and later. They round, so
// only the option `f16_arithmetic` selects them. See neon_dotprod.cpp on flags.
#include <arm_neon.h>

#include "kernels/cpu/kernel_set.hpp"

#ifndef __clang__
INGOT_BEGIN_TARGET("arch=armv8.2-a+fp16")
#endif
namespace ingot::kernels::cpu::neon_halves {
namespace {

constexpr int kLanes = 4;
#define INGOT_VECTOR_REGISTER "w"
#include "kernels/cpu/vector/types.inc"

// A sum in f16 has at most this many terms. It is then added to a sum in f32.
constexpr int64_t kTerms = 16;
constexpr int kStep = 8;  // One load brings this many activations of a row.

[[gnu::always_inline]] inline void narrow_eight(const std::byte* from, std::byte* to) {
  store(to, vcvt_high_f16_f32(vcvt_f16_f32(load<Floats>(from)), load<Floats>(from + 16)));
}

void gather(const Pieces& pieces) {
  for (int64_t piece = 0; piece < pieces.count; ++piece) {
    std::byte* to = pieces.to + piece * pieces.to_pitch;
    if (pieces.from == nullptr) {
      std::memset(to, 0, 2 * pieces.length);
      continue;
    }
    const std::byte* from = pieces.from + piece * pieces.from_pitch;
    const int64_t whole = pieces.end - from >= 4 * round_up(pieces.length, 8) ? pieces.length : pieces.length / 8 * 8;
    int64_t i = 0;
    for (; i < whole; i += 8) narrow_eight(from + 4 * i, to + 2 * i);
    for (; i < pieces.length; ++i) store(to + 2 * i, static_cast<float16_t>(load<float>(from + 4 * i)));
  }
}

void narrow_weights(const std::byte* panel, int64_t words, std::byte* to) {
  for (int64_t at = 0; at < words * 32; at += 16) narrow_eight(panel + 2 * at, to + at);
}

template <int kLane>
[[gnu::always_inline]] inline Words add_product(Words sums, Words weights, Words activations) {
  asm volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sums) : "w"(weights), "x"(activations), "i"(kLane));
  return sums;
}

// Adds the products of a step's depths from kLane on. A panel has 32 bytes for each depth.
template <int kLane = 0, int kRows, int kVectors>
[[gnu::always_inline]] inline void add_step(Words (&sums)[kRows][kVectors], const Words (&activations)[kRows],
                                            const std::byte* weights, int64_t panel_bytes) {
  INGOT_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const auto line = load<Words>(weights + 32 * kLane + v / 2 * panel_bytes + v % 2 * 16);
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) sums[r][v] = add_product<kLane>(sums[r][v], line, activations[r]);
  }
  if constexpr (kLane + 1 < kStep) add_step<kLane + 1>(sums, activations, weights, panel_bytes);
}

// Multiplies kRows rows from `row` on by kPanels panels. If a tile has two rows, the last may be missing.
template <int kRows, int kPanels>
[[gnu::noinline]] void half_tile(const TileRun& run, int64_t row, int64_t first_panel) {
  constexpr int kVectors = 2 * kPanels;
  const int64_t depth = 2 * run.words, pitch = run.sums_pitch, panel_bytes = run.panel_bytes;
  float* const sums = run.sums + row * pitch + first_panel * kPanelRows;
  const std::byte* x[kRows];
  INGOT_UNROLL
  for (int r = 0; r < kRows; ++r) {
    x[r] = run.rows + std::min(row + r, run.row_count - 1) * run.row_pitch;
    if (!run.continues) std::memset(sums + r * pitch, 0, 4 * kPanels * kPanelRows);
  }
  const std::byte* weights = run.weights + first_panel * panel_bytes;
  for (int64_t k = 0; k < depth;) {
    Words parts[kRows][kVectors] = {};  // Each holds eight f16 sums.
    const int64_t end = std::min(k + kTerms, depth);
    do {
      Words activations[kRows];
      INGOT_UNROLL
      for (int r = 0; r < kRows; ++r) activations[r] = load<Words>(x[r] + 2 * k);
      add_step(parts, activations, weights + 32 * k, panel_bytes);
    } while ((k += kStep) < end);
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      INGOT_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        float* to = sums + r * pitch + 8 * v;
        const float16x8_t halves = vreinterpretq_f16_u32(in_order(parts[r][v]));
        store(to, load<Floats>(to) + vcvt_f32_f16(vget_low_f16(halves)));
        store(to + 4, load<Floats>(to + 4) + vcvt_high_f32_f16(halves));
      }
    }
  }
}

// A run that has a start continues its own sums, since floats have no offset.
void multiply(const TileRun& run, Prefetch& /*ahead*/) {
  for (int64_t panel = 0; panel < run.panels; panel += 2) {
    const bool has_two = panel + 2 <= run.panels;
    int64_t row = 0;
    for (; row + 6 <= run.row_count; row += 6) (has_two ? half_tile<6, 2> : half_tile<6, 1>)(run, row, panel);
    for (; row < run.row_count; row += 2) (has_two ? half_tile<2, 2> : half_tile<2, 1>)(run, row, panel);
  }
}

}  // namespace

const TileKernels kTiles = {.value_bytes = 2,
                            .step = kStep,
                            .converts = true,
                            .panels = 2,
                            .gather = gather,
                            .stage_weights = narrow_weights,
                            .multiply = multiply};

}  // namespace ingot::kernels::cpu::neon_halves
#ifndef __clang__
INGOT_END_TARGET
#endif
