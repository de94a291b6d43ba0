#include "sdk/converter/import/onnx/integers.hpp"

#include <algorithm>

namespace ingot::converter::onnx {
namespace {

// The elements to be reduced go last, as one axis.
Term in_rows(const Term& x, const std::vector<int>& axes, Shape& kept) {
  std::vector<int> order = axes_between(0, x.rank());
  const auto stays = [&](int axis) { return std::count(axes.begin(), axes.end(), axis) == 0; };
  const auto outer = static_cast<int>(std::stable_partition(order.begin(), order.end(), stays) - order.begin());
  kept = x.shape();
  for (const int axis : axes) kept[axis] = 1;
  const Term moved = x.transpose(order);
  return moved.reshape({moved.count(0, outer), moved.count(outer, x.rank())});
}

// A short row is written out, so that the sizes in a shape tensor stay known.
std::optional<Term> unrolled(const Term& x, const std::vector<int>& axes,
                             Term (*combine)(const Argument&, const Argument&), long double start) {
  constexpr int64_t kShort = 8;
  Shape kept;
  const Term rows = in_rows(x, axes, kept);
  const int64_t length = rows.size(1).constant().value_or(INT64_MAX);
  if (length > kShort) return std::nullopt;
  Term total = length == 0 ? x.fill(start, {rows.size(0), 1}) : rows.slice(1, 0, 1);
  for (int64_t i = 1; i < length; ++i) total = combine(total, rows.slice(1, i, 1));
  return total.reshape(kept);
}

}  // namespace

std::pair<long double, long double> limits_of(ElementType type) {
  if (type == kBool || type == ElementType::u8) return {0, type == kBool ? 1 : UINT8_MAX};
  const long double half = std::ldexp(1.0L, 8 * element_bytes(type) - 1);
  return {-half, half - 1};
}

// It adds element 0 or element 1 of a tensor that holds one zero.
Term checked(const Term& x, const Term& condition) {
  const int32_t zero = 0;
  const Term table = x.at(x.builder().constant("range check", kInt, Shape(std::max(condition.rank(), 1), 1),
                                               ConstantData::copy_of("", kInt, std::as_bytes(std::span(&zero, 1)))));
  const Term index = (!condition).to(kInt);
  return x +
         table.gather(0, condition.rank() == 0 ? index.reshape({1}) : index).reshape(condition.shape()).to(x.type());
}

Term as_index(const Term& x) {
  if (x.type() != kInt && x.type() != kLong) refuse("indices must be int32 or int64, not ", name_of(x.type()));
  return x.type() == kLong ? x.apply(Opcode::wide_to_int) : x;
}

Term as_index(const Term& x, const Dim& length) {
  const Term index = as_index(x);
  return select(less(index, 0), index + length, index);
}

Term as_exact_float(const Term& x) {
  const Term real = x.to(kFloat);
  return is_float(x.type()) || element_bytes(x.type()) == 1 ? real : checked(real, less(abs(real), kMostExact));
}

Term through_floats(const std::vector<Term>& inputs, const std::function<Term(const std::vector<Term>&)>& step) {
  const ElementType type = inputs[0].type();
  if (is_float(type)) return step(inputs);
  inputs[0].builder().keep_products_exact();
  std::vector<Term> reals, magnitudes;
  for (const Term& input : inputs) {
    if (input.type() != type) refuse("it is given both ", name_of(type), " and ", name_of(input.type()));
    reals.push_back(input.to(kFloat));
    magnitudes.push_back(abs(reals.back()));
  }
  const Term result = step(reals);
  return checked(result, less(step(magnitudes), kMostExact)).to(type);
}

Term quotient(const Term& a, const Term& b) {
  if (a.type() != kLong || b.type() != kLong) return a / b;
  const Term x = as_index(a), y = as_index(b);
  const Term fits = equal(x.to(kLong), a) & less(INT32_MIN, x);
  return checked(x / y, fits & equal(y.to(kLong), b)).to(kLong);
}

Term scan(const Term& x, bool multiply) {
  const Term rows = x.reshape({x.count(0, x.rank() - 1), x.size(-1)});
  if (x.type() != kFloat) refuse("it doesn't take ", name_of(x.type()));
  return x.at(x.builder().add_node(kFloat, rows.shape(), {rows.id()}, op::Scan{{}, multiply})).reshape(x.shape());
}

Term sum_of(const Term& x, const std::vector<int>& axes) {
  if (const std::optional<Term> total = is_float(x.type()) ? std::nullopt : unrolled(x, axes, operator+, 0))
    return *total;
  return through_floats({x}, [&](const std::vector<Term>& in) { return in[0].sum(axes); });
}

Term product_of(const Term& x, const std::vector<int>& axes) {
  if (const std::optional<Term> total = unrolled(x, axes, operator*, 1)) return *total;
  return through_floats({x}, [&](const std::vector<Term>& in) {
    Shape kept;
    const Term rows = in_rows(in[0], axes, kept), padded = rows.pad(1, 1, 0, rows.fill(1));  // for a row that is empty
    return scan(padded, true).inner_slice(1, rows.size(1), 1).reshape(kept);
  });
}

// Rounding to f32 keeps the order. Each round finds 24 more bits, among the elements that tied in the last.
Term largest_of(const Term& x, const std::vector<int>& axes) {
  if (is_float(x.type())) return x.largest(axes);
  const long double least = limits_of(x.type()).first;
  if (const std::optional<Term> best = unrolled(x, axes, maximum, least)) return *best;
  if (element_bytes(x.type()) == 1) return maximum(x.to(kFloat).largest(axes), least).to(x.type());
  Term key = x.to(kFloat), top = key.largest(axes), best = maximum(top, least).to(x.type());
  for (int round = 1; round < (x.type() == kLong ? 3 : 2); ++round) {
    key = select(equal(key, top), (x - best).to(kFloat), -INFINITY);
    top = key.largest(axes);
    best = best + select(equal(top, -INFINITY), 0, top).to(x.type());
  }
  return best;
}

Term order_reversed(const Term& x) {
  if (is_float(x.type())) return -x;
  const auto [least, most] = limits_of(x.type());
  return x ^ (least + most);
}

}  // namespace ingot::converter::onnx
