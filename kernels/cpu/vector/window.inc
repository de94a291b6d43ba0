// Pooling, and the depthwise convolutions that don't suit depthwise.inc. It takes one point at a time, in vectors along
// its channels. Where it can, it takes neighbouring points together, and pools down the lines before it pools across.

enum class Slide { weighted, weighted_codes, sum, maximum, maximum_of_codes };

constexpr bool has_weights(Slide kind) { return kind == Slide::weighted || kind == Slide::weighted_codes; }
constexpr int64_t input_bytes(Slide kind) {
  return kind == Slide::weighted_codes || kind == Slide::maximum_of_codes ? 1 : 4;
}

// The taps of one point that are inside the input.
struct Taps {
  int64_t counts[kMaxWindowAxes];
  int64_t input_steps[kMaxWindowAxes], weight_steps[kMaxWindowAxes];  // in elements
  const std::byte* input;                                             // These two are at the first tap.
  const float* weights;
  float zero_code, divisor;
  std::byte* results;  // These are at the point's first channel.
};

// Calls visit(input, weights) for each tap.
template <Slide kKind>
[[gnu::always_inline]] inline void for_each_tap(const Taps& taps, auto visit) {
  for (int64_t z = 0; z < taps.counts[0]; ++z) {
    for (int64_t y = 0; y < taps.counts[1]; ++y) {
      const std::byte* input = taps.input + (z * taps.input_steps[0] + y * taps.input_steps[1]) * input_bytes(kKind);
      const float* weights = taps.weights + z * taps.weight_steps[0] + y * taps.weight_steps[1];
      for (int64_t x = 0; x < taps.counts[2]; ++x) {
        visit(input, weights);
        input += taps.input_steps[2] * input_bytes(kKind);
        weights += taps.weight_steps[2];
      }
    }
  }
}

// Finds the largest codes of a point, kCount values of T at a time. Those that would pass the end are moved back.
template <class T, int kCount = 1>
[[gnu::always_inline]] inline void find_largest_codes(const Taps& taps, int64_t channels) {
  constexpr int64_t kWidth = sizeof(T);
  for (int64_t first = 0; first < channels; first += kCount * kWidth) {
    int64_t at[kCount];
    T largest[kCount];
    INGOT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      at[i] = std::min(first + i * kWidth, channels - kWidth);
      largest[i] = static_cast<T>(T{} + int8_t{INT8_MIN});
    }
    for_each_tap<Slide::maximum_of_codes>(taps, [&](const std::byte* input, const float*) INGOT_INLINE {
      INGOT_UNROLL
      for (int i = 0; i < kCount; ++i) {
        const T codes = load<T>(input + at[i]);
        largest[i] = codes > largest[i] ? codes : largest[i];
      }
    });
    INGOT_UNROLL
    for (int i = 0; i < kCount; ++i) store(taps.results + at[i], largest[i]);
  }
}

// Computes kCount values of T, a float or a vector, from the elements `at` of each tap. weight_of(weights, i) gives a
// tap's weight for one of them.
template <Slide kKind, class T, int kCount>
[[gnu::always_inline]] inline void slide_values(const Taps& taps, const int64_t (&at)[kCount], auto weight_of) {
  T sums[kCount];
  INGOT_UNROLL
  for (int i = 0; i < kCount; ++i) sums[i] = (kKind == Slide::maximum ? -INFINITY : 0) - T{};
  const T zero = taps.zero_code - T{};
  for_each_tap<kKind>(taps, [&](const std::byte* input, const float* weights) INGOT_INLINE {
    INGOT_UNROLL
    for (int i = 0; i < kCount; ++i) {
      T value;
      if constexpr (kKind != Slide::weighted_codes) {
        value = load<T>(input + 4 * at[i]);
      } else if constexpr (std::is_same_v<T, float>) {
        value = load<int8_t>(input + at[i]) - zero;
      } else {
        value = to_floats(load_bytes(input + at[i])) - zero;
      }
      if constexpr (has_weights(kKind)) sums[i] = multiply_add(value, weight_of(weights, i), sums[i]);
      if constexpr (kKind == Slide::sum) sums[i] += value;
      if constexpr (kKind == Slide::maximum) sums[i] = larger_of(value, sums[i]);
    }
  });
  INGOT_UNROLL
  for (int i = 0; i < kCount; ++i) store(taps.results + 4 * at[i], kKind == Slide::sum ? sums[i] / taps.divisor : sums[i]);
}

