#include "sdk/converter/calibrate/smooth.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "sdk/converter/graph/quantizers.hpp"
#include "sdk/converter/quantize/round_rows.hpp"

namespace ingot::converter {
namespace {

using Activations = Form::Activations;

constexpr int64_t kProbedRows = 96;

// A channel that was all but silent may not be so on other data, so none counts as much smaller than the mean.
std::vector<float> with_floor(std::vector<float> sizes) {
  const double mean = std::accumulate(sizes.begin(), sizes.end(), 0.0) / static_cast<double>(sizes.size());
  for (float& size : sizes) size = mean > 1e-30 ? std::max(static_cast<float>(size / mean), 0.05F) : 1;
  return sizes;
}

// Rounds a row to codes, and converts it back to floats.
void round_in_place(std::span<float> row, const WeightEncoding& encoding, const float* importance = nullptr) {
  CodeRow codes(encoding.group, std::ssize(row));
  round_row(row, encoding, importance, codes);
  codes.decode(0, row);
}

// Scales a map's factors alike, and gives it offsets, so that the channels' ranges fill the codes. Their common range
// holds 0, so that a convolution's padding has a code. Unless the input is constant, the offsets are whole, as a coding
// table needs them.
void spread_over_codes(const std::vector<float>& lowest, const std::vector<float>& highest,
                       const std::vector<float>& centers, ChannelMap& map) {
  float low = 0, high = 0;
  for (size_t k = 0; k < map.factors.size(); ++k) {
    low = std::min(low, (lowest[k] - centers[k]) * map.factors[k]);
    high = std::max(high, (highest[k] - centers[k]) * map.factors[k]);
  }
  const float steps = high - low > 1e-20F ? 255 / (high - low) : 1, zero_point = std::round(-128 - low * steps);
  for (size_t k = 0; k < map.factors.size(); ++k) {
    map.factors[k] *= steps;
    const float center = centers[k] * map.factors[k];
    map.offsets.push_back(high - low > 1e-20F ? zero_point - std::round(center) : -center);
  }
}

Matrix product_of(const Matrix& inputs, const Matrix& weights, CalibrationContext& calibration) {
  Matrix products(inputs.rows, weights.rows);
  add_product(inputs.all(), transposed(weights.all()).all(), products.all(), calibration);
  return products;
}

}  // namespace

void ChannelMap::divide_weights(std::span<float> row) const {
  for (size_t first = 0; !factors.empty() && first < row.size(); first += factors.size()) {
    for (size_t k = 0; k < factors.size(); ++k) row[first + k] /= factors[k];
  }
}

void ChannelMap::repeat(int64_t groups) {
  for (std::vector<float>* values : {&factors, &offsets}) {
    const std::vector<float> one = *values;
    for (int64_t group = 1; group < groups; ++group) values->insert(values->end(), one.begin(), one.end());
  }
}

// The weights stay floats, so they lose nothing by any factors, and a small channel may matter as much as a large one.
// So the ranges become nearly equal. Each keeps room for values beyond the samples', and a small channel keeps more.
ChannelMap depthwise_map(const InputStatistics& statistics) {
  constexpr float kStrength = 0.75F, kRoom = 1.5F;
  std::vector<float> sizes = statistics.highest;
  for (size_t k = 0; k < sizes.size(); ++k) sizes[k] = std::max(sizes[k], -statistics.lowest[k]);
  const float largest = std::ranges::max(sizes);
  ChannelMap map;
  for (const float size : sizes)
    map.factors.push_back(size > largest * 1e-9F ? std::pow(largest / size, kStrength) : 1);
  spread_over_codes(statistics.lowest, statistics.highest, std::vector<float>(sizes.size()), map);
  for (float& factor : map.factors) factor /= kRoom;
  return map;
}

float bias_correction(const ChannelMap& map, const InputStatistics& statistics, std::span<const float> weights,
                      std::span<const float> rounded) {
  double sum = 0;
  for (size_t first = 0; first < weights.size(); first += map.offsets.size()) {
    for (size_t k = 0; k < map.offsets.size(); ++k) {
      const double mean = statistics.means[first + k];
      sum += weights[first + k] * mean - rounded[first + k] * (mean * map.factors[k] + map.offsets[k]);
    }
  }
  return static_cast<float>(sum);
}

Result<Probe> Probe::of(const Layer& layer, const InputStatistics& statistics, CalibrationContext& calibration) {
  Probe probe(layer, statistics, calibration);
  INGOT_ASSIGN(probe.weights_, probe.some_rows(layer.weights));
  probe.products_ = product_of(statistics.probes, probe.weights_, calibration);
  // Each row has a scale of its own, so each counts alike.
  probe.weight_spread_.resize(layer.channels);
  for (int64_t i = 0; i < probe.weights_.rows; ++i) {
    const std::span<const float> row = probe.weights_[i];
    const auto inverse =
        static_cast<float>(1 / std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 1e-60)));
    for (int64_t k = 0; k < layer.depth; ++k)
      probe.weight_spread_[k % layer.channels] += row[k] * inverse * (row[k] * inverse);
  }
  for (float& spread : probe.weight_spread_) spread = std::sqrt(spread);
  probe.weight_spread_ = with_floor(probe.weight_spread_);
  return probe;
}

