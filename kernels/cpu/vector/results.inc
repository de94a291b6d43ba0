// Turns a block of sums into results, which may be floats or int8 codes. It goes down one panel of columns at a time,
// so that the channels' constants stay in registers.

// Near 1.5 * 2^23 floats are whole numbers, and the low byte of that number is 0.
constexpr float kLift = 12582912.0F;

// The commonest ways to finish have loops of their own, with no branches. They have no activation and no residual.
enum class Way { from_integers, from_floats, any };

// Finishes one panel of a block. Unless kWhole is set, it may have fewer than kPanelRows columns.
template <Way kWay, bool kWhole, bool kGivesCodes>
class PanelWriter {
 public:
  static constexpr int kRows = kWhole || kPanelVectors == 1 ? kInterleaved / kPanelVectors : 1;

  [[gnu::always_inline]] PanelWriter(const Finishing& how, const ResultBlock& block, int64_t column)
      : columns_(std::min(block.columns - column, kPanelRows)),
        are_integers_(kWay == Way::any ? block.scales != nullptr : kWay == Way::from_integers),
        has_residual_(kWay == Way::any && how.to.residual != nullptr),
        residual_is_codes_(has_residual_ && how.to.residual_is_codes),
        activation_(kWay == Way::any ? how.activation : Activation::none),
        table_(how.codes) {
    const auto entries = [&](CodingRow row) INGOT_INLINE {
      return read<Panel>(how.to.table + row * how.to.channels + block.channel + column);
    };
    scales_ = are_integers_ ? read<Panel>(block.scales + column) : Panel{};
    bias_ = block.bias != nullptr ? read<Panel>(block.bias + column) : filled(-0.0F);  // which changes no sum
    residual_scales_ = residual_is_codes_ ? entries(kResidualScaleRow) : Panel{};
    residual_zero_points_ = residual_is_codes_ ? entries(kResidualZeroPointRow) : Panel{};
    INGOT_UNROLL
    for (int i = 0; i < 4; ++i) terms_[i] = splat(how.terms[i]);
    low_ = filled(std::min(how.low, how.high));
    high_ = filled(how.high);
    if constexpr (kGivesCodes) {
      const bool looks_up = activation_ == Activation::looked_up;
      factors_ = looks_up ? filled(how.terms[0]) : entries(kFactorRow);
      zero_points_ = looks_up ? filled(-how.low) : entries(kZeroPointRow);
      // Rounding keeps the order of values, so the clamp and the saturation are one clamp of the lifted result.
      each([&](int v) INGOT_INLINE {
        const Floats least = kLift + (looks_up ? 0.0F : -128.0F) - zero_points_[v], most = least + 255;
        const Floats factor = looks_up ? splat(1) : factors_[v];
        const Floats a = multiply_add(low_[v], factor, splat(kLift)), b = multiply_add(high_[v], factor, splat(kLift));
        const Floats lower = a < b ? a : b, upper = a < b ? b : a;
        low_[v] = clamped(lower > least ? lower : least, least, most);
        high_[v] = clamped(upper < most ? upper : most, least, most);
        zero_points_[v] += kLift;
      });
    }
  }

  // Finishes kRows rows, whose first value is for the output's element `at`. With no pitch and no stride, they are one.
  [[gnu::always_inline]] void write(const float* values, int64_t pitch, const std::byte* residual, std::byte* output,
                                    int64_t at, int64_t stride) const {
    Floats x[kRows * kPanelVectors];
    set_each(x, [&](int i) INGOT_INLINE {
      const int v = i % kPanelVectors;
      const auto sums = load<Floats>(values + i / kPanelVectors * pitch + v * kLanes);
      return are_integers_ ? multiply_add(to_floats(reinterpret_cast<Ints>(sums)), scales_[v], bias_[v]) : sums + bias_[v];
    });
    if constexpr (kWay == Way::any) activate(x);
    Panel rows[kRows];
    each_row([&](int r) INGOT_INLINE { each([&](int v) INGOT_INLINE { rows[r][v] = x[r * kPanelVectors + v]; }); });
    if (residual_is_codes_) {
      each_row([&](int r) INGOT_INLINE {
        const auto codes = read<PanelCodes>(residual + at + r * stride);
        each([&](int v) INGOT_INLINE {
          const Floats centered = to_floats(widen_codes(codes, v)) - residual_zero_points_[v];
          rows[r][v] = multiply_add(centered, residual_scales_[v], rows[r][v]);
        });
      });
    } else if (has_residual_) {
      each_row([&](int r) INGOT_INLINE {
        const auto residuals = read<Panel>(residual + 4 * (at + r * stride));
        each([&](int v) INGOT_INLINE { rows[r][v] += residuals[v]; });
      });
    }
    if constexpr (!kGivesCodes) {
      each_row([&](int r) INGOT_INLINE {
        each([&](int v) INGOT_INLINE { rows[r][v] = clamped(rows[r][v], low_[v], high_[v]); });
        put(output + 4 * (at + r * stride), rows[r]);
      });
    } else if (activation_ == Activation::looked_up) {
      each_row([&](int r) INGOT_INLINE { put(output + at + r * stride, codes_of<true>(rows[r])); });
    } else {
      each_row([&](int r) INGOT_INLINE { put(output + at + r * stride, codes_of<false>(rows[r])); });
    }
  }

