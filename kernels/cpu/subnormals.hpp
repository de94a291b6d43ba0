// Keeps subnormal numbers from slowing the products. The tasks of matmuls and convolutions use it.
#pragma once

#include <cstdint>

namespace ingot::kernels::cpu {

// While one of these lives, its thread reads and writes subnormal f32 values as zero. Many x86 processors would take a
// hundred cycles over each, and trained weights do hold them. ARM cores take no longer, so nothing changes there.
class FlushedSubnormals {
 public:
  FlushedSubnormals(const FlushedSubnormals&) = delete;
  FlushedSubnormals& operator=(const FlushedSubnormals&) = delete;

#ifdef __x86_64__
  FlushedSubnormals() { __builtin_ia32_ldmxcsr(before_ | kFlushResults | kFlushOperands); }
  ~FlushedSubnormals() { __builtin_ia32_ldmxcsr(before_); }

 private:
  static constexpr uint32_t kFlushResults = 0x8000, kFlushOperands = 0x40;
  uint32_t before_ = __builtin_ia32_stmxcsr();
#else
  FlushedSubnormals() {}  // NOLINT(modernize-use-equals-default): a trivial one would count as an unused variable
#endif
};

}  // namespace ingot::kernels::cpu
