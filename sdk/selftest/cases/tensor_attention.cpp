// Conformance cases for an Attend step whose source is tensors.
#include <algorithm>
#include <cfloat>

#include "sdk/selftest/error_bounds.hpp"
#include "sdk/selftest/random.hpp"
#include "sdk/selftest/selftest.hpp"
#include "sdk/selftest/strided_operand.hpp"

namespace ingot::selftest {
namespace {

enum class Mask {
  none,
  bias,      // a small number for each score
  infinite,  // -infinity on keys in front, behind and between, and on all keys of every fifth query
  vast,      // the same with -3.4e38, which swallows the scores
  lowest,    // and with the lowest float
  poisoned,  // a NaN or +infinity in some rows
};

struct DenseCase {
  int64_t batch, heads, tokens, length, width;
  Mask mask = Mask::none;
  Placement mask_placement = {};
  bool nan_as_zero = false;
  Placement queries = {"0213"}, keys = {"0213"};
  double sharpness = 1;
  bool replaces = false;  // the mask takes the place of some scores
  float soft_cap = 0;
  bool infinite_key = false;  // whose score is -infinity for about half of the queries
  bool gives_codes = false, may_use_int8 = false;

  std::string name() const {
    constexpr const char* kMasks[] = {"", "bias", "-inf", "-3.4e38", "the lowest float", "NaN and +inf"};
    return concat(
        "attention/dense ", batch, "x", heads, ", T ", tokens, " S ", length, " width ", width, " as ", queries.name(),
        " and ", keys.name(),
        mask == Mask::none ? "" : concat(", mask of ", kMasks[static_cast<int>(mask)], " as ", mask_placement.name()),
        nan_as_zero ? ", NaN as zero" : "", sharpness > 1 ? ", sharp" : "", replaces ? ", replacing" : "",
        soft_cap > 0 ? ", soft cap" : "", infinite_key ? ", an infinite key" : "", gives_codes ? ", codes" : "",
        may_use_int8 ? ", int8" : "");
  }
};

double mask_at(const DenseCase& test, const Extents& at, Random& random) {
  const int64_t row = at[0] + at[1] + at[2], key = at[3];
  if (test.mask == Mask::bias) return random.uniform();
  if (test.mask == Mask::poisoned) return row % 3 == 0 || key != row % test.length ? 0 : row % 3 == 1 ? NAN : INFINITY;
  const bool hidden[] = {key % 3 == 1, key + 2 < test.length, key > 1, false, true};
  return !hidden[row % 5] ? 0 : test.mask == Mask::infinite ? -INFINITY : test.mask == Mask::vast ? -3.4e38 : -FLT_MAX;
}

Status check_dense(backends::Device& device, const DenseCase& test) {
  Random random(test.tokens * 1009 + test.length + test.width);
  // For int8, each vector has the largest magnitude 1, and lies on its own codes.
  const auto noise = [&](const Extents& at) {
    if (!test.may_use_int8) return random.uniform();
    return static_cast<double>(at[3] == at[2] % test.width ? 127 : random.between(-127, 127)) / 127;
  };
  const auto width = static_cast<double>(test.width);
  const Extents cached{test.batch, test.heads, test.length, test.width};
  Trial trial;
  format::Attend step{
      .queries = add_operand(trial, "queries", {test.batch, test.heads, test.tokens, test.width}, test.queries, noise),
      .output = trial.output("output", test.gives_codes ? ElementType::i8 : ElementType::f32,
                             {test.batch, test.tokens, test.heads, test.width}),
      .batch = trial.size(test.batch),
      .heads = trial.size(test.heads),
      .tokens = trial.size(test.tokens),
      .width = trial.size(test.width),
      .length = trial.size(test.length),
      .scale = static_cast<float>(test.sharpness / std::sqrt(std::max(width, 1.0))),
      .soft_cap = test.soft_cap,
      .keys = add_operand(
          trial, "keys", cached, test.keys,
          [&](const Extents& at) { return test.infinite_key && at[2] == 5 && at[3] == 3 ? INFINITY : noise(at); }),
      .values = add_operand(trial, "values", cached, test.keys, noise),
      .nan_as_zero = test.nan_as_zero,
      .may_use_int8 = test.may_use_int8};
  if (test.mask != Mask::none) {
    step.mask = add_operand(trial, "mask", {test.batch, test.heads, test.tokens, test.length}, test.mask_placement,
                            [&](const Extents& at) { return mask_at(test, at, random); });
  }
  if (test.replaces) {
    step.kept = add_operand(trial, "kept", {test.batch, test.heads, test.tokens, test.length}, test.mask_placement,
                            [&](const Extents&) { return static_cast<double>(random.between(0, 1)); });
  }
  if (test.gives_codes) {
    const int64_t channels = test.heads * test.width;
    step.coding = trial.input("coding", ElementType::f32, {kCodingRows, channels}, [&](int64_t i) {
      return static_cast<double>(i / channels == kFactorRow ? random.between(100, 400) : random.between(-100, 100));
    });
  }
  trial.set_step({"attention", step});

  // No element is above 1 in magnitude, and nor is any mask value that leaves its key some weight. An error in a score
  // is a relative error in its weight, which counts once in the weighted sum and once in the total.
  const double product = device.rounds_floats() && test.tokens > 8 ? kHalvesProductError : 0;
  const double weight = (step.scale * width + 1) * (sum_error(test.width) + 4 * kRounding + product) + 3 * kExpError +
                        soft_cap_error(test.soft_cap);
  // The weights round independently, each by up to 1/510 of the total. This is six standard deviations of their sum.
  const double rounding = test.may_use_int8 ? std::sqrt(static_cast<double>(test.length)) / 255 : 0;
  const double tolerance = 2 * (weight + sum_error(test.length)) + rounding + product + kDivisionError + kUlp;
  return trial.check(device,
                     [&](int64_t, double) { return test.gives_codes ? std::ceil(400 * tolerance) : tolerance; });
}

std::vector<DenseCase> dense_cases() {
  std::vector<DenseCase> tests = {
      {1, 1, 1, 1, 1},
      {0, 2, 3, 5, 8},
      {2, 2, 0, 5, 8},
      {2, 2, 3, 0, 8},
      {2, 2, 3, 5, 0},
      {2, 3, 7, 13, 19},
      {1, 2, 79, 67, 32},
      {1, 1, 3, 541, 64},
      {2, 2, 19, 197, 64},
      {1, 1, 67, 131, 128},
      {1, 1, 13, 70, 72},
      {.batch = 1, .heads = 2, .tokens = 19, .length = 37, .width = 16, .infinite_key = true},
      {.batch = 1, .heads = 1, .tokens = 19, .length = 149, .width = 16, .sharpness = 60},
      {.batch = 1,
       .heads = 2,
       .tokens = 19,
       .length = 70,
       .width = 16,
       .mask = Mask::bias,
       .sharpness = 4,
       .soft_cap = 1.5},
      {1, 1, 5, 17, kMaxHeadWidth},
      {3, 7, 2, 3, 4},
      {.batch = 1, .heads = 2, .tokens = 7, .length = 149, .width = 16, .sharpness = 60},
      {2, 3, 7, 13, 16, Mask::none, {}, false, {"0123"}, {"023"}},
      {2, 2, 7, 13, 10, Mask::none, {}, false, {"0213", 1, 3}, {"0213", 6, 2}},
      {.batch = 2,
       .heads = 2,
       .tokens = 7,
       .length = 37,
       .width = 16,
       .mask = Mask::bias,
       .sharpness = 4,
       .soft_cap = 1.5},
      // With few tokens, the keys are split across workgroups.
      {2, 2, 5, 700, 8, Mask::infinite, {}, true},
      {1, 2, 5, 700, 8, Mask::lowest},
      // Here the interleaved keys, and then the queries, exceed the tests' 256 KiB binding limit.
      {1, 8, 3, 300, 32},
      {1, 8, 300, 3, 32},
      // The rows of one token in a mask are more than 256 KiB apart.
      {1, 3, 181, 191, 2, Mask::bias},
      // Here the scores and the mask exceed 256 KiB.
      {1, 1, 263, 257, 3, Mask::bias},
  };
  for (const Placement& placement : {Placement{"0123", 1, 2}, {"03"}, {"23"}, {"132"}, {"012"}})
    for (const int64_t tokens : {7, 11}) tests.push_back({2, 3, tokens, 21, 8, Mask::bias, placement});
  // The last is cut within a word, at the tests' 256 KiB binding limit.
  for (DenseCase test :
       {DenseCase{2, 3, 70, 19, 24}, {2, 3, 7, 13, 19}, {1, 2, 3, 541, 8}, {2, 2, 3, 0, 8}, {1, 3, 1201, 3, 19}}) {
    test.gives_codes = true;
    tests.push_back(test);
  }
  for (DenseCase test : {DenseCase{2, 2, 101, 21, 19},
                         {1, 1, 3, 300, 64},
                         {2, 2, 3, 0, 8},
                         {1, 2, 27, 149, 8, Mask::infinite, {}, true},
                         {1, 2, 7, 37, 40, Mask::poisoned}}) {
    test.sharpness = 8;
    test.may_use_int8 = true;
    tests.push_back(test);
  }
  for (const bool nan_as_zero : {false, true}) {
    for (const Mask mask : {Mask::infinite, Mask::vast, Mask::lowest, Mask::poisoned})
      for (const int64_t tokens : {7, 19}) tests.push_back({1, 2, tokens, 149, 8, mask, {}, nan_as_zero});
  }
  tests.push_back({5, 1, 3, 19, 8, Mask::infinite, {"03"}, true});
  for (const Placement& placement : {Placement{"0123", 1, 2}, {"03"}, {"132"}})
    tests.push_back({.batch = 2,
                     .heads = 3,
                     .tokens = 7,
                     .length = 149,
                     .width = 8,
                     .mask = Mask::bias,
                     .mask_placement = placement,
                     .replaces = true});
  tests.push_back(
      {.batch = 2, .heads = 2, .tokens = 19, .length = 70, .width = 8, .mask = Mask::bias, .replaces = true});
  tests.push_back(
      {.batch = 1, .heads = 1, .tokens = 263, .length = 257, .width = 3, .mask = Mask::bias, .replaces = true});
  return tests;
}

}  // namespace

void add_tensor_attention_cases(std::vector<Case>& cases) {
  for (const DenseCase& test : dense_cases()) {
    cases.push_back({test.name(), [test](backends::Device& on) { return check_dense(on, test); },
                     HeadCacheLayout(ElementType::f32, test.length, test.width).bytes});
  }
}

}  // namespace ingot::selftest
