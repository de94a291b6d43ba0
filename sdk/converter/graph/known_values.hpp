// What the converter can tell of a value before a run: its elements, as numbers or in terms of the dimensions. This is
// how shape inference follows shape tensors.
#pragma once

#include "sdk/converter/graph/builder.hpp"

namespace ingot::converter {

// A number, or the quotient of a size that varies and a positive number.
struct Known {
  long double number = 0;
  std::optional<Dim> numerator;
  int64_t denominator = 1;

  static Known of(const Dim& numerator, int64_t denominator = 1);
  bool is_number() const { return !numerator; }
  // If it is whole.
  std::optional<Dim> as_size() const;
};

// The fraction with the smallest denominator that an f32 is the rounding of: 7 / 10 for 0.7F. `value` is finite.
std::pair<int64_t, int64_t> simplest_fraction(float value);

// The graph may grow between calls.
class KnownValues {
 public:
  explicit KnownValues(const Graph& graph) : graph_(graph) {}

  // All the elements of a value with a fixed shape and few enough of them.
  std::optional<std::vector<Known>> elements(ValueId id, int64_t most);

 private:
  using Point = std::vector<int64_t>;

  std::optional<Known> at(ValueId id, const Point& point);
  std::optional<Known> compute(const Node& node, Point point);
  std::optional<Known> moved(const Node& node, Point point);
  std::optional<Known> reduced(const Node& node, const Point& point);

  const Graph& graph_;
  std::map<std::pair<ValueId, Point>, std::optional<Known>> found_;
  int depth_ = 0;
};

}  // namespace ingot::converter
