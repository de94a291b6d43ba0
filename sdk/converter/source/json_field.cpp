#include "sdk/converter/source/json_field.hpp"

#include <cmath>
#include <nlohmann/json.hpp>

namespace ingot::converter {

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

}  // namespace ingot::converter
