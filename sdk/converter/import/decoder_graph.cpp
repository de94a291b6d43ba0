#include "sdk/converter/import/decoder_graph.hpp"

#include <algorithm>
#include <cmath>

#include "sdk/converter/graph/builder.hpp"

namespace ingot::converter {
namespace {

constexpr int64_t kMostTokens = 512, kDefaultTokens = 256, kDefaultRows = 8, kMostSequences = 64;

// The angle is rounded to f32, as it was in training.
std::vector<float> rotary_table(const Rotary& rotary, int64_t positions) {
  const size_t half = rotary.inverse_frequencies.size();
  std::vector<float> table(positions * 2 * half);
  for (int64_t position = 0; position < positions; ++position) {
    for (size_t i = 0; i < half; ++i) {
      const double angle = static_cast<float>(position) * rotary.inverse_frequencies[i];
      table[position * 2 * half + i] = static_cast<float>(std::cos(angle) * rotary.amplitude);
      table[position * 2 * half + half + i] = static_cast<float>(std::sin(angle) * rotary.amplitude);
    }
  }
  return table;
}

class DecoderBuilder {
 public:
  DecoderBuilder(const DecoderSpec& spec, int64_t context, const FindWeight& find_weight)
      : spec_(spec), context_(context), find_weight_(find_weight) {}

  Result<Graph> build() && {
    const Dim tokens = b_.dimension({"tokens", 1, kMostTokens, kDefaultTokens});
    const Dim rows = b_.dimension({"rows", 0, kMostTokens, kDefaultRows});
    const Dim sequences = b_.dimension({"sequences", 1, kMostSequences, 1});
    cache_shape_ = {sequences, spec_.kv_heads, b_.dimension({"context", 1, context_, context_}), spec_.head_dim};
    span_ = b_.dimension({"span", 1, context_, context_});
    const ValueId ids = b_.input("tokens", ElementType::i32, {tokens});
    slots_ = b_.input("slots", ElementType::i32, {tokens});
    positions_ = b_.input("positions", ElementType::i32, {tokens});
    const ValueId wanted = b_.input("rows", ElementType::i32, {rows});

    b_.set_scope("model.embed_tokens");
    const ValueId table = weight("model.embed_tokens.weight", {spec_.vocabulary, spec_.hidden});
    ValueId x = b_.gather_rows(table, ids);
    for (size_t index = 0; index < spec_.layers.size(); ++index) {
      const std::string layer = concat("model.layers.", index, ".");
      ValueId attended = attention(layer, spec_.layers[index], norm(layer + "input_layernorm", x));
      if (index + 1 == spec_.layers.size()) {  // the cache is complete, so only the wanted rows need go on
        b_.set_scope("wanted_rows");
        attended = b_.gather_rows(attended, wanted);
        x = b_.gather_rows(x, wanted);
      }
      x = b_.add(x, linear(layer + "self_attn.o_proj", attended, spec_.hidden, spec_.heads * spec_.head_dim,
                           spec_.output_bias));
      x = b_.add(x, mlp(layer + "mlp.", norm(layer + "post_attention_layernorm", x)));
    }
    x = norm("model.norm", x);
    b_.output("logits", spec_.tied_embeddings ? b_.matmul(x, table)
                                              : linear("lm_head", x, spec_.vocabulary, spec_.hidden, false));
    return std::move(b_).finish();
  }

 private:
  ValueId weight(const std::string& name, const std::vector<int64_t>& shape) {
    Result<ConstantData> data = find_weight_(name, shape);
    if (!data.ok()) return b_.fail(data.status());
    return b_.constant(name, ElementType::f32, {shape.begin(), shape.end()}, *std::move(data));
  }

  ValueId linear(const std::string& name, ValueId x, int64_t outputs, int64_t inputs, bool biased) {
    b_.set_scope(name);
    const ValueId product = b_.matmul(x, weight(name + ".weight", {outputs, inputs}));
    return biased ? b_.add(product, weight(name + ".bias", {outputs})) : product;
  }

  ValueId norm(const std::string& name, ValueId x) {
    b_.set_scope(name);
    return b_.rms_norm(x, weight(name + ".weight", {spec_.hidden}), spec_.norm_epsilon);
  }

