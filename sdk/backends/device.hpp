// What a backend provides: it allocates, imports, copies, records and runs. Shapes are checked, and memory is planned,
// above it.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "kernels/step.hpp"
#include "sdk/backends/tuning.hpp"

namespace ingot::backends {

struct DeviceInfo {
  std::string id;  // "cpu", "vulkan:0"
  std::string name;
  bool available = true;
  std::string reason;         // why it can't be opened, or why "auto" passes over it
  bool driver_fails = false;  // in place of a backend's devices: it has a driver here, which won't start
};

enum class Memory {
  device,    // the host may have no pointer to it
  state,     // as `device`, but much of it may never be touched
  upload,    // the host writes it, between runs
  readback,  // the host reads it, between runs
};

constexpr bool is_for_host(Memory memory) { return memory == Memory::upload || memory == Memory::readback; }

struct RunReport {
  uint64_t dispatches = 0, submissions = 0;
  uint64_t device_nanoseconds = 0;  // by the device's own clock, where a backend reads one
  int faulty_step = -1;             // the first that met an index out of range; later steps may or may not have run
  bool repaired = false;            // a step met one, and was to warn of it and go on
};

// Steps made ready to run, at fixed shapes and in fixed places. It serves one thread at a time.
class Recording {
 public:
  virtual ~Recording() = default;

  // Runs the steps in order, and waits. Allocates nothing. Looks at `cancel` between bounded pieces of work.
  virtual Status run(const std::atomic<bool>& cancel, RunReport& report) = 0;
};

// Collectives by a vendor's library, in the device's own memory.
class DeviceLink {
 public:
  virtual ~DeviceLink() = default;

  // Follows the queue's work, and waits.
  virtual Status exchange(Exchange kind, const kernels::Region& input, const kernels::Region& output) = 0;
};

// How the ranks reach each other until they have a DeviceLink.
struct Meeting {
  int rank, ranks;
  int64_t timeout_ms;
  std::function<Status(const void* own, void* all, size_t bytes)> all_gather;
};

class Device;

// One executor's line of work. Where a device has streams, it is one, so executors don't wait for each other. It serves
// one thread at a time, and so do its recordings together.
class Queue {
 public:
  explicit Queue(Device& device) : device_(device) {}
  virtual ~Queue() = default;

  // As Device::record.
  virtual Result<std::unique_ptr<Recording>> record(std::vector<kernels::Step> steps, kernels::Region scratch);
  // Later work begins after one of the vendor's events.
  virtual Status order_after(void* event);

  // "NCCL" or "RCCL" if that is installed and suits the device, or else "".
  virtual const char* link_library() { return ""; }
  // All ranks call it at once, if all have one library. All get null if it refuses any, as when two share a GPU.
  virtual Result<std::unique_ptr<DeviceLink>> open_link(const Meeting& /*meeting*/) {
    return std::unique_ptr<DeviceLink>();
  }

 private:
  Device& device_;
};

// Any number of threads may use a device at once. It must outlive its buffers, queues and recordings.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceInfo& info() const = 0;

  // Zeroed, and aligned to kTensorAlignment.
  virtual Result<std::unique_ptr<kernels::Buffer>> allocate(int64_t bytes, Memory memory) = 0;

  // Read-only bytes that begin and end on a page, and outlive the buffer. They are used in place if the device can,
  // and then the buffer's `host` points at them. Otherwise they are copied.
  virtual Result<std::unique_ptr<kernels::Buffer>> import(std::span<const std::byte> bytes) = 0;

  // The working memory that a step needs. It doesn't shrink as the step's sizes grow.
  virtual int64_t scratch_bytes(const kernels::Step& step) const = 0;

  // How many ways it has to run a step; see kernels::choose. All take the same scratch.
  virtual int choices(const kernels::Step& /*step*/) const { return 1; }
  // Changes with whatever could change the best choice, or its meaning.
  virtual std::string tuning_key() const { return info().name; }
  Tuning& tuning() { return tuning_; }

  // Whether products of int8 codes may be rounded to f16.
  virtual bool has_f16_arithmetic() const { return false; }

  // All steps share `scratch`. The buffers and programs that they point to must outlive the recording.
  virtual Result<std::unique_ptr<Recording>> record(std::vector<kernels::Step> steps, kernels::Region scratch) = 0;

  // `stream` is the application's, or null.
  virtual Result<std::unique_ptr<Queue>> open_queue(void* stream) {
    if (stream != nullptr) return error(Code::unsupported, info().id, " takes no stream. CUDA and ROCm devices do.");
    return std::make_unique<Queue>(*this);
  }

 private:
  Tuning tuning_;
};

inline Result<std::unique_ptr<Recording>> Queue::record(std::vector<kernels::Step> steps, kernels::Region scratch) {
  return device_.record(std::move(steps), scratch);
}

inline Status Queue::order_after(void* /*event*/) {
  return error(Code::unsupported, device_.info().id, " has no events. CUDA and ROCm devices do.");
}

inline Status cancelled() { return error(Code::cancelled, "the run was cancelled"); }

}  // namespace ingot::backends
