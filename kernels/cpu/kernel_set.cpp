#include "kernels/cpu/kernel_set.hpp"

#ifdef __aarch64__
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

namespace ingot::kernels::cpu {

[[maybe_unused]] static KernelSet with_matmul(KernelSet set, MatMulKernels matmul, std::string_view id,
                                              std::string_view name) {
  set.id = id;
  set.name = name;
  set.matmul = matmul;
  return set;
}

std::vector<const KernelSet*> usable_kernel_sets() {
  std::vector<const KernelSet*> sets;
#if defined(__aarch64__)
  if ((::getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) {
    static const KernelSet kWithMatrices =
        with_matmul(neon_dotprod::kKernels, neon_i8mm::kMatMul, "neon-i8mm", "NEON i8mm");
    if ((::getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0) sets.push_back(&kWithMatrices);
    sets.push_back(&neon_dotprod::kKernels);
  }
  sets.push_back(&neon::kKernels);
#else
#if defined(__x86_64__)
  // Every processor with AVX2 and FMA has F16C, which not every compiler can ask about.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
      if (__builtin_cpu_supports("avx512vnni")) sets.push_back(&avx512::kKernels);
      static const KernelSet kWithoutVnni = with_matmul(avx512::kKernels, avx2::kKernels.matmul, "avx512", "AVX-512");
      sets.push_back(&kWithoutVnni);
    }
    sets.push_back(&avx2::kKernels);
  }
#endif
  sets.push_back(&baseline::kKernels);
#endif
  return sets;
}

const TileKernels* usable_half_tiles() {
#if defined(__aarch64__)
  if ((::getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0) return &neon_halves::kTiles;
#endif
  return nullptr;
}

}  // namespace ingot::kernels::cpu
