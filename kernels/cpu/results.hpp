// Describes how a block of sums becomes part of a step's output. The products' loops fill such blocks, and
// KernelSet::write_results finishes them while they are in the nearest cache.
#pragma once

#include "kernels/epilogue.hpp"
#include "kernels/step.hpp"

namespace ingot::kernels::cpu {

// Where the epilogue of a matmul or a depthwise convolution finds its residual, and puts its results.
struct Destination {
  std::byte* output = nullptr;
  const std::byte* residual = nullptr;
  const float* table = nullptr;  // This is the coding table, whose rows are `channels` long.
  int64_t channels = 0;
  bool output_is_codes = false, residual_is_codes = false;

  Destination() = default;
  template <class AnyStep>
  explicit Destination(const AnyStep& step)
      : output(step.output.template as<std::byte>()),
        residual(step.residual.template as<std::byte>()),
        table(step.coding.table.template as<float>()),
        channels(step.coding.channels),
        output_is_codes(step.coding.of_output),
        residual_is_codes(step.coding.of_residual) {}
};

// Sums for a rectangle of a step's output, in a buffer where each row can be read up to the end of its last panel.
struct ResultBlock {
  float* values;
  int64_t rows, columns, pitch;  // The buffer's rows are `pitch` apart.
  int64_t at, stride;  // These are the output's element for the first value, and the distance between its rows.
  int64_t channel;     // This is the first column's.
  // Both of these are optional, and begin at the first column. With scales, the values are int32.
  const float *scales = nullptr, *bias = nullptr;
  const int32_t* row_terms = nullptr;  // If these are set, each is first added to the int32 values of its row.
};

enum class Activation : uint8_t {
  none,
  rounded,     // nearest(min(max(x, terms[0]), terms[1])) * terms[2], as in Clamp
  silu,        // x * sigmoid(x)
  gelu,        // x * (1 + erf(x * terms[0])) * terms[1], where the first term is positive
  tanh_gelu,   // x / (1 + exp(x * (x * x * terms[0] + terms[1])))
  hard_swish,  // x * min(max(x * terms[0] + terms[1], terms[2]), terms[3])
  looked_up,   // x * terms[0] is rounded and clamped, and then picks the output's code from a table.
};

// A result is the activation of a biased product, plus the residual, and then clamped.
struct Finishing {
  Destination to;
  float low = -INFINITY, high = INFINITY;
  Activation activation = Activation::none;
  float terms[4] = {};
  const int8_t* codes = nullptr;  // The table has 256 entries, from that of `low` on.
};

class BlockFinisher {
 public:
  // It may overwrite the block's values. Threads may call it at once.
  virtual void finish(const ResultBlock& block) const = 0;

 protected:
  ~BlockFinisher() = default;
};

}  // namespace ingot::kernels::cpu
