// Computes one box of a depthwise convolution. ../tiles.hpp describes the box and its slots.

// The taps of one line of points, for one panel of channels.
struct SlotTaps {
  int64_t down, across;  // The lines of taps that read only padding are left out.
  const float* lines[DepthwiseBox::kMostTaps];
  int32_t offsets[DepthwiseBox::kMostTaps];  // from a point's first slot in a line, in floats
  const float* weights;
  int64_t weight_step, group, round_step;  // The last is between the weights of a group's depthwise convolutions.
};

// Exchanges the lanes whose numbers differ in one bit.
template <int kBit = 1, int kPoints>
[[gnu::always_inline]] inline void exchange_lanes(int64_t bit, Floats (&sums)[kPoints]) {
  if constexpr (2 * kBit < kLanes) {
    if (bit != kBit) return exchange_lanes<2 * kBit>(bit, sums);
  }
  INGOT_UNROLL
  for (Floats& sum : sums) sum = exchanged<kBit>(sum, std::make_integer_sequence<int, kLanes>());
}

// Sums the taps for the points of one line, kPoints at a time. The last tile may pass the line's end.
template <int kPoints, bool kInGroups>
[[gnu::noinline]] void sum_taps(const SlotTaps& taps, int64_t points, float* to) {
  const int64_t down = taps.down, across = taps.across, weight_step = taps.weight_step;
  for (int64_t first = 0; first < points * kPanelRows; first += kPoints * kPanelRows) {
    INGOT_PRAGMA(GCC unroll 1)
    for (int64_t lane = 0; lane < kPanelRows; lane += kLanes) {
      Floats sums[kPoints] = {};
      // The order of the rounds is a Gray code, so one exchange after each brings every sum to its lane in the end.
      for (int64_t round = kInGroups ? taps.group - 1 : 0;; --round) {
        const float* weights = taps.weights + round * taps.round_step + lane;
        for (int64_t y = 0; y < down; ++y) {
          const float* line = taps.lines[y] + first + lane;
          int64_t x = 0;
          do {
            const float* values = as_computed(line + taps.offsets[x]);
            const auto weight = load<Floats>(weights);
            INGOT_UNROLL
            for (int i = 0; i < kPoints; ++i)
              sums[i] = multiply_add(load<Floats>(values + i * kPanelRows), weight, sums[i]);
            weights += weight_step;
          } while (++x < across);
        }
        if (round == 0) break;
        exchange_lanes(round & -round, sums);
      }
      INGOT_UNROLL
      for (int i = 0; i < kPoints; ++i) store(to + first + lane + i * kPanelRows, sums[i]);
    }
  }
}

// Copies a panel of channels of some pixels, which lie `step` bytes apart, into consecutive slots. It prefetches the
// cache line after each, for the panels that follow.
template <bool kOfCodes>
[[gnu::always_inline]] inline void fill_slots(const std::byte* from, int64_t step, int64_t count, Floats zero_code,
                                              float* to) {
  INGOT_PRAGMA(GCC unroll 2)
  for (; count > 0; --count, from += step, to += kPanelRows) {
    if constexpr (kOfCodes) {
      const auto codes = load<PanelCodes>(from);
      INGOT_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) store(to + v * kLanes, to_floats(widen_codes(codes, v)) - zero_code);
    } else {
      __builtin_prefetch(from + 64, 0, 2);
      INGOT_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) store(to + v * kLanes, load<Floats>(from + v * sizeof(Floats)));
    }
  }
}

class BoxConvolver {
 public:
  BoxConvolver(const WindowStep& step, const DepthwiseBox& box)
      : step_(step),
        box_(box),
        down_(step.geometry.axes[1]),
        across_(step.geometry.axes[2]),
        pixel_bytes_(step.channels * (step.takes_codes ? 1 : 4)) {
    // The slots that stand for padding are the same in every line, so only the others are written again.
    std::memset(box.slots, 0, 64 * (box.ring_lines * box.line_slots + DepthwiseBox::kSpareSlots));
    const int64_t left = box.points.begin * across_.stride - across_.before;
    for (int64_t phase = 0; phase < across_.stride; ++phase) {
      const auto slots_before = [&](int64_t pixel) INGOT_INLINE {
        return std::min(ceil_div(std::max<int64_t>(pixel - left - phase, 0), across_.stride), box.phase_slots);
      };
      const int64_t first = slots_before(0);
      phases_[phase] = {(left + phase + first * across_.stride) * pixel_bytes_,
                        (phase * box.phase_slots + first) * kPanelRows, slots_before(across_.extent) - first};
    }
    for (int64_t tap = 0, x = 0; tap < across_.taps; ++tap, x += across_.dilation)
      taps_.offsets[tap] = static_cast<int32_t>((x % across_.stride * box.phase_slots + x / across_.stride) * kPanelRows);
    taps_.across = across_.taps;
    taps_.weight_step = step.channels;
    taps_.group = box.group;
    taps_.round_step = step.geometry.taps() * step.channels;
    const auto waste = [&](int64_t tile) INGOT_INLINE { return round_up(box.points.size(), tile) - box.points.size(); };
    if (box.group > 1) {
      sum_ = waste(7) < waste(8) ? sum_taps<7, true> : sum_taps<8, true>;
    } else {
      sum_ = waste(5) + 1 < std::min(waste(7), waste(8)) ? sum_taps<5, false>
             : waste(7) < waste(8)                       ? sum_taps<7, false>
                                                         : sum_taps<8, false>;
    }
  }

