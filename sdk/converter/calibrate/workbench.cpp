#include "sdk/converter/calibrate/workbench.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/cpu/families.hpp"
#include "model_format/mapped_file.hpp"

namespace ingot::converter {

bool Workbench::run(const kernels::Step& step) {
  namespace cpu = kernels::cpu;
  static const cpu::KernelSet& kernels = *cpu::usable_kernel_sets().front();
  return std::visit(
      [&](const auto& family) {
        scratch_.resize(std::max<size_t>(scratch_.size(), cpu::scratch_bytes(family) + kTensorAlignment));
        std::byte* aligned = scratch_.data() + -reinterpret_cast<uintptr_t>(scratch_.data()) % kTensorAlignment;
        return cpu::run(family, {kernels, pool_, aligned});
      },
      step);
}

Result<std::shared_ptr<std::byte>> Workbench::spill(int64_t bytes) const {
  std::string name = concat(spill_beside_.substr(0, spill_beside_.rfind('/') + 1), ".ingot-spill-XXXXXX");
  const int descriptor = ::mkostemp(name.data(), O_CLOEXEC);
  void* memory = MAP_FAILED;
  if (descriptor >= 0) {
    ::unlink(name.c_str());
    // The blocks are taken now, since a full disk would later be a signal.
    errno = ::posix_fallocate(descriptor, 0, bytes);
    if (errno == 0) memory = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  }
  const Status failure = memory == MAP_FAILED ? system_error("write a working file beside", spill_beside_) : Status();
  if (descriptor >= 0) ::close(descriptor);
  INGOT_TRY(failure);
  return std::shared_ptr<std::byte>(static_cast<std::byte*>(memory),
                                    [bytes](std::byte* first) { ::munmap(first, bytes); });
}

}  // namespace ingot::converter
