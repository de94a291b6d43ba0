// Conformance cases for the matmul family.
#include <algorithm>

#include "sdk/selftest/epilogues.hpp"
#include "sdk/selftest/error_bounds.hpp"
#include "sdk/selftest/random.hpp"
#include "sdk/selftest/selftest.hpp"
#include "sdk/selftest/trial.hpp"

namespace ingot::selftest {
namespace {

using Type = ElementType;

enum MatMulOption { kNorm = 1, kBias = 2, kGate = 4, kResidual = 8, kEveryOption = 15, kFactors = 16, kCodes = 32 };

enum class Data {
  random,
  extreme_codes,  // weights of -128 and 127, activations of ±127
  tiny_blocks,    // rows and blocks of zeros, of 1e-20 and of subnormals
  not_finite,     // a NaN in row 0, and an infinity in row 2
  whole_numbers,  // every scale is 1, so the output is the integer sum itself
  subnormal_f16,  // weights or scales on both sides of 2^-14, the least normal f16
};

struct MatMulCase {
  ElementType type;
  int block;
  int64_t rows, depth, width;
  int options = 0;
  Data data = Data::random;
  Epilogue epilogue = Epilogue::none;
  WeightEncoding encoding = {};
  Gating gating = Gating::swiglu;  // This counts only with kGate.

  bool has(MatMulOption option) const { return (options & option) != 0; }
  int64_t weight_rows() const { return has(kGate) ? 2 * round_up(width, kPanelRows) : width; }

  std::string name() const {
    constexpr const char* kData[] = {
        "", ", extreme codes", ", tiny blocks", ", not finite", ", whole numbers", ", subnormal f16"};
    constexpr const char* kGates[] = {"", " gate", " GELU gate", " sigmoid gate"};
    return concat("matmul/", encoding.group != 0 ? encoding.format().name : name_of(type),
                  encoding.group == 0 ? "" : concat(" in groups of ", encoding.group),
                  encoding.zero_points ? " with zero points" : "",
                  block == 0           ? ""
                  : block == kWholeRow ? " by int8 rows"
                                       : concat(" by int8 blocks of ", block),
                  ", M ", rows, " K ", depth, " N ", width, has(kNorm) ? " norm" : "", has(kFactors) ? " factors" : "",
                  has(kCodes) ? " codes" : "", has(kBias) ? " bias" : "",
                  has(kGate) ? kGates[static_cast<int>(gating)] : "", has(kResidual) ? " residual" : "",
                  kData[static_cast<int>(data)], suffix_of(epilogue));
  }
};

class MatMulTrial {
 public:
  MatMulTrial(const MatMulCase& test, const backends::Device& device)
      : test_(test),
        in_halves_(test.rows > 4 &&
                   (test.block == 0 ? device.sums_floats_in_halves() : device.rounds_codes() && !test.has(kCodes))),
        rounds_floats_((device.rounds_floats() || device.sums_floats_in_halves()) && test.block == 0 && test.rows > 4),
        random_(test.rows * 1000003 + test.depth + test.width) {
    constexpr ElementType f32 = ElementType::f32;
    const auto noise = [&](int64_t) { return random_.uniform(); };
    step_ = {
        .norm_epsilon = 0.01F, .activation_block = test.block, .gate = test.has(kGate) ? Gate::epilogue : Gate::none};
    if (test.has(kNorm) || test.has(kFactors)) {
      (test.has(kNorm) ? step_.norm : step_.factors) = trial_.input(
          "norm", f32, {test.depth}, [&](int64_t k) { return random_.uniform(0.5, 1.5) * (k % 3 == 0 ? -1 : 1); });
    }
    test.has(kCodes) ? add_codes() : add_input();
    add_weights();
    if (test.has(kBias)) step_.bias = trial_.input("bias", f32, {test.weight_rows()}, noise);
    if (test.has(kResidual)) step_.residual = trial_.input("residual", f32, {test.rows, test.width}, noise);
    step_.output = trial_.output("output", f32, {test.rows, test.width});
    step_.epilogue = program_of(test.epilogue, test.has(kResidual), test.has(kGate) ? test.gating : Gating::none);
    trial_.set_step({"matmul", step_});
  }

