#include "sdk/backends/cpu/cpu_device.hpp"

#include "kernels/cpu/families.hpp"
#include "sdk/backends/backends.hpp"
#include "sdk/backends/cpu/cores.hpp"
#include "sdk/backends/host/host_device.hpp"

namespace ingot::backends {
namespace {

namespace cpu = kernels::cpu;

static_assert(kMaxThreads <= cpu::ThreadPool::kMostThreads);

int default_threads() { return std::min(fast_core_count(allowed_processors()), kMaxThreads); }

DeviceInfo cpu_info(const cpu::KernelSet& kernels, int threads, bool in_halves = false) {
  return {"cpu", concat(kernels.name, in_halves ? " f16, " : ", ", threads, threads == 1 ? " thread" : " threads"),
          true, ""};
}

Result<const cpu::KernelSet*> kernels_for(std::string_view instructions) {
  std::string known;
  for (const cpu::KernelSet* set : cpu::usable_kernel_sets()) {
    if (instructions.empty() || set->id == instructions) return set;
    known += concat(known.empty() ? "" : ", ", set->id);
  }
  return error(Code::device_unavailable, "this processor has no instructions '", instructions, "'. It has ", known,
               ".");
}

// Leaves a step midway, so that no later part of it works on what was skipped.
struct Abandoned {};

// Holds the pool for one step. Between two tasks, it lends the pool to a run of a higher priority, or ends a step whose
// run is cancelled.
class Tenure final : public cpu::ThreadPool::Rival {
 public:
  Tenure(cpu::ThreadPool& pool, std::mutex& mutex, const Turn& turn) : pool_(pool), lock_(mutex), turn_(turn) {
    pool_.yield_to(this);
  }

  bool is_waiting() const override { return turn_.is_outranked() || turn_.is_cancelled(); }

  void give_way() override {
    if (turn_.is_cancelled()) throw Abandoned();
    lock_.unlock();
    turn_.wait();
    lock_.lock();
    pool_.yield_to(this);
  }

 private:
  cpu::ThreadPool& pool_;
  std::unique_lock<std::mutex> lock_;
  const Turn& turn_;
};

class CpuDevice : public HostDevice {
 public:
  CpuDevice(const cpu::KernelSet& kernels, const cpu::TileKernels* half_tiles, std::unique_ptr<cpu::ThreadPool> pool)
      : HostDevice(cpu_info(kernels, pool->threads(), half_tiles != nullptr)),
        kernels_(kernels),
        half_tiles_(half_tiles),
        pool_(std::move(pool)) {}

  bool sums_floats_in_halves() const override { return half_tiles_ != nullptr; }

  int64_t scratch_bytes(const kernels::Step& step) const override {
    return std::visit([](const auto& family) { return cpu::scratch_bytes(family); }, step);
  }

  int choices(const kernels::Step& step) const override {
    return std::holds_alternative<kernels::MatMulStep>(step) ? cpu::kChoices : 1;
  }

  std::string tuning_key() const override { return concat(info().name, " ", processor_model()); }

  bool execute(const kernels::Step& step, std::byte* scratch, const Turn& turn) override {
    Tenure tenure(*pool_, mutex_, turn);
    try {
      return std::visit(
          [&](const auto& family) {
            return cpu::run(family, {kernels_, *pool_, scratch, half_tiles_});
          },
          step);
    } catch (const Abandoned&) {
      return true;
    }
  }

 private:
  const cpu::KernelSet& kernels_;
  const cpu::TileKernels* half_tiles_;
  std::unique_ptr<cpu::ThreadPool> pool_;
  std::mutex mutex_;
};

}  // namespace

std::shared_ptr<Device> open_cpu(const cpu::KernelSet& kernels, int threads, bool f16_arithmetic) {
  return std::make_shared<CpuDevice>(kernels, f16_arithmetic ? cpu::usable_half_tiles() : nullptr,
                                     std::make_unique<cpu::ThreadPool>(threads));
}

const Backend kCpuBackend = {
    [] { return std::vector{cpu_info(*cpu::usable_kernel_sets().front(), default_threads())}; },
    [](int, const DeviceOptions& options) -> Result<std::shared_ptr<Device>> {
      INGOT_ASSIGN(const cpu::KernelSet* set, kernels_for(options.instructions));
      return open_cpu(*set, options.threads > 0 ? options.threads : default_threads(), options.f16_arithmetic);
    },
};

}  // namespace ingot::backends
