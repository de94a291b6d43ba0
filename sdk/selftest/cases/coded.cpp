// Conformance cases for the steps that keep int8 codes, or f16, between layers. Every number is a small multiple of a
// power of two, so that f32 computes exactly. Every code must then be the reference's, and many come from ties.
#include "sdk/selftest/epilogues.hpp"
#include "sdk/selftest/random.hpp"
#include "sdk/selftest/selftest.hpp"
#include "sdk/selftest/trial.hpp"

namespace ingot::selftest {
namespace {

enum class Layer { matmul, conv, grouped, depthwise, maximum };

struct CodedCase {
  Layer layer;
  int64_t height, width;  // of the image. A matmul has a row for each pixel.
  int64_t channels, columns;
  // This has a letter for each of the input, the residual and the output: `c` for codes, `f` for f32, or `-`.
  // An `h` is f16 on a device that stores that, and f32 on any other.
  std::string_view types;
  Epilogue epilogue = Epilogue::relu;
  int64_t taps = 3;
  int32_t stride = 1;

  bool has_codes() const { return types.find('c') != std::string_view::npos; }
  bool takes_codes() const { return types[0] == 'c'; }
  bool has_residual() const { return types[1] != '-'; }
  int32_t groups() const {
    return static_cast<int32_t>(layer == Layer::depthwise ? channels : layer == Layer::grouped ? 2 : 1);
  }
  int64_t depth() const { return layer == Layer::matmul ? channels : taps * taps * channels / groups(); }
  int64_t points(int64_t extent) const { return layer == Layer::matmul ? extent : ceil_div(extent, stride); }

  std::string name() const {
    constexpr const char* kLayers[] = {"matmul", "conv", "grouped conv", "depthwise", "maximum"};
    return concat("coded/", kLayers[static_cast<int>(layer)], " ", types, ", ", height, "x", width, ", ", channels,
                  " to ", columns, layer == Layer::matmul ? "" : concat(", ", taps, " taps, stride ", stride),
                  suffix_of(epilogue));
  }
};

class CodedTrial {
 public:
  CodedTrial(const CodedCase& test, backends::Device& device)
      : test_(test), device_(device), random_(test.depth() * 1009 + test.columns) {}

  Status check() {
    const TensorId input =
        trial_.input("input", type(0), {1, test_.height, test_.width, test_.channels},
                     [&](int64_t i) { return !test_.takes_codes() && i % 1999 == 7 ? NAN : any_code(); });
    const Shape shape = {1, test_.points(test_.height), test_.points(test_.width), test_.columns};
    const TensorId output = trial_.output("output", type(2), shape);
    hold(input);
    hold(output);
    if (test_.layer == Layer::maximum) {
      trial_.set_step({"window", format::Window{input, output, axes(), Pooling::maximum}});
    } else {
      trial_.set_step({"product", product(input, output, shape)});
    }
    // An elementary function is not exact, so a code near a tie may be its neighbour.
    const bool is_exact = test_.epilogue != Epilogue::gelu && test_.epilogue != Epilogue::silu;
    return trial_.check(device_, [&](int64_t, double) { return is_exact ? 0 : 1; });
  }

 private:
  // A function of one code gets products that reach all the codes, and the same scale for every channel's results.
  bool is_of_one_code() const {
    return test_.epilogue == Epilogue::of_one_code || test_.epilogue == Epilogue::of_a_quotient;
  }
  double weight_step() const { return is_of_one_code() ? 0x1p-4 : 0x1p-10; }

  ElementType type(int index) const {
    return kernels::activation_type(test_.types[index] == 'c', test_.types[index] == 'h' && device_.stores_halves());
  }
  TensorId hold(TensorId id) {
    if (trial_.tensor(id).type == ElementType::f16) trial_.hold_in_halves(id);
    return id;
  }

  double between(int64_t least, int64_t most) { return static_cast<double>(random_.between(least, most)); }
  double any_code() { return between(-128, 127); }

  std::vector<format::WindowAxis> axes() {
    const SizeId taps = trial_.size(test_.taps), padding = trial_.size(test_.taps / 2);
    return {{trial_.size(test_.height), taps, padding, padding, test_.stride},
            {trial_.size(test_.width), taps, padding, padding, test_.stride}};
  }

  TensorId weights() {
    const auto weight = [&](auto...) { return between(-3, 3) * weight_step(); };
    if (test_.layer == Layer::depthwise)
      return trial_.input("weights", ElementType::f32, {test_.depth(), test_.channels}, weight);
    const int64_t rows = test_.layer == Layer::grouped ? 2 * round_up(test_.columns / 2, kPanelRows) : test_.columns;
    if (!test_.takes_codes()) return trial_.panels("weights", ElementType::f16, rows, test_.depth(), weight);
    std::vector<double> values;
    return trial_.codes(
        {}, rows, test_.depth(), [&](int64_t) { return static_cast<int>(between(-3, 3)); },
        [&] { return std::pair(between(1, 2) * weight_step(), 0.0); }, values);
  }

  TensorId coding() {
    return trial_.input("coding", ElementType::f32, {kCodingRows, test_.columns}, [&](int64_t i) {
      if (is_of_one_code() && i / test_.columns != kBiasRow) return i / test_.columns == kFactorRow ? 48.0 : -90.0;
      switch (i / test_.columns) {
        case kBiasRow: return between(-64, 64) / 64;
        case kFactorRow: return 32 * between(1, 4);
        case kResidualScaleRow: return between(1, 3) / 256;
        default: return between(-150, 100);
      }
    });
  }

