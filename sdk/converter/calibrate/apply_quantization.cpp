#include "sdk/converter/calibrate/apply_quantization.hpp"

#include "sdk/converter/calibrate/held_codes.hpp"
#include "sdk/converter/graph/quantizers.hpp"
#include "sdk/converter/graph/rewriter.hpp"

namespace ingot::converter {
namespace {

using Activations = Form::Activations;
using op::Product;

class ApplyQuantization {
 public:
  ApplyQuantization(const Graph& graph, const Plan& plan) : plan_(plan), held_(find_held_codes(graph, plan)) {
    for (const auto& [id, quantization] : plan.layers) {
      if (quantization) by_weights_[graph[id].inputs[Product::kWeights]].quantization = quantization.get();
    }
  }

  ValueId operator()(Rewriter& r, ValueId id, std::vector<ValueId> inputs) {
    Node node = r.old()[id];
    if (const auto levels = plan_.cache_levels.find(id); levels != plan_.cache_levels.end()) {
      inputs[op::CacheWrite::kKeyCenter] = channel_vector(r, node.name + ".cache_levels", levels->second);
      node.as<op::CacheWrite>()->static_scales = true;
      return r.copy(node, inputs);
    }
    // A table that is tied to a layer holds smoothed rows, so its lookups undo the smoothing. The true rows keep the
    // lookup's name, by which `ingot compare` pairs them with a reference's.
    if (node.is<op::Gather>() && by_weights_.contains(node.inputs[0])) {
      const std::vector<float>& factors = by_weights_[node.inputs[0]].quantization->map.factors;
      inputs[0] = weights(r, node.inputs[0]);
      if (factors.empty()) return r.copy(node, inputs);
      r.set_scope(node.name + ".smoothed");
      const ValueId rows = r.copy(node, inputs);
      r.set_scope(node.name);
      return r.multiply(rows, channel_vector(r, node.name + ".factors", factors));
    }
    if (plan_.int8_attention.contains(id)) node.as<op::Attend>()->may_use_int8 = true;
    const auto layer = plan_.layers.find(id);
    if (layer != plan_.layers.end()) node.product().precision_fixed = true;
    if (const LayerQuantization* quantization = layer != plan_.layers.end() ? layer->second.get() : nullptr) {
      inputs[Product::kWeights] = weights(r, node.inputs[Product::kWeights]);
      map_input(r, *quantization, node, inputs);
    }
    const ValueId result = r.copy(node, inputs);
    return held_.contains(id) ? rounded(r, result, node.name, held_.at(id)) : result;
  }

 private:
  struct Weights {
    const LayerQuantization* quantization;
    ValueId value = kNoValue;
  };

  // Returns a value after its trip to codes and back.
  static ValueId rounded(Rewriter& r, ValueId x, const std::string& name, const ChannelMap& map) {
    r.set_scope(name + ".rounded");
    x = r.multiply(x, channel_vector(r, name + ".rounded.factors", map.factors));
    Dequantizer back{nearest_codes(r, x, channel_vector(r, name + ".rounded.offsets", map.offsets)), map.factors,
                     map.offsets};
    for (float& scale : back.scales) scale = 1 / scale;
    return dequantize(r, back, name + ".rounded");
  }

  // A constant vector that may be absent, with each of its values combined with one of `values`.
  static ValueId combined(Rewriter& r, ValueId old, const std::string& name, std::vector<float> values, Opcode opcode) {
    if (old != kNoValue) {
      const Result<std::vector<float>> given =
          r.graph()[r.graph().behind_reshapes(old)].as<op::Constant>()->data.read_all();
      if (!given.ok()) return r.fail(given.status());
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = opcode == Opcode::add ? values[i] + (*given)[i] : values[i] * (*given)[i];
    }
    return channel_vector(r, name, values);
  }

  ValueId weights(Rewriter& r, ValueId old_id) {
    Weights& entry = by_weights_[old_id];
    if (entry.value == kNoValue)
      entry.value =
          r.constant(r.old()[old_id].name, ElementType::f32, r.old()[old_id].shape, entry.quantization->weights);
    return entry.value;
  }

  // The factors go into the norm, or take its place. With static scales, the step in front gives codes.
  static void map_input(Rewriter& r, const LayerQuantization& quantization, Node& node, std::vector<ValueId>& inputs) {
    auto* matmul = node.as<op::MatMul>();
    ValueId &x = inputs[Product::kInput], &norm = inputs[Product::kNorm];
    const bool normalizes = norm != kNoValue, fixed = quantization.form.activations == Activations::fixed;
    if (!quantization.map.factors.empty())
      norm = combined(r, norm, node.name + ".factors", quantization.map.factors, Opcode::multiply);
    if (matmul != nullptr) {
      matmul->activation_block = quantization.form.block;
      matmul->only_factors = !normalizes && !fixed && norm != kNoValue;
    }
    if (!fixed) return;
    r.set_scope(node.name + ".codes");
    x = normalizes ? r.rms_norm(x, norm, matmul->norm_epsilon) : r.multiply(x, norm);
    x = nearest_codes(r, x, channel_vector(r, node.name + ".offsets", quantization.map.offsets));
    r.set_scope(node.name);
    norm = kNoValue;
    inputs[Product::kBias] = combined(r, inputs[Product::kBias], node.name + ".bias", quantization.bias, Opcode::add);
    if (matmul == nullptr) node.as<op::Conv>()->outside_code = static_cast<int8_t>(quantization.map.offsets[0]);
  }

  const Plan& plan_;
  std::map<ValueId, ChannelMap> held_;
  std::map<ValueId, Weights> by_weights_;  // of the old graph
};

}  // namespace

std::string LayerQuantization::precision() const {
  return concat("w", form.encoding.bits(), form.activations == Activations::floats ? "a16" : "a8",
                form.activations == Activations::fixed ? " static" : "");
}

Result<Graph> follow(Graph graph, const Plan& plan) {
  INGOT_TRY(Rewriter::rewrite(graph, ApplyQuantization(graph, plan)));
  return graph;
}

}  // namespace ingot::converter
