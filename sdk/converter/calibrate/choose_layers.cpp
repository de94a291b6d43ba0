#include "sdk/converter/calibrate/choose_layers.hpp"

#include <algorithm>
#include <numeric>

namespace ingot::converter {
namespace {

using Bits = std::optional<int>;  // none for floats

// Returns a layer's first candidate quantization that has at least this many bits.
std::shared_ptr<const LayerQuantization> quantization_with(const Candidate& candidate, Bits bits) {
  for (const auto& quantization : candidate.quantizations) {
    if (bits && quantization->form.encoding.bits() >= *bits) return quantization;
  }
  return nullptr;
}

double bytes_of(const Layer& layer, const LayerQuantization* quantization) {
  const auto count = static_cast<double>(layer.weights.size());
  if (quantization == nullptr) return count * element_bytes(layer.weights.exact_type());
  const WeightEncoding& encoding = quantization->form.encoding;
  return count * (encoding.bits() + (encoding.group == 0 ? 0 : 16.0 / encoding.group)) / 8;
}

struct Harm {
  const Candidate* candidate;
  double loss, cost;  // of sparing it
};

// Measures what each layer's quantization in the plan loses, with every other layer in floats. Layers are sorted by
// error per cost, worst first.
Result<std::vector<Harm>> rank_harms(const Chooser& chooser, const Plan& plan, size_t samples,
                                     const std::function<double(const Candidate&)>& cost_of) {
  std::vector<Harm> harms;
  uint64_t done = 0;
  for (const Candidate& candidate : chooser.candidates) {
    chooser.progress("trying each layer", done++, chooser.candidates.size());
    const double cost = cost_of(candidate);
    if (cost <= 0) continue;
    const ValueId node = candidate.layer.node;
    INGOT_ASSIGN(const Drift drift, chooser.meter.measure({{{node, plan.layers.at(node)}}}, kAsStored, samples));
    harms.push_back({&candidate, drift.loss(), cost});
  }
  std::stable_sort(harms.begin(), harms.end(),
                   [](const Harm& a, const Harm& b) { return a.loss / a.cost > b.loss / b.cost; });
  return harms;
}

}  // namespace

Status Chooser::meet_divergence(double limit, Plan& plan) const {
  constexpr size_t kTrialSamples = 2;
  INGOT_ASSIGN(Drift drift, meter.measure(plan, precision));
  for (const Bits bits : {Bits(8), Bits()}) {
    if (drift.kl <= limit) return {};
    Plan finer = plan;
    for (const Candidate& candidate : candidates)
      finer.layers[candidate.layer.node] = quantization_with(candidate, bits);
    if (finer.layers == plan.layers) continue;
    INGOT_ASSIGN(drift, meter.measure(finer, precision));
    if (drift.kl > limit) {
      plan = finer;
      continue;
    }
    // The answer lies between the two plans.
    INGOT_ASSIGN(const auto harms, rank_harms(*this, plan, kTrialSamples, [&](const Candidate& candidate) {
                   const Layer& layer = candidate.layer;
                   return bytes_of(layer, finer.layers[layer.node].get()) -
                          bytes_of(layer, plan.layers[layer.node].get());
                 }));
    const auto sparing = [&](size_t count) {
      Plan mixed = plan;
      for (const Harm& harm : std::span(harms).first(count))
        mixed.layers[harm.candidate->layer.node] = quantization_with(*harm.candidate, bits);
      return mixed;
    };
    size_t too_few = 0, enough = harms.size();
    while (too_few + 1 < enough) {
      progress("choosing precisions", harms.size() - (enough - too_few), harms.size());
      const size_t middle = (too_few + enough) / 2;
      INGOT_ASSIGN(const Drift tried, meter.measure(sparing(middle), precision));
      (tried.kl <= limit ? enough : too_few) = middle;
    }
    plan = sparing(enough);
    return {};
  }
  if (drift.kl <= limit) return {};
  return error(Code::out_of_range, "--max-kl ", limit, " can't be reached: the least divergence with this --quant is ",
               static_cast<float>(drift.kl),
               ". Raise it, or choose a --quant with more bits for the cache or the activations.");
}

Result<ElementType> Chooser::cache_that_holds_keys(const Plan& plan, Drift& drift) const {
  constexpr double kHarmless = 0.02;
  if (drift.kl <= kHarmless) return precision.cache;
  Precision wider = precision;
  wider.cache = ElementType::f32;
  INGOT_ASSIGN(const Drift best, meter.measure(plan, wider));
  const double enough = std::max(2 * best.kl, kHarmless);
  if (drift.kl <= enough) return precision.cache;
  wider.cache = ElementType::f16;
  const Result<Drift> halved = meter.measure(plan, wider);  // it fails if a key overflows
  const bool f16_does = halved.ok() && halved->kl <= enough;
  drift = f16_does ? *halved : best;
  return f16_does ? ElementType::f16 : ElementType::f32;
}

Status Chooser::spare_sensitive_layers(double total_work, Plan& plan) const {
  constexpr size_t kTrialSamples = 4;
  constexpr double kHarmless = 1e-4;   // of 1 - cosine
  constexpr double kMostWork = 0.08;   // of the whole, for the layers that are spared
  constexpr double kLeastHarm = 0.02;  // of the whole, for a layer that is
  constexpr double kHarmOverWork = 4;  // of its two shares
  INGOT_ASSIGN(const Drift drift, meter.measure(plan, precision, kTrialSamples));
  if (drift.loss() <= kHarmless) return {};
  INGOT_ASSIGN(const auto harms, rank_harms(*this, plan, kTrialSamples,
                                            [&](const Candidate& candidate) { return candidate.work / total_work; }));
  const double total =
      std::accumulate(harms.begin(), harms.end(), 0.0, [](double sum, const Harm& harm) { return sum + harm.loss; });
  // A depthwise convolution keeps an input of floats if codes there do far more harm than a layer does on average.
  const double most = total * std::max(kLeastHarm, kHarmOverWork / (static_cast<double>(harms.size()) + 1));
  for (const auto& input : std::exchange(plan.depthwise_inputs, {})) {
    INGOT_ASSIGN(const Drift alone, meter.measure({.depthwise_inputs = {input}}, kAsStored, kTrialSamples));
    if (alone.loss() <= most) plan.depthwise_inputs.insert(input);
  }
  double spared = 0;
  for (const Harm& harm : harms) {
    if (harm.loss < total * std::max(kLeastHarm, kHarmOverWork * harm.cost) || spared + harm.cost > kMostWork) continue;
    spared += harm.cost;
    plan.layers[harm.candidate->layer.node] = nullptr;
  }
  return {};
}

Status Chooser::round_attention(const std::vector<ValueId>& steps, Plan& plan) const {
  constexpr size_t kTrialSamples = 4;
  constexpr double kMostHarm = 0.25;  // of the loss without them, for all the steps together
  if (steps.empty()) return {};
  INGOT_ASSIGN(const Drift drift, meter.measure(plan, precision, kTrialSamples));
  std::vector<std::pair<double, ValueId>> harms;
  for (const ValueId step : steps) {
    progress("trying each attention", harms.size(), steps.size());
    INGOT_ASSIGN(const Drift alone, meter.measure({.int8_attention = {step}}, kAsStored, kTrialSamples));
    harms.emplace_back(alone.loss(), step);
  }
  std::ranges::sort(harms);
  double total = 0;
  for (const auto& [harm, step] : harms) {
    if ((total += harm) <= kMostHarm * drift.loss()) plan.int8_attention.insert(step);
  }
  return {};
}

}  // namespace ingot::converter
