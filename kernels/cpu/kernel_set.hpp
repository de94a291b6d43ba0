// The inner loops of the CPU backend. They are written once, in vector/, and built for each instruction set. The
// families of families.hpp call them through a KernelSet.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/cpu/chains.hpp"
#include "kernels/cpu/formulas.hpp"
#include "kernels/cpu/moves.hpp"
#include "kernels/cpu/results.hpp"
#include "kernels/cpu/sweeps.hpp"
#include "kernels/cpu/thread_pool.hpp"
#include "kernels/cpu/tiles.hpp"
#include "kernels/step.hpp"

namespace ingot::kernels::cpu {

// The tiles need these facts about each block of int8 activations.
struct BlockSummary {
  float scale;
  float sum;      // This is the sum of the codes, for zero points. A group's sum is exact in f32.
  int32_t start;  // Sums of products begin as this, which cancels the offset in the kernel set's dot().
};

// A matmul's input after its prologue, in scratch memory. Rows are padded with zeros to the weights' padded depth.
struct Activations {
  std::byte* values;        // f32, or codes in the form that the kernel set chooses, of up to 2 bytes each
  BlockSummary* summaries;  // [rows][blocks], if quantized
  // If this is set, a gated matmul leaves its first products in the output, and its second products here.
  float* second_products;
  // If this is set, the biased products go to it in blocks, and not to the output.
  const BlockFinisher* finisher;
};

struct KernelSet;

// Attention takes up to this many queries of one KV head together.
constexpr int kBlockQueries = 96;

// Part of an Attend step: some tokens, the query heads of one KV head, and one of `splits` shares of the positions.
struct AttentionPart {
  Range tokens;
  int64_t kv_head;
  int64_t split = 0, splits = 1;
  // With several splits, results go here unnormalized, as [token][head][split] of: top score, sum of weights, values.
  float* partials = nullptr;
  // If the source is tensors, this is the entry of the batch, and the head's keys and values as pack_head left them.
  int64_t batch = 0;
  const std::byte* packed = nullptr;
  const KernelSet* kernels = nullptr;
  std::byte* workspace = nullptr;
};

// Loops over registers take whole blocks, of a cache line.
constexpr int kBlock = 16;

struct LoopCall {
  const uint32_t* sources[kMaxSources];
  int64_t steps[kMaxSources];  // 1; or 0 for a source that is one block, of one value
  uint32_t* result;            // may be a source
  int count;
  const uint32_t* ahead;  // The loop prefetches `count` words from here.
  bool streaming;         // The result is aligned to a block, and bypasses the caches.
};
using Loop = void (*)(const LoopCall&);

// Rows of one task of a matmul. Every tile height divides it, and their activations stay in the L2 cache.
constexpr int64_t kTaskRows = 96;

// The most that a kernel reads of a row that is narrower than a vector.
constexpr int64_t kNarrowRowReach = 4 + 4 * kBlock;

// Some of a bag's rows. Each is null if it is pruned.
struct RowRun {
  RowLayout layout;
  const std::byte* const* rows;
  const float* weights;  // optional
  int64_t count;
  int64_t ahead;  // With each row, the loop prefetches the one this much further on in `rows`.
  bool first;     // The first run sets the sums, and later ones add to them.
};

// A frame's rows are worked on in runs of so many pixels.
constexpr int64_t kPixelRun = 16;

// A filter across a row whose pixels each begin a word with their three colours.
struct RowFilter {
  const int32_t* places;  // [taps][points], in bytes
  const float* weights;   // likewise
  int64_t taps, points;   // The points are a multiple of kPixelRun.
  bool clamps;
};

struct MatMulKernels {
  void (*prepare_rows)(const MatMulStep& step, const Activations& activations, Range rows);
  // With a gate, `panels` begins and ends on a pair. The clamp stands for the epilogue. There are at
  // most kTaskRows rows.
  void (*multiply)(const MatMulStep& step, const Activations& activations, Range rows, Range panels, Clamp clamp);
  // These multiply many rows of codes that have static scales.
  TileKernels code_tiles;
};

struct KernelSet {
  std::string_view id, name;  // Options name a set by its id, and messages by its name.
  int lanes;

