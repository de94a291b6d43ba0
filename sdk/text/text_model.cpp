#include "sdk/text/text_model.hpp"

#include <algorithm>

#include "sdk/text/template/template.hpp"
#include "sdk/text/unicode.hpp"

namespace ingot::text {
namespace {

// Some templates build a control token from a role, as in '<|' + role + '|>'. That is allowed for the usual roles only.
Trust role_trust(std::string_view role) {
  for (const char* usual : {"system", "developer", "user", "assistant", "model", "tool", "function", "ipython"}) {
    if (role == usual) return Trust::trusted;
  }
  return Trust::plain;
}

jinja::Value message_list(std::span<const Message> messages) {
  jinja::Items list;
  for (const Message& message : messages) {
    list.push_back(jinja::Value::dict({
        {jinja::Value("role"), jinja::Value(MarkedText(repaired(message.role), role_trust(message.role)))},
        {jinja::Value("content"), jinja::Value(MarkedText(repaired(message.content), Trust::plain))},
    }));
  }
  return jinja::Value::list(std::move(list));
}

jinja::Variables chat_variables(const schema::Text& stored, std::span<const Message> messages, bool open_reply) {
  jinja::Variables variables;
  for (const schema::Variable* each : *stored.chat_variables()) {
    variables[each->name()->str()] = jinja::Value(repaired(as_view(each->value())));
  }
  variables["messages"] = message_list(messages);
  variables["add_generation_prompt"] = jinja::Value(open_reply);
  variables["tools"] = variables["documents"] = jinja::Value::none();
  return variables;
}

}  // namespace

Result<TextModel> TextModel::open(std::span<const uint8_t> stored) {
  if (stored.size() < 2 * sizeof(uint32_t) || stored.size() >= FLATBUFFERS_MAX_BUFFER_SIZE) return damaged("its size");
  flatbuffers::Verifier verifier(stored.data(), stored.size());
  if (!schema::VerifyTextBuffer(verifier)) return damaged("its structure");

  TextModel self;
  self.stored_ = schema::GetText(stored.data());
  if (const auto* features = self.stored_->features(); features != nullptr && features->size() > 0) {
    return too_new(concat("'", repaired(as_view(features->Get(0))), "'"));
  }
  INGOT_ASSIGN(self.tokenizer_, Tokenizer::open(*self.stored_->tokenizer()));
  INGOT_ASSIGN(self.detokenizer_, Detokenizer::open(*self.stored_->tokenizer(), self.vocabulary()));
  if (!self.default_sampling().check().ok()) return damaged("the sampling defaults");
  if (self.pad_token() != -1 && !self.vocabulary().in_range(self.pad_token())) return damaged("the pad token");
  return self;
}

Result<std::vector<int32_t>> TextModel::encode(std::string_view text, bool framed, Trust trust) {
  INGOT_ASSIGN(Tokens tokens, encode_framed(text, {}, {.bare = !framed}, trust));
  return std::move(tokens.ids);
}

Result<Tokens> TextModel::encode_framed(std::string_view text, std::optional<std::string_view> pair, Framing framing,
                                        Trust trust) {
  const MarkedText first(repaired(text), trust), second(repaired(pair.value_or("")), trust);
  return tokenizer_.encode_framed(first.view(), pair ? std::optional(second.view()) : std::nullopt, framing);
}

Result<std::vector<int32_t>> TextModel::encode_chat(std::span<const Message> messages, bool open_reply) {
  if (!has_chat_template()) {
    return error(Code::not_found, "the model has no chat template, as is usual for a base model. Give it plain text, ",
                 "or convert an instruction-tuned checkpoint.");
  }
  if (messages.empty()) return error(Code::invalid_argument, "there are no messages");

  const auto variables = [&] { return chat_variables(*stored_, messages, open_reply); };
  INGOT_ASSIGN(const MarkedText text, jinja::render(as_view(stored_->chat_template()), variables).at("chat template"));
  return tokenizer_.encode(text.view());  // the template writes its own start token
}

Result<std::string> TextModel::decode(std::span<const int32_t> ids, bool keep_control) const {
  Detokenizer stream = detokenizer_;
  stream.start({.keep_control = keep_control});
  std::string text;
  for (const int32_t id : ids) INGOT_TRY(stream.push(id, text));
  stream.finish(text);
  return text;
}

bool TextModel::is_end_token(int32_t id) const {
  const auto ends = as_span(stored_->end_tokens());
  return std::find(ends.begin(), ends.end(), id) != ends.end();
}

Sampling TextModel::default_sampling() const {
  const schema::Sampling& stored = *stored_->sampling();
  return {stored.repetition_penalty(), stored.temperature(), stored.top_k(), stored.top_p()};
}

}  // namespace ingot::text