Result<Matrix> Probe::some_rows(const ConstantData& weights) const {
  Matrix rows(std::min(kProbedRows, layer_.rows), layer_.depth);
  for (int64_t i = 0; i < rows.rows; ++i) {
    const int64_t first = i * layer_.rows / rows.rows, stretch = (i + 1) * layer_.rows / rows.rows - first;
    INGOT_TRY(weights.read((first + i % stretch) * layer_.depth, rows[i], 1e15F));
  }
  return rows;
}

// At strength 1 the activations' channels would all be alike, and at 0 the weights'. A static scale must hold a
// channel's whole range, and a dynamic one only what a token has.
ChannelMap Probe::map_for(const Form& form, std::optional<float> strength, bool shift) const {
  const bool fixed = form.activations == Activations::fixed;
  if (!strength && !fixed) return {};
  const std::vector<float>&lowest = statistics_.lowest, &highest = statistics_.highest;
  std::vector<float> centers(layer_.channels), sizes = statistics_.spread;
  for (int64_t k = 0; fixed && k < layer_.channels; ++k) {
    centers[k] = shift ? (lowest[k] + highest[k]) / 2 : 0;
    sizes[k] = std::max(highest[k] - centers[k], centers[k] - lowest[k]);
  }
  sizes = with_floor(sizes);
  ChannelMap map{std::vector<float>(layer_.channels, 1)};
  for (int64_t k = 0; strength && k < layer_.channels; ++k)
    map.factors[k] = std::pow(weight_spread_[k], 1 - *strength) / std::pow(sizes[k], *strength);
  if (fixed) spread_over_codes(lowest, highest, centers, map);
  // A product that writes codes adds its zero points after it rounds.
  for (size_t k = 0; layer_.follows_product && k < map.offsets.size(); ++k) map.offsets[k] = std::round(map.offsets[k]);
  return map;
}

double Probe::error_of(const Form& form, const ChannelMap& map, const Matrix& rounded) const {
  Matrix inputs = statistics_.probes;
  const int64_t channels = layer_.channels;
  calibration_.share(inputs.rows, [&](int64_t i) {
    for (int64_t first = 0; !map.factors.empty() && first < layer_.depth; first += channels) {
      float* __restrict x = &inputs[i][first];
      for (int64_t k = 0; k < channels; ++k) x[k] *= map.factors[k];
      for (size_t k = 0; k < map.offsets.size(); ++k) x[k] = nearest_code(x[k] + map.offsets[k], -128, 127);
    }
    if (form.activations == Activations::dynamic) round_in_place(inputs[i], {CodeType::i8, form.block});
  });
  const Matrix products = product_of(inputs, rounded, calibration_);
  double error = 0, size = 1e-60;
  for (int64_t n = 0; n < products.columns; ++n) {
    const float bias = map.offsets.empty() ? 0 : bias_correction(map, statistics_, weights_[n], rounded[n]);
    for (int64_t i = 0; i < products.rows; ++i) {
      const double weight = statistics_.probe_weights[i], exact = products_[i][n], off = products[i][n] + bias - exact;
      error += weight * weight * off * off;
      size += weight * weight * exact * exact;
    }
  }
  return std::sqrt(error / size);
}

Result<double> Probe::error_of(const Form& form, const ChannelMap& map, const ConstantData& rounded) const {
  INGOT_ASSIGN(const Matrix rows, some_rows(rounded));
  return error_of(form, map, rows);
}

double Probe::error_with(const Form& form, const ChannelMap& map) const {
  Matrix rounded = weights_;
  calibration_.share(rounded.rows, [&](int64_t n) {
    map.divide_weights(rounded[n]);
    round_in_place(rounded[n], form.encoding);
  });
  return error_of(form, map, rounded);
}

ChannelMap Probe::with_claims(const Form& form, ChannelMap own, const ChannelMap& claimed) const {
  // If activations and weights cause equal errors, rounding the activations twice raises the total by sqrt(1.5).
  constexpr double kSecondRounding = 1.22;
  if (own.offsets.empty() || claimed.factors.size() != own.factors.size()) return own;
  ChannelMap map = own;
  for (size_t k = 0; k < map.factors.size(); ++k) {
    const float factor = claimed.factors[k], offset = claimed.offsets[k];
    if (factor == 0) continue;
    if (statistics_.lowest[k] * factor + offset < INT8_MIN - 1 ||
        statistics_.highest[k] * factor + offset > INT8_MAX + 1)
      return own;
    map.factors[k] = factor;
    map.offsets[k] = offset;
  }
  const bool pads_alike = !layer_.is_padded || (is_uniform(map.offsets) && map.offsets[0] == own.offsets[0]);
  const bool suits =
      map.factors != own.factors && pads_alike && error_with(form, map) <= kSecondRounding * error_with(form, own);
  return suits ? map : own;
}

ChannelMap Probe::best_map(const Form& form, bool smooth) const {
  ChannelMap best = map_for(form, std::nullopt, false);
  if (!smooth || (layer_.is_conv && form.activations != Activations::fixed))
    return best;  // a convolution takes no factors
  double least = error_with(form, best);
  for (const bool shift : {false, true}) {
    if (shift && (form.activations != Activations::fixed || layer_.is_conv)) continue;
    for (const float strength : {0.2F, 0.35F, 0.5F, 0.65F, 0.8F}) {
      ChannelMap map = map_for(form, strength, shift);
      if (const double error = error_with(form, map); error < least)
        std::tie(least, best) = std::pair(error, std::move(map));
    }
  }
  return best;
}

}  // namespace ingot::converter
