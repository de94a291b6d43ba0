#include "sdk/converter/import/tables/manifest.hpp"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <numeric>

#include "sdk/converter/source/json_field.hpp"
#include "sdk/converter/source/json_file.hpp"

namespace ingot::converter {
namespace {

Result<TableEntry> read_table(const JsonField& field) {
  INGOT_TRY(field.check_keys({"tensor", "type", "packed", "dim", "remap", "prune"}));
  TableEntry table;
  INGOT_ASSIGN(table.tensor, field["tensor"].string());
  INGOT_TRY(field["type"].string().status());
  INGOT_ASSIGN(const int type, field["type"].choice({"f32", "f16", "bf16", "fp8", "int8", "int4", "int2"}));
  INGOT_ASSIGN(const int packing, field["packed"].choice({"fbgemm", "pytorch"}));
  table.type = static_cast<RowType>(type);
  table.packing = static_cast<Packing>(packing);
  INGOT_ASSIGN(table.width, field["dim"].integer(1, kMaxRowWidth, 0));
  INGOT_ASSIGN(table.remap, field["remap"].string(""));
  INGOT_ASSIGN(table.prune, field["prune"].number(0));
  if (!(table.prune >= 0 && table.prune < 1)) return field["prune"].expected("a share from 0 to below 1");
  if (table.prune > 0 && !table.remap.empty())
    return field.refuse(Code::invalid_argument, "table '", table.tensor, "' has both 'prune' and 'remap'. Give one.");
  if (table.packing == Packing::pytorch && table.type < RowType::int8)
    return field.refuse(Code::invalid_argument, "table '", table.tensor, "' is ", name_of(table.type),
                        ", and PyTorch packs only int8, int4 and int2");
  return table;
}

Result<std::vector<JsonField>> items_of(const JsonField& field) {
  if (!field.is_array()) return field.expected("an array");
  if (field.json().empty()) return field.refuse(Code::invalid_argument, "it is empty");
  return field.children();
}

Result<std::vector<int32_t>> read_features(const JsonField& field, const std::vector<TableEntry>& tables) {
  std::vector<int32_t> features(field.is_null() ? tables.size() : 0);
  std::iota(features.begin(), features.end(), 0);
  if (field.is_null()) return features;
  INGOT_ASSIGN(const auto items, items_of(field));
  for (const JsonField& item : items) {
    INGOT_ASSIGN(const int64_t table, item.integer(0, std::ssize(tables) - 1));
    features.push_back(static_cast<int32_t>(table));
  }
  for (int32_t table = 0; table < std::ssize(tables); ++table) {
    if (std::find(features.begin(), features.end(), table) == features.end())
      return field.refuse(Code::invalid_argument, "no feature uses table ", table, ", '", tables[table].tensor, "'");
  }
  return features;
}

Status read_standalone_keys(const JsonField& field, Manifest& manifest) {
  constexpr ElementType kOutputs[] = {ElementType::f32, ElementType::f32, ElementType::f16, ElementType::bf16,
                                      ElementType::u8};
  INGOT_ASSIGN(manifest.features, read_features(field["feature_table_map"], manifest.tables));
  INGOT_ASSIGN(const int pooling, field["pooling"].choice({"sum", "mean", "none"}));
  INGOT_ASSIGN(const int output, field["output"].choice({"f32", "f16", "bf16", "int8"}));
  INGOT_ASSIGN(manifest.weighted, field["weighted"].boolean(false));
  manifest.mean = pooling == 2;
  manifest.unpooled = pooling == 3;
  manifest.output = kOutputs[output];
  if (!field["max_batch"].is_null()) {
    INGOT_ASSIGN(manifest.max_batch, field["max_batch"].integer(1, (INT32_MAX - 2) / std::ssize(manifest.features)));
  }
  if (!field["max_indices"].is_null()) {
    INGOT_ASSIGN(manifest.max_indices, field["max_indices"].integer(1, INT32_MAX - 1));
  }
  return {};
}

Result<Manifest> read_root(const JsonField& root, const std::filesystem::path& folder) {
  const JsonField field = root["embedding_tables"];
  if (root.is_object() && field.is_null())
    return error(
        Code::invalid_argument,
        "it has no key 'embedding_tables', so it is not a tables manifest. For a checkpoint, give its folder.");
  INGOT_TRY(root.check_keys({"embedding_tables"}));
  const JsonField::Names standalone = {"feature_table_map", "pooling",    "weighted", "output",
                                       "max_batch",         "max_indices"};
  JsonField::Names keys = {"weights", "tables", "bounds"};
  keys.insert(keys.end(), standalone.begin(), standalone.end());
  INGOT_TRY(field.check_keys(keys));

  Manifest manifest;
  INGOT_ASSIGN(manifest.weights, field["weights"].string(""));
  if (manifest.weights.find('\0') != std::string::npos) return field["weights"].expected("a path");
  if (!manifest.weights.empty()) manifest.weights = (folder / manifest.weights).string();
  INGOT_ASSIGN(const auto tables, items_of(field["tables"]));
  for (const JsonField& table : tables) {
    INGOT_ASSIGN(manifest.tables.emplace_back(), read_table(table));
  }
  INGOT_ASSIGN(const int bounds, field["bounds"].choice({"error", "warn", "ignore"}));
  manifest.bounds = static_cast<Bounds>(std::max(bounds, 1));
  INGOT_TRY(read_standalone_keys(field, manifest));
  for (const std::string_view key : standalone) {
    if (!field[std::string(key)].is_null()) manifest.standalone_keys.emplace_back(key);
  }
  return manifest;
}

}  // namespace

Result<Manifest> read_manifest(const std::string& path) {
  INGOT_ASSIGN(const nlohmann::json root, read_json_file(path, Repeats::refused));
  return read_root(JsonField(root), std::filesystem::path(path).parent_path()).at(path);
}

}  // namespace ingot::converter
