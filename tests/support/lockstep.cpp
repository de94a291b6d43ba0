#include "tests/support/lockstep.hpp"

#include <algorithm>
#include <cstring>

#include "kernels/reference/elements.hpp"
#include "kernels/reference/reference.hpp"
#include "sdk/selftest/error_bounds.hpp"
#include "sdk/selftest/trial.hpp"

namespace ingot::test {
namespace {

namespace reference = kernels::reference;
using namespace selftest;
using kernels::Region;

constexpr ElementType kF32 = ElementType::f32;

Image copy_of(const Region& region) { return {region.as<std::byte>(), region.as<std::byte>() + region.bytes}; }

double largest_in(const Region& region) {
  double largest = 0;
  for (const float value : std::span(region.as<float>(), region.bytes / 4))
    largest = std::fmax(largest, std::fabs(value));
  return largest;
}

Status compare(ElementType type, const std::byte* actual, const Region& expected, const Tolerance& tolerance) {
  const int bytes = element_bytes(type);
  for (int64_t i = 0; i < expected.bytes / bytes; ++i) {
    if (std::memcmp(actual + i * bytes, expected.as<std::byte>() + i * bytes, bytes) == 0) continue;
    const double value = reference::read_element(type, expected.as<std::byte>(), i);
    INGOT_TRY(compare_value(reference::read_element(type, actual, i), value, tolerance(i, value)).at("element ", i));
  }
  return {};
}

// A decoder's fused steps move values, and at most scale them.
Status check(const kernels::FusedStep& step, double& /*largest*/) {
  std::vector<std::pair<const kernels::View*, Image>> stored;
  for (const Instruction& instruction : step.program->instructions) {
    const kernels::View* view = instruction.op == Opcode::store ? &step.views[instruction.operand] : nullptr;
    if (view != nullptr) stored.emplace_back(view, copy_of(view->region));
  }
  reference::run(step);
  for (const auto& [view, actual] : stored) {
    INGOT_TRY(compare(view->type, actual.data(), view->region, [](int64_t, double x) { return kUlp * std::fabs(x); }));
  }
  return {};
}

// One row of a matmul's activations, and how far each may be off. Integer sums are exact, so all that quantizing adds
// is one step of a code that lies within a rounding error of a tie.
class RowBounds {
 public:
  RowBounds(const kernels::MatMulStep& step, int64_t row) : step_(step) {
    const float* input = step.input.as<float>() + row * step.depth;
    x_.assign(input, input + step.depth);
    if (step.norm) reference::rms_norm(x_, step.norm.as<float>(), step.norm_epsilon);
    const double prologue = (step.norm ? norm_error(step.depth) : 0) + 4 * kRounding;
    for (const double value : x_) errors_.push_back(std::fabs(value) * (prologue + sum_error(step.depth)));
    for (int64_t first = 0; step.activation_block != 0 && first < step.depth; first += step.activation_block) {
      const std::span block =
          std::span(x_).subspan(first, std::min<int64_t>(step.activation_block, step.depth - first));
      const std::vector<double> before(block.begin(), block.end());
      const double scale = reference::quantize(block);
      for (int64_t k = 0; k < std::ssize(block); ++k) {
        const double from_tie = 0.5 - std::fabs(before[k] / scale - block[k]);
        if (from_tie <= 127 * (kDivisionError + 6 * kRounding)) errors_[first + k] += scale;
        block[k] *= scale;
      }
    }
  }

  double error(int64_t column, double expected) const {
    if (!step_.gated) return product(column).second + kUlp * std::fabs(expected);
    const int64_t gate_row = column + column / kPanelRows * kPanelRows;
    const auto [g, g_error] = product(gate_row);
    const auto [u, u_error] = product(gate_row + kPanelRows);
    // |silu(g)| is at most |g|, and its slope at most 1.1.
    return 1.1 * g_error * (u + u_error) + g * u_error + (kSigmoidError + kUlp) * g * u + kUlp * std::fabs(expected);
  }

 private:
  // The magnitude, and its error.
  std::pair<double, double> product(int64_t weight_row) const {
    const Panels panels = step_.panels();
    const double scale = step_.scales ? step_.scales.as<float>()[weight_row] : 1;
    double sum = step_.bias ? step_.bias.as<float>()[weight_row] : 0, error = kUlp * std::fabs(sum);
    for (int64_t k = 0; k < step_.depth; ++k) {
      const int64_t at = panel_index(weight_row, k, panels.words, panels.per_word);
      const double weight = scale * reference::read_element(step_.weight_type, step_.weights.as<std::byte>(), at);
      sum += x_[k] * weight;
      error += errors_[k] * std::fabs(weight);
    }
    return {std::fabs(sum), error};
  }

