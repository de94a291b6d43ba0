// Assembles the MatMulKernels of an instruction set, and includes the files that they need.

// clang-format off
#include "kernels/portable/host_dialect.inc"
#include "kernels/cpu/vector/rows.inc"
#include "kernels/cpu/vector/exponential.inc"
#include "kernels/cpu/vector/tiles.inc"
#include "kernels/cpu/vector/decoders.inc"
#include "kernels/cpu/vector/code_tiles.inc"
#include "kernels/cpu/vector/prologue.inc"
#include "kernels/cpu/vector/product.inc"
#include "kernels/cpu/vector/matmul.inc"
// clang-format on

constexpr MatMulKernels kMatMulKernels = {prepare_rows, multiply, kCodeTiles};
