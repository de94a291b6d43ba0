// ingot.h, over the runtime's classes.
#include <ingot/ingot.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "sdk/backends/backends.hpp"
#include "sdk/runtime/c_boundary.hpp"
#include "sdk/runtime/team.hpp"

using namespace ingot;

static_assert(INGOT_MUST_RESTART == static_cast<int>(Code::must_restart) &&
              INGOT_BOOL == static_cast<int>(ElementType::boolean));
static_assert(INGOT_MAX_RANK == kMaxRank);

struct ingot_status {
  ingot_code code;
  const char* message;  // in the same allocation
};

struct ingot_device {
  std::vector<std::shared_ptr<backends::Device>> devices;
  runtime::ExecutorOptions ranks;  // the communicator and the timeout
  backends::DeviceInfo joined;
  ingot_device_info info;
};

struct ingot_model {
  runtime::Model model;
  std::vector<ingot_tensor> inputs = {}, outputs = {};
  std::atomic<int> handles = 1;
};

struct ingot_executor {
  std::unique_ptr<ingot_model, decltype(&ingot_model_release)> model;
  runtime::Team team;
  std::vector<ingot_tensor> outputs;
  ingot_executor_stats stats;
  std::vector<ingot_step> steps;
  std::vector<int32_t> claimed_slots = {};
  std::atomic<int> handles = 1;
};

namespace {

// Reporting a failed allocation mustn't need one.
constexpr ingot_status kOutOfMemory{INGOT_OUT_OF_MEMORY, "out of memory"};

ingot_device_info exported(const backends::DeviceInfo& info) {
  return {sizeof(ingot_device_info), info.id.c_str(), info.name.c_str(), info.available ? 1 : 0, info.reason.c_str()};
}

std::vector<ingot_tensor> exported(const format::Schedule& schedule, const std::vector<format::TensorId>& ids) {
  std::vector<ingot_tensor> tensors;
  for (const format::TensorId id : ids) {
    const format::Tensor& declared = schedule.tensors[id];
    ingot_tensor tensor{sizeof tensor, declared.name.c_str(), static_cast<ingot_type>(declared.type), 0, {}, nullptr};
    for (const SizeId axis : declared.shape) {
      tensor.shape[tensor.rank++] = schedule.sizes[axis].op == SizeOp::constant ? schedule.sizes[axis].a : -1;
    }
    tensors.push_back(tensor);
  }
  return tensors;
}

Status read_ranks(const ingot_device_options& given, runtime::ExecutorOptions& options) {
  if (given.timeout_ms < 0) return error(Code::invalid_argument, "timeout_ms is negative");
  if (given.timeout_ms > 0) options.timeout_ms = given.timeout_ms;
  if (given.communicator == nullptr) return {};
  INGOT_ASSIGN(const auto ranks, read_struct(given.communicator));
  if (ranks.rank < 0 || ranks.rank >= ranks.ranks || ranks.ranks > format::kMaxRanks || ranks.all_reduce == nullptr ||
      ranks.all_gather == nullptr) {
    return error(Code::invalid_argument, "a communicator needs both functions, and a rank among at most ",
                 format::kMaxRanks);
  }
  options.communicator = ranks;
  return {};
}

template <class Handle>
Handle* retain(Handle* handle) {
  if (handle != nullptr) handle->handles.fetch_add(1, std::memory_order_relaxed);
  return handle;
}

template <class Handle>
void release(Handle* handle) {
  if (handle != nullptr && handle->handles.fetch_sub(1, std::memory_order_acq_rel) == 1) delete handle;
}

}  // namespace

const char* ingot_version() { return INGOT_VERSION; }

ingot_status* ingot_status_create(ingot_code code, const char* message) {
  if (code == INGOT_OK) return nullptr;
  const std::string_view text = message == nullptr ? "" : message;
  auto* memory = static_cast<char*>(::operator new(sizeof(ingot_status) + text.size() + 1, std::nothrow));
  if (memory == nullptr) return const_cast<ingot_status*>(&kOutOfMemory);
  std::memcpy(memory + sizeof(ingot_status), text.data(), text.size() + 1);
  return new (memory) ingot_status{code, memory + sizeof(ingot_status)};
}

