#include "sdk/text/tokenizer/detokenizer.hpp"

#include <utility>

#include "sdk/text/unicode.hpp"

namespace ingot::text {

using schema::LeadingSpace;

Result<Detokenizer> Detokenizer::open(const schema::Tokenizer& stored, const Vocabulary& vocabulary) {
  Detokenizer self;
  self.vocabulary_ = vocabulary;
  self.leading_space_ = stored.leading_space();
  INGOT_ASSIGN(self.decoded_, StringTable::open(*stored.decoded()));
  if (self.decoded_.size() != vocabulary.size() || self.leading_space_ == LeadingSpace::invalid) {
    return damaged("the decoder");
  }
  if (self.leading_space_ > LeadingSpace::MAX) return too_new("its kind of decoder");
  return self;
}

void Detokenizer::start(Options options) {
  options_ = options;
  pending_.clear();
  pending_.reserve(max_pending_bytes());
}

Status Detokenizer::push(int32_t id, std::string& out) {
  if (!vocabulary_.has(id)) return error(Code::out_of_range, "the tokenizer has no token ", id);
  if (!options_.keep_control && vocabulary_.is_control(id)) return {};

  std::string_view bytes = decoded_[id];
  const bool at_start = !std::exchange(options_.continues, true);
  if (at_start && leading_space_ == LeadingSpace::drop_one_or_spell) {
    bytes = bytes.starts_with(' ') ? bytes.substr(1) : vocabulary_.spelling(id);
  }
  if (at_start && leading_space_ == LeadingSpace::drop_one && bytes.starts_with(' ')) bytes.remove_prefix(1);
  pending_ += bytes;
  if (at_start && leading_space_ == LeadingSpace::drop_in_first_token) std::erase(pending_, ' ');

  const size_t incomplete = append_repaired(out, pending_, /*more_follows=*/true);
  pending_.erase(0, pending_.size() - incomplete);
  return {};
}

void Detokenizer::finish(std::string& out) {
  append_repaired(out, pending_);
  pending_.clear();
}

}  // namespace ingot::text