  Status check(backends::Device& device) const {
    return trial_.check(device, [&](int64_t index, double expected) { return tolerance(index, expected); });
  }

 private:
  // A value, and a bound on its error.
  struct Estimate {
    double value = 0, error = 0;
  };

  double norm_weight(int64_t k) const {
    const TensorId id = std::max(step_.norm, step_.factors);
    return id == format::kNoTensor ? 1 : trial_.get(id, k);
  }

  double block_size(int64_t row, int64_t block, bool last) {
    constexpr double kTiny[] = {0, 1e-20, 1e-39, 1};
    if (test_.data == Data::tiny_blocks) return kTiny[row < 3 ? row : (row + block) % 4];
    if (test_.data == Data::whole_numbers) return 127;
    if (last && test_.depth > 2048) return 64;  // or the tail of a long row would be lost in the tolerance
    return random_.uniform(0.25, 4);
  }

  // The norm's weights are divided out, so that it is the values after the norm that stay clear of ties.
  void add_input() {
    const int64_t depth = test_.depth, length = test_.block == 0 ? 64 : test_.block;
    x_.resize(test_.rows * depth);
    for (int64_t row = 0; row < test_.rows; ++row) {
      for (int64_t k = 0; k < depth; k += length) {
        random_.clear_of_ties(std::span(x_).subspan(row * depth + k, std::min(length, depth - k)),
                              block_size(row, k / length, k + length >= depth));
      }
      for (int64_t k = 0; test_.data == Data::extreme_codes && k < depth; ++k) {
        x_[row * depth + k] = 127 * (row < 2 ? 1 - 2 * static_cast<double>(row) : random_.sign());
      }
    }
    if (test_.data == Data::not_finite) {
      x_[depth / 2] = NAN;
      x_[3 * depth - 1] = INFINITY;
    }
    step_.input = trial_.input("input", ElementType::f32, {test_.rows, depth},
                               [&](int64_t index) { return x_[index] / norm_weight(index % depth); });
    for (int64_t row = 0; row < test_.rows; ++row) {
      double squares = 0;
      for (int64_t k = 0; k < depth; ++k) squares += std::pow(trial_.get(step_.input, row * depth + k), 2);
      const double root = test_.has(kNorm) ? std::sqrt(squares / static_cast<double>(depth) + step_.norm_epsilon) : 1;
      for (int64_t k = 0; k < depth; ++k) x_[row * depth + k] /= root;
    }
  }

  void add_codes() {
    step_.input = trial_.input("input", ElementType::i8, {test_.rows, test_.depth}, [&](int64_t index) {
      const bool extreme = test_.data == Data::extreme_codes;
      return x_.emplace_back(!extreme                                ? random_.between(-128, 127)
                             : index < test_.depth || random_.coin() ? -128
                                                                     : 127);
    });
  }

  // Unpacking random bits gives only codes that the encoding has, even if they are not evenly spaced.
  int random_code() {
    if (spare_codes_.empty()) {
      std::vector<uint32_t> words(test_.encoding.bits());
      for (uint32_t& word : words) word = random_.bits();
      spare_codes_.resize(kCodeBlock);
      test_.encoding.unpack(words.data(), spare_codes_);
    }
    const int8_t code = spare_codes_.back();
    spare_codes_.pop_back();
    return code;
  }

