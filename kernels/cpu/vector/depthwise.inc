// Computes one box of a depthwise convolution. ../tiles.hpp describes the box and its slots.

// The taps of a box, for one panel of channels.
struct SlotTaps {
  int64_t count;
  int32_t offsets[DepthwiseBox::kMostTaps];  // from a point's first slot, in floats
  const float* weights;
  int64_t weight_step;
};

// Sums the taps for the points of one line, kPoints at a time. The last tile may pass the line's end.
template <int kPoints>
[[gnu::noinline]] void sum_taps(const SlotTaps& taps, const float* slots, int64_t points, float* to) {
  const int64_t count = taps.count, weight_step = taps.weight_step;
  for (int64_t first = 0; first < points * kPanelRows; first += kPoints * kPanelRows) {
    INGOT_PRAGMA(GCC unroll 1)
    for (int64_t at = first; at < first + kPanelRows; at += kLanes) {
      Floats sums[kPoints] = {};
      const float* weights = taps.weights + (at - first);
      int64_t tap = 0;
      do {
        const float* values = slots + at + taps.offsets[tap];
        const auto weight = load<Floats>(weights);
        INGOT_UNROLL
        for (int i = 0; i < kPoints; ++i) sums[i] = multiply_add(load<Floats>(values + i * kPanelRows), weight, sums[i]);
        weights += weight_step;
      } while (++tap < count);
      INGOT_UNROLL
      for (int i = 0; i < kPoints; ++i) store(to + at + i * kPanelRows, sums[i]);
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
        top_(box.lines.begin * down_.stride - down_.before),
        left_(box.points.begin * across_.stride - across_.before),
        // The slots that stand for padding are the same for every panel, so only the others are written again.
        inside_{std::clamp<int64_t>(-top_, 0, box.input_lines), std::clamp<int64_t>(down_.extent - top_, 0, box.input_lines)} {
    std::memset(box.slots, 0, 64 * (box.input_lines * box.line_slots + DepthwiseBox::kSpareSlots));
    taps_.count = 0;
    taps_.weight_step = step.channels;
    for (int64_t y = 0; y < down_.taps; ++y) {
      for (int64_t x = 0; x < across_.taps * across_.dilation; x += across_.dilation) {
        const int64_t slot = y * down_.dilation * box.line_slots + x % across_.stride * box.phase_slots + x / across_.stride;
        taps_.offsets[taps_.count++] = static_cast<int32_t>(slot * kPanelRows);
      }
    }
  }

  // The last panel is moved back to fit, and only its new channels are finished.
  void convolve(int64_t channel, const BlockFinisher& finisher) {
    const int64_t first = std::min(channel, step_.channels - kPanelRows), points = box_.points.size();
    step_.takes_codes ? stage<true>(first) : stage<false>(first);
    taps_.weights = step_.weights.as<float>() + first;
    const auto waste = [&](int64_t tile) INGOT_INLINE { return round_up(points, tile) - points; };
    const auto sum = waste(5) + 1 < std::min(waste(7), waste(8)) ? sum_taps<5>
                     : waste(7) < waste(8)                       ? sum_taps<7>
                                                                 : sum_taps<8>;
    alignas(64) float products[(DepthwiseBox::kMostPoints + DepthwiseBox::kSpareSlots) * kPanelRows];
    ResultBlock block{.values = products + (channel - first),
                      .columns = first + kPanelRows - channel,
                      .pitch = kPanelRows,
                      .stride = step_.channels,
                      .channel = channel,
                      .bias = step_.bias ? step_.bias.as<float>() + channel : nullptr};
    // Whole lines follow each other in the output, so several make one block.
    const int64_t most_rows = points == across_.points ? DepthwiseBox::kMostPoints : points;
    const float* slots = box_.slots;
    for (int64_t line = box_.lines.begin; line < box_.lines.end; finisher.finish(block)) {
      block.at = ((box_.image * down_.points + line) * across_.points + box_.points.begin) * step_.channels + channel;
      for (block.rows = 0; block.rows + points <= most_rows && line < box_.lines.end; block.rows += points, ++line) {
        sum(taps_, slots, points, products + block.rows * kPanelRows);
        slots += down_.stride * box_.line_slots * kPanelRows;
      }
    }
  }

 private:
  template <bool kOfCodes>
  void stage(int64_t channel) const {
    constexpr int64_t kBytes = kOfCodes ? 1 : 4;
    const int64_t pixel_bytes = step_.channels * kBytes, stride = across_.stride;
    const int64_t line_bytes = across_.extent * pixel_bytes, line_floats = box_.line_slots * kPanelRows;
    const Floats zero_code = splat(step_.zero_code);
    for (int64_t phase = 0; phase < stride; ++phase) {
      const auto slots_before = [&](int64_t pixel) INGOT_INLINE {
        const int64_t distance = std::max<int64_t>(pixel - left_ - phase, 0);
        return std::min(stride == 1 ? distance : ceil_div(distance, stride), box_.phase_slots);
      };
      const int64_t first = slots_before(0), count = slots_before(across_.extent) - first;
      if (count == 0 || inside_.size() <= 0) continue;
      const std::byte* from = step_.input.as<std::byte>() + (box_.image * down_.extent + top_ + inside_.begin) * line_bytes +
                              (left_ + phase + first * stride) * pixel_bytes + channel * kBytes;
      float* to = box_.slots + inside_.begin * line_floats + (phase * box_.phase_slots + first) * kPanelRows;
      for (int64_t line = 0, lines = inside_.size(); line < lines; ++line)
        fill_slots<kOfCodes>(from + line * line_bytes, stride * pixel_bytes, count, zero_code, to + line * line_floats);
    }
  }

  const WindowStep& step_;
  const DepthwiseBox& box_;
  const Geometry::Axis &down_, &across_;
  const int64_t top_, left_;  // These are the input's line and pixel for the first slot.
  const Range inside_;        // of the box's input lines
  SlotTaps taps_;
};

inline void convolve_box(const WindowStep& step, const DepthwiseBox& box, const BlockFinisher& finisher) {
  BoxConvolver convolver(step, box);
  for (int64_t channel = box.channels.begin; channel < box.channels.end; channel += kPanelRows)
    convolver.convolve(channel, finisher);
}
