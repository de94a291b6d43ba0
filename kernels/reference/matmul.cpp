#include <algorithm>
#include <cmath>

#include "kernels/reference/elements.hpp"
#include "kernels/reference/reference.hpp"

namespace ingot::kernels::reference {
namespace {

// The input after its norm, and after the trip through int8 if there is one. A block's products of two codes are whole
// numbers times one scale, so summing them in double gives what int32 sums give.
std::vector<double> activations(const MatMulStep& step) {
  std::vector<double> values(step.input.as<float>(), step.input.as<float>() + step.rows * step.depth);
  for (int64_t row = 0; row < step.rows; ++row) {
    const std::span<double> x = std::span(values).subspan(row * step.depth, step.depth);
    if (step.norm) rms_norm(x, step.norm.as<float>(), step.norm_epsilon);
    for (int64_t k = 0; step.activation_block != 0 && k < step.depth; k += step.activation_block) {
      const std::span<double> block = x.subspan(k, std::min<int64_t>(step.activation_block, step.depth - k));
      const double scale = quantize(block);
      for (double& code : block) code *= scale;
    }
  }
  return values;
}

// Every row of `x` times one row of the weights, plus its bias.
std::vector<double> products(const MatMulStep& step, const std::vector<double>& x, int64_t weight_row) {
  const Panels panels = step.panels();
  std::vector<double> weights(step.depth), sums(step.rows);
  for (int64_t k = 0; k < step.depth; ++k) {
    weights[k] = read_element(step.weight_type, step.weights.as<std::byte>(),
                              panel_index(weight_row, k, panels.words, panels.per_word));
  }
  for (int64_t row = 0; row < step.rows; ++row) {
    double sum = 0;
    for (int64_t k = 0; k < step.depth; ++k) sum += x[row * step.depth + k] * weights[k];
    if (step.scales) sum *= step.scales.as<float>()[weight_row];
    sums[row] = step.bias ? sum + step.bias.as<float>()[weight_row] : sum;
  }
  return sums;
}

}  // namespace

bool run(const MatMulStep& step) {
  const std::vector<double> x = activations(step);
  for (int64_t column = 0; step.rows > 0 && column < step.width; ++column) {
    const int64_t weight_row = step.gated ? column + column / kPanelRows * kPanelRows : column;
    const std::vector<double> first = products(step, x, weight_row);
    const std::vector<double> second = step.gated ? products(step, x, weight_row + kPanelRows) : std::vector<double>();
    for (int64_t row = 0; row < step.rows; ++row) {
      double value = step.gated ? first[row] / (1 + std::exp(-first[row])) * second[row] : first[row];
      if (step.residual && step.epilogue == nullptr) value += step.residual.as<float>()[row * step.width + column];
      step.output.as<float>()[row * step.width + column] = static_cast<float>(value);
    }
  }
  if (step.epilogue != nullptr) finish(step.epilogue, step.output, step.residual);
  return true;
}

}  // namespace ingot::kernels::reference
