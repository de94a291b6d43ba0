#include "sdk/converter/calibrate/input_statistics.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace ingot::converter {
namespace {

constexpr int64_t kProbes = 192;
constexpr float kLargestNorm = 2;  // over the median

float norm_of(std::span<const float> row) {
  float squares[8] = {};
  for (size_t k = 0; k + 8 <= row.size(); k += 8) {
    for (size_t i = 0; i < 8; ++i) squares[i] += row[k + i] * row[k + i];
  }
  for (size_t k = row.size() / 8 * 8; k < row.size(); ++k) squares[0] += row[k] * row[k];
  return std::sqrt(std::accumulate(std::begin(squares), std::end(squares), 0.0F));
}

// Of a convolution in groups, the rows take turns to stand for each.
void read_patch(const kernels::MatMulStep& step, int64_t row, std::span<float> to) {
  const auto& [geometry, channels, outside_code] = *step.patches;
  const kernels::Geometry::Point origin = geometry.origin_of(row);
  const int64_t groups = step.batch_count();
  for (int64_t tap = 0; tap < geometry.taps(); ++tap) {
    const int64_t pixel = geometry.pixel_at(origin, tap);
    if (pixel < 0) std::fill_n(&to[tap * channels], channels, 0.0F);
    if (pixel >= 0)
      std::copy_n(step.input.as<float>() + (pixel * groups + row % groups) * channels, channels, &to[tap * channels]);
  }
}

void read_row(const kernels::MatMulStep& step, int64_t row, std::span<float> to) {
  if (step.patches) return read_patch(step, row, to);
  std::copy_n(step.input.as<float>() + row * step.depth, step.depth, to.begin());
  const float* weights = step.norm.as<float>();
  if (weights == nullptr) return;
  const float norm = norm_of(to),
              factor = 1 / std::sqrt(norm * norm / static_cast<float>(step.depth) + step.norm_epsilon);
  for (int64_t k = 0; k < step.depth; ++k) to[k] *= factor * weights[k];
}

// Presents the input rows of all the samples as one sequence.
class Rows {
 public:
  explicit Rows(const SampleSteps& steps) : steps_(steps) {
    for (const kernels::Step& step : steps.of_sample) {
      starts_.push_back(starts_.back() + std::get<kernels::MatMulStep>(step).rows);
    }
  }

  int64_t size() const { return starts_.back(); }

  // Reads row `index` of a subset of `count` rows. The subset takes one row at a varying offset from each equal
  // stretch, so that it doesn't pick the same position in every sample.
  void read(int64_t index, int64_t count, std::span<float> to) {
    const int64_t first = index * size() / count, stretch = (index + 1) * size() / count - first;
    const int64_t row = first + (index * 2654435761 >> 8) % stretch;
    const size_t sample = std::upper_bound(starts_.begin(), starts_.end(), row) - starts_.begin() - 1;
    if (sample != last_read_) steps_.set_aside(std::exchange(last_read_, sample));
    read_row(std::get<kernels::MatMulStep>(steps_.of_sample[sample]), row - starts_[sample], to);
  }

 private:
  const SampleSteps& steps_;
  std::vector<int64_t> starts_ = {0};
  size_t last_read_ = 0;
};

void add_moments(const Block& rows, Matrix& moments, CalibrationContext& calibration) {
  constexpr int64_t kBand = 192;
  const int64_t depth = rows.columns;
  calibration.share(ceil_div(depth, kBand), [&](int64_t band) {
    const int64_t first = band * kBand, height = std::min(kBand, depth - first);
    CalibrationContext alone(1);
    add_product(transposed(rows.part(0, first, rows.rows, height)).all(), rows.part(0, first, rows.rows, depth - first),
                moments.all().part(first, first, height, depth - first), alone);
  });
}

}  // namespace

