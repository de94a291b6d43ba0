// WordPiece: cuts a word into the longest tokens, from its start.
#pragma once

#include <string>
#include <vector>

#include "sdk/text/tokenizer/vocabulary.hpp"

namespace ingot::text {

// Holds its own scratch memory, so it serves one thread at a time.
class WordPiece {
 public:
  static Result<WordPiece> open(const schema::WordPiece& stored, const Vocabulary& vocabulary);

  // `word` is valid UTF-8.
  Status encode(std::string_view word, std::vector<int32_t>& ids);

 private:
  bool spell(std::string_view word, std::vector<int32_t>& ids);

  Vocabulary vocabulary_;
  std::string_view continuation_;
  int32_t unknown_ = 0;
  size_t max_characters_ = 0;

  std::string candidate_;
};

}  // namespace ingot::text
