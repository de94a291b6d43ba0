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

template <size_t kFormula>
void run_formula(const LoopCall& given) {
  const LoopCall call = given;
  const uint32_t* sources[kMaxSources];
  INGOT_UNROLL
  for (int i = 0; i < kMaxSources; ++i) sources[i] = call.sources[i];
  for (int at = 0; at < call.count; at += kLanes) {
    __builtin_prefetch(call.ahead + at, 0, 2);
    alignas(sizeof(Words)) uint32_t results[kLanes];
    if constexpr (kFormulas[kFormula].terms[0].op == Opcode::round_f16) {
      store_halves(reinterpret_cast<std::byte*>(results), load<Floats>(sources[0]));
      store(results, load_halves(reinterpret_cast<std::byte*>(results)));
    } else {
      INGOT_PRAGMA(GCC unroll 1)
      for (int lane = 0; lane < kLanes; ++lane) results[lane] = formula_at<kFormulaAt<kFormula>>(sources, lane);
    }
    if (call.streaming) {
      stream(call.result + at, load<Floats>(results));
    } else {
      store(call.result + at, load<Floats>(results));
    }
    INGOT_UNROLL
    for (int i = 0; i < kMaxSources; ++i) sources[i] += call.steps[i] * kLanes;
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

template <bool kSum>
float reduce_by(const uint32_t* values, int count) {
  const Floats neutral = splat(kSum ? 0 : -INFINITY);
  Floats parts[4] = {neutral, neutral, neutral, neutral};
  int i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    INGOT_UNROLL
    for (int part = 0; part < 4; ++part)
      parts[part] = combined<kSum>(load<Floats>(values + i + part * kLanes), parts[part]);
  }
  for (; i + kLanes <= count; i += kLanes) parts[0] = combined<kSum>(load<Floats>(values + i), parts[0]);
  uint result = as_uint(
      across_lanes<kSum>(combined<kSum>(combined<kSum>(parts[0], parts[1]), combined<kSum>(parts[2], parts[3]))));
  for (; i < count; ++i) result = evaluate(kSum ? op_add : op_maximum, result, values[i], 0);
  return as_float(result);
}

inline float reduce_registers(Opcode op, const uint32_t* values, int count) {
  return op == Opcode::reduce_sum ? reduce_by<true>(values, count) : reduce_by<false>(values, count);
}
