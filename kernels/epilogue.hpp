// The commonest epilogues, which kernels do without an interpreter.
#pragma once

#include <cmath>
#include <optional>

#include "model_format/fused_program.hpp"

namespace ingot::kernels {

// min(max(product + residual, low), high), which keeps NaN. The residual counts if there is one.
struct Clamp {
  float low = -INFINITY, high = INFINITY;
};

// No epilogue is one too.
std::optional<Clamp> as_clamp(const FusedProgram* epilogue, bool has_residual);

}  // namespace ingot::kernels
