#include "sdk/converter/graph/quantizers.hpp"

#include <algorithm>
#include <cmath>

namespace ingot::converter {
namespace {

bool holds_bytes(const Node& node) { return node.type == ElementType::i8 || node.type == ElementType::u8; }
float lowest_code(const Node& codes) { return codes.type == ElementType::i8 ? INT8_MIN : 0; }

// Returns the value in each channel of a finite constant that varies along no other axis.
std::optional<std::vector<float>> channel_values(const Graph& graph, ValueId id, int64_t channels) {
  const Node &row = graph[graph.before_broadcast(id)],
             &source = graph[graph.behind_reshapes(graph.before_broadcast(id))];
  std::vector<float> values;
  if (const auto* fill = source.as<op::Fill>()) {
    values = {static_cast<float>(fill->value)};
  } else if (source.is<op::Constant>() && source.type == ElementType::f32 &&
             (row.shape.empty() || element_count(row.shape) == row.shape.back())) {
    Result<std::vector<float>> read = source.as<op::Constant>()->data.read_all();
    if (read.ok()) values = *std::move(read);
  }
  if (values.size() == 1) values.resize(channels, float{values[0]});
  if (std::ssize(values) != channels || !std::ranges::all_of(values, [](float x) { return std::isfinite(x); }))
    return std::nullopt;
  return values;
}

// Walks from a value towards the inputs, past nodes whose second operand is a constant for each channel.
struct Walk {
  const Graph& graph;
  ValueId at;
  int64_t channels;
  std::vector<ValueId> passed = {};

  void advance() { at = graph[passed.emplace_back(at)].inputs[0]; }

  bool pass_unary(Opcode opcode) {
    if (!graph[at].applies(opcode)) return false;
    advance();
    return true;
  }

  std::optional<std::vector<float>> pass(Opcode opcode) {
    if (!graph[at].applies(opcode)) return std::nullopt;
    std::optional<std::vector<float>> values = channel_values(graph, graph[at].inputs[1], channels);
    if (values) advance();
    return values;
  }

