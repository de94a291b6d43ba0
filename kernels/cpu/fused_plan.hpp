// How the CPU runs a fused program: the axes that a tile covers, and the loop that computes each value over it.
#pragma once

#include "kernels/cpu/kernel_set.hpp"

namespace ingot::kernels::cpu {

// Making one allocates nothing, and takes about a microsecond.
struct FusedPlan {
  static constexpr int kAxes = kMaxRank + 2;
  static constexpr int kPoolWords = 8192;
  using PerAxis = std::array<int64_t, kAxes>;

  struct Operand {
    const View* view;
    PerAxis strides, begin, end;
    bool guarded;
    bool uniform;  // one value for a whole tile
  };

  // One instruction's result.
  struct Value {
    Opcode op;
    uint8_t operand;
    uint8_t phase;
    uint8_t source_count;
    uint8_t sources[kMaxSources];  // earlier values
    uint8_t formula;               // of a pure one
    uint8_t reads;
    int8_t stored_by;  // the store whose tensor it may be computed straight into, or -1
    bool uniform;
    bool needed;
    int buffer;  // in the pool
  };

  // `views` must outlive the plan.
  FusedPlan(const FusedProgram& fused, int outer_rank, std::span<const int64_t> step_extents,
            std::span<const View> views);

  const FusedProgram& program;

  // Adjacent axes are merged where every view allows, and each kind is padded to two.
  int outer_axes = 0, axes = 0;
  PerAxis extents;
  int64_t rows = 1, row_length = 1;
  Operand operands[kMaxViews];
  int operand_count;

  // A tile is `height` runs of `width` points along the last two reduced axes, for one row. Or, across rows, it lies
  // along the last two outer axes, at one reduced point.
  bool across_rows = false;
  int minor = 0;  // the axis of a run
  int64_t height = 1, width = 1;

  Value values[kMaxInstructions];

 private:
  void merge_axes(int outer_rank, std::span<const int64_t> step_extents);
  void add_axis(int64_t extent, int from);
  void choose_axes();
  void number_values();
  bool match(const Formula& formula, int root, Sources& bound) const;
  void choose_formulas();
  void shape_tiles();
};

}  // namespace ingot::kernels::cpu
