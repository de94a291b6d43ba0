#include "sdk/converter/calibrate/study.hpp"

#include <algorithm>

#include "sdk/converter/calibrate/compensate.hpp"
#include "sdk/converter/quantize/round_rows.hpp"

namespace ingot::converter {
namespace {

constexpr int64_t kDeepestCompensated = 1 << 14;  // its two matrices then take 2 GB
constexpr float kDamping = 0.1F;

Status round_layer(const Layer& layer, const InputStatistics& statistics, const Compensator* compensator,
                   LayerQuantization& quantization, CalibrationContext& calibration) {
  constexpr int64_t kBand = 128;
  const WeightEncoding& encoding = quantization.form.encoding;
  INGOT_ASSIGN(const auto room, calibration.spill(CodeStore::bytes_for(encoding, layer.rows, layer.depth)));
  CodeStore store(encoding, layer.rows, layer.depth, room);
  if (!quantization.map.offsets.empty()) quantization.bias.resize(layer.rows);
  const auto round_band = [&](int64_t first) -> Status {
    Matrix weights(std::min(kBand, layer.rows - first), layer.depth);
    INGOT_TRY(layer.weights.read(first * layer.depth, weights.values, largest_weight(encoding)));
    Matrix mapped = weights;
    for (int64_t n = 0; n < mapped.rows; ++n) quantization.map.divide_weights(mapped[n]);
    std::vector<CodeRow> rows = compensator != nullptr ? compensator->round(mapped, encoding)
                                                       : std::vector(mapped.rows, CodeRow(encoding.group, layer.depth));
    for (int64_t n = 0; n < mapped.rows; ++n) {
      if (compensator == nullptr) round_row(mapped[n], encoding, nullptr, rows[n]);
      store.put(first + n, rows[n]);
      if (quantization.bias.empty()) continue;
      rows[n].decode(0, mapped[n]);
      quantization.bias[first + n] = bias_correction(quantization.map, statistics, weights[n], mapped[n]);
    }
    return {};
  };
  std::vector<Status> problems(ceil_div(layer.rows, kBand));
  calibration.share(std::ssize(problems), [&](int64_t band) { problems[band] = round_band(band * kBand); });
  for (const Status& problem : problems) INGOT_TRY(problem);
  quantization.weights = ConstantData::coded("", layer.rows, std::move(store).finish());
  return {};
}

}  // namespace

bool compensates(const Form& form, const CalibrationOptions& options) {
  return options.tune && !form.encoding.stores_bytes();
}

Result<LayerQuantizations> study(const Layer& layer, const SampleSteps& steps, std::span<const Form> forms,
                                 const CalibrationOptions& options, CalibrationContext& calibration,
                                 const ChannelMap* shared_map, const ChannelMap& claimed) {
  const bool with_moments =
      layer.depth <= kDeepestCompensated &&
      std::any_of(forms.begin(), forms.end(), [&](const Form& form) { return compensates(form, options); });
  INGOT_ASSIGN(const InputStatistics statistics, collect_input_statistics(layer, steps, with_moments, calibration));
  INGOT_TRY(layer.weights.prepare());
  INGOT_ASSIGN(const Probe probe, Probe::of(layer, statistics, calibration));
  LayerQuantizations quantizations;
  for (const Form& form : forms) {
    LayerQuantization quantization{
        form, shared_map != nullptr
                  ? *shared_map
                  : probe.with_claims(form, probe.best_map(form, options.tune && options.smooth), claimed)};
    std::optional<Compensator> compensator;
    if (with_moments) compensator.emplace(statistics.moments, quantization.map, kDamping, calibration);
    INGOT_TRY(round_layer(layer, statistics, compensator ? &*compensator : nullptr, quantization, calibration));
    INGOT_ASSIGN(quantization.error, probe.error_of(form, quantization.map, quantization.weights));
    quantization.map.repeat(layer.groups);
    quantizations.push_back(std::make_shared<const LayerQuantization>(std::move(quantization)));
  }
  layer.weights.release();
  return quantizations;
}

}  // namespace ingot::converter