 private:
  [[gnu::always_inline]] void activate(Floats (&x)[kRows * kPanelVectors]) const {
    if (activation_ == Activation::silu || activation_ == Activation::tanh_gelu) {
      Floats exponents[kRows * kPanelVectors];
      if (activation_ == Activation::silu) {
        set_each(exponents, [&](int i) INGOT_INLINE { return -x[i]; });
      } else {
        set_each(exponents, [&](int i) INGOT_INLINE { return x[i] * multiply_add(x[i] * x[i], terms_[0], terms_[1]); });
      }
      apply_gate(x, exponents);
    } else if (activation_ == Activation::gelu) {
      apply_erf_gate(x, terms_[0]);
      set_each(x, [&](int i) INGOT_INLINE { return x[i] * terms_[1]; });
    } else if (activation_ == Activation::hard_swish) {
      set_each(x, [&](int i) INGOT_INLINE { return x[i] * clamped(multiply_add(x[i], terms_[0], terms_[1]), terms_[2], terms_[3]); });
    } else if (activation_ == Activation::rounded) {
      set_each(x, [&](int i) INGOT_INLINE { return (clamped(x[i], terms_[0], terms_[1]) + kLift - kLift) * terms_[2]; });
    }
  }

  [[gnu::always_inline]] static void each_row(auto visit) {
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) visit(r);
  }

  [[gnu::always_inline]] static void each(auto visit) {
    INGOT_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) visit(v);
  }

  [[gnu::always_inline]] static Panel filled(float value) {
    Panel panel;
    each([&](int v) INGOT_INLINE { panel[v] = splat(value); });
    return panel;
  }

  // A T is a Panel or PanelCodes.
  template <class T>
  [[gnu::always_inline]] T read(const void* from) const {
    T whole;
    if constexpr (!kWhole) {
      load_columns(whole, from, columns_);
    } else if constexpr (std::is_same_v<T, Panel>) {
      each([&](int v) INGOT_INLINE { whole[v] = load<Floats>(static_cast<const float*>(from) + v * kLanes); });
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
      each([&](int v) INGOT_INLINE { store(to + v * sizeof(Floats), whole[v]); });
    } else {
      store(to, whole);
    }
  }

  // The bounds are positive, so the bits of any number compare with theirs as the numbers do.
  template <bool kLooksUp>
  [[gnu::always_inline]] PanelCodes codes_of(const Panel& results) const {
    Ints codes[kPanelVectors];  // Only their low bytes count.
    each([&](int v) INGOT_INLINE {
      const Floats lifted = multiply_add(results[v], factors_[v], splat(kLift));
      const Ints bounded =
          clamped(reinterpret_cast<Ints>(lifted), reinterpret_cast<Ints>(low_[v]), reinterpret_cast<Ints>(high_[v]));
      codes[v] = reinterpret_cast<Ints>(reinterpret_cast<Words>(bounded) + reinterpret_cast<Words>(zero_points_[v]));
      if (!kLooksUp) codes[v] = lifted == lifted ? codes[v] : Ints{};  // NOLINT(misc-redundant-expression): NaN
    });
    return kLooksUp ? look_up(table_, codes) : low_bytes(codes);
  }

  int64_t columns_;
  bool are_integers_, has_residual_, residual_is_codes_;
  Activation activation_;
  const int8_t* table_;
  Floats terms_[4];
  Panel scales_, bias_, residual_scales_, residual_zero_points_, low_, high_, factors_, zero_points_;
};

template <Way kWay, bool kWhole, bool kGivesCodes>
[[gnu::noinline]] void write_panels(const Finishing& how, const ResultBlock& given, Range columns) {
  const ResultBlock block = given;
  for (int64_t column = columns.begin; column < columns.end; column += kPanelRows) {
    const PanelWriter<kWay, kWhole, kGivesCodes> writer(how, block, column);
    const float* values = block.values + column;
    const std::byte* residual = how.to.residual;
    std::byte* output = how.to.output;
    int64_t pitch = block.pitch, stride = block.stride, at = block.at + column;
    for (int64_t left = block.rows, rows = writer.kRows; left > 0; left -= rows) {
      if (left < rows) [[unlikely]] {
        rows = 1;
        pitch = stride = 0;
      }
      writer.write(values, pitch, residual, output, at, stride);
      values += rows * block.pitch;
      at += rows * block.stride;
    }
  }
}

template <bool kGivesCodes>
[[gnu::always_inline]] inline void write_results_as(const Finishing& how, const ResultBlock& block) {
#ifdef INGOT_OWN_COLUMNS
  constexpr bool kWhole = false;  // Part of a panel takes no longer.
#else
  constexpr bool kWhole = true;
#endif
  const int64_t end = kWhole ? block.columns - block.columns % kPanelRows : block.columns;
  const auto write = how.activation != Activation::none || how.to.residual != nullptr
                         ? write_panels<Way::any, kWhole, kGivesCodes>
                     : block.scales != nullptr ? write_panels<Way::from_integers, kWhole, kGivesCodes>
                                               : write_panels<Way::from_floats, kWhole, kGivesCodes>;
  write(how, block, {0, end});
  if (kWhole && end < block.columns) write_panels<Way::any, false, kGivesCodes>(how, block, {end, block.columns});
}

inline void write_results(const Finishing& how, const ResultBlock& block) {
  for (int64_t row = 0; block.row_terms != nullptr && row < block.rows; ++row) {
    const Words term = Words{} + static_cast<uint32_t>(block.row_terms[row]);
    float* values = block.values + row * block.pitch;
    for (int64_t i = 0, end = block.columns; i < end; i += kLanes) store(values + i, load<Words>(values + i) + term);
  }
  how.to.output_is_codes ? write_results_as<true>(how, block) : write_results_as<false>(how, block);
}
