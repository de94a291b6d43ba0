// Unpacks the rules of a Precompiled normalizer.
#pragma once

#include "sdk/converter/import/text/text_description.hpp"
#include "sdk/converter/source/json_field.hpp"

namespace ingot::converter {

// `field` is base64 of: the trie's size in bytes (32 bits, little-endian), the trie, and the replacements.
Result<TextStep> read_charsmap(const JsonField& field);

}  // namespace ingot::converter