ingot_code ingot_status_code(const ingot_status* status) { return status == nullptr ? INGOT_OK : status->code; }
const char* ingot_status_message(const ingot_status* status) { return status == nullptr ? "" : status->message; }

void ingot_status_release(ingot_status* status) {
  if (status != &kOutOfMemory) ::operator delete(status);
}

ingot_status* ingot_device_list(void (*visit)(const ingot_device_info*, void*), void* user) {
  return guarded(__func__, {reinterpret_cast<const void*>(visit)}, [&] {
    for (const backends::DeviceInfo& device : backends::list_devices()) {
      const ingot_device_info info = exported(device);
      visit(&info, user);
    }
    return Status();
  });
}

ingot_status* ingot_device_open(const char* id, const ingot_device_options* options, ingot_device** device) {
  return guarded(__func__, {cleared(device)}, [&]() -> Status {
    INGOT_ASSIGN(const auto given, read_struct(options));
    if (given.threads < 0 || given.threads > backends::kMaxThreads) {
      return error(Code::invalid_argument, "threads is ", given.threads, ", and must be 1 to ", backends::kMaxThreads,
                   ", or 0 for the default");
    }
    const backends::DeviceOptions wanted{
        .threads = given.threads,
        .instructions = given.instructions == nullptr ? "" : given.instructions,
        .cache_directory = given.cache_directory == nullptr ? "" : given.cache_directory,
        .no_graphs = given.no_graphs != 0,
        .copy_weights = given.copy_weights != 0,
        .f16_arithmetic = given.f16_arithmetic != 0};
    auto opened = std::make_unique<ingot_device>();
    INGOT_TRY(read_ranks(given, opened->ranks));
    const auto& communicator = opened->ranks.communicator;
    backends::DeviceInfo& joined = opened->joined;
    INGOT_ASSIGN(opened->devices, runtime::open_devices(id == nullptr ? "auto" : id, wanted,
                                                        communicator ? &*communicator : nullptr, &joined.reason));
    for (const auto& each : opened->devices) {
      joined.name += concat(joined.id.empty() ? "" : "; ", each->info().name);
      joined.id += concat(joined.id.empty() ? "" : ",", each->info().id);
      if (joined.reason.empty()) joined.reason = each->info().reason;
    }
    opened->info = exported(joined);
    *device = opened.release();
    return {};
  });
}

const ingot_device_info* ingot_device_describe(const ingot_device* device) {
  return device == nullptr ? nullptr : &device->info;
}

void ingot_device_release(ingot_device* device) { delete device; }

ingot_status* ingot_model_open(const char* path, const ingot_model_options* options, ingot_model** model) {
  return guarded(__func__, {cleared(model), path}, [&]() -> Status {
    INGOT_ASSIGN(const auto given, read_struct(options));
    INGOT_ASSIGN(const auto file, format::ModelFile::open(path));
    if (given.verify_weights != 0) INGOT_TRY(file->verify_weights());
    const format::Schedule& schedule = file->schedule();
    *model = new ingot_model{runtime::Model(file), exported(schedule, schedule.program.inputs),
                             exported(schedule, schedule.program.outputs)};
    return {};
  });
}

ingot_model* ingot_model_retain(ingot_model* model) { return retain(model); }
void ingot_model_release(ingot_model* model) { release(model); }

int32_t ingot_model_ranks(const ingot_model* model) { return model == nullptr ? 0 : model->model.file().ranks(); }

const ingot_tensor* ingot_model_input(const ingot_model* model, size_t index) {
  return model != nullptr && index < model->inputs.size() ? &model->inputs[index] : nullptr;
}

const ingot_tensor* ingot_model_output(const ingot_model* model, size_t index) {
  return model != nullptr && index < model->outputs.size() ? &model->outputs[index] : nullptr;
}

