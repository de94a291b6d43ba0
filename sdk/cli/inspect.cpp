// ingot inspect: a model's inputs, outputs, schedule and memory.
#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <nlohmann/json.hpp>

#include "model_format/model_file.hpp"
#include "sdk/backends/backends.hpp"
#include "sdk/cli/command.hpp"
#include "sdk/cli/output.hpp"
#include "sdk/runtime/memory_plan.hpp"

namespace ingot::cli {
namespace {

using Json = nlohmann::ordered_json;
using format::Schedule;

struct InspectOptions {
  std::string file;
  bool json = false;
};

std::string size_text(const Schedule& schedule, SizeId id, int depth = 0) {
  const Size& size = schedule.sizes[id];
  if (size.op == SizeOp::constant) return concat(size.a);
  if (size.op == SizeOp::dimension) return schedule.dimensions[size.a].name;
  if (depth > 6) return "...";
  const std::string a = size_text(schedule, static_cast<SizeId>(size.a), depth + 1),
                    b = size_text(schedule, size.b, depth + 1);
  return size.op == SizeOp::add ? concat("(", a, " + ", b, ")") : concat(a, " * ", b);
}

// "f32 [tokens, 576]"
std::string form_of(const Schedule& schedule, format::TensorId id) {
  std::vector<std::string> sizes;
  for (const SizeId size : schedule.tensors[id].shape) sizes.push_back(size_text(schedule, size));
  return fmt::format("{} [{}]", name_of(schedule.tensors[id].type), fmt::join(sizes, ", "));
}

std::string details_of(const Schedule& /*schedule*/, const format::Fused& step) {
  const auto& instructions = step.program.instructions;
  const auto reductions =
      std::count_if(instructions.begin(), instructions.end(), [](Instruction i) { return is_reduction(i.op); });
  return concat(instructions.size(), " instructions", reductions == 0 ? "" : concat(", ", reductions, " reducing"));
}

std::string part(format::TensorId id, const char* name) { return id == format::kNoTensor ? "" : concat(", ", name); }

std::string details_of(const Schedule& schedule, const format::MatMul& step) {
  return concat("weights ", form_of(schedule, step.weights), part(step.norm, "norm"),
                step.activation_block == 0 ? "" : concat(", i8 activations in blocks of ", step.activation_block),
                part(step.bias, "bias"), step.gate == Gate::none ? "" : ", SwiGLU", part(step.residual, "residual"));
}

std::string details_of(const Schedule& schedule, const format::Attention& step) {
  return concat(step.heads, " heads, cache ", form_of(schedule, step.cache), part(step.key_norm, "norm"),
                part(step.rotary, "rotary"), part(step.key_center, "centred keys"),
                step.window == 0 ? "" : concat(", window of ", step.window));
}

template <class Kernel>
std::string details_of(const Schedule& /*schedule*/, const Kernel& /*step*/) {
  return "";
}

Json describe_tensors(const Schedule& schedule, const std::vector<format::TensorId>& ids) {
  Json list = Json::array();
  for (const format::TensorId id : ids) {
    const format::Tensor& tensor = schedule.tensors[id];
    Json shape = Json::array();
    for (const SizeId size : tensor.shape) {
      shape.push_back(schedule.sizes[size].op == SizeOp::constant ? Json(schedule.sizes[size].a)
                                                                  : Json(size_text(schedule, size)));
    }
    list.push_back({{"name", tensor.name}, {"type", name_of(tensor.type)}, {"shape", shape}});
  }
  return list;
}

// Short text as it is, and anything else by its size.
std::string metadata_text(const format::Metadata& entry) {
  const std::string_view text(reinterpret_cast<const char*>(entry.value.data()), entry.value.size());
  const bool plain =
      text.size() <= 200 && std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
  return plain ? std::string(text) : concat("(", human_bytes(text.size()), ")");
}

std::string details_of(const Schedule& schedule, const format::Step& step) {
  return std::visit([&](const auto& kernel) { return details_of(schedule, kernel); }, step.kernel);
}

Json as_json(const format::ModelFile& file, const runtime::MemoryPlan& plan) {
  const Schedule& schedule = file.schedule();
  Json dimensions = Json::array(), steps = Json::array(), metadata = Json::object();
  for (const Dimension& d : schedule.dimensions)
    dimensions.push_back({{"name", d.name}, {"min", d.min}, {"max", d.max}, {"default_bound", d.default_bound}});
  for (const format::Step& step : schedule.program.steps)
    steps.push_back({{"kernel", family_of(step)}, {"name", step.name}, {"details", details_of(schedule, step)}});
  for (const format::Metadata& entry : file.metadata()) metadata[entry.key] = metadata_text(entry);
  return {{"format_version", format::kFormatVersion},
          {"file_bytes", file.file_bytes()},
          {"weight_bytes", file.weight_bytes()},
          {"state_bytes", plan.state_bytes},
          {"working_bytes", plan.total_bytes - plan.state_bytes},
          {"memory_bytes", file.weight_bytes() + plan.total_bytes},
          {"inputs", describe_tensors(schedule, schedule.program.inputs)},
          {"outputs", describe_tensors(schedule, schedule.program.outputs)},
          {"dimensions", dimensions},
          {"metadata", metadata},
          {"programs", Json::array({{{"name", schedule.program.name}, {"steps", steps}}})}};
}

std::string as_text(const format::ModelFile& file, const runtime::MemoryPlan& plan) {
  const Schedule& schedule = file.schedule();
  std::string text =
      fmt::format("{}: format version {}, {}\n", file.path(), format::kFormatVersion, human_bytes(file.file_bytes()));
  const auto line = [&](std::string_view name, std::string_view value) {
    text += fmt::format("  {:<16} {}\n", name, value);
  };
  for (const format::Metadata& entry : file.metadata()) line(entry.key, metadata_text(entry));
  text += "\nInputs\n";
  for (const format::TensorId id : schedule.program.inputs) line(schedule.tensors[id].name, form_of(schedule, id));
  text += "\nOutputs\n";
  for (const format::TensorId id : schedule.program.outputs) line(schedule.tensors[id].name, form_of(schedule, id));
  text += "\nDimensions\n";
  for (const Dimension& d : schedule.dimensions)
    line(d.name, concat(d.min, " to ", d.max, ", planned for ", d.default_bound, " by default"));
  text += concat("\nSchedule (", schedule.program.steps.size(), " steps)\n");
  for (const format::Step& step : schedule.program.steps)
    text += fmt::format("  {:<10} {}: {}\n", family_of(step), step.name, details_of(schedule, step));
  text += "\nMemory, on the CPU at the default bounds\n";
  line("weights", human_bytes(file.weight_bytes()));
  line("state", human_bytes(plan.state_bytes));
  line("working", human_bytes(plan.total_bytes - plan.state_bytes));
  line("total", human_bytes(file.weight_bytes() + plan.total_bytes));
  return text;
}

Status inspect(const InspectOptions& options) {
  INGOT_ASSIGN(const auto file, format::ModelFile::open(options.file));
  INGOT_ASSIGN(const auto device, backends::open_device("cpu", {.threads = 1}));
  INGOT_ASSIGN(const auto bounds, runtime::resolve_bounds(file->schedule(), {}));
  INGOT_ASSIGN(const auto plan, runtime::plan_memory(file->schedule(), bounds, *device).at(options.file));
  return options.json ? print_json(as_json(*file, plan)) : print(as_text(*file, plan));
}

}  // namespace

Command inspect_command() {
  const auto options = std::make_shared<InspectOptions>();
  return {"inspect",
          "Show a model's inputs, outputs, schedule and memory",
          {{"FILE", &options->file, "The model", true}, {"--json", &options->json, "Print it as JSON"}},
          [options] { return inspect(*options); }};
}

}  // namespace ingot::cli