// Computes kCount values of T from channel `first` on. Those that would pass the end are moved back.
template <Slide kKind, class T, int kCount>
[[gnu::always_inline]] inline void slide_channels(const Taps& taps, int64_t first, int64_t channels) {
  constexpr int64_t kWidth = sizeof(T) / 4;
  int64_t at[kCount];
  INGOT_UNROLL
  for (int i = 0; i < kCount; ++i) at[i] = std::min(first + i * kWidth, channels - kWidth);
  slide_values<kKind, T>(taps, at, [&](const float* weights, int i) INGOT_INLINE { return load<T>(weights + at[i]); });
}

// Computes neighbouring points that have fewer than kLanes channels, and all of their taps along the line. A vector
// holds as many whole points as it can, and its spare lanes are written again later. The weights must be repeated to
// match. Returns how many points it has done, of `count`.
template <Slide kKind>
[[gnu::always_inline]] inline int64_t slide_along_line(const Taps& taps, int64_t count, int64_t channels) {
  constexpr int kVectors = 4;
  const int64_t each = kLanes / channels * channels, last = (count * channels - kLanes) / channels * channels;
  if (count * channels < kLanes) return 0;
  for (int64_t first = 0; first < last + each; first += kVectors * each) {
    int64_t at[kVectors];
    INGOT_UNROLL
    for (int i = 0; i < kVectors; ++i) at[i] = std::min(first + i * each, last);
    slide_values<kKind, Floats>(taps, at, [&](const float* weights, int) INGOT_INLINE { return load<Floats>(weights); });
  }
  return (last + each) / channels;
}

template <Slide kKind>
[[gnu::always_inline]] inline void slide_point(const Taps& taps, int64_t channels) {
  if constexpr (kKind == Slide::maximum_of_codes) {
    using Codes = int8_t __attribute__((vector_size(sizeof(Words))));
    if (channels > int64_t{sizeof(Codes)}) return find_largest_codes<Codes, 4>(taps, channels);
    return channels < kPanelRows ? find_largest_codes<int8_t>(taps, channels) : find_largest_codes<PanelCodes, 4>(taps, channels);
  }
  int64_t first = 0;
  for (; channels < kLanes && first < channels; ++first) slide_channels<kKind, float, 1>(taps, first, channels);
  for (; channels - first > kLanes; first += 4 * kLanes) slide_channels<kKind, Floats, 4>(taps, first, channels);
  if (first < channels) slide_channels<kKind, Floats, 1>(taps, first, channels);
}

// Pools one long run of values, which may be the channels of many pixels.
template <Slide kKind>
[[gnu::noinline]] void pool_run(const Taps& given, int64_t count) {
  const Taps taps = given;
  int64_t first = 0;
  for (; kKind != Slide::maximum_of_codes && count - first > 4 * kLanes; first += 8 * kLanes) slide_channels<kKind, Floats, 8>(taps, first, count);
  if (first >= count) return;
  Taps rest = taps;
  first = std::min(first, std::max<int64_t>(count - kLanes, 0));
  rest.input += 4 * first;
  rest.results += 4 * first;
  slide_point<kKind>(rest, count - first);
}

// Counts the taps that lie below `end`, when the first is at `origin`.
inline int64_t taps_below(const Geometry::Axis& axis, int64_t origin, int64_t end) {
  if (origin + (axis.taps - 1) * axis.dilation < end) return axis.taps;
  return origin >= end ? 0 : ceil_div(end - origin, axis.dilation);
}

