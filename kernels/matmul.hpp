// The one bound step for every matrix product: format::MatMul, format::BatchMatMul, and each format::Conv that is not
// depthwise. The runtime binds it, and each backend picks a tile loop that suits its three other parts:
//
//   row loader       dense rows, which may have a norm; the patches of an image; or strided batches
//   weight decoder   panels of floats or of any WeightEncoding; or a strided operand of f32 or codes
//   epilogue         bias, residual and a short program, which with a gate has two products as its inputs. Its
//                    residual and its result may be codes.
#pragma once

#include <optional>

#include "kernels/coding.hpp"
#include "kernels/window.hpp"

namespace ingot::kernels {

// A convolution's row is the patch of one output point: the channels of each tap in turn.
struct Patches {
  Geometry geometry;
  int64_t channels = 0;     // Each tap reads this many.
  int8_t outside_code = 0;  // An input of codes has this in its padding.
};

// A product for each (i, j) of `counts`, whose operands have any strides. A convolution's groups are its j.
struct Batches {
  struct Strides {
    int64_t offset = 0;
    std::array<int64_t, 4> of_axis{};
  };
  std::array<int64_t, 2> counts = {1, 1};
  Strides input;                   // [i, j, row or pixel, channel]
  Strides output;                  // [i, j, row, column]
  Strides weights;                 // [i, j, column, depth], if they are elements and not panels
  bool weights_in_panels = false;  // The panels of batch j then follow those of batch j - 1.

  // These count if both operands are strided codes. A coding table then has one column, for every channel.
  int32_t left_zero = 0, right_zero = 0;
  float scale = 1;
};

// Any step in the terms of the tiles that read f32 rows where they lie.
struct StridedOperands {
  std::array<int64_t, 2> batches;
  Geometry geometry;  // Its points are the rows.
  int64_t channels;
  Strided left, right, output;
};

struct MatMulStep {
  int64_t rows = 0, depth = 0, width = 0;  // These are M, K and the output's width, of one batch.
  ElementType weight_type = ElementType::invalid;
  int activation_block = 0;  // This is 0, a multiple of 32, or kWholeRow.
  bool gated = false;        // Two panels give 16 columns of the output, through the epilogue.
  float norm_epsilon = 0;
  Region input, norm, weights, scales, bias, residual, output;
  const FusedProgram* epilogue = nullptr;  // This is null if the program is empty.
  WeightEncoding encoding = {};
  bool only_factors = false;  // `norm` holds factors, and rows are not divided by their root mean square.
  bool takes_codes = false;   // The input is i8.
  int choice = 0;             // This picks one of the ways that a device has to run the step.
  Coding coding = {};
  bool takes_halves = false;  // The input is f16.

  // Without these, the rows are dense. Neither goes with a norm, a gate, or weights in groups.
  std::optional<Patches> patches = {};
  std::optional<Batches> batches = {};

  ElementType input_type() const { return activation_type(takes_codes, takes_halves); }
  int64_t batch_count() const { return batches ? batches->counts[0] * batches->counts[1] : 1; }
  bool in_panels() const { return !batches || batches->weights_in_panels; }
  bool multiplies_strided_codes() const { return takes_codes && !in_panels(); }
  int64_t weight_rows() const { return gated ? 2 * round_up(width, kPanelRows) : width; }
  Panels panels() const { return {weight_type, weight_rows(), depth, encoding}; }
  // Returns the number of activation blocks in a row. The last may be short.
  int64_t blocks() const { return ceil_div(panels().padded_columns, activation_block); }

  // Says whether the rows are floats, or the codes of several groups, that don't lie one after another.
  bool has_strided_rows() const { return batches || (patches && !takes_codes); }
  StridedOperands strided() const;

  // A GPU may gather patches of codes into scratch, as dense rows that are padded with zeros to whole words.
  int64_t gathered_pitch() const { return round_up(depth, 4); }
  int64_t gathered_bytes() const { return round_up(rows * gathered_pitch(), kTensorAlignment); }
  // Returns the same product of dense rows.
  MatMulStep with_dense_rows(const Region& from, int64_t pitch) const;
};

Result<MatMulStep> bind(const format::MatMul& step, const Binding& binding);
Result<MatMulStep> bind(const format::BatchMatMul& step, const Binding& binding);
Result<MatMulStep> bind(const format::Conv& step, const Binding& binding);

}  // namespace ingot::kernels