  // The weights are sized so that sums are near 1, where the gate bends and the bias counts.
  void add_weights() {
    const Codec& codec = *test_.encoding.format().codec;
    const int top = codec.highest;
    const double size = test_.data == Data::subnormal_f16
                            ? (test_.type == ElementType::i8 ? 0x1p-14 * top : 0x1p-13)
                            : (test_.has(kCodes) ? 1.0 / 64 : 1) / std::sqrt(static_cast<double>(test_.depth));
    if (test_.type != ElementType::i8) {
      step_.weights = trial_.panels("weights", test_.type, test_.weight_rows(), test_.depth,
                                    [&](int64_t, int64_t) { return weights_.emplace_back(random_.uniform() * size); });
      return;
    }
    const auto code = [&](int64_t row) {
      if (test_.data != Data::extreme_codes) return random_code();
      return row == 0 || (row > 1 && random_.coin()) ? codec.lowest : top;
    };
    const auto group = [&] {
      const bool whole = test_.data == Data::whole_numbers;
      const double scale =
          whole ? 1 : random_.uniform(0.5, 1.5) * size / top * (test_.encoding.group == 0 ? 1 : random_.sign());
      const double zero_point = static_cast<double>(random_.between(-2 * top, 2 * top)) / 4;
      if (test_.encoding.zero_points) largest_offset_ = std::max(largest_offset_, std::fabs(scale * zero_point));
      return std::pair(scale, whole ? std::floor(zero_point) : zero_point);
    };
    step_.weights = trial_.codes(test_.encoding, test_.weight_rows(), test_.depth, code, group, weights_);
  }

  Estimate product(int64_t row, int64_t weight_row) const {
    const double *x = &x_[row * test_.depth], *weights = &weights_[weight_row * test_.depth];
    const double bias = test_.has(kBias) ? trial_.get(step_.bias, weight_row) : 0;
    double sum = bias, magnitude = 0, subnormals = 0;
    for (int64_t k = 0; k < test_.depth; ++k) {
      sum += x[k] * weights[k];
      magnitude += std::fabs(x[k]) * (std::fabs(weights[k]) + 2 * largest_offset_);
      if (rounds_floats_) subnormals += kHalvesSubnormalError * (std::fabs(x[k]) + std::fabs(weights[k]));
      if (rounds_floats_ && in_halves_) subnormals += kHalvesSubnormalError;
    }
    // Four more roundings: two in a block's scale, one in the row's, and one for the bias.
    const double share = sum_error(test_.depth) + (test_.has(kNorm) ? norm_error(test_.depth) : 0) + 4 * kRounding +
                         (in_halves_ ? kHalvesSumError : 0) + (rounds_floats_ ? kHalvesProductError : 0);
    // A block whose scale would be subnormal may count as zeros.
    const double flushed = 128 * kFlushed * static_cast<double>(test_.depth);
    return {sum, share * magnitude + kRounding * std::fabs(bias) + flushed + subnormals};
  }

  double tolerance(int64_t index, double expected) const {
    if (!std::isfinite(expected)) return kNotFinite;
    if (test_.data == Data::whole_numbers && !in_halves_) return 0;
    const Estimate value = before_epilogue(index / test_.width, index % test_.width);
    if (test_.epilogue == Epilogue::none) return value.error + kUlp * std::fabs(expected);
    return error_after(test_.epilogue, value.error + kUlp * value.value, value.value);
  }

  // Returns a result before its epilogue, with a bound on its magnitude. The estimates leave out the rounding of
  // weights and codes, which moves them by less than 0.1.
  Estimate before_epilogue(int64_t row, int64_t column) const {
    if (!test_.has(kGate)) {
      const Estimate sum = product(row, column);
      return {std::fabs(sum.value) + 0.1, sum.error};
    }
    const int64_t gate_row = column + column / kPanelRows * kPanelRows;
    const Estimate g = product(row, gate_row), u = product(row, gate_row + kPanelRows);
    // |silu(g)| and |gelu(g)| are at most |g|. The steepest slopes are 1.1 and 1.13, and the sigmoid's is 1/4.
    const double g_size = std::fabs(g.value) + 0.1, u_size = std::fabs(u.value) + 0.1;
    if (test_.gating == Gating::glu) return {u_size, g.error / 4 * u_size + u.error + (kSigmoidError + kUlp) * u_size};
    if (test_.gating == Gating::geglu)
      return {g_size * u_size, 1.13 * g.error * u_size + g_size * u.error + (kErfError + 4 * kUlp) * g_size * u_size};
    return {g_size * u_size, 1.1 * g.error * u_size + g_size * u.error + (kSigmoidError + kUlp) * g_size * u_size};
  }

