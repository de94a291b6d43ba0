// Conformance cases for a batch of matmuls over strided operands.
#include <algorithm>

#include "sdk/selftest/error_bounds.hpp"
#include "sdk/selftest/random.hpp"
#include "sdk/selftest/selftest.hpp"
#include "sdk/selftest/strided_operand.hpp"

namespace ingot::selftest {
namespace {

struct BatchCase {
  int64_t outer, inner, rows, depth, columns;
  Placement left = {}, right = {};
  bool of_codes = false, gives_codes = false;
  int32_t left_zero = 0, right_zero = 0;

  std::string name() const {
    return concat("matmul/a batch of ", outer, "x", inner, ", ", rows, "x", depth, " as ", left.name(), " by ", columns,
                  " as ", right.name(), of_codes ? concat(", of codes around ", left_zero, " and ", right_zero) : "",
                  gives_codes ? ", giving codes" : "");
  }
};

Status check_batch(backends::Device& device, const BatchCase& test) {
  Random random(test.rows * 1009 + test.depth);
  const auto noise = [&](const Extents&) { return random.uniform(); };
  Trial trial;
  const format::BatchMatMul step{
      add_operand(trial, "left", {test.outer, test.inner, test.rows, test.depth}, test.left, noise),
      add_operand(trial, "right", {test.outer, test.inner, test.columns, test.depth}, test.right, noise),
      trial.output("output", ElementType::f32, {test.outer, test.inner, test.rows, test.columns}),
      trial.size(test.depth)};
  trial.set_step({"batch", step});
  return trial.check(device, [&](int64_t, double) { return sum_error(test.depth) * static_cast<double>(test.depth); });
}

// The scale and the factor are powers of two, and no sum reaches 2^24, so every result is exact.
Status check_codes(backends::Device& device, const BatchCase& test) {
  Random random(test.rows * 1009 + test.depth);
  const auto code = [&](const Extents&) { return static_cast<double>(random.between(INT8_MIN, INT8_MAX)); };
  constexpr ElementType i8 = ElementType::i8;
  Trial trial;
  format::BatchMatMul step{
      .left = add_operand(trial, "left", {test.outer, test.inner, test.rows, test.depth}, test.left, code, i8),
      .right = add_operand(trial, "right", {test.outer, test.inner, test.columns, test.depth}, test.right, code, i8),
      .output = trial.output("output", test.gives_codes ? i8 : ElementType::f32,
                             {test.outer, test.inner, test.rows, test.columns}),
      .depth = trial.size(test.depth),
      .of_codes = true,
      .left_zero = test.left_zero,
      .right_zero = test.right_zero,
      .scale = 0x1p-12F};
  if (test.gives_codes)
    step.coding = trial.input("coding", ElementType::f32, {kCodingRows, 1},
                              [](int64_t row) { return row == kFactorRow ? 8.0 : -21.0; });
  trial.set_step({"batch", step});
  return trial.check(device, [](int64_t, double) { return 0.0; });
}

std::vector<BatchCase> batch_cases() {
  return {{1, 1, 1, 1, 1},
          {0, 2, 3, 4, 5},
          {2, 1, 0, 4, 5},
          {2, 1, 3, 4, 0},
          {2, 3, 5, 0, 7},
          {2, 3, 7, 13, 17},
          {2, 3, 7, 13, 17, {}, {"0132"}},
          {2, 3, 11, 16, 32, {"0213"}, {"0312"}},
          {3, 2, 5, 19, 23, {"123"}, {"032"}},
          {2, 2, 5, 19, 23, {"013"}, {"01"}},
          {2, 2, 13, 21, 19, {"0123", 3, 2}, {"0123", 1, 5}},
          {2, 2, 13, 22, 35, {"0123", 4, 2}, {"2310", 2, 1}},
          {2, 1, 37, 9, 22, {}, {"0132", 4, 2}},
          {1, 1, 1, 541, 67},
          {1, 2, 199, 17, 29, {}, {"0132"}},
          {1, 1, 67, 37, 131, {}, {"0132", 0, 1}},
          // In these cases the left operand, the right operand and the output in turn exceed the tests' 256 KiB binding
          // limit.
          {1, 2, 131, 521, 3},
          {2, 1, 2, 521, 131},
          {1, 1, 263, 3, 257, {}, {"0132"}}};
}

}  // namespace

void add_product_cases(std::vector<Case>& cases) {
  using backends::Device;
  for (const BatchCase& test : batch_cases())
    cases.push_back({test.name(), [test](Device& on) { return check_batch(on, test); }});
  std::vector<BatchCase> coded = batch_cases();
  // The output of this one exceeds the binding limit even as codes.
  coded.push_back({1, 1, 523, 3, 517});
  for (int turn = 0; BatchCase test : coded) {
    constexpr int32_t kZeros[][2] = {{-7, 12}, {-128, 0}, {0, 127}};
    test.of_codes = true;
    test.gives_codes = turn % 2 == 1 || test.rows > 500;
    test.left_zero = kZeros[turn % 3][0];
    test.right_zero = kZeros[turn++ % 3][1];
    cases.push_back({test.name(), [test](Device& on) { return check_codes(on, test); }});
  }
}

}  // namespace ingot::selftest
