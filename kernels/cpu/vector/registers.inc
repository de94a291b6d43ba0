// The loops that apply one instruction of a fused program to a tile of registers. cpu/interpreter.cpp calls them.

// Evaluates a formula for one lane. The formula is a constant, so the compiler reduces this to its arithmetic.
template <const Formula& kFormula, int kAt = 0>
[[gnu::always_inline]] inline uint formula_at(const uint32_t* const (&sources)[kMaxSources], int lane) {
  constexpr const auto& kTerms = kFormula.terms;
  constexpr Formula::Term kTerm = kTerms[kAt];
  if constexpr (kTerm.op == Opcode::invalid) {
    return sources[kTerm.source][lane];
  } else {
    constexpr int kSecond = kAt + 1 + kTerms[kAt + 1].length;
    uint b = 0, c = 0;
    if constexpr (kTerm.operands > 1) b = formula_at<kFormula, kSecond>(sources, lane);
    if constexpr (kTerm.operands > 2) c = formula_at<kFormula, kSecond + kTerms[kSecond].length>(sources, lane);
    return evaluate(static_cast<uint>(kTerm.op), formula_at<kFormula, kAt + 1>(sources, lane), b, c);
  }
}

template <size_t kIndex>
constexpr Formula kFormulaAt = kFormulas[kIndex];

// Returns sin(|x| + quarters * pi / 2) for |x| below 2^20, where the argument can be reduced in double precision: the
// leading part of pi / 2 has 33 bits, so its product with the quadrant is exact.
[[gnu::always_inline]] inline uint sine_of_moderate(uint bits, uint quarters) {
  const float x = as_float(bits & 0x7fffffffU);
  const double lifted = static_cast<double>(x) * 0.63661977236758134 + 0x1.8p52, quadrant = lifted - 0x1.8p52;
  const double rest = (x - quadrant * 0x1.921fb544p0) - quadrant * 0x1.0b4611a626331p-34;
  return as_uint(
      sine_in_quadrant(static_cast<float>(rest), static_cast<uint>(std::bit_cast<uint64_t>(lifted)) + quarters));
}

// Infinities and NaN count too.
[[gnu::always_inline]] inline bool is_vast(uint bits) { return (bits & 0x7fffffffU) >= 0x49800000U; }

[[gnu::noinline]] inline uint sine_of_any(uint bits, uint quarters) {
  return as_uint(sine_after(as_float(bits), quarters));
}

template <bool kCosine>
[[gnu::always_inline]] inline uint quarters_for(uint bits) {
  return kCosine ? 1 : (bits >> 31) * 2;
}

template <bool kCosine>
[[gnu::always_inline]] inline void sines(const uint32_t* from, uint32_t (&results)[kLanes]) {
  uint any_vast = 0;
  INGOT_PRAGMA(GCC unroll 1)
  for (int lane = 0; lane < kLanes; ++lane) {
    results[lane] = sine_of_moderate(from[lane], quarters_for<kCosine>(from[lane]));
    any_vast |= is_vast(from[lane]) ? 1 : 0;
  }
  INGOT_PRAGMA(GCC unroll 1)
  for (int lane = 0; any_vast != 0 && lane < kLanes; ++lane) {
    if (is_vast(from[lane])) results[lane] = sine_of_any(from[lane], quarters_for<kCosine>(from[lane]));
  }
}

template <size_t kFormula>
constexpr int kSourceCount = std::ranges::max(kFormulas[kFormula].terms, {}, &Formula::Term::source).source + 1;

