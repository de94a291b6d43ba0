#include "sdk/converter/calibrate/calibrate.hpp"

#include <algorithm>

#include "sdk/backends/cpu/cores.hpp"
#include "sdk/converter/calibrate/cache_limits.hpp"
#include "sdk/converter/calibrate/choose_layers.hpp"
#include "sdk/converter/calibrate/claimed_channels.hpp"
#include "sdk/converter/calibrate/token_samples.hpp"
#include "sdk/converter/quantize/quantize.hpp"

namespace ingot::converter {
namespace {

using Activations = Form::Activations;

double work_of(const kernels::Step& step) {
  int64_t work = 0;
  if (const auto* matmul = std::get_if<kernels::MatMulStep>(&step))
    work = matmul->batch_count() * matmul->rows * matmul->depth * matmul->weight_rows();
  if (const auto* depthwise = std::get_if<kernels::WindowStep>(&step))
    work = depthwise->results() * depthwise->geometry.taps();
  return static_cast<double>(work);
}

// Rounding the keys and values has to pay for itself over the queries. The threshold is an estimate.
bool is_long_attention(const kernels::Step& step) {
  const auto& attention = std::get<kernels::AttendStep>(step);
  return std::min(attention.tokens, attention.length) >= 96;
}

class Calibration {
 public:
  Calibration(const Graph& graph, const Precision& precision, const CalibrationOptions& options,
              const CalibrationData& data, const Progress& progress)
      : graph_(observed_part(graph)),
        precision_(precision),
        options_(options),
        data_(data),
        progress_(progress),
        calibration_(options.threads > 0 ? options.threads : backends::fast_core_count(backends::allowed_processors()),
                     options.output) {
    for (Layer& layer : find_layers(graph_, precision, options.static_activations))
      candidates_.push_back({std::move(layer)});
  }

  const Plan& plan() const { return plan_; }

  Result<Calibrated> run() {
    if (graph_.outputs.empty()) {
      const bool has_loop = std::ranges::any_of(graph_.nodes, &Node::is<op::Loop>);
      return error(Code::invalid_argument, "the model has no weights to calibrate",
                   has_loop ? " in front of its first loop" : "");
    }
    INGOT_ASSIGN(samples_, data_.is_decoder ? token_samples(graph_, data_, token_budget(), calibration_, progress_)
                                            : given_samples());
    INGOT_TRY(study_layers());
    const bool spares = !data_.is_decoder && options_.tune;
    Calibrated result{precision_.cache};
    const bool measures = options_.report || options_.may_widen_cache;
    if (!measures && !options_.max_kl && !spares) return result;

    progress_("measuring", 0, 2);
    INGOT_ASSIGN(const DriftMeter meter, DriftMeter::of(graph_, samples_.held_back, data_.is_decoder, calibration_));
    const Precision rest = unsettled_precision(precision_, options_);
    const Chooser chooser{candidates_, meter, rest, progress_};
    if (options_.max_kl) INGOT_TRY(chooser.meet_divergence(*options_.max_kl, plan_));
    if (spares) INGOT_TRY(chooser.spare_sensitive_layers(total_work_, plan_));
    if (spares && precision_.activation_block != 0) INGOT_TRY(chooser.round_attention(attention_steps_, plan_));
    if (!measures) return result;
    progress_("measuring", 1, 2);
    INGOT_ASSIGN(Drift drift, meter.measure(plan_, rest));
    INGOT_ASSIGN(result.cache, options_.may_widen_cache ? chooser.cache_that_holds_keys(plan_, drift) : result.cache);
    if (options_.report) result.report = report_of(drift);
    return result;
  }

 private:
  // With --max-kl, a layer has a choice.
  std::vector<Form> forms_of(const Layer& layer) const {
    const Activations activations = precision_.activation_block == 0               ? Activations::floats
                                    : options_.static_activations || layer.is_conv ? Activations::fixed
                                                                                   : Activations::dynamic;
    const auto form = [&](const WeightEncoding& encoding) {
      const bool whole = activations == Activations::fixed && encoding.group == 0;
      return Form{encoding, activations, whole ? kWholeRow : block_for(precision_, graph_, layer.node, encoding)};
    };
    if (options_.max_kl && precision_.packs_codes() &&
        (!layer.is_table || layer.depth % precision_.in_short_groups().group == 0))
      return {form(precision_.in_short_groups()), form({})};
    return {form(layer.is_table ? WeightEncoding() : encoding_for(precision_, graph_, layer.node))};
  }

  // Moments need several rows for each of their own. The rest is bounded by time, which grows with the weights.
  TokenBudget token_budget() const {
    int64_t weights = 1, deepest = 0;
    for (const Candidate& candidate : candidates_) {
      weights += candidate.layer.weights.size();
      if (compensates(forms_of(candidate.layer)[0], options_)) deepest = std::max(deepest, candidate.layer.depth);
    }
    const int64_t quick = std::clamp<int64_t>((int64_t{1} << 38) / weights, 512, 2048);
    const bool is_static = options_.static_activations || options_.static_cache;
    const int64_t fitted = deepest > 0     ? std::clamp<int64_t>(16 * deepest, 2048, 16384)
                           : is_static     ? 4 * quick
                           : options_.tune ? quick
                                           : 1;
    return {deepest > 0 || is_static || options_.max_kl ? 256 : 96, fitted, options_.max_kl ? 4096 : quick * 3 / 8};
  }

