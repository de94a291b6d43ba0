// Keeps subnormal numbers from slowing the products. The tasks of matmuls and convolutions use it.
#pragma once

#include <cstdint>

namespace ingot::kernels::cpu {

// While one of these lives, its thread reads and writes subnormal f32 values as zero or, given false, as they are. Many
// x86 processors would take a hundred cycles over each, and trained weights do hold them. ARM cores take no longer, so
// nothing changes there.
class FlushedSubnormals {
 public:
  FlushedSubnormals(const FlushedSubnormals&) = delete;
  FlushedSubnormals& operator=(const FlushedSubnormals&) = delete;

#ifdef __x86_64__
  explicit FlushedSubnormals(bool flushes = true) {
    __builtin_ia32_ldmxcsr(flushes ? before_ | kFlush : before_ & ~kFlush);
  }
  ~FlushedSubnormals() { __builtin_ia32_ldmxcsr(before_); }

 private:
  static constexpr uint32_t kFlush = 0x8040;  // These bits of MXCSR are for results and for operands.
  uint32_t before_ = __builtin_ia32_stmxcsr();
#else
  explicit FlushedSubnormals(bool /*flushes*/ = true) {}
#endif
};

}  // namespace ingot::kernels::cpu