// The call's fields are read one by one: a wide load of what was just stored in pieces would stall.
template <size_t kFormula>
void run_formula(const LoopCall& call) {
  constexpr Opcode kRoot = kFormulas[kFormula].terms[0].op;
  const uint32_t* sources[kMaxSources] = {};
  int64_t steps[kMaxSources] = {};
  INGOT_UNROLL
  for (int i = 0; i < kSourceCount<kFormula>; ++i) {
    sources[i] = call.sources[i];
    steps[i] = call.steps[i] * kLanes;
  }
  uint32_t* const result = call.result;
  const uint32_t* const ahead = call.ahead;
  const bool streaming = call.streaming;
  // Below 2^31, the processor's own conversion gives the same integer.
  const bool converts = kRoot == Opcode::float_to_low &&
                        largest_magnitude(reinterpret_cast<const float*>(sources[0]), call.count) < 0x4f000000U;
  for (int64_t at = 0, count = call.count; at < count; at += kLanes) {
    __builtin_prefetch(ahead + at, 0, 2);
    alignas(sizeof(Words)) uint32_t results[kLanes];
    if constexpr (kRoot == Opcode::round_f16) {
      store_halves(reinterpret_cast<std::byte*>(results), load<Floats>(sources[0]));
      store(results, load_halves(reinterpret_cast<std::byte*>(results)));
    } else if constexpr (kRoot == Opcode::sin || kRoot == Opcode::cos) {
      sines<kRoot == Opcode::cos>(sources[0], results);
    } else if (converts) {
      store(results, __builtin_convertvector(load<Floats>(sources[0]), Ints));
    } else {
      INGOT_PRAGMA(GCC unroll 1)
      for (int lane = 0; lane < kLanes; ++lane) results[lane] = formula_at<kFormulaAt<kFormula>>(sources, lane);
    }
    if (streaming) {
      stream(result + at, load<Floats>(results));
    } else {
      store(result + at, load<Floats>(results));
    }
    INGOT_UNROLL
    for (int i = 0; i < kSourceCount<kFormula>; ++i) sources[i] += steps[i];
  }
}

template <size_t... kIndices>
constexpr std::array<Loop, sizeof...(kIndices)> loops_of(std::index_sequence<kIndices...> /*indices*/) {
  return {run_formula<kIndices>...};
}
constexpr auto kLoops = loops_of(std::make_index_sequence<kFormulas.size()>());

// Each lane's value goes to the lane whose number differs in the bits of kMask.
template <int kMask, int... kLane>
[[gnu::always_inline]] inline Floats exchanged(Floats x, std::integer_sequence<int, kLane...> /*lanes*/) {
  return Floats{x[kLane ^ kMask]...};
}

template <bool kSum>
[[gnu::always_inline]] inline Floats combined(Floats a, Floats b) {
  return kSum ? a + b : larger_of(a, b);
}

template <bool kSum, int kMask = kLanes / 2>
[[gnu::always_inline]] inline float across_lanes(Floats x) {
  if constexpr (kMask == 0) {
    return x[0];
  } else {
    return across_lanes<kSum, kMask / 2>(
        combined<kSum>(x, exchanged<kMask>(x, std::make_integer_sequence<int, kLanes>())));
  }
}

template <int... kLane>
[[gnu::always_inline]] inline Ints lane_numbers(std::integer_sequence<int, kLane...> /*lanes*/) {
  return Ints{kLane...};
}

template <bool kSum>
float reduce_by(const uint32_t* values, int count) {
  const Floats neutral = splat(kSum ? 0 : -INFINITY);
  Floats parts[4] = {neutral, neutral, neutral, neutral};
  Ints largest{};  // A NaN has the largest magnitude. Integer maxima find it sooner than comparisons do.
  int i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    INGOT_UNROLL
    for (int part = 0; part < 4; ++part) {
      const auto x = load<Floats>(values + i + part * kLanes);
      parts[part] = kSum ? x + parts[part] : x > parts[part] ? x : parts[part];
      const Ints magnitudes = reinterpret_cast<Ints>(x) & 0x7fffffff;
      if (!kSum) largest = magnitudes > largest ? magnitudes : largest;
    }
  }
  if (!kSum && i > 0) parts[0] = largest > 0x7f800000 ? reinterpret_cast<Floats>(largest) : parts[0];
  for (; i + kLanes <= count; i += kLanes) parts[0] = combined<kSum>(load<Floats>(values + i), parts[0]);
  if (i < count) {
    const Ints inside = lane_numbers(std::make_integer_sequence<int, kLanes>()) < count - i;
    parts[1] = combined<kSum>(inside ? load<Floats>(values + i) : neutral, parts[1]);
  }
  return across_lanes<kSum>(combined<kSum>(combined<kSum>(parts[0], parts[1]), combined<kSum>(parts[2], parts[3])));
}

inline float reduce_registers(Opcode op, const uint32_t* values, int count) {
  return op == Opcode::reduce_sum ? reduce_by<true>(values, count) : reduce_by<false>(values, count);
}
