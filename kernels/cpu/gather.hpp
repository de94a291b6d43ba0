// Copies the rows of a matrix product into a workspace, as dense rows in the form that the tiles take. A convolution's
// rows are its patches. product.cpp calls it.
#pragma once

#include "kernels/cpu/kernel_set.hpp"

namespace ingot::kernels::cpu {

struct RowGatherer {
  const MatMulStep& step;
  const StridedOperands& operands;
  const TileKernels& tiles;

  // Copies some depths of the rows of batch (i, j). Unless the input is dense and `pitch` leaves no gaps, each row
  // needs 64 spare bytes after it.
  void gather(int64_t i, int64_t j, Range rows, Range depths, std::byte* to, int64_t pitch) const;
};

// Returns true only if, at some depths, the patches of some rows all lie in the padding.
bool reads_only_padding(const StridedOperands& operands, Range rows, Range depths);

}  // namespace ingot::kernels::cpu