  format::Kernel product(TensorId input, TensorId output, const Shape& shape) {
    const auto complete = [&](auto step) {
      step.input = input;
      step.output = output;
      step.weights = weights();
      if (test_.has_codes()) step.coding = coding();
      step.epilogue = program_of(test_.epilogue, test_.has_residual());
      const auto residual = [&](int64_t) { return any_code() / (type(1) == ElementType::i8 ? 1 : 128); };
      if (test_.has_residual()) step.residual = hold(trial_.input("residual", type(1), shape, residual));
      return step;
    };
    if (test_.layer == Layer::matmul)
      return complete(format::MatMul{.activation_block = test_.takes_codes() ? kWholeRow : 0});
    return complete(format::Conv{.axes = axes(),
                                 .groups = test_.groups(),
                                 .depthwise = test_.layer == Layer::depthwise,
                                 .outside_code = static_cast<int8_t>(test_.channels % 2 == 0 ? -128 : 37)});
  }

  const CodedCase& test_;
  backends::Device& device_;
  Random random_;
  Trial trial_;
};

std::vector<CodedCase> coded_cases() {
  std::vector<CodedCase> tests;
  // Columns that are a multiple of four are moved a word at a time.
  for (const int64_t columns : {3, 19, 68}) {
    for (const std::string_view types : {"c-c", "ccc", "cfc", "ccf", "fcc"}) {
      tests.push_back({Layer::conv, 5, 7, 16, columns, types});
      tests.push_back({Layer::depthwise, 5, 7, columns, columns, types});
    }
    for (const int64_t rows : {1, 3, 11}) {
      for (const std::string_view types : {"ccc", "fcc"}) tests.push_back({Layer::matmul, 1, rows, 40, columns, types});
    }
    tests.push_back({Layer::grouped, 5, 7, 6, 2 * columns, "fcc"});
    tests.push_back({Layer::depthwise, 5, 7, columns, columns, "c-f", Epilogue::none, 5, 2});
    tests.push_back({Layer::maximum, 7, 9, columns, columns, "c-c", Epilogue::none, 3, 2});
  }
  for (const Epilogue epilogue :
       {Epilogue::none, Epilogue::clip, Epilogue::relu_then_add, Epilogue::gelu, Epilogue::rounded}) {
    tests.push_back({Layer::conv, 9, 13, 3, 70, "ccc", epilogue, 3, 2});
    tests.push_back({Layer::conv, 3, 5, 8, 20, "fcc", epilogue, 1});
    tests.push_back({Layer::depthwise, 3, 5, 36, 36, "ccc", epilogue});
    tests.push_back({Layer::matmul, 2, 67, 32, 132, "ccc", epilogue});
  }
  for (const Epilogue epilogue : {Epilogue::hard_swish, Epilogue::of_one_code, Epilogue::of_a_quotient}) {
    tests.push_back({Layer::conv, 7, 9, 32, 21, "c-c", epilogue, 1});
    tests.push_back({Layer::depthwise, 5, 7, 36, 36, "c-c", epilogue, 5});
  }
  tests.push_back({Layer::depthwise, 3, 23, 3, 3, "ccc"});
  tests.push_back({Layer::matmul, 1, 2, 32, 21, "c-c", Epilogue::silu});
  tests.push_back({Layer::depthwise, 1, 3, 2051, 2051, "ccc", Epilogue::relu_then_add, 1});
  // The depth of this one is split, on CUDA and ROCm.
  tests.push_back({Layer::matmul, 1, 17, 1024, 24, "fcc"});
  // These exceed the tests' 256 KiB binding limit, and are cut within a word.
  tests.push_back({Layer::conv, 61, 83, 4, 53, "ccc", Epilogue::relu, 1});
  tests.push_back({Layer::conv, 37, 41, 4, 45, "fcf", Epilogue::relu, 1});
  tests.push_back({Layer::depthwise, 61, 83, 53, 53, "cfc", Epilogue::relu, 1});
  tests.push_back({Layer::maximum, 61, 83, 53, 53, "c-c", Epilogue::none, 3, 2});
  tests.push_back({Layer::conv, 0, 3, 4, 4, "ccc"});
  for (const int64_t columns : {19, 68}) {
    for (const std::string_view types : {"hhh", "hff", "fhh"}) {
      tests.push_back({Layer::conv, 5, 7, 24, columns, types});
      tests.push_back({Layer::depthwise, 5, 7, columns, columns, types});
    }
    tests.push_back({Layer::matmul, 1, 5, 40, columns, "hhh"});
    tests.push_back({Layer::matmul, 1, 3, 40, columns, "fhh"});
    tests.push_back({Layer::grouped, 5, 7, 6, 2 * columns, "fhh"});
    tests.push_back({Layer::maximum, 7, 9, columns, columns, "h-h", Epilogue::none, 3, 2});
  }
  tests.push_back({Layer::conv, 12, 12, 96, 133, "hhh"});
  tests.push_back({Layer::conv, 61, 83, 32, 27, "hhh", Epilogue::relu, 1});
  tests.push_back({Layer::depthwise, 61, 83, 53, 53, "hfh", Epilogue::relu, 1});
  return tests;
}

}  // namespace

void add_coded_cases(std::vector<Case>& cases) {
  for (const CodedCase& test : coded_cases())
    cases.push_back({test.name(), [test](backends::Device& on) { return CodedTrial(test, on).check(); }});
}

}  // namespace ingot::selftest
