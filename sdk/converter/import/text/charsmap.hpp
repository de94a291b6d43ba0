// Unpacks the rules of a Precompiled normalizer.
#pragma once

#include "sdk/converter/import/text/json_field.hpp"
#include "sdk/converter/import/text/text_description.hpp"

namespace ingot::converter {

// `field` is base64 of: the trie's size in bytes (32 bits, little-endian), the trie, and the replacements.
Result<TextStep> read_charsmap(const JsonField& field);

}  // namespace ingot::converter
