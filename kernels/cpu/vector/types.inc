// The vector types of an instruction set, each with kLanes lanes, and their basic operations.

using Floats = float __attribute__((vector_size(kLanes * 4)));
using Ints = int32_t __attribute__((vector_size(kLanes * 4)));
using Words = uint32_t __attribute__((vector_size(kLanes * 4)));

constexpr int kPanelVectors = kPanelRows / kLanes;
// These hold one row of a panel's 16 columns.
struct Panel {
  Floats vectors[kPanelVectors];

  [[gnu::always_inline]] Floats& operator[](int v) { return vectors[v]; }
  [[gnu::always_inline]] const Floats& operator[](int v) const { return vectors[v]; }
};
using PanelCodes = int8_t __attribute__((vector_size(kPanelRows)));

// The integer tiles take this many words of weights in one step. It divides every block, and every padded row.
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

// Keeps an unrolled loop's steps in the order in which they are written. Otherwise GCC does all the multiplies first,
// and spills.
template <class Vector>
[[gnu::always_inline]] inline Vector in_order(Vector sums) {
#ifdef INGOT_VECTOR_REGISTER
  asm volatile("" : "+" INGOT_VECTOR_REGISTER(sums));
#endif
  return sums;
}

// Keeps an address or a count as it is written. Otherwise GCC derives many more from it, which don't fit the registers.
template <class T>
[[gnu::always_inline]] inline T as_computed(T value) {
  asm("" : "+r"(value));
  return value;
}

// Subtracting +0 changes no value, so the compiler drops the subtraction and keeps the broadcast.
[[gnu::always_inline]] inline Floats splat(float value) { return value - Floats{}; }

[[gnu::always_inline]] inline Floats to_floats(Ints values) { return __builtin_convertvector(values, Floats); }

// Returns the larger value, or NaN if either is NaN. It works on floats and on vectors.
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
