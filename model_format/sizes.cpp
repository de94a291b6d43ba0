#include "model_format/sizes.hpp"

#include <algorithm>

namespace ingot {
namespace {

constexpr int64_t kBeyond = kMaxSize + 1;

// As combine_sizes, for the ends of intervals.
int64_t combine_ends(SizeOp op, int64_t a, int64_t b) {
  const bool vast_a = std::abs(a) == kBeyond, vast_b = std::abs(b) == kBeyond;
  if (op == SizeOp::minimum) return std::min(a, b);
  if (op == SizeOp::maximum) return std::max(a, b);
  if (op == SizeOp::add) return vast_a ? a : vast_b ? b : std::clamp(a + b, -kBeyond, kBeyond);
  if (op == SizeOp::divide) return vast_a ? a : combine_sizes(op, a, std::min(b, kMaxSize)).value();
  const Checked product = a == 0 || b == 0 ? 0 : Checked(a) * b;
  return product.ok() ? product.value() : (a < 0) == (b < 0) ? kBeyond : -kBeyond;
}

}  // namespace

Checked combine_sizes(SizeOp op, Checked a, Checked b) {
  if (op == SizeOp::multiply) return a * b;
  if (op == SizeOp::add || !a.ok() || !b.ok()) return a + b;
  if (op != SizeOp::divide)
    return op == SizeOp::minimum ? std::min(a.value(), b.value()) : std::max(a.value(), b.value());
  return b.value() <= 0 ? 0 : a.value() / b.value() - (a.value() % b.value() < 0 ? 1 : 0);
}

Interval combine_sizes(SizeOp op, Interval a, Interval b) {
  if (op != SizeOp::multiply && op != SizeOp::divide)
    return {combine_ends(op, a.low, b.low), combine_ends(op, a.high, b.high)};
  const bool may_be_zero = op == SizeOp::divide && b.low <= 0;
  if (may_be_zero) b = {1, std::max<int64_t>(b.high, 1)};
  const int64_t first = combine_ends(op, a.low, b.low);
  const auto [low, high] = std::minmax({first, combine_ends(op, a.low, b.high), combine_ends(op, a.high, b.low),
                                        combine_ends(op, a.high, b.high), may_be_zero ? 0 : first});
  return {low, high};
}

Status Sizes::check() const {
  const auto below = [](int64_t index, size_t count) { return static_cast<uint64_t>(index) < count; };
  for (const Dimension& dimension : dimensions) {
    if (dimension.min < 0 || dimension.min > dimension.default_bound || dimension.default_bound > dimension.max ||
        dimension.max > INT32_MAX || (dimension.is_counted() && !below(dimension.limit, table.size()))) {
      return error(Code::bad_model, "dimension '", dimension.name, "' has an impossible range");
    }
  }
  for (size_t id = 0; id < table.size(); ++id) {
    const Size& size = table[id];
    const bool binary = size.op >= SizeOp::add && size.op <= SizeOp::maximum;
    const bool named = size.op == SizeOp::dimension && below(size.a, dimensions.size());
    const bool sound = (size.op == SizeOp::constant && Checked(size.a).ok()) ||
                       (named && (!dimensions[size.a].is_counted() || below(dimensions[size.a].limit, id))) ||
                       (binary && below(size.a, id) && below(size.b, id));
    if (!sound) return error(Code::bad_model, "size ", id, " is malformed");
  }
  return {};
}

Result<std::vector<int64_t>> Sizes::at(std::span<const int64_t> values) const {
  std::vector<int64_t> sizes;
  sizes.reserve(table.size());
  for (const Size& size : table) {
    Checked value = size.a;
    if (size.op >= SizeOp::add) value = combine_sizes(size.op, sizes[size.a], sizes[size.b]);
    if (size.op == SizeOp::dimension)
      value = values[size.a] == kUncounted ? sizes[dimensions[size.a].limit] : values[size.a];
    if (!value.ok()) return error(Code::out_of_range, "at these dimensions, a size is above 2^48");
    sizes.push_back(value.value());
  }
  return sizes;
}

std::vector<int64_t> Sizes::ceilings(std::span<const int64_t> bounds) const {
  std::vector<Interval> ranges;
  std::vector<int64_t> highs;
  for (const Size& size : table) {
    Interval range{size.a, size.a};
    if (size.op >= SizeOp::add) range = combine_sizes(size.op, ranges[size.a], ranges[size.b]);
    if (size.op == SizeOp::dimension) {
      const Dimension& dimension = dimensions[size.a];
      range = {dimension.min, dimension.is_counted() ? ranges[dimension.limit].high : bounds[size.a]};
    }
    ranges.push_back(range);
    highs.push_back(range.high);
  }
  return highs;
}

std::string Sizes::text(SizeId id, int depth) const {
  const Size& size = table[id];
  if (size.op == SizeOp::constant) return concat(size.a);
  if (size.op == SizeOp::dimension) return dimensions[size.a].name;
  if (depth > 8) return "...";
  const auto operand = [&](int64_t part) {
    const SizeOp op = table[part].op;
    const bool binds_less =
        op == SizeOp::add || op == SizeOp::divide || (op == SizeOp::multiply && size.op == SizeOp::divide);
    const std::string inner = text(static_cast<SizeId>(part), depth + 1);
    return binds_less && (size.op == SizeOp::multiply || size.op == SizeOp::divide) ? concat("(", inner, ")") : inner;
  };
  const std::string a = operand(size.a), b = operand(size.b);
  if (size.op == SizeOp::add) return b.starts_with('-') ? concat(a, " - ", b.substr(1)) : concat(a, " + ", b);
  if (size.op == SizeOp::multiply || size.op == SizeOp::divide)
    return concat(a, size.op == SizeOp::divide ? " / " : " * ", b);
  return concat(size.op == SizeOp::minimum ? "min(" : "max(", a, ", ", b, ")");
}

std::string shape_text(std::span<const int64_t> shape) {
  std::string text = "[";
  for (const int64_t size : shape) text += concat(text.size() > 1 ? ", " : "", size);
  return text + "]";
}

}  // namespace ingot