  // The last panel is moved back to fit, and only its new channels are finished.
  void convolve(int64_t channel, const BlockFinisher& finisher) {
    const int64_t first = std::min(channel, step_.channels - kPanelRows), points = box_.points.size();
    alignas(64) float products[(DepthwiseBox::kMostPoints + DepthwiseBox::kSpareSlots) * kPanelRows];
    ResultBlock block{.values = products + (channel - first),
                      .columns = first + kPanelRows - channel,
                      .pitch = kPanelRows,
                      .stride = step_.channels,
                      .channel = channel,
                      .bias = step_.bias ? step_.bias.as<float>() + channel : nullptr};
    // Whole lines follow each other in the output, so several make one block.
    const int64_t most_rows = points == across_.points ? std::max<int64_t>(points, 64) : points;
    next_line_ = 0;
    for (int64_t line = box_.lines.begin; line < box_.lines.end; finisher.finish(block)) {
      block.at = ((box_.image * down_.points + line) * across_.points + box_.points.begin) * step_.channels + channel;
      for (block.rows = 0; block.rows + points <= most_rows && line < box_.lines.end; block.rows += points, ++line) {
        find_taps(line, first);
        sum_(taps_, points, products + block.rows * kPanelRows);
      }
    }
  }

 private:
  // The pixels of one phase of a line: where they begin in the input and among the slots, and how many they are.
  struct Phase {
    int64_t byte, value, count;
  };

  // Copies the input's lines that a line of points is the first to need, and points the taps at all that it needs.
  [[gnu::always_inline]] void find_taps(int64_t line, int64_t channel) {
    const int64_t top = line * down_.stride - down_.before, ring = box_.ring_lines;
    const auto slots_of = [&, slots = box_.slots, floats = box_.line_slots * kPanelRows](int64_t y) INGOT_INLINE {
      return slots + (y & (ring - 1)) * floats;
    };
    const int64_t end = std::min(top + (down_.taps - 1) * down_.dilation + 1, down_.extent);
    for (int64_t y = std::max(next_line_, top); y < end; ++y) {
      const std::byte* from = step_.input.as<std::byte>() + (box_.image * down_.extent + y) * across_.extent * pixel_bytes_;
      float* to = slots_of(y);
      for (const Phase& phase : std::span(phases_, across_.stride)) {
        const int64_t step = across_.stride * pixel_bytes_;
        if (step_.takes_codes) {
          fill_slots<true>(from + phase.byte + channel, step, phase.count, splat(step_.zero_code), to + phase.value);
        } else {
          fill_slots<false>(from + phase.byte + 4 * channel, step, phase.count, Floats{}, to + phase.value);
        }
      }
    }
    next_line_ = std::max<int64_t>(end, 0);
    int64_t y = top, tap = 0, count = 0;
    for (; y < 0 && tap < down_.taps; y += down_.dilation) ++tap;
    for (; y < end; y += down_.dilation) taps_.lines[count++] = slots_of(y);
    taps_.down = count;
    taps_.weights = step_.weights.as<float>() + tap * across_.taps * step_.channels + channel;
  }

  const WindowStep& step_;
  const DepthwiseBox& box_;
  const Geometry::Axis down_, across_;
  const int64_t pixel_bytes_;
  Phase phases_[DepthwiseBox::kMostStride];
  SlotTaps taps_;
  void (*sum_)(const SlotTaps& taps, int64_t points, float* to);
  int64_t next_line_ = 0;  // The input's lines before this one have been copied, or are not needed.
};

inline void convolve_box(const WindowStep& step, const DepthwiseBox& box, const BlockFinisher& finisher) {
  BoxConvolver convolver(step, box);
  for (int64_t channel = box.channels.begin; channel < box.channels.end; channel += kPanelRows)
    convolver.convolve(channel, finisher);
}