  // A fifth are held back.
  Result<SampleSets> given_samples() {
    INGOT_ASSIGN(const auto runner, SampleRunner::of(graph_, kAsStored, calibration_));
    SampleSets sets;
    for (size_t i = 0; i < data_.samples.size(); ++i) {
      progress_("reading samples", i, data_.samples.size());
      INGOT_ASSIGN(Sample sample, data_.samples[i]());
      INGOT_TRY(runner->stow(sample));
      (i % 5 == 1 ? sets.held_back : sets.fitted).push_back(std::move(sample));
    }
    return sets;
  }

  // Convolutions that read one tensor share its codes. This returns the map of an earlier one, or null. A grouped one
  // makes its own, which must be the same for each group.
  const ChannelMap* map_of_sibling(const Layer& layer) const {
    const auto input_of = [&](const Layer& reader) { return graph_[reader.node].inputs[op::Product::kInput]; };
    for (const Candidate& other : candidates_) {
      if (layer.is_conv && other.layer.is_conv && layer.groups == 1 && input_of(other.layer) == input_of(layer) &&
          !other.quantizations.empty())
        return &other.quantizations[0]->map;
    }
    return nullptr;
  }

  void study_depthwise(ValueId id, const SampleSteps& steps) {
    const std::optional<int64_t> channels = graph_[id].shape.back().constant();
    InputStatistics statistics;
    if (precision_.activation_block != 0 && channels && find_ranges(steps, *channels, statistics) &&
        statistics.lowest[0] <= statistics.highest[0])
      plan_.depthwise_inputs[id] = depthwise_map(statistics);
  }

  Status study_layers() {
    INGOT_ASSIGN(const auto runner, SampleRunner::of(graph_, data_.is_decoder ? kSketch : kAsStored, calibration_));
    const auto watch = [&](ValueId id, const SampleSteps& steps) -> Status {
      const Node& node = graph_[id];
      if (node.is<op::CacheWrite>() && options_.static_cache) {
        const Dim& context = node.shape[2];
        plan_.cache_levels[id] = find_cache_levels(steps, context.range().high,
                                                   options_.tune && options_.smooth && may_center_keys(graph_, id));
      }
      if (node.is<op::Attend>() && std::ranges::any_of(steps.of_sample, is_long_attention))
        attention_steps_.push_back(id);
      double work = 0;
      for (const kernels::Step& step : steps.of_sample) work += node.is_product() ? work_of(step) : 0;
      total_work_ += work;
      const auto candidate =
          std::find_if(candidates_.begin(), candidates_.end(), [&](const Candidate& c) { return c.layer.node == id; });
      if (candidate == candidates_.end() && node.is_product()) others_.emplace_back(id, work);
      if (node.is<op::Conv>() && node.as<op::Conv>()->depthwise) study_depthwise(id, steps);
      if (candidate == candidates_.end()) return {};
      progress_("calibrating", plan_.layers.size(), candidates_.size());
      candidate->work = work;
      const ValueId input = node.inputs[op::Product::kInput];
      INGOT_ASSIGN(candidate->quantizations, study(candidate->layer, steps, forms_of(candidate->layer), options_,
                                                   calibration_, map_of_sibling(candidate->layer),
                                                   candidate->layer.is_conv ? claimed_.map_of(input) : ChannelMap())
                                                 .at("node '", node.name, "'"));
      plan_.layers[id] = candidate->quantizations[0];
      if (candidate->layer.is_conv) claimed_.claim(input, plan_.layers[id]->map);
      return {};
    };
    // A decoder's logits would be large, and are not needed.
    return runner->run(samples_.fitted, watch, data_.is_decoder ? graph_.outputs[0] : kNoValue).status();
  }

  Report report_of(const Drift& drift) const {
    Report report{data_.is_decoder, data_.is_decoder && data_.text.empty(), drift};
    for (const Candidate& candidate : candidates_) {
      const LayerQuantization* quantization = plan_.layers.at(candidate.layer.node).get();
      report.layers.push_back({graph_[candidate.layer.node].name,
                               quantization != nullptr ? quantization->precision() : "float",
                               quantization != nullptr ? quantization->error : 0});
      if (quantization != nullptr && quantization->form.activations != Activations::floats)
        report.integer_share += candidate.work / total_work_;
    }
    for (const auto& [id, work] : others_) {
      const Node& node = graph_[id];
      report.layers.push_back({node.name, "uncalibrated", 0});
      const bool given_codes = graph_[node.inputs[op::Product::kInput]].type == ElementType::i8;
      if (given_codes || (node.is<op::MatMul>() && !node.product().precision_fixed && precision_.activation_block != 0))
        report.integer_share += work / total_work_;
    }
    std::stable_sort(report.layers.begin(), report.layers.end(),
                     [](const auto& a, const auto& b) { return a.error > b.error; });
    return report;
  }

  const Graph graph_;
  const Precision& precision_;
  const CalibrationOptions& options_;
  const CalibrationData& data_;
  const Progress& progress_;
  CalibrationContext calibration_;
  std::vector<Candidate> candidates_;
  std::vector<std::pair<ValueId, double>> others_;  // products that can't be calibrated, and their work
  std::vector<ValueId> attention_steps_;
  ClaimedChannels claimed_{graph_};
  SampleSets samples_;
  double total_work_ = 0;
  Plan plan_;
};

}  // namespace

Result<Calibrated> calibrate(Graph& graph, const Precision& precision, const CalibrationOptions& options,
                             const CalibrationData& data, const Progress& progress) {
  Calibration calibration(graph, precision, options, data, progress);
  INGOT_ASSIGN(Calibrated result, calibration.run());
  INGOT_ASSIGN(graph, follow(std::move(graph), calibration.plan()));
  return result;
}

}  // namespace ingot::converter
