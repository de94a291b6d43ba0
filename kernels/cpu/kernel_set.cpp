#include "kernels/cpu/kernel_set.hpp"

#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace ingot::kernels::cpu {

#ifdef __x86_64__
static const KernelSet& avx512_without_vnni() {
  static const KernelSet kKernels = [] {
    KernelSet set = avx512::kKernels;
    set.id = "avx512";
set.name = "AVX-512";
    set.prepare_rows = avx2::kKernels.prepare_rows;
    set.multiply = avx2::kKernels.multiply;
    return set;
  }();
  return kKernels;
}
#endif

std::vector<const KernelSet*> usable_kernel_sets() {
  std::vector<const KernelSet*> sets;
#if defined(__aarch64__)
  if ((::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) sets.push_back(&neon_dotprod::kKernels);
  sets.push_back(&neon::kKernels);
#else
#if defined(__x86_64__)
  // Every processor with AVX2 and FMA has F16C, which not every compiler can ask about.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
 if (__builtin_cpu_supports("avx512vnni")) sets.push_back(&avx512::kKernels);
 sets.push_back(&avx512_without_vnni());
 }
    sets.push_back(&avx2::kKernels);
  }
#endif
  sets.push_back(&baseline::kKernels);
#endif
  return sets;
}

}  // namespace ingot::kernels::cpu
