#include "labels.hpp"

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace {

constexpr std::string_view kSpace = " \t\r\n";

void append_utf8(std::string& out, size_t code) {
  constexpr int kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
  int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  out += static_cast<char>(kLeads[more] | code >> 6 * more);
  while (more-- > 0) out += static_cast<char>(0x80 | (code >> 6 * more & 0x3F));
}

class Literal {
 public:
  explicit Literal(std::string_view text) : rest_(text) {}

  // A first line such as "[background]" begins no list.
  bool is_list_or_dict() const {
    Literal ahead = *this;
    return ahead.take('{') || (ahead.take('[') && (ahead.take('"') || ahead.take('\'')));
  }

  Labels read() {
    const bool keyed = take('{');
    if (!keyed) expect('[');
    const char close = keyed ? '}' : ']';
    Labels labels;
    for (bool more = true; !take(close); more = take(',')) {
      if (!more) fail();
      const size_t index = keyed ? key() : labels.size();
      labels[index] = string();
    }
    if (rest_.find_first_not_of(kSpace) != std::string_view::npos) fail();
    return labels;
  }

 private:
  [[noreturn]] void fail() const {
    throw std::runtime_error("the list of labels is malformed at '" + std::string(rest_.substr(0, 20)) + "'");
  }

  char next() {
    if (rest_.empty()) fail();
    const char character = rest_[0];
    rest_.remove_prefix(1);
    return character;
  }

  bool take(char wanted) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpace), rest_.size()));
    return !rest_.empty() && rest_[0] == wanted && next() == wanted;
  }

  void expect(char wanted) {
    if (!take(wanted)) fail();
  }

  size_t number(int base, size_t most_digits) {
    size_t value = 0;
    const auto parsed = std::from_chars(rest_.data(), rest_.data() + std::min(most_digits, rest_.size()), value, base);
    if (parsed.ec != std::errc()) fail();
    rest_.remove_prefix(parsed.ptr - rest_.data());
    return value;
  }

  size_t key() {
    const char quote = take('"') ? '"' : take('\'') ? '\'' : '\0';
    const size_t index = number(10, rest_.size());
    if (quote != '\0') expect(quote);
    expect(':');
    return index;
  }

  size_t escape() {
    const char letter = next();
    if (std::string_view("bfnrt").find(letter) != std::string_view::npos) return ' ';  // a label is shown on one line
    if (letter != 'x' && letter != 'u' && letter != 'U') return static_cast<unsigned char>(letter);
    const size_t code = number(16, letter == 'x' ? 2 : letter == 'u' ? 4 : 8);
    if (code < 0xD800 || code > 0xDBFF || rest_.substr(0, 2) != "\\u") return code;
    rest_.remove_prefix(2);  // JSON writes a character above U+FFFF in two halves
    return 0x10000 + ((code & 0x3FF) << 10) + (number(16, 4) & 0x3FF);
  }

  std::string string() {
    const char quote = take('"') ? '"' : '\'';
    if (quote == '\'') expect(quote);
    std::string text;
    for (char character = next(); character != quote; character = next()) {
      if (character == '\\') {
        append_utf8(text, escape());
      } else {
        text += character;
      }
    }
    return text;
  }

  std::string_view rest_;
};

Labels read_lines(std::string_view text) {
  Labels labels;
  text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    labels.emplace(labels.size(), line.substr(0, line.find_last_not_of(kSpace) + 1));
    text.remove_prefix(line.size());
    text.remove_prefix(text.substr(0, 2) == "\r\n" ? 2 : std::min<size_t>(1, text.size()));
  }
  return labels;
}

}  // namespace

Labels parse_labels(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) throw std::runtime_error("the labels are not UTF-8. Save them so.");
  if (text.substr(0, 3) == "\xEF\xBB\xBF") text.remove_prefix(3);
  Literal literal(text);
  Labels labels = literal.is_list_or_dict() ? literal.read() : read_lines(text);
  for (auto& entry : labels) {  // a control character would be a command to the terminal
    std::replace_if(
        entry.second.begin(), entry.second.end(), [](unsigned char byte) { return byte < ' '; }, ' ');
  }
  return labels;
}
