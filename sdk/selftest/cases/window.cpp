// Conformance cases for the steps that slide a window over an image: convolution and pooling.
#include <algorithm>

#include "sdk/selftest/epilogues.hpp"
#include "sdk/selftest/error_bounds.hpp"
#include "sdk/selftest/random.hpp"
#include "sdk/selftest/selftest.hpp"
#include "sdk/selftest/trial.hpp"

namespace ingot::selftest {
namespace {

using Type = ElementType;

struct Axis {
  int64_t extent, taps, before = 0, after = 0;
  int32_t stride = 1, dilation = 1;
  int64_t overhang = 0;  // points beyond those that fit the padding, as when their number is rounded up

  int64_t points() const { return (extent + before + after - (taps - 1) * dilation - 1 + stride) / stride + overhang; }
};

struct Frame {
  const char* name;
  int64_t batch;
  std::vector<Axis> axes;

  int64_t taps() const {
    int64_t count = 1;
    for (const Axis& axis : axes) count *= axis.taps;
    return count;
  }

  Shape shape(int64_t channels, bool of_output) const {
    Shape extents{batch};
    for (const Axis& axis : axes) extents.push_back(of_output ? axis.points() : axis.extent);
    extents.push_back(channels);
    return extents;
  }

  std::vector<format::WindowAxis> declare(Trial& trial) const {
    std::vector<format::WindowAxis> declared;
    declared.reserve(axes.size());
    for (const Axis& a : axes) {
      declared.push_back(
          {trial.size(a.extent), trial.size(a.taps), trial.size(a.before), trial.size(a.after), a.stride, a.dilation});
    }
    return declared;
  }
};

Frame padded() { return {"3x3 padded", 2, {{7, 3, 1, 1}, {11, 3, 1, 1}}}; }
Frame pointwise() { return {"1x1", 1, {{13, 1}, {17, 1}}}; }
Frame uneven() { return {"2x3 strided and dilated", 3, {{9, 2, 0, 2, 2, 3}, {13, 3, 3, 1, 3, 2}}}; }
// With 16 channels, this image exceeds the tests' 256 KiB binding limit.
Frame large() { return {"3x3 over a large image", 2, {{61, 3, 1, 1, 2}, {37, 3, 1, 1}}}; }
// The CPU takes such a line in several boxes or, with few channels, takes several of its points in one vector.
Frame long_lines() { return {"2x5 over long lines", 1, {{3, 2, 1, 0}, {139, 5, 3, 2, 1, 2}}}; }

std::vector<Frame> awkward_frames() {
  return {padded(),
          uneven(),
          {"one point", 1, {{1, 1}}},
          {"no axes", 5, {}},
          {"no images", 0, {{5, 3}, {5, 3}}},
          {"no points", 2, {{2, 3}, {5, 3}}},
          {"all padding", 2, {{0, 2, 2, 1}, {3, 1}}},
          {"1x1 strided", 2, {{7, 1, 0, 0, 2}, {9, 1, 0, 0, 2}}},
          {"a line with more padding than taps", 2, {{31, 5, 7, 6}}},
          {"a window wider than its image", 1, {{2, 5, 2, 2}, {3, 7, 3, 3}}},
          {"the whole image", 3, {{7, 7}, {7, 7}}},
          {"points that overhang", 2, {{8, 3, 1, 1, 2, 1, 1}, {7, 2, 0, 0, 2, 1, 1}}},
          {"three axes", 2, {{4, 2, 1, 0}, {5, 3, 1, 1, 2}, {6, 2, 0, 1, 1, 2}}}};
}

enum ConvOption {
  kWithBias = 1,
  kWithResidual = 2,
  kBoth = 3,
  kNan = 4,
  kRowMajor = 8,
  kDepthwise = 16,
  kOfCodes = 32,
  kTinyWeights = 64  // on both sides of 2^-14, the least normal f16
};

struct ConvCase {
  Frame frame;
  int32_t groups;
  int64_t channels, columns;  // of one group
  int options = 0;
  Epilogue epilogue = Epilogue::none;
  ElementType type = Type::f32;

  bool has(ConvOption option) const { return (options & option) != 0; }
  int64_t depth() const { return frame.taps() * channels; }

