// Integers in kernels that work on f32 or i32. A result is exact, or the run fails as it does for a bad index.
#pragma once

#include "sdk/converter/import/onnx/term.hpp"

namespace ingot::converter::onnx {

// An f32 holds every whole number up to this.
constexpr int64_t kMostExact = 1 << 24;

// x, where `condition` holds. It broadcasts to x.
Term checked(const Term& x, const Term& condition);

// An i64 beyond the range stops at its end, and so stays out of range as an index.
Term as_index(const Term& x);
// The same, with negative indices counted from `length`.
Term as_index(const Term& x, const Dim& length);

// Floats stay as they are.
Term as_exact_float(const Term& x);

// For a step that sums or multiplies floats, and whose results are largest for the magnitudes of its inputs.
Term through_floats(const std::vector<Term>& inputs, const std::function<Term(const std::vector<Term>&)>& step);

// Of any type. Integers round towards 0.
Term quotient(const Term& a, const Term& b);

// Of any type. The axes stay, with size 1.
Term sum_of(const Term& x, const std::vector<int>& axes);
Term product_of(const Term& x, const std::vector<int>& axes);
Term largest_of(const Term& x, const std::vector<int>& axes);
// A value whose order is the opposite of x's. Done twice, it gives x again.
Term order_reversed(const Term& x);

// Running sums or products of floats, along the last axis.
Term scan(const Term& x, bool multiply);

// The least and the most of an integer type.
std::pair<long double, long double> limits_of(ElementType type);

}  // namespace ingot::converter::onnx