ingot_status* ingot_model_dimension(const ingot_model* model, const char* name, int64_t* min, int64_t* max) {
  return guarded(__func__, {model, name}, [&]() -> Status {
    const format::Schedule& schedule = model->model.file().schedule();
    INGOT_ASSIGN(const size_t index, runtime::find_dimension(schedule, name));
    if (min != nullptr) *min = schedule.dimensions[index].min;
    if (max != nullptr) *max = schedule.dimensions[index].max;
    return {};
  });
}

const char* ingot_model_input_dimension(const ingot_model* model, size_t input, int32_t axis) {
  const ingot_tensor* tensor = ingot_model_input(model, input);
  if (tensor == nullptr || axis < 0 || axis >= tensor->rank || tensor->shape[axis] >= 0) return nullptr;
  const format::Schedule& schedule = model->model.file().schedule();
  return schedule.dimensions[schedule.sizes[schedule.tensors[schedule.program.inputs[input]].shape[axis]].a]
      .name.c_str();
}

const char* ingot_model_metadata_key(const ingot_model* model, size_t index) {
  if (model == nullptr || index >= model->model.file().metadata().size()) return nullptr;
  return model->model.file().metadata()[index].key.c_str();
}

const void* ingot_model_metadata(const ingot_model* model, const char* key, size_t* bytes) {
  const format::Metadata* entry = model == nullptr || key == nullptr ? nullptr : model->model.file().find_metadata(key);
  if (bytes != nullptr) *bytes = entry == nullptr ? 0 : entry->value.size();
  return entry == nullptr ? nullptr : entry->value.data();
}

ingot_status* ingot_executor_create(ingot_model* model, ingot_device* device, const ingot_executor_options* options,
                                    ingot_executor** executor) {
  return guarded(__func__, {cleared(executor), model, device}, [&]() -> Status {
    INGOT_ASSIGN(const auto given, read_struct(options));
    std::vector<runtime::Bound> bounds;
    for (size_t i = 0; i < given.bound_count; ++i) {
      if (given.bounds == nullptr || given.bounds[i].dimension == nullptr)
        return error(Code::invalid_argument, "bound ", i, " names no dimension");
      bounds.push_back({given.bounds[i].dimension, given.bounds[i].max});
    }
    runtime::ExecutorOptions wanted = device->ranks;
    wanted.stream = given.stream;
    wanted.time_steps = given.time_steps != 0;
    INGOT_ASSIGN(auto created, runtime::Team::create(model->model, device->devices, bounds, wanted));
    ingot_executor_stats stats{.size = sizeof stats, .transport = created.first().transport()};
    for (const auto& member : created.members()) stats.memory_bytes += member->plan().total_bytes;
    std::vector<ingot_step> steps;
    for (const format::Step& step : created.first().schedule().program.steps)
      steps.push_back({sizeof(ingot_step), step.name.c_str(), family_of(step).data(), 0});
    std::vector<ingot_tensor> outputs = model->outputs;
    *executor = new ingot_executor{
        {retain(model), ingot_model_release}, std::move(created), std::move(outputs), stats, std::move(steps)};
    return {};
  });
}

ingot_executor* ingot_executor_retain(ingot_executor* executor) { return retain(executor); }
void ingot_executor_release(ingot_executor* executor) { release(executor); }
ingot_model* ingot_executor_model(const ingot_executor* executor) {
  return executor == nullptr ? nullptr : executor->model.get();
}

ingot_status* ingot_executor_bound(const ingot_executor* executor, const char* dimension, int64_t* max) {
  return guarded(__func__, {executor, dimension, max}, [&]() -> Status {
    INGOT_ASSIGN(*max, executor->team.first().bound(dimension));
    return {};
  });
}

ingot_status* ingot_executor_claim_slot(ingot_executor* executor, int32_t slot) {
  return guarded(__func__, {executor}, [&]() -> Status {
    std::vector<int32_t>& claimed = executor->claimed_slots;
    if (std::find(claimed.begin(), claimed.end(), slot) != claimed.end()) {
      return error(Code::invalid_argument, "slot ", slot, " is in use. Release the sequence or generator that holds ",
                   "it, or take another slot, below the executor's bound on 'sequences'.");
    }
    claimed.push_back(slot);
    return {};
  });
}

