// Keeps an int8 network's activations as codes between its layers. Dequantizers move towards the outputs, until a step
// can read their codes or a quantizer undoes them. The quantizers that are left move into the products, or the
// attention, in front of them.
#include <algorithm>
#include <cmath>

#include "sdk/converter/graph/quantizers.hpp"
#include "sdk/converter/graph/rewriter.hpp"
#include "sdk/converter/passes/passes.hpp"

namespace ingot::converter {
namespace {

using op::Product;

// Returns the values of a constant of f32.
std::optional<std::vector<float>> constant_values(const Graph& graph, ValueId id) {
  const auto* constant = graph[graph.behind_reshapes(id)].as<op::Constant>();
  if (constant == nullptr) return std::nullopt;
  Result<std::vector<float>> values = constant->data.read_all();
  return values.ok() ? std::optional(*std::move(values)) : std::nullopt;
}

// A product of the new graph, whose coding table is being filled in.
class CodedProduct {
 public:
  // Returns nothing if the node can have no table.
  static std::optional<CodedProduct> of(const Graph& graph, const Node& node) {
    if (!node.is_product() || !node.shape.back().constant() || node.is_gated()) return std::nullopt;
    const int64_t channels = *node.shape.back().constant();
    const ValueId bias = node.inputs[Product::kBias];
    std::optional<std::vector<float>> table =
        bias == kNoValue ? std::vector(channels, -0.0F) : constant_values(graph, bias);
    if (!table) return std::nullopt;
    table->resize(kCodingRows * channels);
    return CodedProduct(node, *std::move(table));
  }

  void read_residual(Rewriter& r, const Dequantizer& residual) {
    node_.inputs[Product::kResidual] = with_sign(r, residual.codes, ElementType::i8);
    set(kResidualScaleRow, residual.scales);
    set(kResidualZeroPointRow, residual.zero_points);
  }

  // A depthwise convolution takes the input's scales into its weights. Returns false if it can't read these codes.
  bool read_input(Rewriter& r, const Dequantizer& input) {
    const float zero = input.zero_points[0];
    ValueId& weights = node_.inputs[Product::kWeights];
    std::optional<std::vector<float>> values = constant_values(r.graph(), weights);
    if (!values || zero < INT8_MIN || zero > INT8_MAX || !is_uniform(input.zero_points)) return false;
    for (size_t i = 0; i < values->size(); ++i) (*values)[i] *= input.scales[i % input.scales.size()];
    const Node old = r.graph()[weights];
    weights = r.constant(old.name, ElementType::f32, old.shape, ConstantData::copy_of(old.name, *values), true);
    node_.inputs[Product::kInput] = with_sign(r, input.codes, ElementType::i8);
    node_.as<op::Conv>()->outside_code = static_cast<int8_t>(zero);
    return true;
  }

  void write_codes(const Quantizer& quantizer) {
    node_.type = ElementType::i8;
    set(kFactorRow, quantizer.factors);
    set(kZeroPointRow, quantizer.zero_points);
  }

  ValueId build(Rewriter& r) {
    const std::string name = node_.name + ".coding";
    r.set_scope(node_.name);
    node_.inputs[Product::kBias] = r.constant(name, ElementType::f32, {int64_t{kCodingRows}, node_.shape.back()},
                                              ConstantData::copy_of(name, table_), true);
    node_.product().has_coding = true;
    return r.copy(node_, node_.inputs);
  }

 private:
  CodedProduct(Node node, std::vector<float> table) : node_(std::move(node)), table_(std::move(table)) {}

  void set(CodingRow row, const std::vector<float>& values) { std::ranges::copy(values, &table_[row * values.size()]); }