  const kernels::MatMulStep& step_;
  std::vector<double> x_, errors_;
};

Status check(const kernels::MatMulStep& step, double& /*largest*/) {
  const Image actual = copy_of(step.output);
  reference::run(step);
  for (int64_t row = 0, bytes = 4 * step.width; row < step.rows; ++row) {
    const RowBounds bounds(step, row);
    const auto tolerance = [&](int64_t column, double expected) { return bounds.error(column, expected); };
    INGOT_TRY(compare(kF32, &actual[row * bytes], step.output.part(row * bytes, bytes), tolerance).at("row ", row));
  }
  return {};
}

// The cache's codes are within 1. The reference then attends to the cache that the device wrote. `largest` bounds every
// query, key and value so far.
Status check(const kernels::AttentionStep& step, double& largest) {
  const auto width = static_cast<double>(step.width);
  const double normalized = std::sqrt(width) * std::max(largest_in(step.query_norm), largest_in(step.key_norm));
  largest = std::max(largest, std::sqrt(2) * std::max(largest_in(step.qkv), normalized) + largest_in(step.key_center));
  const double prologue = norm_error(step.width) + 4 * kRounding, drift = largest * prologue;

  const Image cache = copy_of(step.cache), output = copy_of(step.output);
  reference::append(step);
  const CacheLane lane = step.lane();
  const Tolerance of_element = [&](int64_t, double value) {
    if (step.cache_type == ElementType::i8) return 1.0;
    return drift + (step.cache_type == ElementType::f16 ? std::max(std::fabs(value) * 0x1p-10, 0x1p-24) : 0);
  };
  const Tolerance of_scale = [&](int64_t, double scale) { return drift / 127 + scale * kDivisionError; };
  for (int64_t first = 0; first < step.cache.bytes; first += lane.bytes) {
    const int64_t scales = first + lane.key_scales_offset;
    INGOT_TRY(compare(step.cache_type, &cache[first], step.cache.part(first, scales - first), of_element).at("cache"));
    INGOT_TRY(compare(kF32, cache.data() + scales, step.cache.part(scales, first + lane.bytes - scales), of_scale)
                  .at("cache scales"));
  }

  std::copy(cache.begin(), cache.end(), step.cache.as<std::byte>());
  reference::attend(step);
  const double score = step.scale * width * largest * largest;
  const double weight = score * (sum_error(step.width) + prologue) + 3 * kExpError;
  const double bound = largest * (2 * (weight + sum_error(step.span)) + kDivisionError + kUlp);
  return compare(kF32, output.data(), step.output, [&](int64_t, double) { return bound; });
}

template <class Step>
Status check(const Step& /*step*/, double& /*largest*/) {
  return error(Code::unsupported, "only a decoder's steps can be held in lockstep");
}

struct LockstepRecording : backends::Recording {
  explicit LockstepRecording(double& largest_so_far) : largest(largest_so_far) {}

  Status run(const std::atomic<bool>& cancel, backends::RunReport& report) override {
    for (size_t index = 0; index < steps.size(); ++index) {
      INGOT_TRY(recordings[index]->run(cancel, report));
      INGOT_TRY(std::visit([&](const auto& step) { return check(step, largest); }, steps[index]).at("step ", index));
    }
    return {};
  }

  double& largest;
  std::vector<kernels::Step> steps;
  std::vector<std::unique_ptr<backends::Recording>> recordings;
};

// All its memory is where the host can read it.
class LockstepDevice : public backends::Device {
 public:
  explicit LockstepDevice(std::shared_ptr<backends::Device> device) : device_(std::move(device)) {}

  const backends::DeviceInfo& info() const override { return device_->info(); }
  int64_t scratch_bytes(const kernels::Step& step) const override { return device_->scratch_bytes(step); }

  Result<std::unique_ptr<kernels::Buffer>> allocate(int64_t bytes, backends::Memory /*memory*/) override {
    return device_->allocate(bytes, backends::Memory::readback);
  }

  Result<std::unique_ptr<kernels::Buffer>> import(std::span<const std::byte> bytes) override {
    INGOT_ASSIGN(auto buffer, allocate(std::ssize(bytes), backends::Memory::readback));
    std::copy(bytes.begin(), bytes.end(), buffer->host);
    return buffer;
  }

  Result<std::unique_ptr<backends::Recording>> record(std::vector<kernels::Step> steps, Region scratch) override {
    auto recording = std::make_unique<LockstepRecording>(largest_);
    for (const kernels::Step& step : steps) {
      INGOT_ASSIGN(recording->recordings.emplace_back(), device_->record({step}, scratch));
    }
    recording->steps = std::move(steps);
    return std::unique_ptr<backends::Recording>(std::move(recording));
  }

 private:
  std::shared_ptr<backends::Device> device_;
  double largest_ = 0;
};

}  // namespace

TestDevice in_lockstep(const TestDevice& target) {
  return {target.name + ", in lockstep", std::make_shared<LockstepDevice>(target.device), target.binding_bytes};
}

}  // namespace ingot::test