void ingot_executor_vacate_slot(ingot_executor* executor, int32_t slot) {
  if (executor != nullptr) std::erase(executor->claimed_slots, slot);
}

ingot_status* ingot_executor_set_input(ingot_executor* executor, const ingot_tensor* tensor) {
  return guarded(__func__, {executor, tensor}, [&]() -> Status {
    INGOT_ASSIGN(const auto given, read_struct(tensor));
    const auto type = enum_value(given.type);
    if (given.name == nullptr || given.rank < 0 || given.rank > INGOT_MAX_RANK || type < INGOT_F32 ||
        type > INGOT_BOOL) {
      return error(Code::invalid_argument, "an input needs a name, an ingot_type, and a rank of 0 to ", INGOT_MAX_RANK);
    }
    return executor->team.each([&](runtime::Executor& member) {
      return member.set_input(given.name, static_cast<ElementType>(type), std::span(given.shape, given.rank),
                              given.data);
    });
  });
}

ingot_status* ingot_executor_set_dimension(ingot_executor* executor, const char* name, int64_t value) {
  return guarded(__func__, {executor, name}, [&] {
    return executor->team.each([&](runtime::Executor& member) { return member.set_dimension(name, value); });
  });
}

ingot_status* ingot_executor_order_after(ingot_executor* executor, void* event) {
  return guarded(__func__, {executor, event}, [&] {
    return executor->team.each([&](runtime::Executor& member) { return member.order_after(event); });
  });
}

ingot_status* ingot_executor_run(ingot_executor* executor) {
  return guarded(__func__, {executor}, [&] {
    Status status = executor->team.run();
    executor->stats.sent_bytes = executor->team.first().sent_bytes();
    executor->stats.dispatches = executor->team.first().report().dispatches;
    executor->stats.submissions = executor->team.first().report().submissions;
    executor->stats.device_ns = executor->team.first().report().device_nanoseconds;
    for (size_t index = 0; const uint64_t ns : executor->team.first().step_nanoseconds())
      executor->steps[index++].ns = ns;
    return status;
  });
}

ingot_status* ingot_executor_tune(ingot_executor* executor, size_t* timed) {
  size_t count = 0;
  ingot_status* status = guarded(__func__, {executor}, [&] {
    return executor->team.each([&](runtime::Executor& member) { return member.tune(count); });
  });
  if (timed != nullptr) *timed = count;
  return status;
}

void ingot_executor_cancel(ingot_executor* executor) {
  if (executor == nullptr) return;
  for (const auto& member : executor->team.members()) member->cancel();
}

const char* ingot_executor_warning(const ingot_executor* executor) {
  if (executor == nullptr) return nullptr;
  for (const auto& member : executor->team.members()) {
    if (!member->warning().empty()) return member->warning().c_str();
  }
  return nullptr;
}

ingot_status* ingot_executor_output(ingot_executor* executor, const char* name, const ingot_tensor** tensor) {
  return guarded(__func__, {cleared(tensor), executor, name}, [&]() -> Status {
    INGOT_ASSIGN(const size_t index, executor->team.first().find_output(name));
    INGOT_ASSIGN(const kernels::BoundTensor* bound, executor->team.first().output(index));
    ingot_tensor& output = executor->outputs[index];
    std::copy(bound->shape.begin(), bound->shape.end(), output.shape);
    output.data = bound->region.as<std::byte>();
    *tensor = &output;
    return {};
  });
}

const ingot_executor_stats* ingot_executor_get_stats(const ingot_executor* executor) {
  return executor == nullptr ? nullptr : &executor->stats;
}

const ingot_step* ingot_executor_get_step(const ingot_executor* executor, size_t index) {
  return executor == nullptr || index >= executor->steps.size() ? nullptr : &executor->steps[index];
}