  ValueId mlp(const std::string& prefix, ValueId x) {
    const ValueId gate = linear(prefix + "gate_proj", x, spec_.intermediate, spec_.hidden, spec_.mlp_bias);
    const ValueId up = linear(prefix + "up_proj", x, spec_.intermediate, spec_.hidden, spec_.mlp_bias);
    b_.set_scope(prefix + "gate_up");
    return linear(prefix + "down_proj", b_.multiply(b_.silu(gate), up), spec_.hidden, spec_.intermediate,
                  spec_.mlp_bias);
  }

  ValueId rotary(const Rotary& kind) {
    const auto known =
        std::find_if(rotaries_.begin(), rotaries_.end(), [&](const auto& entry) { return entry.first == kind; });
    if (known != rotaries_.end()) return known->second;
    const std::string name = concat("rotary.", rotaries_.size());
    const ValueId table = b_.constant(name, ElementType::f32, {context_, spec_.head_dim},
                                      ConstantData::copy_of(name, rotary_table(kind, context_)));
    return rotaries_.emplace_back(kind, table).second;
  }

  ValueId attention(const std::string& layer, const DecoderSpec::Layer& kind, ValueId x) {
    using Attention = op::Attention;
    const std::string name = layer + "self_attn";
    const auto project = [&](const char* part, int64_t heads) {
      return linear(name + part, x, heads * spec_.head_dim, spec_.hidden, spec_.qkv_bias);
    };
    const std::vector<ValueId> parts = {project(".q_proj", spec_.heads), project(".k_proj", spec_.kv_heads),
                                        project(".v_proj", spec_.kv_heads)};
    std::vector<ValueId> inputs(Attention::kInputCount, kNoValue);
    b_.set_scope(name + ".qkv");
    inputs[Attention::kQkv] = b_.concat(parts, -1);
    inputs[Attention::kSlots] = slots_;
    inputs[Attention::kPositions] = positions_;
    inputs[Attention::kCache] = b_.cache(name + ".cache", cache_shape_);
    inputs[Attention::kRotary] = rotary(kind.rotary);
    if (spec_.qk_norm) {
      inputs[Attention::kQueryNorm] = weight(name + ".q_norm.weight", {spec_.head_dim});
      inputs[Attention::kKeyNorm] = weight(name + ".k_norm.weight", {spec_.head_dim});
    }
    b_.set_scope(name);
    return b_.attention(std::move(inputs),
                        {.heads = static_cast<int>(spec_.heads),
                         .scale = static_cast<float>(1 / std::sqrt(static_cast<double>(spec_.head_dim))),
                         .window = static_cast<int>(kind.window < context_ ? kind.window : 0),
                         .span = span_,
                         .norm_epsilon = spec_.norm_epsilon});
  }

  const DecoderSpec& spec_;
  int64_t context_;
  const FindWeight& find_weight_;
  GraphBuilder b_;
  Shape cache_shape_;
  Dim span_;
  ValueId slots_ = kNoValue, positions_ = kNoValue;
  std::vector<std::pair<Rotary, ValueId>> rotaries_;
};

}  // namespace

Result<Graph> build_decoder(const DecoderSpec& spec, int64_t context, const FindWeight& find_weight) {
  if (spec.head_dim > kMaxHeadWidth)
    return error(Code::unsupported, "head_dim is ", spec.head_dim, ", and the most is ", kMaxHeadWidth);
  return DecoderBuilder(spec, context, find_weight).build();
}

Result<Imported> import_decoder(const DecoderSpec& spec, const ImportedText& text, std::optional<int64_t> max_context,
                                const FindWeight& find_weight) {
  constexpr int64_t kDefaultContext = 4096;
  Imported imported{
      .metadata = {{"ingot.decoder", spec.family}}, .files_read = text.files_read, .warnings = text.warnings};
  if (!text.blob.empty()) imported.metadata.emplace_back("ingot.text", std::string(text.blob.begin(), text.blob.end()));
  const int64_t context = max_context.value_or(std::min(kDefaultContext, spec.trained_context));
  if (context > spec.trained_context) {
    imported.warnings.push_back(
        concat("the model was trained on a context of ", spec.trained_context, ", and may answer badly beyond it"));
  }
  INGOT_ASSIGN(imported.graph, build_decoder(spec, context, find_weight));
  return imported;
}

}  // namespace ingot::converter
