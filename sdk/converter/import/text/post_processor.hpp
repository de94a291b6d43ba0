// Lowers the post-processors of tokenizer.json to the frames of a text and of a pair.
#pragma once

#include "sdk/converter/import/text/text_description.hpp"
#include "sdk/converter/source/json_field.hpp"

namespace ingot::converter {

// `framed` says whether an earlier step gave a frame. A second one goes around the first, and leaves none for pairs.
Status read_post_processor(const JsonField& step, const std::string& type, TokenizerDescription& tokenizer,
                           bool& framed);

}  // namespace ingot::converter
