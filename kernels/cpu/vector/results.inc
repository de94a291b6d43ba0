// Turns a block of sums into results, which may be floats or int8 codes. It goes down one panel of columns at a time,
// so that the channels' constants stay in registers.

// Near 1.5 * 2^23 floats are whole numbers, and the low byte of that number is 0.
constexpr float kLift = 12582912.0F;

[[gnu::always_inline]] inline Floats silu_of(Floats x) {
  float lanes[kLanes];
  store(lanes, x);
  INGOT_PRAGMA(GCC unroll 1)
  for (float& lane : lanes) lane = lane / (1 + exp_in_range(kept_between(-lane, -86.9F, 88.8F)));
  return load<Floats>(lanes);
}

// Finishes one panel of a block. Unless kWhole is set, it has fewer than kPanelRows columns.
template <bool kWhole, bool kGivesCodes>
class PanelWriter {
 public:
  [[gnu::always_inline]] PanelWriter(const Finishing& how, const ResultBlock& block, int64_t column)
      : how_(how), columns_(block.columns - column), are_integers_(block.scales != nullptr) {
    const auto entries = [&](CodingRow row) INGOT_INLINE {
      return read<Panel>(how.to.table + row * how.to.channels + block.channel + column);
    };
    scales_ = are_integers_ ? read<Panel>(block.scales + column) : Panel{};
    bias_ = block.bias != nullptr ? read<Panel>(block.bias + column) : filled(-0.0F);  // which changes no sum
    residual_scales_ = how.to.residual_is_codes ? entries(kResidualScaleRow) : Panel{};
    residual_zero_points_ = how.to.residual_is_codes ? entries(kResidualZeroPointRow) : Panel{};
    low_ = filled(std::min(how.clamp.low, how.clamp.high));
    high_ = filled(how.clamp.high);
    if constexpr (kGivesCodes) {
      const bool looks_up = how.activation == Activation::looked_up;
      factors_ = looks_up ? filled(1) : entries(kFactorRow);
      zero_points_ = looks_up ? filled(-how.clamp.least) : entries(kZeroPointRow);
      // Rounding keeps the order of values, so the clamp and the saturation are one clamp of the lifted result.
      INGOT_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) {
        const Floats least = kLift + (looks_up ? 0.0F : -128.0F) - zero_points_[v], most = least + 255;
        const Floats a = multiply_add(low_[v], factors_[v], splat(kLift)),
                     b = multiply_add(high_[v], factors_[v], splat(kLift));
        const Floats lower = a < b ? a : b, upper = a < b ? b : a;
        low_[v] = clamped(lower > least ? lower : least, least, most);
        high_[v] = clamped(upper < most ? upper : most, least, most);
        zero_points_[v] += kLift;
      }
    }
  }

  // Takes kRows rows. With steps of 0 they are all the same row.
  [[gnu::always_inline]] void write(const float* values, int64_t pitch, int64_t at, int64_t stride) const {
    Panel x[kRows];
    each(x, [&](Floats& value, int r, int v) INGOT_INLINE { value = load<Floats>(values + r * pitch + v * kLanes); });
    if (are_integers_) {
      each(x, [&](Floats& value, int, int v) INGOT_INLINE {
        value = multiply_add(to_floats(reinterpret_cast<Ints>(value)), scales_[v], bias_[v]);
      });
    } else {
      each(x, [&](Floats& value, int, int v) INGOT_INLINE { value += bias_[v]; });
    }
    if (how_.activation != Activation::none) activate(x);
    if (how_.to.residual != nullptr) add_residuals(x, at, stride);
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      if constexpr (kGivesCodes) {
        put(how_.to.output + at + r * stride, codes_of(x[r]));
      } else {
        INGOT_UNROLL
        for (int v = 0; v < kPanelVectors; ++v) x[r][v] = clamped(x[r][v], low_[v], high_[v]);
        put(how_.to.output + 4 * (at + r * stride), x[r]);
      }
    }
  }

  static constexpr int kRows = kWhole || kPanelVectors == 1 ? 4 / kPanelVectors : 1;

 private:
  [[gnu::always_inline]] static Panel filled(float value) {
    Panel panel;
    INGOT_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) panel[v] = splat(value);
    return panel;
  }

  [[gnu::always_inline]] static void each(Panel (&x)[kRows], auto visit) {
    INGOT_UNROLL
    for (int i = 0; i < kRows * kPanelVectors; ++i)
      visit(x[i / kPanelVectors][i % kPanelVectors], i / kPanelVectors, i % kPanelVectors);
  }

  // A T is a Panel or PanelCodes.
  template <class T>
  [[gnu::always_inline]] T read(const void* from) const {
    T whole;
    if constexpr (!kWhole) {
      load_columns(whole, from, columns_);
    } else if constexpr (std::is_same_v<T, Panel>) {
      INGOT_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) whole[v] = load<Floats>(static_cast<const float*>(from) + v * kLanes);
    } else {
      whole = load<T>(from);
    }
    return whole;
  }

  template <class T>
  [[gnu::always_inline]] void put(std::byte* to, const T& whole) const {
    if constexpr (!kWhole) {
      store_columns(to, whole, columns_);
    } else if constexpr (std::is_same_v<T, Panel>) {
      INGOT_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) store(to + v * sizeof(Floats), whole[v]);
    } else {
      store(to, whole);
    }
  }

  [[gnu::always_inline]] void activate(Panel (&x)[kRows]) const {
    if (how_.activation == Activation::silu) {
      each(x, [&](Floats& value, int, int) INGOT_INLINE { value = silu_of(value); });
    } else if (how_.activation == Activation::hard_swish) {
      const auto& [slope, offset, low, high] = how_.terms;
      const Floats terms[] = {splat(slope), splat(offset), splat(low), splat(high)};
      each(x, [&](Floats& value, int, int)
                  INGOT_INLINE { value *= clamped(multiply_add(value, terms[0], terms[1]), terms[2], terms[3]); });
    } else if (how_.activation == Activation::rounded) {
      const Floats least = splat(how_.clamp.least), most = splat(how_.clamp.most), scale = splat(how_.clamp.scale);
      each(x, [&](Floats& value, int, int)
                  INGOT_INLINE { value = (clamped(value, least, most) + kLift - kLift) * scale; });
    }
  }

  [[gnu::always_inline]] void add_residuals(Panel (&x)[kRows], int64_t at, int64_t stride) const {
    if (how_.to.residual_is_codes) {
      INGOT_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const auto codes = read<PanelCodes>(how_.to.residual + at + r * stride);
        INGOT_UNROLL
        for (int v = 0; v < kPanelVectors; ++v)
          x[r][v] = multiply_add(to_floats(widen_codes(codes, v)) - residual_zero_points_[v], residual_scales_[v], x[r][v]);
      }
    } else {
      INGOT_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const auto residuals = read<Panel>(how_.to.residual + 4 * (at + r * stride));
        INGOT_UNROLL
        for (int v = 0; v < kPanelVectors; ++v) x[r][v] += residuals[v];
      }
    }
  }

  [[gnu::always_inline]] PanelCodes codes_of(const Panel& results) const {
    Ints codes[kPanelVectors];  // Only their low bytes count.
    INGOT_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) {
      const Floats lifted = multiply_add(results[v], factors_[v], splat(kLift));
      const Words bits =
          reinterpret_cast<Words>(clamped(lifted, low_[v], high_[v])) + reinterpret_cast<Words>(zero_points_[v]);
      codes[v] = lifted == lifted ? reinterpret_cast<Ints>(bits) : Ints{};  // NOLINT(misc-redundant-expression): NaN
    }
    return how_.activation == Activation::looked_up ? look_up(how_.codes, codes) : low_bytes(codes);
  }

  const Finishing how_;
  int64_t columns_;
  bool are_integers_;
  Panel scales_, bias_, residual_scales_, residual_zero_points_, low_, high_, factors_, zero_points_;
};

template <bool kWhole, bool kGivesCodes>
[[gnu::noinline]] void write_panel(const Finishing& how, const ResultBlock& block, int64_t column) {
  using Writer = PanelWriter<kWhole, kGivesCodes>;
  const Writer writer(how, block, column);
  const float* values = block.values + column;
  const int64_t pitch = block.pitch, stride = block.stride;
  for (int64_t left = block.rows, at = block.at + column; left > 0;) {
    const bool has_all = left >= Writer::kRows;
    writer.write(values, has_all ? pitch : 0, at, has_all ? stride : 0);
    const int64_t done = has_all ? Writer::kRows : 1;
    values += done * pitch;
    at += done * stride;
    left -= done;
  }
}

inline void write_results(const Finishing& how, const ResultBlock& block) {
  const bool gives_codes = how.to.output_is_codes;
  int64_t column = 0;
  for (; column + kPanelRows <= block.columns; column += kPanelRows)
    (gives_codes ? write_panel<true, true> : write_panel<true, false>)(how, block, column);
  if (column < block.columns) (gives_codes ? write_panel<false, true> : write_panel<false, false>)(how, block, column);
}