bool find_ranges(const SampleSteps& steps, int64_t channels, InputStatistics& statistics) {
  statistics.lowest.assign(channels, FLT_MAX);
  statistics.highest.assign(channels, -FLT_MAX);
  int outside = 0;
  const auto note = [&, low = statistics.lowest.data(), high = statistics.highest.data()](const float* __restrict x) {
    for (int64_t k = 0; k < channels; ++k) {
      low[k] = x[k] < low[k] ? x[k] : low[k];
      high[k] = x[k] > high[k] ? x[k] : high[k];
      outside |= std::fabs(x[k]) < 1e15F ? 0 : 1;  // sums of squares must be finite too
    }
  };
  const auto note_image = [&](const kernels::Region& image) {
    for (int64_t at = 0; at < image.bytes / 4; at += channels) note(image.as<float>() + at);
  };
  std::vector<float> row(channels);
  for (size_t sample = 0; sample < steps.of_sample.size(); steps.set_aside(sample++)) {
    if (const auto* depthwise = std::get_if<kernels::WindowStep>(&steps.of_sample[sample])) {
      note_image(depthwise->input);
      continue;
    }
    const auto& step = std::get<kernels::MatMulStep>(steps.of_sample[sample]);
    if (step.patches) note_image(step.input);
    for (int64_t index = 0; !step.patches && index < step.rows; ++index) {
      read_row(step, index, row);
      note(row.data());
    }
  }
  return outside == 0;
}

Result<InputStatistics> collect_input_statistics(const Layer& layer, const SampleSteps& steps, bool with_moments,
                                                 CalibrationContext& calibration) {
  constexpr int64_t kChunk = 1024, kMostRows = 1 << 15;
  Rows rows(steps);
  InputStatistics statistics;
  if (rows.size() == 0) return error(Code::invalid_argument, "the calibration data gives it no rows");
  if (!find_ranges(steps, layer.channels, statistics))
    return error(Code::invalid_argument, "on the calibration data, its input is NaN, infinite or vast");

  statistics.probes = Matrix(std::min(kProbes, rows.size()), layer.depth);
  std::vector<float> norms(statistics.probes.rows);
  for (int64_t i = 0; i < statistics.probes.rows; ++i) {
    rows.read(i, statistics.probes.rows, statistics.probes[i]);
    norms[i] = norm_of(statistics.probes[i]);
  }
  std::nth_element(norms.begin(), norms.begin() + std::ssize(norms) / 2, norms.end());
  const float limit = kLargestNorm * norms[norms.size() / 2];
  const auto weight_of = [&](std::span<const float> row) {
    return limit > 0 ? limit / std::max(norm_of(row), limit) : 1;
  };
  for (int64_t i = 0; i < statistics.probes.rows; ++i)
    statistics.probe_weights.push_back(weight_of(statistics.probes[i]));

  const int64_t count = std::min(rows.size(), with_moments ? kMostRows : 4 * kChunk);
  std::vector<float> squares(layer.depth);
  double total_weight = 0;
  statistics.means.resize(layer.depth);
  if (with_moments) statistics.moments = Matrix(layer.depth, layer.depth);
  Matrix chunk(std::min(kChunk, count), layer.depth);
  for (int64_t first = 0; first < count; first += kChunk) {
    const int64_t height = std::min(kChunk, count - first);
    for (int64_t i = 0; i < height; ++i) {
      rows.read(first + i, count, chunk[i]);
      const float weight = weight_of(chunk[i]);
      float* __restrict x = chunk[i].data();
      total_weight += weight;
      for (int64_t k = 0; k < layer.depth; ++k) {
        x[k] *= weight;
        statistics.means[k] += x[k];
        squares[k] += x[k] * x[k];
      }
    }
    if (with_moments) add_moments(chunk.all().part(0, 0, height, layer.depth), statistics.moments, calibration);
  }
  statistics.spread.resize(layer.channels);
  for (int64_t k = 0; k < layer.depth; ++k) {
    statistics.means[k] /= static_cast<float>(total_weight);
    statistics.spread[k % layer.channels] += squares[k] / static_cast<float>(count);
  }
  for (float& spread : statistics.spread) spread = std::sqrt(spread);
  return statistics;
}

}  // namespace ingot::converter
