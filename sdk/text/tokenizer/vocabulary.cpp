#include "sdk/text/tokenizer/vocabulary.hpp"

#include <algorithm>
#include <bit>

namespace ingot::text {

Result<StringTable> StringTable::open(const schema::StringTable& stored) {
  StringTable table;
  table.bytes_ = reinterpret_cast<const char*>(stored.bytes()->data());
  table.offsets_ = as_span(stored.offsets());
  if (table.offsets_.empty() || table.offsets_.back() > stored.bytes()->size()) return damaged("a string table's size");
  for (size_t index = 0; index < table.size(); ++index) {
    if (table.offsets_[index] > table.offsets_[index + 1]) return damaged("a string table's order");
    table.longest_ = std::max(table.longest_, table[index].size());
  }
  return table;
}

Result<Vocabulary> Vocabulary::open(const schema::Tokenizer& stored) {
  Vocabulary vocabulary;
  INGOT_ASSIGN(vocabulary.spellings_, StringTable::open(*stored.spellings()));
  vocabulary.index_ = as_span(stored.index());
  vocabulary.control_ = as_span(stored.control_tokens());
  if (vocabulary.size() == 0 || !std::has_single_bit(vocabulary.index_.size())) return damaged("the index");
  if (!std::is_sorted(vocabulary.control_.begin(), vocabulary.control_.end())) return damaged("the control tokens");
  return vocabulary;
}

int32_t Vocabulary::find(std::string_view spelling) const {
  return spelling.size() > longest_spelling() ? -1 : find(spelling, SpellingHash(spelling).value());
}

int32_t Vocabulary::find(std::string_view spelling, uint32_t hash) const {
  for (uint32_t probe = 0; probe < kMaxProbes; ++probe) {
    const int32_t id = index_[(hash + probe) & (index_.size() - 1)];
    if (!in_range(id)) break;
    if (spellings_[id] == spelling) return id;
  }
  return -1;
}

bool Vocabulary::is_control(int32_t id) const { return std::binary_search(control_.begin(), control_.end(), id); }

Result<Fallback> Fallback::open(int32_t unknown, std::span<const int32_t> bytes, const Vocabulary& vocabulary) {
  const auto id_or_none = [&](int32_t id) { return id == -1 || vocabulary.in_range(id); };
  if ((!bytes.empty() && bytes.size() != 256) || !id_or_none(unknown) ||
      !std::all_of(bytes.begin(), bytes.end(), id_or_none)) {
    return damaged("the fallback tokens");
  }
  return Fallback{unknown, bytes};
}

bool Fallback::has_bytes_of(std::string_view text) const {
  return !bytes.empty() && std::all_of(text.begin(), text.end(), [&](char byte) { return byte_token(byte) >= 0; });
}

}  // namespace ingot::text
