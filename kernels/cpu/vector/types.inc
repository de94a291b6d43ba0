// Vectors of kLanes lanes.

using Floats = float __attribute__((vector_size(kLanes * 4)));
using Ints = int32_t __attribute__((vector_size(kLanes * 4)));
using Words = uint32_t __attribute__((vector_size(kLanes * 4)));

constexpr int kPanelVectors = kPanelRows / kLanes;
// The integer tiles take so many words of weights at once. It divides every block, and every padded row.
constexpr int kStepWords = 4;

template <class Vector>
[[gnu::always_inline]] inline Vector load(const void* from) {
  Vector vector;
  std::memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
[[gnu::always_inline]] inline void store(void* to, Vector vector) {
  std::memcpy(to, &vector, sizeof vector);
}

// Keeps an unrolled loop's steps in the order that they are written. Else GCC does all the multiplies first, and
// spills.
template <class Vector>
[[gnu::always_inline]] inline Vector in_order(Vector sums) {
#ifdef INGOT_VECTOR_REGISTER
  asm volatile("" : "+" INGOT_VECTOR_REGISTER(sums));
#endif
  return sums;
}

// Taking away +0 changes no value, so the compiler drops it and keeps the broadcast.
[[gnu::always_inline]] inline Floats splat(float value) { return value - Floats{}; }

[[gnu::always_inline]] inline Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

// Keeps NaN. For floats and for vectors.
template <class T>
[[gnu::always_inline]] inline T larger_of(T a, T b) {
  const T most = a > b ? a : b;
  return a != a ? a : most;  // NOLINT(misc-redundant-expression): it finds NaN
}

template <class T>
[[gnu::always_inline]] inline T clamped(T x, T low, T high) {
  const T raised = low > x ? low : x;
  return high < raised ? high : raised;
}
