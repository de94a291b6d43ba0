// The graph of a decoder. docs/api.md has its inputs, its output and its dimensions.
#pragma once

#include <functional>

#include "sdk/converter/import/decoder/decoder_spec.hpp"
#include "sdk/converter/import/imported.hpp"
#include "sdk/converter/import/text/import_text.hpp"

namespace ingot::converter {

// Gives a weight, by its name in a Hugging Face checkpoint, if it has the given shape.
using FindWeight = std::function<Result<ConstantData>(const std::string& name, const std::vector<int64_t>& shape)>;

Result<Graph> build_decoder(const DecoderSpec& spec, int64_t context, const FindWeight& find_weight);

// That graph, with its metadata. The default context is the smaller of 4096 and the model's own.
Result<Imported> import_decoder(const DecoderSpec& spec, const ImportedText& text, std::optional<int64_t> max_context,
                                const FindWeight& find_weight);

}  // namespace ingot::converter
