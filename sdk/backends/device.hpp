// The interface that every backend implements, and that the runtime calls. A device allocates, imports, copies, records
// and runs. The runtime checks shapes and plans memory before it does.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "kernels/step.hpp"
#include "sdk/backends/fast_paths.hpp"
#include "sdk/backends/log.hpp"
#include "sdk/backends/tuning.hpp"
#include "sdk/backends/turns.hpp"

namespace ingot::backends {

struct DeviceInfo {
  std::string id;  // "cpu", "vulkan:0"
  std::string name;
  bool available = true;
  std::string reason;         // why it can't be opened, or why "auto" passes over it
  bool driver_fails = false;  // in place of a backend's devices: it has a driver here, which won't start
  std::string driver = {};    // the name and version of a GPU's driver
  bool is_software = false;   // a GPU in name only, whose driver runs the kernels on the CPU
};

enum class Memory {
  device,    // the host may have no pointer to it
  upload,    // the host writes it, between runs
  readback,  // the host reads it, between runs
};

constexpr bool is_for_host(Memory memory) { return memory == Memory::upload || memory == Memory::readback; }

// Memory that the application owns. ingot.h says what the fields are.
struct ForeignMemory {
  ingot_memory_kind kind;
  std::byte* pointer = nullptr;
  int descriptor = -1;
  int64_t bytes = 0;
  uint32_t vulkan_memory_type = 0;
  bool read_only = false;
};

// A buffer begins on kTensorAlignment, so it may begin before the application's bytes do.
struct Adopted {
  std::unique_ptr<kernels::Buffer> buffer;
  int64_t start = 0;
};

struct ImportOptions {
  bool must_copy = false;
  // Called with each piece of a copy as soon as the device has it, so that the caller can let its pages go.
  std::function<void(std::span<const std::byte>)> on_copied = [](std::span<const std::byte>) {};
};

struct RunReport {
  uint64_t dispatches = 0, submissions = 0;
  uint64_t device_nanoseconds = 0;  // by the device's own clock, where a backend reads one
  int faulty_step = -1;             // the first that met an index out of range; later steps may or may not have run
  bool repaired = false;            // a step met one, and was to warn of it and go on
  // These describe the submissions that had the GPU to themselves.
  std::chrono::nanoseconds longest_submission{};
  int64_t costliest_submission = 0;

  void count_submission(std::chrono::nanoseconds time, int64_t cost, bool was_alone = true) {
    ++submissions;
    if (!was_alone) return;
    longest_submission = std::max(longest_submission, time);
    costliest_submission = std::max(costliest_submission, cost);
  }
};

// Steps made ready to run, at fixed shapes and in fixed places. It serves one thread at a time.
class Recording {
 public:
  virtual ~Recording() = default;

  // Runs the steps in order, and waits. Allocates nothing. Waits for its turn between bounded pieces of work.
  virtual Status run(const Turn& turn, RunReport& report) = 0;
};

// Collectives by a vendor's library, in the device's own memory.
class DeviceLink {
 public:
  virtual ~DeviceLink() = default;

  // Follows the queue's work, and waits.
  virtual Status exchange(Exchange kind, const kernels::Region& input, const kernels::Region& output) = 0;
};

// The means by which ranks reach each other until they have a DeviceLink.
struct Meeting {
  int rank, ranks;
  int64_t timeout_ms;
  std::function<Status(const void* own, void* all, size_t bytes)> all_gather;
};

// The two regions have the same length, which is a multiple of 4, and don't overlap.
struct Copy {
  kernels::Region from, to;
};

class Device;

constexpr int64_t kAnyCost = INT64_MAX;

// One executor's ordered line of work. On a device that has streams, a queue is a stream, so executors don't wait for
// each other. A queue and its recordings may be used by one thread at a time.
class Queue {
 public:
  explicit Queue(Device& device) : device_(device) {}
  virtual ~Queue() = default;

  // Records as Device::record() does, but keeps each submission's cost within `submission_cost`, as far as the steps
  // can be cut.
  virtual Result<std::unique_ptr<Recording>> record(std::vector<kernels::Step> steps, kernels::Region scratch,
                                                    int64_t submission_cost);
  // Copies within the device's memory, after the queue's earlier work, and waits. It allocates nothing.
  virtual Status copy(std::span<const Copy> copies);
  // Makes later work wait for an event of the vendor's API.
  virtual Status order_after(void* event);

