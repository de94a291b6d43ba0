// One thread's buffers and state for running a model: binds shapes, records, and replays.
#pragma once

#include <array>
#include <atomic>

#include "sdk/runtime/link.hpp"
#include "sdk/runtime/memory_plan.hpp"
#include "sdk/runtime/model.hpp"

namespace ingot::runtime {

struct ExecutorOptions {
  void* stream = nullptr;         // the application's, on CUDA or ROCm
  bool time_steps = false;        // each step then runs, and is waited for, on its own
  bool keep_temporaries = false;  // for tensors()
  std::optional<ingot_communicator> communicator = {};
  int64_t timeout_ms = 60000;
};

// ingot.h holds the contracts of these calls.
class Executor {
 public:
  static Result<std::unique_ptr<Executor>> create(Model& model, const std::shared_ptr<backends::Device>& device,
                                                  std::span<const Bound> bounds, const ExecutorOptions& options = {});

  Result<int64_t> bound(std::string_view dimension) const;
  Status set_input(std::string_view name, ElementType type, std::span<const int64_t> shape, const void* data);
  Status set_dimension(std::string_view name, int64_t value);

  Status order_after(void* event) { return queue_->order_after(event); }
  Status run();
  Status tune(size_t& timed);  // adds to it
  void cancel() { cancel_.store(true, std::memory_order_relaxed); }

  // The output's place in the program's list of outputs.
  Result<size_t> find_output(std::string_view name) const;
  Result<const kernels::BoundTensor*> output(size_t index) const;
  // Every tensor of the last run, by id. The host can read a temporary only if they are kept.
  Result<kernels::Binding> tensors() const;

  const format::Schedule& schedule() const { return weights_->file->schedule(weights_->rank); }
  const char* transport() const { return link_ ? link_->transport() : ""; }
  uint64_t sent_bytes() const { return sent_bytes_; }
  const MemoryPlan& plan() const { return plan_; }
  const backends::RunReport& report() const { return report_; }
  const std::string& warning() const { return warning_; }
  // Of each step in the last run, if they are timed.
  std::span<const uint64_t> step_nanoseconds() const { return step_nanoseconds_; }

 private:
  struct Input {
    bool set = false, takes_i32 = false;
    std::array<int64_t, kMaxRank> shape{};
    uint64_t digest = 0;  // if there are other ranks
  };

  // A segment's work for one set of dimensions.
  struct Recorded {
    std::vector<int64_t> dimensions;
    std::vector<kernels::BoundTensor> outputs;  // if it is the last
    std::unique_ptr<backends::Recording> recording;
    BoundExchange exchange;  // if one follows
    uint64_t last_used = 0;
  };

  // Steps that run together. A segment ends where a dimension is counted, and what follows is bound once it is known.
  // It also ends in front of a collective.
  struct Segment {
    size_t first = 0, end = 0;
    std::vector<size_t> counted;  // dimensions
    bool exchanges = false;       // by the step at `end`
    std::array<Recorded, 8> recorded;
  };

  Status prepare(Model& model, const std::shared_ptr<backends::Device>& device, int rank, std::span<const Bound> bounds,
                 const ExecutorOptions& options);
  kernels::Region region(const MemoryPlan::Place& place, int64_t bytes) const;
  Result<size_t> find(const std::vector<format::TensorId>& list, std::string_view kind, std::string_view name) const;
  Status check_dimension(size_t index, int64_t value) const;
  Status take_dimensions_from_inputs();
  void cut_into_segments(bool at_every_step);
  Result<kernels::Binding> bind() const;
  Result<std::vector<kernels::Step>> steps_of(const Segment& segment, const kernels::Binding& binding) const;
  Result<Recorded> record(const Segment& segment) const;
  Result<const Recorded*> recorded(Segment& segment);
  Status run(const Segment& segment, const Recorded& work);
  Status exchange(const Segment& segment, const Recorded& work);
  Status begin_run();
  Status agree(Segment& next, Status own, const char* difference);
  Status take_counts(const Segment& segment);
  Result<std::string> explain(size_t index) const;  // what was bad in a step's data, if that can be told

  std::shared_ptr<const Weights> weights_;  // first, so that the device outlives the rest
  std::unique_ptr<backends::Queue> queue_;
  std::unique_ptr<Link> link_;  // if there are other ranks
  std::vector<int64_t> bounds_, dimensions_;
  std::vector<bool> sizes_state_;    // by dimension
  std::vector<int32_t> decided_by_;  // by dimension: the first input that has it, or -1
  MemoryPlan plan_;
  std::vector<std::unique_ptr<kernels::Buffer>> buffers_;
  std::vector<Input> inputs_;
  std::vector<Segment> segments_;
  std::vector<uint64_t> step_nanoseconds_;
  const Recorded* finished_ = nullptr;  // the last run, if it succeeded
  uint64_t runs_ = 0, sent_bytes_ = 0;
  backends::RunReport report_;
  std::string warning_;
  std::atomic<bool> cancel_ = false;
};

}  // namespace ingot::runtime
