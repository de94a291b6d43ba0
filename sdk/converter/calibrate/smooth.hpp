// Shifts and smooths a layer's input channels, in the manner of SmoothQuant, and folds the inverse into its weights.
// Then neither operand has a few large channels that cost the others their precision. study() calls it.
#pragma once

#include "sdk/converter/calibrate/input_statistics.hpp"

namespace ingot::converter {

// Input channel k becomes x * factors[k] + offsets[k], and its weights are divided by that factor. With static scales,
// the result is rounded to an i8. Otherwise there are no offsets, and there may be no factors.
struct ChannelMap {
  std::vector<float> factors, offsets;

  void divide_weights(std::span<float> row) const;
  // Turns the map of one group into that of all the channels.
  void repeat(int64_t groups);
};

// Returns the map to codes for the input of a depthwise convolution, from its ranges alone.
ChannelMap depthwise_map(const InputStatistics& statistics);

// A subset of a layer's weight rows and of its input rows, on which the quantization error is measured.
class Probe {
 public:
  static Result<Probe> of(const Layer& layer, const InputStatistics& statistics, CalibrationContext& calibration);

  // Tries several smoothing strengths, and with static scales a shift too, and returns the best. Without `smooth`, it
  // only finds the static scale.
  ChannelMap best_map(const Form& form, bool smooth) const;
  // Returns the map with the entries of `claimed` that have a factor. It returns it unchanged if those would clip the
  // samples, leave a padded window without one code for zero, or lose more than rounding twice does.
  ChannelMap with_claims(const Form& form, ChannelMap own, const ChannelMap& claimed) const;

  // Returns the relative error of the layer's output with the given weights, which have been mapped and rounded.
  Result<double> error_of(const Form& form, const ChannelMap& map, const ConstantData& rounded) const;

 private:
  Probe(const Layer& layer, const InputStatistics& statistics, CalibrationContext& calibration)
      : layer_(layer), statistics_(statistics), calibration_(calibration) {}

  Result<Matrix> some_rows(const ConstantData& weights) const;
  ChannelMap map_for(const Form& form, std::optional<float> strength, bool shift) const;
  double error_of(const Form& form, const ChannelMap& map, const Matrix& rounded) const;
  double error_with(const Form& form, const ChannelMap& map) const;

  const Layer& layer_;
  const InputStatistics& statistics_;
  CalibrationContext& calibration_;
  Matrix weights_, products_;
  std::vector<float> weight_spread_;  // of each channel
};

// Returns the amount to add to a statically quantized layer's bias, so that its mean output equals the float layer's.
// `rounded` has had the channel map applied.
float bias_correction(const ChannelMap& map, const InputStatistics& statistics, std::span<const float> weights,
                      std::span<const float> rounded);

}  // namespace ingot::converter
