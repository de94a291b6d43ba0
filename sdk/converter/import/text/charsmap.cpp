#include "sdk/converter/import/text/charsmap.hpp"

#include <cstring>

#include "sdk/text/unicode.hpp"

namespace ingot::converter {
namespace {

std::optional<std::string> from_base64(std::string_view text) {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  while (text.ends_with('=')) text.remove_suffix(1);
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : text) {
    const size_t value = kAlphabet.find(digit);
    if (value == std::string_view::npos) return std::nullopt;
    bits = bits << 6 | static_cast<uint32_t>(value);
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
  return bytes;
}

}  // namespace

Result<TextStep> read_charsmap(const JsonField& field) {
  const auto damaged = [&](const char* why) {
    return field.refuse(Code::bad_model, why, ". Download or export the tokenizer again.");
  };
  INGOT_ASSIGN(const std::string encoded, field.string());
  const std::optional<std::string> bytes = from_base64(encoded);
  if (!bytes) return damaged("it is not base64");
  uint32_t trie_bytes = 0;
  if (bytes->size() >= sizeof trie_bytes) std::memcpy(&trie_bytes, bytes->data(), sizeof trie_bytes);
  if (trie_bytes == 0 || trie_bytes % sizeof(uint32_t) != 0 || trie_bytes > bytes->size() - sizeof trie_bytes) {
    return damaged("its trie is cut short");
  }
  TextStep step{text_schema::StepKind::map_characters, bytes->substr(sizeof trie_bytes + trie_bytes)};
  if (!step.text.ends_with('\0') || !text::is_valid_utf8(step.text)) {
    return damaged("its replacements are cut short, or are not UTF-8");
  }
  step.trie.resize(trie_bytes / sizeof(uint32_t));
  std::memcpy(step.trie.data(), bytes->data() + sizeof trie_bytes, trie_bytes);
  return step;
}

}  // namespace ingot::converter