  MatMulCase test_;
  bool in_halves_, rounds_floats_;
  Random random_;
  Trial trial_;
  format::MatMul step_;
  std::vector<double> x_, weights_;  // after the norm; times their scales
  std::vector<int8_t> spare_codes_;
  double largest_offset_ = 0;  // a zero point times its scale: codes are summed before it is taken off
};

void add_grouped_cases(std::vector<MatMulCase>& tests) {
  const auto add = [&](WeightEncoding encoding, bool codes, int64_t rows, int64_t depth, int64_t width, int options = 0,
                       Data data = Data::random) {
    tests.push_back(
        {Type::i8, codes ? encoding.group : 0, rows, depth, width, options, data, Epilogue::none, encoding});
  };
  for (const CodeFormat& format : kCodeFormats) {
    const CodeType type = format.type;
    for (const bool codes : {false, true}) {
      for (const int64_t rows : {1, 2, 4, 13}) {
        add({type, 32, rows % 2 == 0}, codes, rows, 97, 37, kEveryOption);
        add({type, 64, rows % 2 == 1}, codes, rows, 200, 67, kFactors);
      }
      // NVIDIA's GPUs take up to 4, 8 and 16 rows of codes in three ways, and more in tiles.
      if (codes) add({type, 32}, codes, 7, 2309, 37, kEveryOption);
      if (codes) add({type, 32}, codes, 16, 2309, 37, kResidual);
      add({type, 32}, codes, 19, 333, 37, kEveryOption);
      for (const int64_t rows : {1, 7}) {
        add({type, 128, true}, codes, rows, 2309, 19, kNorm);
        add({type, 32, rows == 1}, codes, rows, 97, 19, 0, Data::subnormal_f16);
        add({type, 256}, codes, rows, 300, 17);
        add({type, 32, true}, codes, rows, 512, 19, 0, Data::extreme_codes);
        add({type, 64}, codes, rows + 2, 100, 19, 0, Data::not_finite);
      }
      add({type, 32}, codes, 1, 1, 1);
      add({type, 64, true}, codes, 133, 333, 141, kBias);      // several tiles each way
      add({type, 32, true}, codes, codes ? 1 : 5, 259, 1709);  // weights above 256 KiB
    }
    add({type, 256}, true, 17, 512, 19, 0, Data::extreme_codes);
    add({type, 128, true}, true, 17, 4501, 19, kNorm);
    for (const int64_t rows : {1, 13, 17}) add({type, 64, true}, true, rows, 509, 35, 0, Data::whole_numbers);
    for (const int64_t rows : {1, 4, 13}) {
      if (format.shortest_group < kCodeBlock)
        add({type, format.shortest_group, rows != 4}, false, rows, 2309, 37, kEveryOption);
      if (WeightEncoding{type}.stores_bytes()) continue;
      add({type, 64, rows == 4}, true, rows, 201, 37, kCodes | kBias | kGate);
      add({type, 32}, true, rows, 512, 19, kCodes, Data::extreme_codes);
    }
  }
}

void add_code_cases(std::vector<MatMulCase>& tests) {
  for (const int64_t rows : {1, 2, 4, 13}) {
    tests.push_back({Type::i8, kWholeRow, rows, 2309, 21, kCodes | kBias | kGate | kResidual});
    tests.push_back({Type::i8, kWholeRow, rows, 512, 67, kCodes, Data::extreme_codes});
    tests.push_back({Type::i8, kWholeRow, rows, 1021, 35, kCodes, Data::whole_numbers});
  }
  tests.push_back({Type::i8, kWholeRow, 71, 528, 77, kCodes | kBias | kGate | kResidual});
  tests.push_back({Type::i8, kWholeRow, 531, 48, 141, kCodes | kBias});                       // two bands of tiles
  tests.push_back({Type::i8, kWholeRow, 523, 521, 5, kCodes, Data::random, Epilogue::relu});  // above 256 KiB
}

// These have no ragged edge, as in a real model. The gates on memory traffic count them.
void add_whole_tile_cases(std::vector<MatMulCase>& tests) {
  const auto add_i4 = [&](int group, int block, int64_t rows, int64_t depth, int64_t width) {
    tests.push_back({Type::i8, block, rows, depth, width, 0, Data::random, Epilogue::none, {CodeType::i4, group}});
  };
  for (const auto& [group, block] : {std::pair(32, 32), {64, 64}, {32, 0}}) add_i4(group, block, 128, 512, 128);
  for (const int64_t rows : {8, 16}) add_i4(32, 32, rows, 2048, 64);
  tests.push_back({Type::i8, 64, 128, 512, 128});
  tests.push_back({Type::f16, 0, 128, 512, 128});
}

// Each kind of epilogue meets the mat-vec kernel, a tile, and a tile whose depth is split.
void add_gate_cases(std::vector<MatMulCase>& tests) {
  for (const auto& [rows, depth] : {std::pair(1, 45), {4, 45}, {13, 45}, {17, 700}}) {
    for (const Gating gating : {Gating::geglu, Gating::glu}) {
      tests.push_back({Type::f16, 0, rows, depth, 37, kGate | kBias, Data::random, Epilogue::none, {}, gating});
      tests.push_back({Type::i8, 64, rows, depth, 83, kEveryOption, Data::random, Epilogue::none, {}, gating});
    }
    tests.push_back({Type::i8, 64, rows, depth, 37, kEveryOption, Data::random, Epilogue::clip});
  }
}

std::vector<MatMulCase> matmul_cases() {
  std::vector<MatMulCase> tests;
  const std::pair<Type, int> kinds[] = {{Type::f32, 0}, {Type::f16, 0}, {Type::bf16, 0}, {Type::i8, 0}, {Type::i8, 64}};
  for (const auto& [type, block] : kinds) {
    constexpr int64_t kDepths[] = {257, 31, 64, 97, 33, 130, 7, 65, 191},
                      kWidths[] = {131, 17, 64, 15, 65, 33, 16, 47, 1};
    for (int64_t rows = 1; rows <= 9; ++rows) {
      tests.push_back({type, block, rows, kDepths[rows - 1], kWidths[rows - 1], rows % 2 == 0 ? kEveryOption : 0});
    }
    tests.push_back({type, block, 0, 33, 17});
    tests.push_back({type, block, 1, 1, 1});
    tests.push_back({type, block, 1, 576, 83, kEveryOption});
    tests.push_back({type, block, 1, 2053, 35});
    tests.push_back({type, block, 33, 161, 31});
    tests.push_back({type, block, 101, 75, 67, kEveryOption});
    for (const int64_t rows : {4, 17}) tests.push_back({type, block, rows, 100, 19, 0, Data::not_finite});
  }
  for (const int64_t rows : {1, 13}) {
    for (const int option : {kNorm, kFactors, kBias, kGate, kResidual}) {
      tests.push_back({Type::f32, 0, rows, 45, 37, option});
      tests.push_back({Type::i8, 64, rows, 145, 37, option});
    }
    tests.push_back({Type::i8, kWholeRow, rows, 2309, 21, kEveryOption});
    for (const int block : {32, 96, 128, 256}) tests.push_back({Type::i8, block, rows, 2 * block + 13, 21, kNorm});
    tests.push_back({Type::i8, 256, rows, 19, 21});
    tests.push_back({Type::f16, 0, rows, 45, 37, 0, Data::subnormal_f16});
    // Weights above 256 KiB.
    tests.push_back({Type::f32, 0, rows, 131, 307, kEveryOption});
    tests.push_back({Type::i8, 64, rows, 259, 1109, kBias});
  }
  for (const int64_t rows : {1, 2, 4, 13, 17}) {
    for (const int block : {32, 256, kWholeRow})
      tests.push_back({Type::i8, block, rows, 512, 19, 0, Data::extreme_codes});
    // No sum of 1,021 products of codes passes 2^24, so f32 holds them all.
    for (const int block : {64, kWholeRow}) tests.push_back({Type::i8, block, rows, 1021, 35, 0, Data::whole_numbers});
  }
  for (const int block : {32, 96}) tests.push_back({Type::i8, block, 17, 2 * block + 13, 21, kNorm});
  for (const Type type : {Type::f32, Type::f16, Type::i8}) tests.push_back({type, 0, 71, 264, 77, kBias | kResidual});
  for (const int64_t rows : {1, 4, 13, 17}) {
    for (const int options : {0, +kNorm}) tests.push_back({Type::i8, 64, rows, 300, 19, options, Data::tiny_blocks});
  }
  tests.push_back({Type::i8, 64, 4, 100, 19, kEveryOption, Data::not_finite});
  tests.push_back({Type::i8, 64, 13, 4099, 17, kNorm});
  tests.push_back({Type::i8, kWholeRow, 4, 100, 19, 0, Data::not_finite});
  // Several tiles each way, with a depth that is split.
  tests.push_back({Type::i8, 64, 150, 700, 141, kEveryOption});
  tests.push_back({Type::f16, 0, 70, 700, 77, kEveryOption});
  for (const int64_t rows : {63, 64, 65}) tests.push_back({Type::i8, 64, rows, 96, 33, kResidual});
  // In these cases an output and a residual, and then an input, exceed the tests' 256 KiB binding limit.
  tests.push_back({Type::f16, 0, 67, 9, 1031, kBias | kResidual});
  tests.push_back({Type::i8, 64, 67, 33, 1031, kBias | kResidual});
  tests.push_back({Type::i8, 64, 131, 521, 5, kNorm});
  for (const Epilogue epilogue : kEpilogues) {
    for (const int64_t rows : {3, 13})
      tests.push_back({Type::f32, 0, rows, 45, 37, kBias | kResidual, Data::random, epilogue});
  }
  tests.push_back({Type::f16, 0, 13, 45, 64, kBias, Data::random, Epilogue::gelu});
  tests.push_back({Type::i8, 64, 13, 145, 37, kEveryOption, Data::random, Epilogue::gelu});
  tests.push_back({Type::f32, 0, 0, 45, 37, kBias | kResidual, Data::random, Epilogue::gelu});
  tests.push_back({Type::f32, 0, 67, 3, 1031, kBias | kResidual, Data::random, Epilogue::gate});
  // Rows that no GPU's shared memory holds.
  tests.push_back({Type::f16, 0, 1, 16411, 3, kNorm});
  tests.push_back({Type::i8, 64, 1, 40009, 3, kNorm});
  tests.push_back({Type::i8, 64, 9, 16411, 3, kNorm});
  add_grouped_cases(tests);
  add_whole_tile_cases(tests);
  add_code_cases(tests);
  add_gate_cases(tests);
  return tests;
}

}  // namespace

void add_matmul_cases(std::vector<Case>& cases) {
  for (const MatMulCase& test : matmul_cases()) {
    cases.push_back({test.name(), [test](backends::Device& device) { return MatMulTrial(test, device).check(device); },
                     Panels(test.type, 1, test.depth, test.encoding).panel_bytes()});
  }
}

}  // namespace ingot::selftest
