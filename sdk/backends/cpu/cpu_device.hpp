// The optimized CPU backend. The backend table opens it, and the converter uses it to evaluate constants.
#pragma once

#include "sdk/backends/device.hpp"

namespace ingot::kernels::cpu {
struct KernelSet;
}

namespace ingot::backends {

// Opens the CPU with a chosen instruction set, which the processor must support.
std::shared_ptr<Device> open_cpu(const kernels::cpu::KernelSet& kernels, int threads, bool f16_arithmetic = false);

}  // namespace ingot::backends