  Node node_;
  std::vector<float> table_;
};

// Has a product read the codes behind its residual, and a depthwise convolution those behind its input.
ValueId read_codes(Rewriter& r, Node node, const std::vector<ValueId>& inputs) {
  node.inputs = inputs;
  const bool is_depthwise = node.is<op::Conv>() && node.as<op::Conv>()->depthwise;
  const auto input = is_depthwise ? as_dequantizer(r.graph(), inputs[Product::kInput]) : std::nullopt;
  const auto residual =
      inputs[Product::kResidual] != kNoValue ? as_dequantizer(r.graph(), inputs[Product::kResidual]) : std::nullopt;
  std::optional<CodedProduct> product = input || residual ? CodedProduct::of(r.graph(), node) : std::nullopt;
  if (!product) return kNoValue;
  if (residual) product->read_residual(r, *residual);
  return (input && product->read_input(r, *input)) || residual ? product->build(r) : kNoValue;
}

// Returns a coding table that only describes an output. The quantizer's entries repeat along its channels.
ValueId output_table(Rewriter& r, const std::string& step, const Quantizer& quantizer, int64_t channels) {
  std::vector<float> table(kCodingRows * channels);
  for (int64_t i = 0, period = std::ssize(quantizer.factors); i < channels; ++i) {
    table[kFactorRow * channels + i] = quantizer.factors[i % period];
    table[kZeroPointRow * channels + i] = quantizer.zero_points[i % period];
  }
  const std::string name = step + ".coding";
  r.set_scope(step);
  return r.constant(name, ElementType::f32, {int64_t{kCodingRows}, channels}, ConstantData::copy_of(name, table), true);
}

// Returns what lies behind the reshapes in front of a quantizer, as far as they are its only readers.
ValueId source_behind_reshapes(const Rewriter& r, const Quantizer& quantizer) {
  ValueId source = quantizer.source;
  while (r.old()[source].is<op::Reshape>() && r.has_one_reader(r.old()[source].inputs[0]))
    source = r.old()[source].inputs[0];
  return source;
}

bool is_only_reader(const Rewriter& r, const Quantizer& quantizer) {
  return r.has_one_reader(quantizer.source) && r.have_one_reader(quantizer.nodes);
}

// Returns the codes behind a value of the new graph, with the same views of them, if they all have one scale.
std::optional<Dequantizer> codes_behind_views(Rewriter& r, ValueId id) {
  if (!r.graph()[id].is<op::Reshape, op::Transpose, op::Slice, op::Broadcast>()) {
    std::optional<Dequantizer> found = as_dequantizer(r.graph(), id, Scales::for_tensor);
    if (!found || found->zero_points[0] < INT8_MIN || found->zero_points[0] > INT8_MAX) return std::nullopt;
    found->codes = with_sign(r, found->codes, ElementType::i8);
    return found;
  }
  Node view = r.graph()[id];
  std::optional<Dequantizer> found = codes_behind_views(r, view.inputs[0]);
  view.type = ElementType::i8;
  if (found) found->codes = r.copy(view, {found->codes});
  return found;
}

// Has a batch of products read the codes behind both of its operands.
ValueId multiply_codes(Rewriter& r, Node node, const std::vector<ValueId>& inputs) {
  const Dim depth = r.graph()[inputs[0]].shape[3];
  const auto left = depth.range().high <= kDeepestCodedBatch ? codes_behind_views(r, inputs[0]) : std::nullopt;
  const auto right = left ? codes_behind_views(r, inputs[1]) : std::nullopt;
  if (!right || !std::isnormal(left->scales[0] * right->scales[0])) return kNoValue;
  node.op = op::BatchMatMul{.left_zero = static_cast<int>(left->zero_points[0]),
                            .right_zero = static_cast<int>(right->zero_points[0]),
                            .scale = left->scales[0] * right->scales[0]};
  return r.copy(node, {left->codes, right->codes});
}

// Has such a batch write the codes of a quantizer that reads only it, if that is so.
ValueId codes_from_batches(Rewriter& r, ValueId codes) {
  const std::optional<Quantizer> quantizer = as_quantizer(r.old(), codes, Scales::for_tensor);
  if (!quantizer || !is_only_reader(r, *quantizer)) return kNoValue;
  Node node = r.graph()[r.new_value(source_behind_reshapes(r, *quantizer))];
  if (!node.is<op::BatchMatMul>() || r.graph()[node.inputs[0]].type != ElementType::i8) return kNoValue;
  node.type = ElementType::i8;
  node.inputs.push_back(output_table(r, node.name, *quantizer, 1));
  return r.reshape(r.copy(node, node.inputs), r.old()[quantizer->source].shape);
}

// Has attention write the codes of a quantizer that reads only it, if that is so. Reshapes may lie between them.
ValueId codes_from_attention(Rewriter& r, const Quantizer& quantizer) {
  Node node = r.graph()[r.new_value(source_behind_reshapes(r, quantizer))];
  if (!node.is<op::Attend>()) return kNoValue;
  const int64_t channels = (node.shape[2] * node.shape[3]).constant().value_or(0),
                period = std::ssize(quantizer.factors);
  if (channels == 0 || channels % period != 0 || channels > (1 << 20)) return kNoValue;
  node.type = ElementType::i8;
  node.inputs.resize(op::Attend::kCoding, kNoValue);
  node.inputs.push_back(output_table(r, node.name, quantizer, channels));
  return r.reshape(r.copy(node, node.inputs), r.old()[quantizer.source].shape);
}

// Returns the i8 codes that a quantizer of the old graph gives, if they need no step of their own.
ValueId codes_without_step(Rewriter& r, const Quantizer& quantizer) {
  const ValueId source = r.new_value(quantizer.source);
  if (const auto before = as_dequantizer(r.graph(), source); before && before->is_undone_by(quantizer))
    return with_sign(r, before->codes, ElementType::i8);
  if (!is_only_reader(r, quantizer)) return kNoValue;
  if (!r.old()[quantizer.source].is_product()) return codes_from_attention(r, quantizer);
  std::optional<CodedProduct> product = CodedProduct::of(r.graph(), r.graph()[source]);
  if (!product) return kNoValue;
  product->write_codes(quantizer);
  return product->build(r);
}

ValueId replace_cast_to_codes(Rewriter& r, ValueId id, ValueId input) {
  const ElementType type = r.old()[id].type;
  if (const ValueId before = before_sign_change(r.old(), id); before != kNoValue)
    return with_sign(r, r.new_value(before), type);
  if (const ValueId codes = codes_from_batches(r, id); codes != kNoValue) return with_sign(r, codes, type);
  if (const auto quantizer = as_quantizer(r.old(), id)) return with_sign(r, codes_without_step(r, *quantizer), type);
  // An operator on codes themselves, such as MaxPool, only casts them to floats and back.
  const std::optional<Dequantizer> floats = as_dequantizer(r.graph(), input);
  const size_t channels = floats ? floats->scales.size() : 0;
  const bool are_codes = floats && floats->scales == std::vector(channels, 1.0F) &&
                         floats->zero_points == std::vector(channels, type == ElementType::u8 ? -128.0F : 0.0F);
  return are_codes ? with_sign(r, floats->codes, type) : kNoValue;
}

// Returns the dequantizer of a node's result, given those of its inputs, if the node only picks among their elements.
std::optional<Dequantizer> dequantizer_after(const Node& node, const std::vector<Dequantizer>& parts) {
  if (channels_of(node) == 0) return std::nullopt;
  Dequantizer after = parts[0];
  const auto* concat = node.as<op::Concat>();
  const auto* slice = node.as<op::Slice>();
  if (concat != nullptr) {
    for (const Dequantizer& part : std::span(parts).subspan(1)) {
      if (concat->axis + 1 < node.rank()) {
        if (part.scales != after.scales || part.zero_points != after.zero_points) return std::nullopt;
        continue;
      }
      after.scales.insert(after.scales.end(), part.scales.begin(), part.scales.end());
      after.zero_points.insert(after.zero_points.end(), part.zero_points.begin(), part.zero_points.end());
    }
  } else if (node.is<op::Window>()) {
    if (std::ranges::min(after.scales) <= 0) return std::nullopt;
  } else if (is_uniform(after.scales) && is_uniform(after.zero_points)) {
    for (std::vector<float>* values : {&after.scales, &after.zero_points})
      values->resize(channels_of(node), float{values->front()});
  } else if (node.is<op::Transpose>()) {
    return std::nullopt;
  } else if (slice != nullptr && slice->axis + 1 == node.rank()) {
    const std::optional<int64_t> first = slice->start.constant();
    if (!first || slice->step != 1) return std::nullopt;
    for (std::vector<float>* values : {&after.scales, &after.zero_points})
      *values = std::vector(values->begin() + *first, values->begin() + *first + channels_of(node));
  }
  return channels_of(node) == std::ssize(after.scales) ? std::optional(after) : std::nullopt;
}

// Returns whether codes are a step's result, or a view of one.
bool come_from_step(const Graph& graph, ValueId codes) {
  if (const ValueId before = before_sign_change(graph, codes); before != kNoValue) codes = before;
  const Node& node = graph[codes];
  return node.is_own_step() || (node.is_view() && !node.inputs.empty() && come_from_step(graph, node.inputs[0]));
}

// Rewrites f(dequantize(codes)) as dequantize(f(codes)).
ValueId apply_to_codes(Rewriter& r, Node node, const std::vector<ValueId>& inputs) {
  std::vector<Dequantizer> parts;
  for (const ValueId input : inputs) {
    std::optional<Dequantizer> part = as_dequantizer(r.graph(), input);
    if (!part) return kNoValue;
    parts.push_back(*std::move(part));
  }
  // A broadcast's arithmetic is better done before it, unless it only repeats an image's pixels.
  if (node.is<op::Broadcast>() && channels_of(node) != std::ssize(parts[0].scales)) return kNoValue;
  // A view of other codes is fused with their arithmetic as it is.
  if (node.is_view() && !come_from_step(r.graph(), parts[0].codes)) return kNoValue;
  std::optional<Dequantizer> after = dequantizer_after(node, parts);
  if (!after) return kNoValue;
  for (size_t i = 0; i < parts.size(); ++i) node.inputs[i] = with_sign(r, parts[i].codes, ElementType::i8);
  node.type = ElementType::i8;
  after->codes = r.copy(node, node.inputs);
  return dequantize(r, *after, node.name);
}

ValueId keep_codes_in(Rewriter& r, ValueId id, const std::vector<ValueId>& inputs) {
  const Node& node = r.old()[id];
  if (node.origin != Origin::data) return kNoValue;
  if (node.is_product()) return read_codes(r, node, inputs);
  if (node.is<op::BatchMatMul>()) return multiply_codes(r, node, inputs);
  if (node.is<op::Concat, op::Slice, op::Reshape, op::Transpose, op::Broadcast>() || is_maximum_of_something(node))
    return apply_to_codes(r, node, inputs);
  const bool gives_bytes = node.type == ElementType::i8 || node.type == ElementType::u8;
  return node.is<op::Cast>() && gives_bytes ? replace_cast_to_codes(r, id, inputs[0]) : kNoValue;
}

}  // namespace

Status keep_codes(Graph& graph) {
  const bool has_codes = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.is<op::Input, op::Cast>() && (node.type == ElementType::i8 || node.type == ElementType::u8);
  });
  if (!has_codes) return {};
  INGOT_TRY(hoist_quantizers(graph));
  return Rewriter::rewrite(graph, keep_codes_in);
}

}  // namespace ingot::converter
