// Reads Hugging Face's tokenizer.json.
#pragma once

#include "sdk/converter/import/text/text_description.hpp"
#include "sdk/converter/source/json_field.hpp"

namespace ingot::converter {

Result<TokenizerDescription> read_tokenizer_json(const JsonField& root);

// Reads the normalizer, the pre-tokenizer, the post-processor and the decoder. A step that we lack is refused by name.
Status read_tokenizer_steps(const JsonField& root, TokenizerDescription& tokenizer);

// Adds a token as tokenizer.json and tokenizer_config.json write one, or updates the rules of one that is there.
Status read_added_token(const JsonField& entry, int32_t id, TokenizerDescription& tokenizer);

}  // namespace ingot::converter
