#include "sdk/converter/import/import_checkpoint.hpp"

#include <algorithm>
#include <set>

#include "sdk/converter/import/decoder_graph.hpp"
#include "sdk/converter/import/text/import_text.hpp"
#include "sdk/converter/source/checkpoint.hpp"

namespace ingot::converter {
namespace {

constexpr const char* kHead = "lm_head.weight";

// Hands out a checkpoint's tensors, and remembers which nobody asked for.
class Weights {
 public:
  Weights(const Checkpoint& checkpoint, std::string folder) : checkpoint_(checkpoint), folder_(std::move(folder)) {
    for (std::string& name : checkpoint.names()) {
      if (!name.ends_with("rotary_emb.inv_freq"))
        unused_.insert(std::move(name));  // old checkpoints repeat the config so
    }
  }

  Result<ConstantData> find(const std::string& name, const std::vector<int64_t>& shape) {
    INGOT_ASSIGN(const SourceTensor tensor, checkpoint_.tensor(name));
    if (tensor.shape != shape) {
      return error(Code::bad_model, folder_, ": tensor '", name, "' is ", shape_text(tensor.shape),
                   ", and config.json calls for ", shape_text(shape));
    }
    unused_.erase(name);
    return ConstantData::mapped(name, tensor.type, tensor.file, tensor.bytes);
  }

  // A layer's tensor that the config has no place for means that the two describe different models.
  Status account_for_the_rest(std::vector<std::string>& warnings) const {
    if (unused_.empty()) return {};
    const auto inner = std::find_if(unused_.begin(), unused_.end(), [](const std::string& name) {
      return name.starts_with("model.") || name.starts_with("lm_head.");
    });
    if (inner != unused_.end()) {
      return error(Code::bad_model, folder_, ": config.json has no place for tensor '", *inner,
                   "'. Check that it belongs to these weights.");
    }
    warnings.push_back(concat("left out ", unused_.size(), " tensors that are not part of the decoder, such as '",
                              *unused_.begin(), "'"));
    return {};
  }

 private:
  const Checkpoint& checkpoint_;
  std::string folder_;
  std::set<std::string> unused_;
};

Result<bool> head_equals_table(Weights& weights, const DecoderSpec& spec) {
  INGOT_ASSIGN(const ConstantData head, weights.find(kHead, {spec.vocabulary, spec.hidden}));
  INGOT_ASSIGN(const ConstantData table, weights.find("model.embed_tokens.weight", {spec.vocabulary, spec.hidden}));
  std::vector<float> a(spec.hidden), b(spec.hidden);
  for (int64_t row = 0; row < spec.vocabulary && a == b; ++row) {
    INGOT_TRY(head.read(row * spec.hidden, a));
    INGOT_TRY(table.read(row * spec.hidden, b));
  }
  head.release();
  return a == b;
}

}  // namespace

Result<Imported> import_checkpoint(const std::string& folder, std::optional<int64_t> max_context) {
  INGOT_ASSIGN(DecoderSpec spec, read_decoder_spec(folder));
  INGOT_ASSIGN(const Checkpoint checkpoint, Checkpoint::open(folder));
  INGOT_ASSIGN(const ImportedText text, import_text(folder, spec.vocabulary));
  Weights weights(checkpoint, folder);
  const bool said_to_be_tied = spec.tied_embeddings;
  if (spec.tied_embeddings && checkpoint.has(kHead)) {
    INGOT_ASSIGN(spec.tied_embeddings, head_equals_table(weights, spec));
  }
  INGOT_ASSIGN(Imported imported, import_decoder(spec, text, max_context, [&](const auto& name, const auto& shape) {
                 return weights.find(name, shape);
               }));
  if (spec.tied_embeddings != said_to_be_tied) {
    imported.warnings.push_back(concat("config.json ties the embeddings, but '", kHead,
                                       "' differs from them. Both are kept, as in transformers."));
  }
  imported.files_read.push_back(folder + "/config.json");
  imported.files_read.insert(imported.files_read.end(), checkpoint.files_read().begin(), checkpoint.files_read().end());
  INGOT_TRY(weights.account_for_the_rest(imported.warnings));
  return imported;
}

}  // namespace ingot::converter
