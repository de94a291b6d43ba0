#include "sdk/converter/passes/evaluate.hpp"

#include <algorithm>
#include <map>

#include "kernels/cpu/kernel_set.hpp"
#include "sdk/backends/backends.hpp"
#include "sdk/backends/cpu/cpu_device.hpp"
#include "sdk/converter/passes/passes.hpp"
#include "sdk/converter/quantize/quantize.hpp"
#include "sdk/converter/schedule/build_schedule.hpp"

namespace ingot::converter {
namespace {

// The reference is the more exact, and too slow for weights.
Result<std::shared_ptr<backends::Device>> device_for(const Node& output) {
  constexpr int64_t kSmall = 1 << 14;
  if (*element_count(output.shape).constant() <= kSmall) return backends::open_device("reference", {});
  return backends::open_cpu(*kernels::cpu::usable_kernel_sets().back(), 1);
}

ValueId copy_with_inputs(const Graph& from, ValueId id, Graph& to, std::map<ValueId, ValueId>& copies) {
  if (id == kNoValue) return kNoValue;
  if (const auto known = copies.find(id); known != copies.end()) return known->second;
  Node node = from[id];
  for (ValueId& input : node.inputs) input = copy_with_inputs(from, input, to, copies);
  return copies[id] = to.add(std::move(node));
}

}  // namespace

Graph subgraph_of(const Graph& graph, ValueId id) {
  Graph part;
  std::map<ValueId, ValueId> copies;
  part.outputs = {copy_with_inputs(graph, id, part, copies)};
  return part;
}

Result<std::vector<std::byte>> evaluate(Graph graph) {
  if (const Node output = graph[graph.outputs[0]]; is_float(output.type) && output.type != ElementType::f32)
    graph.outputs[0] = graph.add({output.name, ElementType::f32, output.shape, graph.outputs, op::Cast{}});
  separate_weights(graph);
  assign_precision(graph, {});
  INGOT_ASSIGN(const auto planned, fuse(graph));
  BuiltSchedule built(graph, planned);
  const format::Schedule& schedule = built.schedule();
  INGOT_TRY(format::check_schedule(schedule));

  INGOT_ASSIGN(const auto device, device_for(graph[graph.outputs[0]]));
  std::vector<std::unique_ptr<kernels::Buffer>> buffers;
  const auto place = [&](kernels::Region& region) -> Status {
    INGOT_ASSIGN(auto buffer,
                 device->allocate(round_up(region.bytes + 1, kTensorAlignment), backends::Memory::readback));
    region.buffer = buffers.emplace_back(std::move(buffer)).get();
    return {};
  };
  INGOT_ASSIGN(kernels::Binding binding, kernels::Binding::of(schedule, {}));
  for (format::TensorId id = 0; id < std::ssize(binding.tensors); ++id) {
    INGOT_TRY(place(binding.tensors[id].region));
    if (schedule.tensors[id].role != format::Role::weight) continue;
    INGOT_TRY(built.encode_weight(
        id, [to = binding.tensors[id].region.as<std::byte>()](std::span<const std::byte> bytes) mutable {
          to = std::copy(bytes.begin(), bytes.end(), to);
          return Status();
        }));
  }
  INGOT_ASSIGN(auto steps, kernels::bind_steps(schedule.program.steps, binding));
  kernels::Region scratch;
  for (const kernels::Step& step : steps) scratch.bytes = std::max(scratch.bytes, device->scratch_bytes(step));
  INGOT_TRY(place(scratch));
  INGOT_ASSIGN(const auto recording, device->record(std::move(steps), scratch));
  backends::RunReport report;
  INGOT_TRY(recording->run(std::atomic<bool>(false), report));
  if (report.faulty_step >= 0) {
    return error(Code::out_of_range, "node '", schedule.program.steps[report.faulty_step].name,
                 "': an index or an integer in its constants is out of range");
  }
  const kernels::Region& result = binding.tensors[schedule.program.outputs[0]].region;
  return std::vector(result.as<std::byte>(), result.as<std::byte>() + result.bytes);
}

}  // namespace ingot::converter