  // Returns "NCCL" or "RCCL" if that library is installed and suits the device, or else "".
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

  // The memory is zeroed, and aligned to kTensorAlignment.
  virtual Result<std::unique_ptr<kernels::Buffer>> allocate(int64_t bytes, Memory memory) = 0;

  // Read-only bytes that begin and end on kTensorAlignment, and outlive the buffer. They are used in place if the
  // device can, and then the buffer's `host` points at them. Otherwise they are copied.
  virtual Result<std::unique_ptr<kernels::Buffer>> import(std::span<const std::byte> bytes,
                                                          const ImportOptions& options = {}) = 0;

  // Its kernels read any host memory, through a Buffer whose `host` may change between runs.
  virtual bool is_host() const { return false; }
  virtual bool takes(ingot_memory_kind /*kind*/) const { return false; }
  // Wraps the application's memory without copying it. The memory must be of a kind that the device takes.
  virtual Result<Adopted> adopt(const ForeignMemory& /*memory*/) { return error(Code::internal, "it takes no memory"); }

  // About how much more could be allocated now; 0 if that can't be told.
  virtual int64_t available_bytes() const { return 0; }

  // The multiply-adds of an estimated tenth of a second, or 0 if work isn't cut into submissions.
  virtual int64_t submission_cost() const { return 0; }
  Turns& turns() { return turns_; }
  Log& log() { return log_; }

  // The working memory that a step needs. It doesn't shrink as the step's sizes grow.
  virtual int64_t scratch_bytes(const kernels::Step& step) const = 0;

  // Returns how many kernel variants the device has for a step; see kernels::choose. They all need the same scratch.
  virtual int choices(const kernels::Step& /*step*/) const { return 1; }
  // Changes with whatever could change the best choice, or its meaning.
  virtual std::string tuning_key() const { return info().name; }
  Tuning& tuning() { return tuning_; }

  // The device check uses these: the fast paths that a GPU offers, and a checksum of the kernels that it runs.
  virtual FastPaths fast_paths() const { return {}; }
  virtual uint64_t code_checksum() const { return 0; }
  // Makes later work keep to these, of the paths that it offers. Only the check calls it, with no queue open.
  virtual void use_only(FastPaths /*paths*/) {}

  // Returns whether products of int8 codes may be rounded to f16.
  virtual bool rounds_codes() const { return false; }
  // Returns whether the f32 operands of matrix products and attention may be rounded to f16.
  virtual bool rounds_floats() const { return false; }
  // Says whether matmuls and convolutions of more than 4 rows of floats may round their operands to f16, and sum them
  // in f16 too, 16 terms at a time.
  virtual bool sums_floats_in_halves() const { return false; }
  // These two say where activations may be stored as f16. kernels/dispatch/dispatch.hpp explains them.
  virtual bool stores_halves() const { return false; }
  virtual std::optional<int64_t> least_rows_of_halves(const kernels::MatMulStep& /*step*/) const {
    return std::nullopt;
  }

  // All steps share `scratch`. The buffers and programs that they point to must outlive the recording.
  virtual Result<std::unique_ptr<Recording>> record(std::vector<kernels::Step> steps, kernels::Region scratch) = 0;

  // `stream` is the application's, or null.
  virtual Result<std::unique_ptr<Queue>> open_queue(void* stream) {
    if (stream != nullptr) return error(Code::unsupported, info().id, " takes no stream. CUDA and ROCm devices do.");
    return std::make_unique<Queue>(*this);
  }

 private:
  Tuning tuning_;
  Turns turns_;
  Log log_;
};

inline Result<std::unique_ptr<Recording>> Queue::record(std::vector<kernels::Step> steps, kernels::Region scratch,
                                                        int64_t /*submission_cost*/) {
  return device_.record(std::move(steps), scratch);
}

inline Status Queue::copy(std::span<const Copy> copies) {
  if (!device_.is_host()) return error(Code::unsupported, device_.info().id, " can't copy");
  for (const auto& [from, to] : copies) std::copy_n(from.as<std::byte>(), from.bytes, to.as<std::byte>());
  return {};
}

inline Status Queue::order_after(void* /*event*/) {
  return error(Code::unsupported, device_.info().id, " has no events. CUDA and ROCm devices do.");
}

}  // namespace ingot::backends
