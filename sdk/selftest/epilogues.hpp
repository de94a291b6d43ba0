// The epilogue programs that the matmul and convolution cases apply to a product.
#pragma once

#include <string>

#include "model_format/fused_program.hpp"

namespace ingot::selftest {

// Each epilogue is a function of the product p and the residual r, which is 0.25 if the step has none.
enum class Epilogue {
  none,
  relu,           // max(p + r, 0); without a residual, of p alone
  clip,           // as relu, to [-0.25, 0.5]
  relu_then_add,  // max(p, 0) + r
  gelu,           // gelu(p) + r
  silu,           // silu(p) + r
  gate,           // sigmoid(p) * r
  longest,        // every instruction and register that the format allows
  rounded,        // as relu, of min(max(nearest(p), -2), 1) / 2. It is for exact products, so kEpilogues leaves it out.
  hard_swish,     // p * min(max(p / 4 + 0.5, 0), 1), plus any residual
  of_one_code,    // as hard_swish, of min(max(nearest(p), -100), 155) / 32. It is for exact products too.
  of_a_quotient,  // as of_one_code, with min(max(nearest(p / 2) + 27, -128), 127) as the number that is divided by 32
  tanh_gelu,      // gelu(p) by its approximation with tanh, plus any residual
};

constexpr Epilogue kEpilogues[] = {Epilogue::relu, Epilogue::clip, Epilogue::relu_then_add, Epilogue::gelu,
                                   Epilogue::silu, Epilogue::gate, Epilogue::longest};

// What a gated matmul makes of its products g and u. The result takes the place of p above.
enum class Gating {
  none,
  swiglu,  // silu(g) * u, which every backend has compiled
  geglu,   // gelu(g) * u, which is a hot formula
  glu,     // sigmoid(g) * u, which is interpreted
};

// Returns the words that end the name of a case with this epilogue.
std::string suffix_of(Epilogue epilogue);

FusedProgram program_of(Epilogue epilogue, bool has_residual, Gating gating = Gating::none);

// A bound on a result's error, from that of its product and the most that the product can be. No residual is above 1.
double error_after(Epilogue epilogue, double product_error, double product_size);

}  // namespace ingot::selftest
