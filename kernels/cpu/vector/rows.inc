// Loops over one row of floats, which the matmul prologue and attention share.

inline float sum_of_lanes(Floats vector) {
  float sum = 0;
  for (int lane = 0; lane < kLanes; ++lane) sum += vector[lane];
  return sum;
}

[[gnu::always_inline]] inline int32_t largest_lane(Ints vector) {
  using Quad = int32_t __attribute__((vector_size(16)));
  Quad most = load<Quad>(&vector);
  INGOT_UNROLL
  for (int i = 4; i < kLanes; i += 4) {
    const Quad next = {vector[i], vector[i + 1], vector[i + 2], vector[i + 3]};
    most = next > most ? next : most;
  }
  const Quad swapped = {most[2], most[3], most[0], most[1]};
  most = swapped > most ? swapped : most;
  return std::max(most[0], most[1]);
}

// Returns rsqrt(mean(x * x) + epsilon).
inline float inverse_rms(const float* x, int64_t count, float epsilon) {
  Floats even{}, odd{};
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const auto first = load<Floats>(x + i), second = load<Floats>(x + i + kLanes);
    even = multiply_add(first, first, even);
    odd = multiply_add(second, second, odd);
  }
  float squares = sum_of_lanes(even + odd);
  for (; i < count; ++i) squares += x[i] * x[i];
  return inverse_sqrt(squares / static_cast<float>(count) + epsilon);
}

// Copies `count` values, times `factor` and their weights if there are weights, and pads with zeros.
inline void weigh(const float* __restrict x, const float* __restrict weights, float factor, int64_t count,
                  int64_t padded, float* __restrict to) {
  if (weights == nullptr) {
    for (int64_t i = 0; i < count; ++i) to[i] = x[i];
  } else {
    for (int64_t i = 0; i < count; ++i) to[i] = x[i] * factor * weights[i];
  }
  for (int64_t i = count; i < padded; ++i) to[i] = 0;
}

// Returns the largest magnitude, as the bits of a float.
inline uint32_t largest_magnitude(const float* x, int64_t count) {
  int32_t largest = 0;
  for (int64_t i = 0; i < count; ++i) {
    const auto magnitude = static_cast<int32_t>(as_uint(x[i]) & 0x7fffffffU);
    largest = magnitude > largest ? magnitude : largest;
  }
  return largest;
}

inline void write_codes(const float* __restrict x, int64_t count, uint32_t largest, int8_t* __restrict codes) {
  const float factor = code_factor_for(largest);
  // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
  for (int64_t i = 0; i < count; ++i) codes[i] = static_cast<int8_t>(as_uint(multiply_add(x[i], factor, 12582912.0F)));
}
