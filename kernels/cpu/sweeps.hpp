// Whole phases that are one loop, from tensors to a tensor or a reduction. They need no tile of registers, so they take
// long runs, and leave the interpreter next to nothing to do. FusedPlan picks them.
#pragma once

#include <string_view>

#include "kernels/formulas.hpp"

namespace ingot::kernels::cpu {

// A sweep takes a multiple of so many points. A reduction by itself takes any number from so many on.
constexpr int kSweepStep = 32;

struct Sweep {
  Opcode sink;  // store, reduce_sum or reduce_max
  Formula formula;
  // For each source: 'x' for data, which is f32 or f16 as a stored result is; 'w' for a run of f32; '1' for one value.
  std::string_view sources;
  // A store's partner is the reduction that comes before it in a norm or a softmax, or -1.
  int partner = -1;
};

namespace sweeps {
using namespace formulas;

// clang-format off
inline constexpr Sweep kAll[] = {
    {Opcode::reduce_sum, (a - b) * (a - b),                    "x1"},
    {Opcode::reduce_sum, exp(a - b),                           "x1"},
    {Opcode::reduce_sum, a * a,                                "x"},
    {Opcode::reduce_sum, a,                                    "x"},
    {Opcode::reduce_max, a,                                    "x"},
    {Opcode::reduce_max, of(Opcode::negate, a),                "x"},
    {Opcode::store,      max((a - b) * c * d + e, f),          "x11ww1", 0},
    {Opcode::store,      (a - b) * c * d + e,                  "x11ww", 0},
    {Opcode::store,      a * b * c,                            "x1w", 2},
    {Opcode::store,      exp(a - b) * c,                       "x11", 1},
    {Opcode::store,      a - b - c,                            "x11", 1},
    {Opcode::store,      a * sigmoid(a) * b,                   "xx"},
    {Opcode::store,      a * sigmoid(a) + b,                   "xx"},
    {Opcode::store,      a * sigmoid(a),                       "x"},
    {Opcode::store,      a * (erf(a * b) + c) * d,             "x111"},
    {Opcode::store,      a * min(max(a * b + c, d), e),        "x1111"},
};
// clang-format on

}  // namespace sweeps

struct SweepCall {
  const std::byte* sources[kMaxSources];  // A source that is one value is given as a block of copies.
  std::byte* result;                      // may be a source
  int64_t count;
  int64_t ahead;   // The loop prefetches the data this many bytes further on.
  bool streaming;  // The result is aligned to a block, and bypasses the caches.
};
// Returns the reduction.
using SweepLoop = float (*)(const SweepCall&);
// A store's partner over one row, and the store over as much of the row before. Apart, the first would only read and
// the second only write, and memory is fastest when it does both.
using PairedLoop = float (*)(const SweepCall& reduction, const SweepCall& store);

struct SweepLoops {
  SweepLoop alone;
  PairedLoop paired;  // This is set only if the sweep has a partner.
};

}  // namespace ingot::kernels::cpu