template <Slide kKind>
void slide_points(const WindowStep& step, Range points, Range some_channels, float* products) {
  constexpr int64_t kMostRepeatedTaps = 256;
  const auto& axes = step.geometry.axes;
  const int64_t channels = step.channels;
  const int64_t pixel_steps[] = {axes[1].extent * axes[2].extent * channels, axes[2].extent * channels, channels};
  const bool along_lines = has_weights(kKind) && channels < kLanes && axes[2].stride == 1 && step.geometry.taps() <= kMostRepeatedTaps;
  // Neighbouring windows of a pooling share their columns, whose results wait here.
  alignas(64) std::byte columns[has_weights(kKind) ? 1 : 16 << 10];
  const int64_t span = (axes[2].taps - 1) * axes[2].dilation + 1, pixel_bytes = channels * input_bytes(kKind);
  const int64_t most_points = int64_t{sizeof columns} / pixel_bytes - span + 1;
  const bool by_columns = !has_weights(kKind) && axes[2].stride == 1 && axes[1].taps > 1 && most_points >= span;
  const int64_t tap_step = !has_weights(kKind) ? 0 : along_lines ? kLanes : channels;
  const float* weights = has_weights(kKind) ? step.weights.as<float>() + some_channels.begin : nullptr;
  float repeated[has_weights(kKind) ? kMostRepeatedTaps * kLanes : 1];
  if (has_weights(kKind) && along_lines) {
    for (int64_t i = 0; i < step.geometry.taps() * kLanes; ++i)
      repeated[i] = i % kLanes < channels ? weights[i / kLanes * channels + i % kLanes] : repeated[i - channels];
    weights = repeated;
  }
  Taps taps{.input_steps = {pixel_steps[0] * axes[0].dilation, pixel_steps[1] * axes[1].dilation,
                            channels * axes[2].dilation},
            .weight_steps = {axes[1].taps * axes[2].taps * tap_step, axes[2].taps * tap_step, tap_step},
            .zero_code = static_cast<float>(step.zero_code)};
  const int64_t result_bytes = some_channels.size() * (kKind == Slide::maximum_of_codes ? 1 : 4);
  taps.results = has_weights(kKind) ? reinterpret_cast<std::byte*>(products)
                                    : step.output.as<std::byte>() + points.begin * result_bytes;
  // The offset of the first tap along one axis, and that axis's factor of an average's divisor.
  struct Reach {
    int64_t input, weights, divisor;
  };
  const auto clip = [&](int i, int64_t origin, Reach reach) {
    const int64_t first = taps_below(axes[i], origin, 0);
    taps.counts[i] = taps_below(axes[i], origin, axes[i].extent) - first;
    const bool padded = kKind == Slide::sum && step.pooling == Pooling::padded_average;
    return Reach{
        reach.input + origin * pixel_steps[i] + first * taps.input_steps[i],
        reach.weights + first * taps.weight_steps[i],
        reach.divisor * (padded ? taps_below(axes[i], origin, axes[i].extent + axes[i].after) : taps.counts[i])};
  };
  for (int64_t point = points.begin; point < points.end;) {
    const Geometry::Point origin = step.geometry.origin_of(point);
    const Reach line =
        clip(1, origin[2], clip(0, origin[1], {origin[0] * step.geometry.image_pixels() * channels, 0, 1}));
    int64_t end = std::min(points.end, round_up(point + 1, axes[2].points));
    const std::byte* input = step.input.as<std::byte>();
    int64_t first_element = some_channels.begin;
    if (by_columns) {
      end = std::min(end, point + most_points);
      const int64_t left = std::clamp<int64_t>(origin[3], 0, axes[2].extent),
                    right = std::clamp<int64_t>(origin[3] + end - point + span - 1, 0, axes[2].extent);
      // For a maximum, the padding is given columns too, so that every point has all its taps.
      const int64_t first = kKind == Slide::maximum && left < right ? origin[3] : left;
      Taps down = taps;
      down.counts[2] = 1;
      down.input = input + (line.input + left * channels) * input_bytes(kKind);
      down.divisor = 1;
      down.results = columns + (left - first) * pixel_bytes;
      if constexpr (!has_weights(kKind)) pool_run<kKind>(down, (right - left) * channels);
      taps.counts[0] = taps.counts[1] = 1;
      input = columns;
      first_element = -line.input - left * channels;
      if (kKind == Slide::maximum && left < right) {
        auto* values = reinterpret_cast<float*>(columns);
        std::fill_n(values, (left - first) * channels, -INFINITY);
        std::fill(values + (right - first) * channels, values + (end - point + span - 1) * channels, -INFINITY);
        taps.counts[2] = axes[2].taps;
        taps.input = columns;
        pool_run<kKind>(taps, (end - point) * channels);
        taps.results += (end - std::exchange(point, end)) * result_bytes;
      }
    }
    for (int64_t x = origin[3]; point < end;) {
      const Reach reach = clip(2, x, line);
      taps.input = input + (reach.input + first_element) * input_bytes(kKind);
      taps.weights = weights + reach.weights;
      taps.divisor = static_cast<float>(reach.divisor);
      // So many points from here on have all their taps along the line.
      const int64_t inside = x >= 0 && axes[2].stride == 1 ? std::min(axes[2].extent - span + 1 - x, end - point) : 0;
      int64_t done = 0;
      if constexpr (has_weights(kKind)) {
        done = along_lines ? slide_along_line<kKind>(taps, inside, channels) : 0;
      } else if (inside > 1) {
        pool_run<kKind>(taps, (done = inside) * channels);
      }
      if (done == 0) {
        slide_point<kKind>(taps, some_channels.size());
        done = 1;
      }
      point += done;
      x += done * axes[2].stride;
      taps.results += done * result_bytes;
    }
  }
}

inline void slide(const WindowStep& step, Range points, Range channels, float* products) {
  const auto kernel = step.weights
                          ? (step.takes_codes ? slide_points<Slide::weighted_codes> : slide_points<Slide::weighted>)
                      : step.takes_codes                 ? slide_points<Slide::maximum_of_codes>
                      : step.pooling == Pooling::maximum ? slide_points<Slide::maximum>
                                                         : slide_points<Slide::sum>;
  kernel(step, points, channels, products);
}