  bool pass_number(Opcode opcode, float number) { return pass(opcode) == std::vector(channels, number); }
};

int64_t entries_of(const Node& node, Scales scales) {
  return scales == Scales::for_channels ? channels_of(node) : node.origin == Origin::data ? 1 : 0;
}

ValueId channel_operand(GraphBuilder& builder, const std::string& name, const std::vector<float>& values) {
  return is_uniform(values) ? builder.fill(values[0], ElementType::f32) : channel_vector(builder, name, values);
}

// Moves zero points to where they are for i8 codes. Returns false if a coding table can't hold them.
bool make_signed(std::vector<float>& zero_points, const Node& codes) {
  for (float& point : zero_points) point += INT8_MIN - lowest_code(codes);
  return std::ranges::all_of(zero_points,
                             [](float x) { return x == std::round(x) && std::fabs(x) <= kLargestZeroPoint; });
}

}  // namespace

int64_t channels_of(const Node& node) {
  const int64_t count = node.shape.empty() ? 0 : node.shape.back().constant().value_or(0);
  return node.origin == Origin::data && count <= (1 << 20) ? count : 0;
}

bool is_uniform(const std::vector<float>& values) {
  return std::ranges::adjacent_find(values, std::not_equal_to()) == values.end();
}

bool Dequantizer::is_undone_by(const Quantizer& quantizer) const {
  // A code is then all but whole before it is rounded.
  for (size_t i = 0; i < scales.size(); ++i) {
    if (std::fabs(double{scales[i]} * quantizer.factors[i] - 1) * (128 + std::fabs(zero_points[i])) > 0x1p-10)
      return false;
  }
  return zero_points == quantizer.zero_points;
}

// ONNX rounds before it adds the zero point, and calibration after it saturates.
std::optional<Quantizer> as_quantizer(const Graph& graph, ValueId codes, Scales kind) {
  const Node& node = graph[codes];
  if (!node.is<op::Cast>() || !holds_bytes(node) || entries_of(node, kind) == 0 ||
      graph[node.inputs[0]].type != ElementType::f32)
    return std::nullopt;
  Walk walk{graph, node.inputs[0], entries_of(node, kind)};
  const bool rounds_last = walk.pass_unary(Opcode::nearest);
  if (!walk.pass_number(Opcode::minimum, lowest_code(node) + UINT8_MAX) ||
      !walk.pass_number(Opcode::maximum, lowest_code(node)))
    return std::nullopt;
  std::vector<float> zero_points = walk.pass(Opcode::add).value_or(std::vector<float>(walk.channels, 0));
  if ((!rounds_last && !walk.pass_unary(Opcode::nearest)) || !make_signed(zero_points, node)) return std::nullopt;
  std::optional<std::vector<float>> factors = walk.pass(Opcode::multiply);
  if (!factors) {
    factors = walk.pass(Opcode::divide).value_or(std::vector<float>(walk.channels, 1));
    for (float& factor : *factors) factor = 1 / factor;
  }
  if (!std::ranges::all_of(*factors, [](float x) { return std::isnormal(x); })) return std::nullopt;
  return Quantizer{walk.at, *std::move(factors), std::move(zero_points), std::move(walk.passed)};
}

std::optional<Dequantizer> as_dequantizer(const Graph& graph, ValueId value, Scales kind) {
  ValueId cast = value;
  for (const Opcode opcode : {Opcode::multiply, Opcode::subtract})
    cast = graph[cast].applies(opcode) ? graph[cast].inputs[0] : cast;
  if (!graph[cast].is<op::Cast>() || graph[cast].type != ElementType::f32 || entries_of(graph[cast], kind) == 0)
    return std::nullopt;
  const ValueId codes = graph[cast].inputs[0];
  if (!holds_bytes(graph[codes])) return std::nullopt;
  Walk walk{graph, value, entries_of(graph[cast], kind)};
  std::vector<float> scales = walk.pass(Opcode::multiply).value_or(std::vector<float>(walk.channels, 1));
  std::vector<float> zero_points = walk.pass(Opcode::subtract).value_or(std::vector<float>(walk.channels, 0));
  if (walk.at != cast || !make_signed(zero_points, graph[codes])) return std::nullopt;
  walk.advance();
  return Dequantizer{codes, std::move(scales), std::move(zero_points), {walk.passed.begin() + 1, walk.passed.end()}};
}

ValueId round_like(GraphBuilder& builder, const Graph& graph, const Quantizer& quantizer, ValueId x,
                   const std::vector<int64_t>& channels, const std::string& name) {
  for (size_t i = quantizer.nodes.size(); i-- > 0;) {
    const Node& node = graph[quantizer.nodes[i]];
    std::vector<ValueId> inputs = {x};
    if (node.inputs.size() == 2) {
      const std::vector<float> all = *channel_values(graph, node.inputs[1], std::ssize(quantizer.factors));
      std::vector<float> values(channels.size());
      std::ranges::transform(channels, values.begin(), [&](int64_t channel) { return all[channel]; });
      inputs.push_back(channel_operand(builder, name + (node.applies(Opcode::add) ? ".offsets" : ".factors"), values));
    }
    x = builder.apply(node.as<op::Elementwise>()->opcode, std::move(inputs));
  }
  return x;
}

ValueId before_sign_change(const Graph& graph, ValueId codes) {
  const Node& node = graph[codes];
  if (!node.is<op::Cast>() || !holds_bytes(node)) return kNoValue;
  const Node& shift = graph[node.inputs[0]];
  if (shift.type != ElementType::i32 || !shift.applies(node.type == ElementType::i8 ? Opcode::subtract : Opcode::add))
    return kNoValue;
  const Node &wide = graph[shift.inputs[0]], &amount = graph[shift.inputs[1]];
  const bool matches = wide.is<op::Cast>() && holds_bytes(graph[wide.inputs[0]]) &&
                       graph[wide.inputs[0]].type != node.type && amount.is<op::Fill>() &&
                       amount.as<op::Fill>()->value == 128;
  return matches ? wide.inputs[0] : kNoValue;
}

ValueId with_sign(GraphBuilder& builder, ValueId codes, ElementType type) {
  if (codes == kNoValue || builder.graph()[codes].type == type) return codes;
  if (const ValueId before = before_sign_change(builder.graph(), codes); before != kNoValue) return before;
  const ValueId wide = builder.cast(codes, ElementType::i32);
  return builder.cast(builder.apply(type == ElementType::i8 ? Opcode::subtract : Opcode::add,
                                    {wide, builder.fill(128, ElementType::i32)}),
                      type);
}

bool is_maximum_of_something(const Node& node) {
  const auto* window = node.as<op::Window>();
  return window != nullptr && window->pooling == Pooling::maximum &&
         std::ranges::all_of(window->axes, [](const op::WindowAxis& axis) {
           return axis.dilation == 1 && (axis.taps - axis.before - 1).never_negative() &&
                  (axis.taps - axis.after - 1).never_negative();
         });
}

ValueId channel_vector(GraphBuilder& builder, const std::string& name, const std::vector<float>& values) {
  return builder.constant(name, ElementType::f32, {std::ssize(values)}, ConstantData::copy_of(name, values));
}

ValueId nearest_codes(GraphBuilder& builder, ValueId x, ValueId offsets) {
  x = builder.add(x, offsets);
  x = builder.apply(Opcode::maximum, {x, builder.fill(INT8_MIN, ElementType::f32)});
  x = builder.apply(Opcode::minimum, {x, builder.fill(INT8_MAX, ElementType::f32)});
  return builder.cast(builder.apply(Opcode::nearest, {x}), ElementType::i8);
}

ValueId dequantize(GraphBuilder& builder, const Dequantizer& dequantizer, const std::string& name) {
  const ValueId floats = builder.cast(dequantizer.codes, ElementType::f32);
  const ValueId centered =
      builder.subtract(floats, channel_operand(builder, name + ".zero_points", dequantizer.zero_points));
  return builder.multiply(centered, channel_operand(builder, name + ".scales", dequantizer.scales));
}

}  // namespace ingot::converter
