// Includes all the vector code. Each file in ../sets includes this once, and so compiles it for its instruction set.

// clang-format off
#include "kernels/cpu/vector/matmul_kernels.inc"
#include "kernels/cpu/vector/panels.inc"
#include "kernels/cpu/vector/results.inc"
#include "kernels/cpu/vector/winograd.inc"
#include "kernels/cpu/vector/window.inc"
#include "kernels/cpu/vector/embedding_bag.inc"
#include "kernels/cpu/vector/frame.inc"
#include "kernels/cpu/vector/registers.inc"
#include "kernels/cpu/vector/sweeps.inc"
#include "kernels/cpu/vector/depthwise.inc"
#include "kernels/cpu/vector/cache.inc"
#include "kernels/cpu/vector/attention.inc"
#include "kernels/cpu/vector/chains.inc"
#include "kernels/cpu/vector/transposes.inc"
#include "kernels/cpu/vector/moves.inc"
// clang-format on

const KernelSet kKernels = {kId,
                            kName,
                            kLanes,
                            kMatMulKernels,
                            write_cache,
                            pack_head,
                            attend,
                            kFloatTiles,
                            widen_panel,
                            {transform_images, transform_filters, transform_products},
                            slide,
                            convolve_box,
                            write_results,
                            add_rows,
                            write_slice,
                            convert_pairs,
                            filter_row,
                            kLoops.data(),
                            kSweepLoops.data(),
                            reduce_registers,
                            move_runs,
                            run_chain};
