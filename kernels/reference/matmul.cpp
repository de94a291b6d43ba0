#include <algorithm>
#include <cmath>

#include "kernels/reference/coding.hpp"
#include "kernels/reference/elements.hpp"
#include "kernels/reference/reference.hpp"

namespace ingot::kernels::reference {
namespace {

// Returns some rows after their norm, and after the trip through int8 if there is one. A block's products of two codes
// are whole numbers times one scale, so summing them in double gives what int32 sums give.
std::vector<double> activations(const MatMulStep& step, int64_t batch, int64_t first, int64_t count) {
  std::vector<double> values;
  for (int64_t row = first; row < first + count; ++row) {
    const std::vector<double> input = input_row(step, row, batch);
    values.insert(values.end(), input.begin(), input.end());
    const std::span<double> x = std::span(values).last(step.depth);
    for (int64_t k = 0; step.activation_block != 0 && !step.takes_codes && k < step.depth; k += step.activation_block) {
      const std::span<double> block = x.subspan(k, std::min<int64_t>(step.activation_block, step.depth - k));
      const double scale = quantize(block);
      for (double& code : block) code *= scale;
    }
  }
  return values;
}

// Writes the biased products of some rows to the output, and those of a gate's second weights to `second`.
void multiply(const MatMulStep& step, int64_t batch, int64_t first, int64_t count, float* second) {
  const StridedOperands operands = step.strided();
  const int64_t i = batch / operands.batches[1], j = batch % operands.batches[1];
  const std::vector<double> x = activations(step, batch, first, count);
  for (int64_t channel = 0; channel < step.weight_rows(); ++channel) {
    const int64_t panel = channel / kPanelRows;
    const int64_t column = step.gated ? panel / 2 * kPanelRows + channel % kPanelRows : channel;
    if (column >= step.width) continue;
    float* results = step.gated && panel % 2 == 1 ? second : step.output.as<float>();
    const std::vector<double> weights = weight_row(step, channel, batch);
    for (int64_t row = 0; row < count; ++row) {
      double sum = 0;
      for (int64_t k = 0; k < step.depth; ++k) sum += x[row * step.depth + k] * weights[k];
      if (step.bias) sum += step.bias.as<float>()[j * step.width + channel];
      results[operands.output.address(i, j, first + row) + column] = static_cast<float>(sum);
    }
  }
}

}  // namespace

std::vector<double> input_row(const MatMulStep& step, int64_t row, int64_t batch) {
  const auto [batches, geometry, channels, left, right, output] = step.strided();
  const ElementType type = step.takes_codes ? ElementType::i8 : ElementType::f32;
  std::vector<double> x(step.depth, step.takes_codes && step.patches ? step.patches->outside_code : 0);
  for (int64_t tap = 0; tap < geometry.taps(); ++tap) {
    const int64_t pixel = geometry.pixel_at(geometry.origin_of(row), tap);
    const int64_t start = left.address(batch / batches[1], batch % batches[1], pixel);
    for (int64_t k = 0; pixel >= 0 && k < channels; ++k)
      x[tap * channels + k] = read_element(type, step.input.as<std::byte>(), start + k);
  }
  for (int64_t k = 0; step.batches && k < step.depth; ++k) x[k] -= step.batches->left_zero;
  for (int64_t k = 0; step.only_factors && k < step.depth; ++k) x[k] *= step.norm.as<float>()[k];
  if (step.norm && !step.only_factors) rms_norm(x, step.norm.as<float>(), step.norm_epsilon);
  return x;
}

std::vector<double> weight_row(const MatMulStep& step, int64_t row, int64_t batch) {
  const StridedOperands operands = step.strided();
  const int64_t i = batch / operands.batches[1], j = batch % operands.batches[1];
  std::vector<double> weights(step.depth);
  if (!step.in_panels()) {
    for (int64_t k = 0; k < step.depth; ++k) {
      const int64_t at = operands.right.address(i, j, row) + k * operands.right.strides[3];
      weights[k] = (read_element(step.weight_type, step.weights.as<std::byte>(), at) - step.batches->right_zero) *
                   step.batches->scale;
    }
    return weights;
  }
  const Panels panels = step.panels();
  row += j * panels.count * kPanelRows;
  if (step.weight_type != ElementType::i8) {
    for (int64_t k = 0; k < step.depth; ++k)
      weights[k] = read_element(step.weight_type, step.weights.as<std::byte>(),
                                panel_index(row, k, panels.words, panels.per_word));
    return weights;
  }
  std::vector<uint32_t> words(panels.words);
  for (int64_t word = 0; word < panels.words; ++word)
    words[word] = step.weights.as<uint32_t>()[panel_index(row, word, panels.words, 1)];
  std::vector<int8_t> codes(step.depth);
  step.encoding.unpack(words.data(), codes);
  const auto from_scales = [&](int64_t index) {
    return read_element(step.encoding.scale_type(), step.scales.as<std::byte>(), index);
  };
  double scale = 1, zero_point = 0;
  for (int64_t k = 0; k < step.depth; ++k) {
    if (k % step.encoding.format().shortest_group == 0) {
      scale = from_scales(panels.scale_index(row, k));
      if (step.encoding.zero_points) zero_point = from_scales(panels.scale_index(row, k) + kPanelRows);
    }
    weights[k] = (codes[k] - zero_point) * scale;
  }
  return weights;
}

bool run(const MatMulStep& coded) {
  if (coded.output.bytes == 0) return true;
  const InFloats floats(coded);
  const MatMulStep& step = floats.step;
  std::vector<float> second(step.gated ? step.rows * step.width : 0);
  // Bands of rows bound the memory that a large image's patches take.
  const int64_t band = 1 + (int64_t{1} << 22) / (1 + step.depth);
  for (int64_t batch = 0; batch < step.batch_count(); ++batch) {
    for (int64_t first = 0; first < step.rows; first += band)
      multiply(step, batch, first, std::min(band, step.rows - first), second.data());
  }
  Buffer buffer;
  buffer.host = reinterpret_cast<std::byte*>(second.data());
  finish(step.epilogue, step.output, step.residual, {&buffer, 0, 4 * std::ssize(second)});
  floats.write_results();
  return true;
}

}  // namespace ingot::kernels::reference
