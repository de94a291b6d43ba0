#include "sdk/converter/quantize/encode_weights.hpp"

#include <algorithm>
#include <cfloat>
#include <cstring>

#include "kernels/portable/portable.hpp"

namespace ingot::converter {
namespace {

using portable::as_uint;

// For a tensor that has no rows to speak of: elements in a piece.
constexpr int64_t kPiece = 1 << 16;

// Above this, a value would round to infinity.
float largest_in(ElementType type) {
  return type == ElementType::f16 ? 65504.0F : type == ElementType::bf16 ? 3.38e38F : FLT_MAX;
}

template <class Stored, class Convert>
void convert_each(std::span<const float> values, std::byte* to, Convert convert) {
  for (size_t i = 0; i < values.size(); ++i) {
    const auto stored = static_cast<Stored>(convert(values[i]));
    std::memcpy(to + i * sizeof stored, &stored, sizeof stored);
  }
}

// Returns the scale, for i8.
float narrow(std::span<const float> values, ElementType type, std::byte* to) {
  if (type == ElementType::f32) std::memcpy(to, values.data(), values.size_bytes());
  if (type == ElementType::f16)
    convert_each<uint16_t>(values, to, [](float x) { return portable::narrow_f16(as_uint(x)); });
  if (type == ElementType::bf16)
    convert_each<uint16_t>(values, to, [](float x) { return portable::narrow_bf16(as_uint(x)); });
  if (type != ElementType::i8) return 1;
  uint32_t largest = 0;
  for (const float x : values) largest = std::max(largest, as_uint(x) & 0x7fffffffU);
  const float factor = portable::code_factor_for(largest);
  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
  convert_each<uint8_t>(values, to, [&](float x) { return as_uint(x * factor + 12582912.0F); });
  return factor == 0 ? 0 : portable::scale_for(largest);
}

Status copy_integers(const op::Constant& constant, const format::ByteSink& sink) {
  std::vector<std::byte> bytes;
  for (int64_t first = 0; first < constant.data.size(); first += kPiece) {
    const int64_t count = std::min(kPiece, constant.data.size() - first);
    bytes.resize(count * element_bytes(constant.stored_type));
    INGOT_TRY(constant.data.read_bytes(first, count, bytes.data()));
    INGOT_TRY(sink(bytes));
  }
  return {};
}

}  // namespace

Result<std::vector<float>> encode_weights(const Node& node, const format::ByteSink& sink) {
  const op::Constant& constant = *node.as<op::Constant>();
  const ElementType type = constant.stored_type;
  std::vector<float> scales;
  if (!is_float(node.type)) {
    INGOT_TRY(copy_integers(constant, sink));
    return scales;
  }
  const bool packed = constant.layout == Layout::panels;
  const int64_t total = constant.data.size(),
                columns = packed || is_quantized(node) ? *node.shape[1].constant() : kPiece;
  const int64_t words = Panels(type, 1, columns).words;
  const auto limit = constant.may_be_infinite ? std::nullopt : std::optional(largest_in(type));
  std::vector<float> values(columns);
  std::vector<uint32_t> row(words), panel(packed ? words * kPanelRows : 0);
  for (int64_t index = 0, first = 0; first < total; ++index, first += columns) {
    values.resize(std::min(columns, total - first));
    INGOT_TRY(constant.data.read(first, values, limit));
    const float scale = narrow(values, type, reinterpret_cast<std::byte*>(row.data()));
    if (is_quantized(node)) scales.push_back(scale);
    if (!packed) {
      INGOT_TRY(sink(std::as_bytes(std::span(row)).first(values.size() * element_bytes(type))));
      continue;
    }
    for (int64_t word = 0; word < words; ++word) panel[panel_index(index % kPanelRows, word, words, 1)] = row[word];
    if ((index + 1) % kPanelRows == 0 || first + columns == total) {
      INGOT_TRY(sink(std::as_bytes(std::span(panel))));
      std::fill(panel.begin(), panel.end(), 0);
    }
  }
  constant.data.release();
  scales.resize(round_up(static_cast<int64_t>(scales.size()), kPanelRows));
  return scales;
}

}  // namespace ingot::converter