  std::string name() const {
    return concat("conv/", frame.name, ", ",
                  has(kDepthwise) ? concat("depthwise ", groups)
                                  : concat(groups, " of ", channels, " to ", columns, " ", name_of(type)),
                  has(kOfCodes) ? " by codes" : "", has(kRowMajor) ? " row-major" : "", has(kWithBias) ? " bias" : "",
                  has(kWithResidual) ? " residual" : "", has(kNan) ? " NaN" : "",
                  has(kTinyWeights) ? ", subnormal f16" : "", suffix_of(epilogue));
  }
};

// Adds random weights, none of which is larger than `size`.
TensorId add_weights(Trial& trial, const ConvCase& test, Random& random, double size) {
  const auto noise = [&](int64_t) { return size * random.uniform(); };
  if (test.has(kDepthwise)) return trial.input("weights", Type::f32, {test.depth(), test.groups}, noise);
  if (test.has(kRowMajor)) return trial.input("weights", Type::f32, {test.groups * test.columns, test.depth()}, noise);
  const int64_t pitch = round_up(test.columns, kPanelRows), rows = test.groups * pitch;
  const TensorId weights = trial.panels("weights", test.type, rows, test.depth(), [&](int64_t row, int64_t k) {
    if (row % pitch >= test.columns) return 0.0;
    return test.type == Type::i8 ? static_cast<double>(random.between(-128, 127)) : noise(k);
  });
  if (test.type != Type::i8) return weights;
  const TensorId scales = trial.add("scales", Type::f32, format::Role::weight, {rows});
  std::generate_n(reinterpret_cast<float*>(trial.data(scales)), rows,
                  [&] { return static_cast<float>(random.uniform(0.5, 1) * size / 128); });
  trial.tensor(weights).scales = scales;
  return weights;
}

Status check_conv(backends::Device& device, const ConvCase& test) {
  Random random(test.depth() * 1009 + test.columns);
  const auto noise = [&](int64_t) { return random.uniform(); };
  const double root = std::sqrt(static_cast<double>(test.depth()));
  const Shape result = test.frame.shape(test.groups * test.columns, true);
  Trial trial;
  format::Conv step{.axes = test.frame.declare(trial),
                    .groups = test.groups,
                    .depthwise = test.has(kDepthwise),
                    .epilogue = program_of(test.epilogue, test.has(kWithResidual))};
  const bool codes = test.has(kOfCodes);
  step.input = trial.input(
      "input", codes ? Type::i8 : Type::f32, test.frame.shape(test.groups * test.channels, false), [&](int64_t i) {
        return codes ? static_cast<double>(random.between(-128, 127)) : test.has(kNan) && i % 499 == 0 ? NAN : noise(i);
      });
  const double shrink = test.has(kTinyWeights) ? 0x1p-13 * root : 1;
  step.weights = add_weights(trial, test, random, shrink / root / (codes ? 128 : 1));
  if (codes) step.outside_code = test.channels % 2 == 0 ? -128 : 37;
  if (test.has(kWithBias)) step.bias = trial.input("bias", Type::f32, {result.back()}, noise);
  if (test.has(kWithResidual)) step.residual = trial.input("residual", Type::f32, result, noise);
  step.output = trial.output("output", Type::f32, result);
  trial.set_step({"conv", step});

  // The terms' magnitudes sum to at most the root of their number, and the bias adds 1. A scale rounds once more.
  const bool rounded = device.rounds_floats() && !codes && !test.has(kDepthwise);
  const bool in_halves = device.sums_floats_in_halves() && !codes && !test.has(kDepthwise);
  const double share = sum_error(test.depth() + 1) + kUlp + (rounded ? kHalvesProductError : 0) +
                       (in_halves ? kHalvesProductError + kHalvesSumError : 0);
  const double tolerance = error_after(test.epilogue, share * (root + 1), root + 1);
  return trial.check(device, [&](int64_t, double) { return tolerance * shrink; });
}

std::vector<ConvCase> conv_cases() {
  std::vector<ConvCase> tests;
  for (const Frame& frame : awkward_frames()) {
    tests.push_back({frame, 1, 3, 17, kWithBias});
    tests.push_back({frame, 2, 20, 16, kBoth});
    tests.push_back({frame, 19, 1, 1, kDepthwise | kWithBias});
    // With 48 channels, or 8 of floats, the tiles of CUDA and ROCm copy 16 bytes of a pixel at once.
    for (const int64_t channels : {3, 20, 48})
      tests.push_back({frame, 1, channels, 17, kOfCodes | kWithBias, Epilogue::none, Type::i8});
    tests.push_back({frame, 1, 8, 19, kWithBias, Epilogue::none, Type::f16});
  }
  for (const Type type : {Type::f32, Type::f16, Type::bf16, Type::i8})
    tests.push_back({padded(), 3, 7, 21, kWithBias, Epilogue::none, type});
  tests.push_back({padded(), 3, 7, 21, kTinyWeights, Epilogue::none, Type::f16});
  tests.push_back({padded(), 1, 37, 67, kBoth, Epilogue::relu, Type::i8});
  tests.push_back({pointwise(), 1, 7, 67, kOfCodes | kBoth, Epilogue::relu, Type::i8});
  tests.push_back({padded(), 1, 37, 19, kOfCodes | kBoth, Epilogue::gelu, Type::i8});
  tests.push_back({padded(), 1, 96, 133, kOfCodes | kBoth, Epilogue::relu, Type::i8});
  tests.push_back({padded(), 1, 96, 133, kBoth, Epilogue::relu, Type::f16});
  tests.push_back({large(), 1, 61, 3, kOfCodes, Epilogue::none, Type::i8});
  // These are wide and deep enough for the matrix units of CUDA and ROCm.
  tests.push_back(
      {{"3x3 padded", 2, {{3, 3, 1, 1}, {5, 3, 1, 1}}}, 1, 112, 131, kBoth | kNan, Epilogue::relu, Type::f16});
  tests.push_back({uneven(), 1, 168, 133, kWithBias, Epilogue::silu, Type::i8});
  tests.push_back({uneven(), 3, 5, 7, kRowMajor | kWithBias});
  tests.push_back({padded(), 1, 8, 35, kRowMajor});
  tests.push_back({padded(), 5, 1, 2, kWithBias});
  tests.push_back({pointwise(), 1, 1, 1});
  for (const int64_t columns : {32, 48, 131}) tests.push_back({pointwise(), 1, 24, columns, kWithResidual});
  tests.push_back({{"3x1", 1, {{5, 3, 1, 1}, {3, 1}}}, 1, 263, 64, kBoth});
  tests.push_back({{"7x7 strided", 1, {{19, 7, 3, 3, 2}, {23, 7, 3, 3, 2}}}, 1, 3, 64, kWithBias, Epilogue::relu});
  tests.push_back({{"16x16 patches", 1, {{32, 16, 0, 0, 16}, {48, 16, 0, 0, 16}}}, 1, 3, 97, kWithBias});
  tests.push_back({{"301 taps", 1, {{311, 301, 2, 2}}}, 1, 1, 5});
  // The CPU takes these by Winograd's method: in bands of squares, and in two stretches of channels.
  tests.push_back({{"3x3 half padded", 2, {{13, 3, 0, 2}, {20, 3, 1, 0}}}, 1, 19, 18, kBoth | kNan, Epilogue::relu});
  tests.push_back({{"3x3 padded", 1, {{7, 3, 1, 1}, {7, 3, 1, 1}}}, 1, 67, 70, kWithBias, Epilogue::hard_swish});
  // These are too deep for the CPU to take in one stretch, and the last to gather at once.
  const Frame deep{"3x3 strided", 1, {{3, 3, 1, 1, 2}, {5, 3, 1, 1, 2}}};
  tests.push_back({deep, 1, 231, 17, kOfCodes | kWithBias, Epilogue::none, Type::i8});
  tests.push_back({deep, 1, 487, 3, kWithBias, Epilogue::none, Type::f16});
  // With so large a dilation, the CPU skips the stretches of the depth in which a band of rows reads only padding.
  const Frame dilated{"3x3 dilated past its image", 2, {{9, 3, 5, 5, 1, 5}, {6, 3, 6, 6, 1, 6}}};
  tests.push_back({dilated, 1, 400, 17, kWithBias, Epilogue::none, Type::f16});
  tests.push_back({dilated, 1, 1500, 17, kOfCodes | kWithBias, Epilogue::none, Type::i8});
  // The CPU takes small groups as sums of depthwise convolutions.
  tests.push_back({uneven(), 5, 4, 4, kBoth | kNan, Epilogue::relu});
  tests.push_back({padded(), 3, 8, 8, kWithBias, Epilogue::none, Type::i8});
  tests.push_back({deep, 2, 16, 16, kWithBias, Epilogue::none, Type::f16});
  // It joins small groups of codes, if their channels fill words.
  tests.push_back({padded(), 6, 4, 5, kOfCodes | kBoth, Epilogue::relu, Type::i8});
  tests.push_back({uneven(), 2, 8, 8, kOfCodes | kWithBias, Epilogue::none, Type::i8});
  tests.push_back({padded(), 3, 7, 21, kOfCodes | kWithBias, Epilogue::none, Type::i8});
  tests.push_back({large(), 2, 31, 3, kOfCodes, Epilogue::none, Type::i8});
  for (const int32_t channels : {1, 3, 17}) tests.push_back({long_lines(), channels, 1, 1, kDepthwise | kBoth});
  tests.push_back({large(), 2, 8, 3, kBoth});
  tests.push_back({{"1x1 with a large output", 1, {{41, 1}, {43, 1}}}, 2, 3, 23, kBoth});
  tests.push_back({large(), 16, 1, 1, kDepthwise | kBoth});
  for (const int32_t channels : {1, 4, 32, 68, 149}) tests.push_back({padded(), channels, 1, 1, kDepthwise});
  for (const Epilogue epilogue : kEpilogues) {
    const int options = epilogue == Epilogue::clip ? kWithBias : kBoth;
    tests.push_back({padded(), 2, 4, 19, options | kNan, epilogue});
    tests.push_back({pointwise(), 1, 5, 64, options | kNan, epilogue});
    tests.push_back({padded(), 37, 1, 1, kDepthwise | options | kNan, epilogue});
  }
  for (const Epilogue epilogue : {Epilogue::gelu, Epilogue::silu}) tests.push_back({padded(), 1, 4, 19, 0, epilogue});
  for (const int options : {0, kBoth | kNan}) tests.push_back({padded(), 1, 4, 19, options, Epilogue::tanh_gelu});
  return tests;
}

// With `ties`, the input has few distinct values, including both zeros, both infinities and NaN.
Status check_pooling(backends::Device& device, const Frame& frame, int64_t channels, Pooling pooling, bool ties) {
  constexpr double kFew[] = {-INFINITY, -INFINITY, -INFINITY, -1, -0.0, 0.0, 2, INFINITY};
  Random random(frame.taps() * 1009 + channels);
  Trial trial;
  format::Window step{.axes = frame.declare(trial), .pooling = pooling};
  step.input = trial.input("input", Type::f32, frame.shape(channels, false), [&](int64_t) {
    if (!ties) return random.uniform();
    return random.between(0, 30) == 0 ? std::copysign(NAN, random.sign()) : kFew[random.between(0, 7)];
  });
  step.output =
      trial.output("output", pooling == Pooling::arg_maximum ? Type::i32 : Type::f32, frame.shape(channels, true));
  trial.set_step({"window", step});
  const bool exact = pooling == Pooling::maximum || pooling == Pooling::arg_maximum;
  return trial.check(device, [&](int64_t, double) { return exact ? 0 : sum_error(frame.taps()) + kDivisionError; });
}

}  // namespace

void add_window_cases(std::vector<Case>& cases) {
  using backends::Device;
  for (const ConvCase& test : conv_cases())
    cases.push_back({test.name(), [test](Device& on) { return check_conv(on, test); }});

  const std::pair<Pooling, const char*> kinds[] = {{Pooling::maximum, "maximum"},
                                                   {Pooling::arg_maximum, "arg-maximum"},
                                                   {Pooling::average, "average"},
                                                   {Pooling::padded_average, "padded average"}};
  for (const auto& kind : kinds) {
    const auto add = [&](const Frame& frame, int64_t channels, bool ties = false) {
      cases.push_back({concat("window/", kind.second, ", ", frame.name, ", ", channels, ties ? ", ties and NaN" : ""),
                       [=](Device& on) { return check_pooling(on, frame, channels, kind.first, ties); }});
    };
    for (const Frame& frame : awkward_frames()) add(frame, 19);
    for (const int64_t channels : {0, 1, 4, 149}) add(padded(), channels);
    for (const int64_t channels : {3, 20}) add(uneven(), channels, true);
    for (const int64_t channels : {1, 3}) add(long_lines(), channels, channels == 1);
    add(large(), 16);
    // The CPU pools down the columns first, and has room for only part of this line.
    add({"3x5 over a long line", 1, {{3, 3, 1, 1}, {97, 5, 4, 2, 1, 2}}}, 67);
  }
}

}  // namespace ingot::selftest
