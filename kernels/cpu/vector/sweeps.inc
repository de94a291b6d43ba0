// The loops that ../sweeps.hpp declares.

template <size_t kSweep>
constexpr Formula kSweptFormula = sweeps::kAll[kSweep].formula;

// Returns two vectors as one of f16. They are joined in registers, since a load of two recent stores would stall.
template <int... kLane>
[[gnu::always_inline]] inline Floats halves_of(Floats x, Floats y, std::integer_sequence<int, kLane...> /*lanes*/) {
  using Half = uint32_t __attribute__((vector_size(kLanes * 2)));
  Half first, second;
  store_halves(reinterpret_cast<std::byte*>(&first), x);
  store_halves(reinterpret_cast<std::byte*>(&second), y);
#if __has_builtin(__builtin_shufflevector)
  return reinterpret_cast<Floats>(__builtin_shufflevector(first, second, kLane..., (kLanes / 2 + kLane)...));
#else
  return reinterpret_cast<Floats>(Words{first[kLane]..., second[kLane]...});
#endif
}

// One sweep's state, which stays in registers.
template <size_t kSweep, bool kHalves>
class Sweeper {
 public:
  [[gnu::always_inline]] explicit Sweeper(const SweepCall& call) : call_(call) {
    INGOT_UNROLL
    for (size_t i = 0; i < kCount; ++i) values_[i] = kSources[i] == '1' ? load<Floats>(call.sources[i]) : Floats{};
    first_ = second_ = neutral();
  }

  [[gnu::always_inline]] void fetch(int64_t at) const {
    INGOT_UNROLL
    for (size_t i = 0; i < kCount; ++i) {
      if (kSources[i] != 'x') continue;
      for (int line = 0; line < 2 * kLanes * kBytes; line += 64)
        __builtin_prefetch(call_.sources[i] + call_.ahead + at * kBytes + line, 0, 2);
    }
  }

  // Processes two vectors of points. A reduction leaves out the first few, if it has taken them already.
  [[gnu::always_inline]] void take(int64_t at, int taken = 0) {
    Floats x = value_at(at), y = value_at(at + kLanes);
    if (taken != 0) {
      const Ints lanes = lane_numbers(std::make_integer_sequence<int, kLanes>());
      x = lanes >= taken ? x : neutral();
      y = lanes >= taken - kLanes ? y : neutral();
    }
    if constexpr (kSink == Opcode::reduce_sum) {
      first_ += x;
      second_ += y;
    } else if constexpr (kSink == Opcode::reduce_max) {
      const Floats most = larger_of(x, y);
      first_ = most > first_ ? most : first_;
      second_ = most != most ? most : second_;  // NOLINT(misc-redundant-expression): it finds NaN
    } else if constexpr (kHalves) {
      put(2 * at, halves_of(x, y, std::make_integer_sequence<int, kLanes / 2>()));
    } else {
      put(4 * at, x);
      put(4 * (at + kLanes), y);
    }
  }

  [[gnu::always_inline]] float total() const {
    constexpr bool kSum = kSink == Opcode::reduce_sum;
    return kSink == Opcode::store ? 0 : across_lanes<kSum>(combined<kSum>(first_, second_));
  }

 private:
  static constexpr Opcode kSink = sweeps::kAll[kSweep].sink;
  static constexpr const char* kSources = sweeps::kAll[kSweep].sources.data();
  static constexpr size_t kCount = sweeps::kAll[kSweep].sources.size();
  static constexpr int kBytes = kHalves ? 2 : 4;

  [[gnu::always_inline]] static Floats neutral() { return splat(kSink == Opcode::reduce_max ? -INFINITY : 0); }

  [[gnu::always_inline]] Floats value_at(int64_t at) const {
    alignas(sizeof(Words)) uint32_t lanes[kCount][kLanes], results[kLanes];
    const uint32_t* sources[kMaxSources] = {};
    INGOT_UNROLL
    for (size_t i = 0; i < kCount; ++i) {
      store(lanes[i], kSources[i] == '1'              ? values_[i]
                      : kHalves && kSources[i] == 'x' ? load_halves(call_.sources[i] + 2 * at)
                                                      : load<Floats>(call_.sources[i] + 4 * at));
      sources[i] = lanes[i];
    }
    INGOT_PRAGMA(GCC unroll 1)
    for (int lane = 0; lane < kLanes; ++lane) results[lane] = formula_at<kSweptFormula<kSweep>>(sources, lane);
    return load<Floats>(results);
  }

  [[gnu::always_inline]] void put(int64_t byte, Floats x) const {
    call_.streaming ? stream(reinterpret_cast<uint32_t*>(call_.result + byte), x) : store(call_.result + byte, x);
  }

  const SweepCall call_;
  Floats values_[kCount], first_, second_;
};

template <size_t kSweep, bool kHalves>
float run_sweep(const SweepCall& call) {
  Sweeper<kSweep, kHalves> sweeper(call);
  const int64_t last = call.count - 2 * kLanes;
  int64_t at = 0;
  for (; at <= last; at += 2 * kLanes) {
    sweeper.fetch(at);
    sweeper.take(at);
  }
  if (sweeps::kAll[kSweep].sink != Opcode::store && at < call.count) sweeper.take(last, static_cast<int>(at - last));
  return sweeper.total();
}

template <size_t kSweep, bool kHalves>
float run_pair(const SweepCall& reduction, const SweepCall& earlier_store) {
  Sweeper<sweeps::kAll[kSweep].partner, kHalves> reducer(reduction);
  Sweeper<kSweep, kHalves> storer(earlier_store);
  for (int64_t at = 0, count = reduction.count; at < count; at += 2 * kLanes) {
    reducer.fetch(at);
    reducer.take(at);
    storer.take(at);
  }
  return reducer.total();
}

template <size_t kSweep, bool kHalves>
constexpr SweepLoops loops_of_sweep() {
  if constexpr (sweeps::kAll[kSweep].partner >= 0) return {run_sweep<kSweep, kHalves>, run_pair<kSweep, kHalves>};
  return {run_sweep<kSweep, kHalves>, nullptr};
}

template <size_t... kIndices>
constexpr std::array<SweepLoops, sizeof...(kIndices)> sweeps_of(std::index_sequence<kIndices...> /*indices*/) {
  return {loops_of_sweep<kIndices / 2, kIndices % 2 != 0>()...};
}
constexpr auto kSweepLoops = sweeps_of(std::make_index_sequence<2 * std::size(sweeps::kAll)>());
