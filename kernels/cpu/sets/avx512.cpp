// The CPU kernels for x86-64 with AVX-512. Only the int8 tiles need VNNI too.
#include <immintrin.h>

#include "kernels/cpu/kernel_set.hpp"

#define INGOT_VECTOR_REGISTER "v"
#define INGOT_DOT_TARGET "avx2,fma,f16c,avx512f,avx512bw,avx512vl,avx512vnni"

INGOT_BEGIN_TARGET("avx2,fma,f16c,avx512f,avx512bw,avx512vl")
namespace ingot::kernels::cpu::avx512 {

#include "kernels/cpu/sets/avx512.inc"

}  // namespace ingot::kernels::cpu::avx512
INGOT_END_TARGET
