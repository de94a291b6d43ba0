#include "sdk/converter/source/json_field.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

namespace ingot::converter {
namespace {

std::string listed(const JsonField::Names& names) {
  std::string text;
  for (const std::string_view name : names) text += concat(text.empty() ? "" : ", ", name);
  return text;
}

}  // namespace

JsonField JsonField::operator[](const std::string& key) const {
  static const nlohmann::json null;
  const auto found = value_->find(key);
  return {found == value_->end() ? null : *found, path_.empty() ? key : concat(path_, ".", key), key};
}

bool JsonField::is_null() const { return value_->is_null(); }
bool JsonField::is_string() const { return value_->is_string(); }
bool JsonField::is_array() const { return value_->is_array(); }
bool JsonField::is_object() const { return value_->is_object(); }

Status JsonField::expected(const char* what) const {
  const std::string found = is_null()             ? "nothing"
                            : value_->is_number() ? concat(value_->get<double>())
                                                  : concat("a JSON ", value_->type_name());
  return refuse(Code::bad_model, "expected ", what, ", but found ", found);
}

Result<std::string> JsonField::string(std::optional<std::string> missing) const {
  if (is_null() && missing) return *std::move(missing);
  if (!is_string()) return expected("a string");
  return value_->get<std::string>();
}

Result<bool> JsonField::boolean(bool missing) const {
  if (is_null()) return missing;
  if (!value_->is_boolean()) return expected("true or false");
  return value_->get<bool>();
}

Result<double> JsonField::number(double missing) const {
  if (is_null()) return missing;
  if (!value_->is_number()) return expected("a number");
  return value_->get<double>();
}

Result<int64_t> JsonField::integer(int64_t min, int64_t max, std::optional<int64_t> missing) const {
  if (is_null() && missing) return *missing;
  const double value = value_->is_number() ? value_->get<double>() : NAN;
  if (value != std::floor(value) || value < static_cast<double>(min) || value > static_cast<double>(max)) {
    return expected(concat("a whole number from ", min, " to ", max).c_str());
  }
  return static_cast<int64_t>(value);
}

Result<std::vector<JsonField>> JsonField::children() const {
  if (!is_null() && !is_array() && !is_object()) return expected("an array or an object");
  std::vector<JsonField> list;
  for (auto each = value_->begin(); each != value_->end(); ++each) {
    list.push_back(is_object() ? (*this)[each.key()] : JsonField(*each, concat(path_, "[", list.size(), "]"), ""));
  }
  return list;
}

Status JsonField::check_keys(const Names& known) const {
  if (!is_object()) return expected("an object");
  for (const auto& member : value_->items()) {
    if (std::find(known.begin(), known.end(), member.key()) == known.end())
      return refuse(Code::invalid_argument, "the key '", member.key(), "' is unknown. The keys here are ",
                    listed(known), ".");
  }
  return {};
}

Result<int> JsonField::choice(const Names& choices) const {
  if (is_null()) return 0;
  INGOT_ASSIGN(const std::string given, string());
  const auto found = std::find(choices.begin(), choices.end(), given);
  if (found != choices.end()) return static_cast<int>(found - choices.begin()) + 1;
  return refuse(Code::invalid_argument, "'", given, "' is not one of ", listed(choices));
}

}  // namespace ingot::converter
