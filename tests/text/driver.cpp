// Lets the Python tests question the text library. Reads a JSON array of requests from standard input, and prints an
// array of answers, each {"value": ...} or {"error": "..."}.
#include <iostream>
#include <nlohmann/json.hpp>

#include "sdk/converter/import/text/import_text.hpp"
#include "sdk/text/template/template.hpp"
#include "sdk/text/text_model.hpp"

namespace {

using namespace ingot;
using Json = nlohmann::ordered_json;
using text::jinja::Value;

Value to_value(const Json& json) {
  if (json.is_string()) return Value(text::MarkedText(json.get<std::string>(), text::Trust::plain));
  if (json.is_boolean()) return Value(json.get<bool>());
  if (json.is_number()) return json.is_number_float() ? Value(json.get<double>()) : Value(json.get<int64_t>());
  text::jinja::Items items;
  text::jinja::Entries entries;
  for (const auto& each : json.items()) {
    items.push_back(to_value(each.value()));
    entries.emplace_back(Value(each.key()), items.back());
  }
  return json.is_null() ? Value::none() : json.is_array() ? Value::list(items) : Value::dict(entries);
}

template <class T>
Result<Json> as_json(const Result<T>& result) {
  if (!result.ok()) return result.status();
  return Json(*result);
}

Result<Json> render(const Json& request) {
  const auto variables = [&] {
    text::jinja::Variables all;
    for (const auto& each : request.at("variables").items()) all[each.key()] = to_value(each.value());
    return all;
  };
  INGOT_ASSIGN(const auto text, text::jinja::render(request.at("render").get<std::string>(), variables));
  return Json(text.bytes());
}

class Driver {
 public:
  Result<Json> answer(const Json& request) {
    if (request.contains("render")) return render(request);
    if (request.contains("open")) {
      INGOT_ASSIGN(imported_, converter::import_text(request["open"], INT32_MAX));
      INGOT_ASSIGN(model_, text::TextModel::open(imported_.blob));
      return Json(imported_.warnings);
    }
    if (request.contains("open_encoder")) {
      INGOT_ASSIGN(imported_, converter::import_encoder_text(request["open_encoder"]));
      INGOT_ASSIGN(model_, text::TextModel::open(imported_.blob));
      return Json{{"warnings", imported_.warnings}, {"max_tokens", imported_.max_tokens}, {"pad", model_->pad_token()}};
    }
    if (!model_) return error(Code::invalid_argument, "no tokenizer is open");
    if (request.contains("encode")) return as_json(model_->encode(request["encode"].get<std::string>()));
    if (request.contains("frame")) return frame(request);
    if (request.contains("decode")) {
      return as_json(model_->decode(request["decode"].get<std::vector<int32_t>>(), request.at("keep_control")));
    }
    std::vector<text::Message> messages;
    for (const Json& each : request.at("chat")) messages.push_back({each.at("role"), each.at("content")});
    return as_json(model_->encode_chat(messages));
  }

 private:
  Result<Json> frame(const Json& request) {
    const auto texts = request["frame"].get<std::vector<std::string>>();
    const auto pair = texts.size() > 1 ? std::optional<std::string_view>(texts[1]) : std::nullopt;
    INGOT_ASSIGN(const auto tokens, model_->encode_framed(texts.at(0), pair, {.max_tokens = request.at("max_tokens")}));
    return Json{tokens.ids, tokens.types, tokens.dropped};
  }

  converter::ImportedText imported_;
  std::optional<text::TextModel> model_;
};

}  // namespace

int main() try {
  Driver driver;
  Json answers = Json::array();
  for (const Json& request : Json::parse(std::cin)) {
    const auto answer = driver.answer(request);
    answers.push_back(answer.ok() ? Json{{"value", *answer}} : Json{{"error", answer.status().message()}});
  }
  std::cout << answers;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
