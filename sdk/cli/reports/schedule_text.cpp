#include "sdk/cli/reports/schedule_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "kernels/epilogue.hpp"
#include "sdk/cli/output.hpp"

namespace ingot::cli {
namespace {

using format::Schedule;

std::string kernel_details(const Schedule& /*schedule*/, const format::Fused& step) {
  const auto& instructions = step.program.instructions;
  const auto reductions =
      std::count_if(instructions.begin(), instructions.end(), [](Instruction i) { return is_reduction(i.op); });
  return concat(instructions.size(), " instructions", reductions == 0 ? "" : concat(", ", reductions, " reducing"));
}

std::string part(format::TensorId id, const char* name) { return id == format::kNoTensor ? "" : concat(", ", name); }

constexpr const char* kCodes = ", static i8 activations";

bool takes_codes(const Schedule& schedule, const auto& product) {
  return schedule.tensors[product.input].type == ElementType::i8;
}

std::string tail(const auto& product) {
  return part(product.residual, "residual") + (product.epilogue.phases.empty() ? "" : ", epilogue");
}

// Says which of a product's other tensors are codes.
std::string coded_tail(const Schedule& schedule, const auto& product) {
  const auto codes = [&](format::TensorId id, const char* text) {
    return id != format::kNoTensor && schedule.tensors[id].type == ElementType::i8 ? text : "";
  };
  return concat(codes(product.residual, ", residual is i8"), codes(product.output, ", gives i8"));
}

std::string gate_and_tail(const format::MatMul& step) {
  if (step.gate == Gate::none) return tail(step);
  const auto clamp = kernels::as_clamp(&step.epilogue, step.residual != format::kNoTensor, true);
  if (!clamp) return ", gated" + tail(step);
  const bool is_bare = std::isinf(clamp->low) && std::isinf(clamp->high);
  return ", SwiGLU" + (is_bare ? part(step.residual, "residual") : tail(step));
}

std::string kernel_details(const Schedule& schedule, const format::MatMul& step) {
  const int group = schedule.tensors[step.weights].encoding.group;
  const std::string blocks =
      step.activation_block == 0 ? "" : concat(", i8 activations in blocks of ", step.activation_block);
  return concat("weights ", form_of(schedule, step.weights), group == 0 ? "" : concat(" in groups of ", group),
                part(step.norm, "norm"), part(step.factors, "factors"), takes_codes(schedule, step) ? kCodes : blocks,
                part(step.bias, "bias"), gate_and_tail(step), coded_tail(schedule, step));
}

std::string kernel_details(const Schedule& schedule, const format::CacheWrite& step) {
  return concat("writes cache ", form_of(schedule, step.cache), part(step.key_norm, "norm"),
                part(step.rotary, "rotary"), part(step.key_center, "centred keys"),
                step.static_scales ? ", static scales" : "");
}

std::string kernel_details(const Schedule& schedule, const format::Attend& step) {
  const Sizes sizes = schedule.all_sizes();
  return concat(sizes.text(step.heads), " heads over ",
                step.cache != format::kNoTensor ? "a cache" : sizes.text(step.length) + " keys",
                part(step.query_norm, "norm"), part(step.rotary, "rotary"), part(step.mask.tensor, "mask"),
                step.window == 0 ? "" : concat(", window of ", step.window),
                step.soft_cap == 0 ? "" : concat(", soft cap of ", step.soft_cap),
                step.may_use_int8 ? ", may use int8" : "", part(step.coding, "gives i8"));
}

std::string kernel_details(const Schedule& schedule, const format::BatchMatMul& step) {
  return concat(step.of_codes ? "i8 operands, " : "", "gives ", form_of(schedule, step.output));
}

std::string kernel_details(const Schedule& schedule, const format::CausalConv& step) {
  return "causal convolution, state " + form_of(schedule, step.state);
}

std::string window_text(const Schedule& schedule, const std::vector<format::WindowAxis>& axes) {
  std::vector<std::string> taps;
  std::vector<int32_t> strides;
  for (const format::WindowAxis& axis : axes) {
    taps.push_back(schedule.all_sizes().text(axis.taps));
    strides.push_back(axis.stride);
  }
  return fmt::format("window {}, stride {}", fmt::join(taps, "x"), fmt::join(strides, "x"));
}

std::string kernel_details(const Schedule& schedule, const format::Conv& step) {
  const std::string groups = step.groups == 1 ? "" : concat(", ", step.groups, " groups");
  return concat(window_text(schedule, step.axes), step.depthwise ? ", depthwise" : groups, ", weights ",
                form_of(schedule, step.weights), takes_codes(schedule, step) ? kCodes : "", part(step.bias, "bias"),
                tail(step), coded_tail(schedule, step));
}

std::string kernel_details(const Schedule& schedule, const format::Window& step) {
  return concat(step.pooling >= Pooling::average ? "average, " : "maximum, ", window_text(schedule, step.axes),
                takes_codes(schedule, step) ? ", gives i8" : "");
}

std::string kernel_details(const Schedule& schedule, const format::EmbeddingBag& step) {
  std::map<std::string_view, int> by_type;
  for (const format::EmbeddingBag::Table& table : step.tables) ++by_type[name_of(table.layout.type)];
  std::string text;
  for (const auto& [type, count] : by_type) text += concat(count, " ", type, count == 1 ? " table, " : " tables, ");
  return concat(text, "gives ", form_of(schedule, step.output));
}

std::string kernel_details(const Schedule& schedule, const format::Collective& step) {
  return (step.exchange == Exchange::all_reduce ? "all-reduce of " : "all-gather of ") + form_of(schedule, step.input);
}

std::string kernel_details(const Schedule& schedule, const format::Loop& step) {
  return concat("repeats the steps to its end ", step.has_condition() ? "up to " : "",
                schedule.all_sizes().text(step.trips), " times, and carries ", step.carried.size());
}

std::string kernel_details(const Schedule& /*schedule*/, const format::LoopEnd& step) {
  return concat("ends the loop, and stacks ", step.stacked.size());
}

std::string kernel_details(const Schedule& schedule, const auto& step) {
  return "gives " + form_of(schedule, step.output);
}

// Escapes and shortens the lines, because Graphviz interprets backslashes and HTML entities in a label, and limits its
// length.
std::string label(std::initializer_list<std::string_view> lines) {
  constexpr size_t kLongest = 200;
  std::string quoted;
  for (const std::string_view line : lines) {
    quoted += quoted.empty() ? "label=\"" : "\\n";
    for (const char c : printable(line.substr(0, kLongest)))
      quoted += c == '&' ? "&amp;" : concat(c == '"' || c == '\\' ? "\\" : "", std::string(1, c));
    if (line.size() > kLongest) quoted += "...";
  }
  return quoted + '"';
}

}  // namespace

std::string form_of(const Schedule& schedule, format::TensorId id) {
  std::vector<std::string> sizes;
  for (const SizeId size : schedule.tensors[id].shape) sizes.push_back(schedule.all_sizes().text(size));
  const format::Tensor& tensor = schedule.tensors[id];
  return fmt::format("{} [{}]", tensor.encoding.group != 0 ? tensor.encoding.format().name : name_of(tensor.type),
                     fmt::join(sizes, ", "));
}

std::string details_of(const Schedule& schedule, const format::Step& step) {
  return std::visit([&](const auto& kernel) { return kernel_details(schedule, kernel); }, step.kernel);
}

std::string drawing_of(const Schedule& schedule) {
  std::string text = "digraph schedule {\n  node [shape=box];\n";
  std::vector<std::string> writers(schedule.tensors.size());
  const auto port = [&](const std::string& node, format::TensorId id) {
    text += fmt::format("  {} [shape=ellipse, {}];\n", node, label({schedule.tensors[id].name}));
  };
  const auto arrow = [&](format::TensorId id, const std::string& reader) {
    if (!writers[id].empty())
      text += fmt::format("  {} -> {} [{}];\n", writers[id], reader, label({form_of(schedule, id)}));
  };
  for (const format::TensorId id : schedule.program.inputs) port(writers[id] = concat("input", id), id);
  for (size_t index = 0; index < schedule.program.steps.size(); ++index) {
    const format::Step& step = schedule.program.steps[index];
    const std::string node = concat("step", index);
    text += fmt::format("  {} [{}];\n", node, label({family_of(step), step.name, details_of(schedule, step)}));
    const format::Accesses accesses = accesses_of(step);
    for (const format::TensorId id : accesses.reads) arrow(id, node);
    for (const format::TensorId id : accesses.writes) writers[id] = node;
  }
  for (const format::TensorId id : schedule.program.outputs) {
    port(concat("output", id), id);
    arrow(id, concat("output", id));
  }
  return text + "}\n";
}

}  // namespace ingot::cli