  MatMulKernels matmul;

  // The caller has checked every slot and position.
  void (*write_cache)(const CacheWriteStep& step, Range tokens);
  void (*pack_head)(const AttendStep& step, int64_t batch, int64_t head, std::byte* packed);
  void (*attend)(const AttendStep& step, const AttentionPart& part);

  TileKernels float_tiles;
  // Copies some depths of a panel of f16, bf16 or int8 weights as f32. Only int8 weights have scales.
  void (*widen_panel)(ElementType type, const std::byte* panel, const float* scales, Range depths, float* to);
  WinogradKernels winograd;

  // A depthwise convolution leaves the points' products of some channels in `products`, whose rows are as long as the
  // range. Pooling takes all the channels, and writes the output.
  void (*slide)(const WindowStep& step, Range points, Range channels, float* products);
  void (*convolve_box)(const WindowStep& step, const DepthwiseBox& box, const BlockFinisher& finisher);

  void (*write_results)(const Finishing& how, const ResultBlock& block);

  // `sums` has room for whole blocks.
  void (*add_rows)(const RowRun& run, float* sums);
  void (*write_slice)(float* sums, int64_t width, float factor, ElementType type, std::byte* to);

  // Gives a word for each pixel of some pairs: the even ones, and from the next whole run the odd ones.
  void (*convert_pairs)(const FrameStep& step, int64_t row, Range pairs, uint32_t* words);
  // `levels` is [3][points].
  void (*filter_row)(const RowFilter& filter, const std::byte* row, float* levels);

  const Loop* loops;                                              // for each of kFormulas
  const SweepLoops* sweeps;                                       // for each of sweeps::kAll: on f32, then on f16
  float (*reduce)(Opcode op, const uint32_t* values, int count);  // It reads whole blocks.
  void (*move_runs)(Move move, const Runs& runs);
  void (*run_chain)(const ChainCall& call);
};

// The sets that this processor can run, best first. The last runs anywhere.
std::vector<const KernelSet*> usable_kernel_sets();

// Returns the tiles that multiply floats in f16, or null if this processor has none.
const TileKernels* usable_half_tiles();

namespace baseline {
extern const KernelSet kKernels;
}
namespace avx2 {
extern const KernelSet kKernels;
}
namespace avx512 {
extern const KernelSet kKernels;
}
namespace neon {
extern const KernelSet kKernels;
}
namespace neon_dotprod {
extern const KernelSet kKernels;
}
namespace neon_i8mm {
extern const MatMulKernels kMatMul;
}
namespace neon_halves {
extern const TileKernels kTiles;
}

}  // namespace ingot::kernels::cpu

// Functions between these two are compiled for `features`. Unlike a compiler flag, this leaves alone the inline
// functions of the headers above, whose one copy in a program must run on any processor.
#define INGOT_PRAGMA(...) _Pragma(#__VA_ARGS__)
#ifdef __clang__
#define INGOT_BEGIN_TARGET(features) \
  INGOT_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define INGOT_END_TARGET INGOT_PRAGMA(clang attribute pop)
#define INGOT_INDEPENDENT INGOT_PRAGMA(clang loop vectorize(assume_safety))
#else
#define INGOT_BEGIN_TARGET(features) INGOT_PRAGMA(GCC push_options) INGOT_PRAGMA(GCC target(features))
#define INGOT_END_TARGET INGOT_PRAGMA(GCC pop_options)
#define INGOT_INDEPENDENT INGOT_PRAGMA(GCC ivdep)
#endif
#define INGOT_UNROLL INGOT_PRAGMA(GCC unroll 16)
#define INGOT_INLINE __attribute__((always_inline))  // of a lambda
