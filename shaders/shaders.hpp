// The kernels as SPIR-V, built by glslang and embedded.
#pragma once

#include <vector>

#include "kernels/dispatch/dispatch.hpp"

namespace ingot::shaders {

// The best build of a kernel that the limits allow. Bindings 0 to 6 are its operands, 7 is the error word, and 8 is a
// uniform buffer of a Launch and then the parameters. Specialization constant i is word i of the variant.
std::vector<uint32_t> spirv_for(kernels::dispatch::Kernel kernel, const kernels::dispatch::Limits& limits);

}  // namespace ingot::shaders
