#include "sdk/runtime/executor.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>

#include "sdk/runtime/conditions.hpp"
#include "sdk/runtime/lookups.hpp"
#include "sdk/runtime/tuner.hpp"

namespace ingot::runtime {
namespace {

// Calls visit(axis, dimension) for each axis of a tensor that is a named dimension.
template <class Visit>
void for_each_named_axis(const format::Schedule& schedule, const format::Tensor& tensor, Visit visit) {
  for (size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const Size& size = schedule.sizes[tensor.shape[axis]];
    if (size.op == SizeOp::dimension) visit(axis, static_cast<size_t>(size.a));
  }
}

// "i32 [tokens, 4]"
std::string declared_form(const format::Schedule& schedule, const format::Tensor& input) {
  std::string axes;
  for (const SizeId id : input.shape) {
    const Size& size = schedule.sizes[id];
    axes += concat(axes.empty() ? "" : ", ",
                   size.op == SizeOp::dimension ? schedule.dimensions[size.a].name : concat(size.a));
  }
  return concat(name_of(input.type), " [", axes, "]");
}

Status outgrown() { return error(Code::bad_model, "it needs more memory at these sizes than at its bounds"); }
Status wrong_ranks(const format::ModelFile& file, int ranks) {
  if (file.ranks() == 1)
    return error(Code::invalid_argument, file.path(), " is not sharded, and is given ", ranks,
                 " ranks. Convert it with --shards ", ranks, ".");
  return error(Code::invalid_argument, file.path(), " is sharded over ", file.ranks(), " ranks, and is given ", ranks,
               ". Name a device for each, as in cpu,cpu, or start `mpirun -n ", file.ranks(), "`.");
}

Status no_output() { return error(Code::invalid_argument, "there is no output until a run succeeds"); }

}  // namespace

Result<std::unique_ptr<Executor>> Executor::create(Model& model, const std::shared_ptr<backends::Device>& device,
                                                   std::span<const Bound> bounds, const ExecutorOptions& options) {
  const format::ModelFile& file = model.file();
  const int ranks = options.communicator ? options.communicator->ranks : 1,
            rank = ranks > 1 ? options.communicator->rank : 0;
  auto executor = std::make_unique<Executor>();
  INGOT_ASSIGN(executor->queue_, device->open_queue(options.stream));
  if (ranks > 1) {
    INGOT_ASSIGN(executor->link_, Link::open(*options.communicator, file, *executor->queue_, options.timeout_ms));
  }
  if (ranks != file.ranks()) return wrong_ranks(file, ranks);
  Status prepared = executor->prepare(model, device, rank, bounds, options);
  INGOT_TRY(ranks > 1 ? executor->link_->agree(std::move(prepared)) : std::move(prepared));
  return executor;
}

Status Executor::prepare(Model& model, const std::shared_ptr<backends::Device>& device, int rank,
                         std::span<const Bound> bounds, const ExecutorOptions& options) {
  const format::Schedule& schedule = model.file().schedule(rank);
  INGOT_ASSIGN(bounds_, resolve_bounds(schedule, bounds));
  INGOT_ASSIGN(plan_, plan_memory(schedule, bounds_, *device, options.keep_temporaries, link_ && link_->is_on_device())
                          .at(model.file().path()));
  INGOT_ASSIGN(weights_, model.weights_on(device, rank));
  for (const MemoryPlan::Allocation& allocation : plan_.allocations) {
    INGOT_ASSIGN(auto buffer,
                 device->allocate(allocation.bytes, allocation.memory)
                     .at("at these bounds, an executor needs ", plan_.total_bytes, " bytes beside the weights"));
    buffers_.push_back(std::move(buffer));
  }

  dimensions_ = bounds_;
  sizes_state_.resize(schedule.dimensions.size());
  decided_by_.resize(schedule.dimensions.size(), -1);
  inputs_.resize(schedule.program.inputs.size());
  for (const format::Tensor& tensor : schedule.tensors) {
    if (tensor.role != format::Role::state) continue;
    for_each_named_axis(schedule, tensor, [&](size_t, size_t dimension) { sizes_state_[dimension] = true; });
  }
  std::vector<bool> lookup_integers = find_lookup_integers(schedule);
  if (link_ && std::count(lookup_integers.begin(), lookup_integers.end(), true) > 0)
    lookup_integers.assign(lookup_integers.size(), true);  // a rank's lookups see the inputs only through masks
  for (auto input = static_cast<int32_t>(inputs_.size()); input-- > 0;) {
    const format::TensorId id = schedule.program.inputs[input];
    inputs_[input].takes_i32 = lookup_integers[id] && schedule.tensors[id].type == ElementType::i64;
    for_each_named_axis(schedule, schedule.tensors[id],
                        [&](size_t, size_t dimension) { decided_by_[dimension] = input; });
  }
  cut_into_segments(options.time_steps);
  if (options.time_steps) step_nanoseconds_.resize(schedule.program.steps.size());
  return {};
}

void Executor::cut_into_segments(bool at_every_step) {
  const std::vector<format::Step>& steps = schedule().program.steps;
  segments_.emplace_back();
  for (size_t step = 0; step < steps.size(); ++step) {
    Segment& segment = segments_.back();
    segment.exchanges = std::holds_alternative<format::Collective>(steps[step].kernel);
    if (!segment.exchanges) segment.end = step + 1;
    for (const format::TensorId id : accesses_of(steps[step]).writes) {
      for (size_t index = 0; index < dimensions_.size(); ++index) {
        if (schedule().dimensions[index].count == id) segment.counted.push_back(index);
      }
    }
    if (at_every_step || segment.exchanges || !segment.counted.empty()) segments_.push_back({step + 1, step + 1});
  }
}

kernels::Region Executor::region(const MemoryPlan::Place& place, int64_t bytes) const {
  return {buffers_[place.allocation].get(), place.offset, bytes};
}

Result<size_t> Executor::find(const std::vector<format::TensorId>& list, std::string_view kind,
                              std::string_view name) const {
  for (size_t index = 0; index < list.size(); ++index) {
    if (schedule().tensors[list[index]].name == name) return index;
  }
  std::string known;
  for (const format::TensorId id : list) known += concat(known.empty() ? "" : ", ", schedule().tensors[id].name);
  return error(Code::not_found, "the model has no ", kind, " '", name, "'. It has ", known.empty() ? "none" : known,
               ".");
}

Result<int64_t> Executor::bound(std::string_view dimension) const {
  INGOT_ASSIGN(const size_t index, find_dimension(schedule(), dimension));
  if (schedule().dimensions[index].is_counted())
    return error(Code::invalid_argument, "'", dimension, "' is counted by a run, and has no bound");
  return bounds_[index];
}

Status Executor::check_dimension(size_t index, int64_t value) const {
  const Dimension& dimension = schedule().dimensions[index];
  const int64_t min = sizes_state_[index] ? bounds_[index] : dimension.min;
  if (value >= min && value <= bounds_[index]) return {};
  return error(Code::out_of_range, "'", dimension.name, "' is ", value, ", and this executor takes ", min, " to ",
               bounds_[index]);
}

Status Executor::set_input(std::string_view name, ElementType type, std::span<const int64_t> shape, const void* data) {
  INGOT_ASSIGN(const size_t index, find(schedule().program.inputs, "input", name));
  const format::TensorId id = schedule().program.inputs[index];
  const format::Tensor& tensor = schedule().tensors[id];
  const bool widens = type == ElementType::i32 && inputs_[index].takes_i32;
  bool matches = (type == tensor.type || widens) && shape.size() == tensor.shape.size();
  for (size_t axis = 0; matches && axis < shape.size(); ++axis) {
    const Size& size = schedule().sizes[tensor.shape[axis]];
    if (size.op == SizeOp::dimension) INGOT_TRY(check_dimension(size.a, shape[axis]).at("input '", name, "'"));
    matches = size.op == SizeOp::dimension || size.a == shape[axis];
  }
  if (!matches) {
    return error(Code::invalid_argument, "input '", name, "' is ", name_of(type), " ", shape_text(shape),
                 ", and the model takes ", declared_form(schedule(), tensor));
  }
  INGOT_ASSIGN(const int64_t bytes, tensor_bytes(type, Layout::row_major, shape));
  if (bytes > 0 && data == nullptr) return error(Code::invalid_argument, "input '", name, "' has no data");
  const kernels::Region place = region(plan_.tensors[id], bytes);
  if (widens) std::copy_n(static_cast<const int32_t*>(data), bytes / 4, place.as<int64_t>());
  if (!widens && bytes > 0) std::memcpy(place.as<std::byte>(), data, bytes);
  std::copy(shape.begin(), shape.end(), inputs_[index].shape.begin());
  if (link_) {
    format::Checksum digest;
    digest.add({place.as<std::byte>(), static_cast<size_t>(widens ? 2 * bytes : bytes)});
    inputs_[index].digest = digest.value();
  }
  inputs_[index].set = true;
  return {};
}

Status Executor::set_dimension(std::string_view name, int64_t value) {
  INGOT_ASSIGN(const size_t index, find_dimension(schedule(), name));
  if (schedule().dimensions[index].is_counted())
    return error(Code::invalid_argument, "'", name, "' is counted by a run");
  if (decided_by_[index] >= 0) return error(Code::invalid_argument, "'", name, "' is decided by the shape of an input");
  INGOT_TRY(check_dimension(index, value));
  dimensions_[index] = value;
  return {};
}

Status Executor::take_dimensions_from_inputs() {
  const auto tensor_of = [&](size_t input) -> const format::Tensor& {
    return schedule().tensors[schedule().program.inputs[input]];
  };
  Status status;
  for (size_t input = 0; input < inputs_.size() && status.ok(); ++input) {
    const format::Tensor& tensor = tensor_of(input);
    if (!inputs_[input].set) {
      return error(Code::invalid_argument, "input '", tensor.name, "' is not set. The model takes ",
                   declared_form(schedule(), tensor), ".");
    }
    for_each_named_axis(schedule(), tensor, [&](size_t axis, size_t dimension) {
      if (static_cast<size_t>(decided_by_[dimension]) == input) dimensions_[dimension] = inputs_[input].shape[axis];
    });
    for_each_named_axis(schedule(), tensor, [&](size_t axis, size_t dimension) {
      if (inputs_[input].shape[axis] == dimensions_[dimension]) return;
      status = error(Code::invalid_argument, "'", schedule().dimensions[dimension].name, "' is ",
                     dimensions_[dimension], " in input '", tensor_of(decided_by_[dimension]).name, "', and ",
                     inputs_[input].shape[axis], " in input '", tensor.name, "'");
    });
  }
  return status;
}

Result<kernels::Binding> Executor::bind() const {
  INGOT_TRY(check_conditions(schedule(), dimensions_));
  INGOT_ASSIGN(kernels::Binding binding, kernels::Binding::of(schedule(), dimensions_));
  for (size_t id = 0; id < binding.tensors.size(); ++id) {
    const format::Tensor& tensor = schedule().tensors[id];
    kernels::Region& place = binding.tensors[id].region;
    if (tensor.role == format::Role::weight) {
      place = {weights_->segments[tensor.segment].get(), static_cast<int64_t>(tensor.offset), place.bytes};
    } else {
      if (place.bytes > plan_.tensors[id].capacity) return outgrown();
      place = region(plan_.tensors[id], place.bytes);
    }
  }
  return binding;
}

Result<std::vector<kernels::Step>> Executor::steps_of(const Segment& segment, const kernels::Binding& binding) const {
  INGOT_ASSIGN(auto steps,
               kernels::bind_steps(
                   std::span(schedule().program.steps).subspan(segment.first, segment.end - segment.first), binding));
  for (const kernels::Step& step : steps) {
    if (weights_->device->scratch_bytes(step) > plan_.scratch.capacity) return outgrown();
  }
  return steps;
}

Result<Executor::Recorded> Executor::record(const Segment& segment) const {
  INGOT_ASSIGN(const kernels::Binding binding, bind());
  INGOT_ASSIGN(auto steps, steps_of(segment, binding));
  apply_tuning(steps, *weights_->device);
  Recorded recorded{.dimensions = dimensions_};
  for (const format::TensorId id : schedule().program.outputs) {
    if (&segment == &segments_.back()) recorded.outputs.push_back(binding.tensors[id]);
  }
  if (segment.exchanges) {
    const format::Step& step = schedule().program.steps[segment.end];
    INGOT_ASSIGN(recorded.exchange,
                 BoundExchange::of(std::get<format::Collective>(step.kernel), binding, weights_->file->ranks())
                     .at("step '", step.name, "'"));
  }
  INGOT_ASSIGN(recorded.recording, queue_->record(std::move(steps), region(plan_.scratch, plan_.scratch.capacity)));
  return recorded;
}

Result<const Executor::Recorded*> Executor::recorded(Segment& segment) {
  auto& kept = segment.recorded;
  auto* work = std::find_if(kept.begin(), kept.end(),
                            [&](const Recorded& r) { return r.recording && r.dimensions == dimensions_; });
  if (work == kept.end()) {
    work = std::min_element(kept.begin(), kept.end(),
                            [](const Recorded& a, const Recorded& b) { return a.last_used < b.last_used; });
    INGOT_ASSIGN(*work, record(segment).at(weights_->file->path()));
  }
  work->last_used = runs_;
  return work;
}

Status Executor::run(const Segment& segment, const Recorded& work) {
  backends::RunReport part;
  const auto begun = std::chrono::steady_clock::now();
  const Status status = work.recording->run(cancel_, part);
  const std::chrono::nanoseconds elapsed = std::chrono::steady_clock::now() - begun;
  if (segment.first < step_nanoseconds_.size())
    step_nanoseconds_[segment.first] = part.device_nanoseconds > 0 ? part.device_nanoseconds : elapsed.count();
  report_.dispatches += part.dispatches;
  report_.submissions += part.submissions;
  report_.device_nanoseconds += part.device_nanoseconds;
  INGOT_TRY(status);
  if (part.faulty_step >= 0) {
    INGOT_ASSIGN(const std::string fault, explain(segment.first + part.faulty_step));
    return error(Code::out_of_range,
                 fault.empty() ? concat("step '", schedule().program.steps[segment.first + part.faulty_step].name,
                                        "': an index or an integer in its data is out of range")
                               : fault);
  }
  for (size_t step = segment.first; part.repaired && warning_.empty() && step < segment.end; ++step) {
    INGOT_ASSIGN(warning_, explain(step));
  }
  return {};
}

Status Executor::exchange(const Segment& segment, const Recorded& work) {
  const auto begun = std::chrono::steady_clock::now();
  INGOT_TRY(link_->exchange(work.exchange, sent_bytes_));
  if (!step_nanoseconds_.empty())
    step_nanoseconds_[segment.end] = std::chrono::nanoseconds(std::chrono::steady_clock::now() - begun).count();
  return {};
}

Result<std::string> Executor::explain(size_t index) const {
  const format::Step& step = schedule().program.steps[index];
  if (!std::holds_alternative<format::EmbeddingBag>(step.kernel)) return std::string();
  INGOT_ASSIGN(kernels::Binding binding, bind());
  return explain_lookups(step, std::move(binding), *weights_->file);
}

Status Executor::begin_run() {
  cancel_.store(false, std::memory_order_relaxed);
  finished_ = nullptr;
  report_ = {};
  sent_bytes_ = 0;
  warning_.clear();
  ++runs_;
  Status status = take_dimensions_from_inputs();
  for (const Segment& segment : segments_) {
    for (const size_t index : segment.counted) dimensions_[index] = kUncounted;
  }
  if (!link_) return status;
  return agree(segments_[0], std::move(status), "were given different inputs");
}

// Recording the next segment checks the sizes, which is better done while the ranks can still stop together.
Status Executor::agree(Segment& next, Status own, const char* difference) {
  uint64_t digest = 0;
  const auto add = [&](uint64_t word) { digest = (digest ^ word) * 0x9e3779b97f4a7c15 + (digest >> 32); };
  for (const int64_t value : dimensions_) add(value);
  for (const Input& input : inputs_) add(input.digest);
  if (own.ok()) own = recorded(next).status();
  return link_->agree(std::move(own), digest, difference);
}

Status Executor::take_counts(const Segment& segment) {
  for (const size_t index : segment.counted) {
    const Dimension& dimension = schedule().dimensions[index];
    dimensions_[index] = *region(plan_.tensors[dimension.count], 4).as<int32_t>();
    if (dimensions_[index] < 0)
      return error(Code::out_of_range, "'", dimension.name, "' was counted as ", dimensions_[index]);
  }
  return {};
}

// A rank that meets a fault does no more work, and still takes part in the collectives. So the ranks stay in step, and
// learn of the fault when they next agree.
Status Executor::run() {
  INGOT_TRY(begin_run());
  const Recorded* work = nullptr;
  Status fault;
  for (Segment& segment : segments_) {
    const Result<const Recorded*> found = recorded(segment);
    if (!found.ok() && link_) link_->fall_out_of_step();
    if (!found.ok()) return fault.ok() ? found.status() : fault;
    work = *found;
    if (fault.ok()) fault = run(segment, *work);
    if (fault.ok()) fault = take_counts(segment);
    if (!link_ && !fault.ok()) return fault;
    if (segment.exchanges) INGOT_TRY(exchange(segment, *work));
    if (link_ && !segment.counted.empty())  // it is never the last
      INGOT_TRY(agree((&segment)[1], fault, "counted different sizes, as unlike devices can when they round"));
  }
  INGOT_TRY(link_ ? link_->agree(std::move(fault)) : Status());
  finished_ = work;
  return {};
}

Status Executor::tune(size_t& timed) {
  if (finished_ == nullptr)
    return error(Code::invalid_argument, "tuning takes its sizes from the last run, and none has succeeded");
  cancel_.store(false, std::memory_order_relaxed);
  INGOT_ASSIGN(const kernels::Binding binding, bind());
  std::vector<kernels::Step> steps;
  for (Segment& segment : segments_) {
    INGOT_ASSIGN(const auto own, steps_of(segment, binding));
    steps.insert(steps.end(), own.begin(), own.end());
    for (Recorded& work : segment.recorded) work.recording.reset();  // the next runs record the winners
  }
  return runtime::tune(steps, *weights_->device, *queue_, region(plan_.scratch, plan_.scratch.capacity), cancel_,
                       timed);
}

Result<kernels::Binding> Executor::tensors() const { return finished_ == nullptr ? no_output() : bind(); }

Result<size_t> Executor::find_output(std::string_view name) const {
  return find(schedule().program.outputs, "output", name);
}

Result<const kernels::BoundTensor*> Executor::output(size_t index) const {
  if (finished_ == nullptr) return no_output();
  return &finished_->outputs[index];
}

}  // namespace ingot::runtime
