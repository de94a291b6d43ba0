// The exponential of attention's softmax, of SiLU and of GELU. These take a large share of a network's time, so they have
// a shorter form than portable/maths.inc can: its steps must survive any GPU driver's regrouping.
//
// Each function takes several vectors through one step after another. A single vector's steps all wait for each other,
// and the processor can't look far enough ahead to overlap them with those of a loop's next turns.

constexpr int kInterleaved = 4;

template <int kCount>
[[gnu::always_inline]] inline void set_each(Floats (&to)[kCount], auto value_of) {
  INGOT_UNROLL
  for (int i = 0; i < kCount; ++i) to[i] = in_order(value_of(i));
}

// The coefficients begin with that of the highest power. They are taken in pairs, as a polynomial in the square, which
// halves the steps that wait for each other.
template <int kCount, int kTerms>
[[gnu::always_inline]] inline void set_to_polynomial(Floats (&to)[kCount], const Floats (&x)[kCount],
                                                     const float (&terms)[kTerms]) {
  static_assert(kTerms % 2 == 0);
  Floats squares[kCount];
  const auto pair = [&](int i, int first) INGOT_INLINE { return multiply_add(x[i], splat(terms[first]), splat(terms[first + 1])); };
  set_each(squares, [&](int i) INGOT_INLINE { return x[i] * x[i]; });
  set_each(to, [&](int i) INGOT_INLINE { return pair(i, 0); });
  INGOT_UNROLL
  for (int term = 2; term < kTerms; term += 2)
    set_each(to, [&](int i) INGOT_INLINE { return multiply_add(to[i], squares[i], pair(i, term)); });
}

// Replaces x in [-86.9, 88.8] by e^x, and keeps NaN. With x = n ln 2 + r, that is 2^n times a polynomial in r, which
// is a minimax fit with a relative error of 1e-7. As in exp_in_range(), it is doubled, because 2^128 is not a float.
template <int kCount>
[[gnu::always_inline]] inline void apply_exp(Floats (&x)[kCount]) {
  Floats lifted[kCount], n[kCount], fit[kCount];
  set_each(lifted, [&](int i) INGOT_INLINE { return multiply_add(x[i], splat(1.44269504F), splat(12583038.0F)); });
  set_each(n, [&](int i) INGOT_INLINE { return lifted[i] - 12583038.0F; });
  set_each(x, [&](int i) INGOT_INLINE { return multiply_add(n[i], splat(-0.693359375F), x[i]); });
  set_each(x, [&](int i) INGOT_INLINE { return multiply_add(n[i], splat(2.12194440e-4F), x[i]); });
  set_to_polynomial(fit, x, {0.0165804587F, 0.0837967768F, 0.333352804F, 0.999982893F, 1.9999994F, 2.0F});
  set_each(x, [&](int i) INGOT_INLINE { return fit[i] * reinterpret_cast<Floats>(reinterpret_cast<Words>(lifted[i]) << 23); });
}

// This is softmax_weight() of each lane. What apply_exp() makes of a lower x is dropped.
template <int kCount>
[[gnu::always_inline]] inline void apply_softmax_weight(Floats (&x)[kCount]) {
  Floats powers[kCount];
  set_each(powers, [&](int i) INGOT_INLINE { return x[i]; });
  apply_exp(powers);
  set_each(x, [&](int i) INGOT_INLINE { return x[i] <= -50.0F ? Floats{} : powers[i]; });
}

// Divides x by 1 + e^exponents. The clamp works on the bits, as kept_between() does, so only x can pass on a NaN.
template <int kCount>
[[gnu::always_inline]] inline void apply_gate(Floats (&x)[kCount], Floats (&exponents)[kCount]) {
  set_each(exponents, [&](int i) INGOT_INLINE {
    const auto bits = reinterpret_cast<Words>(exponents[i]), low = Words{} + as_uint(-86.9F);
    const auto raised = in_order(reinterpret_cast<Ints>(bits < low ? bits : low));
    const auto high = in_order(Ints{} + std::bit_cast<int32_t>(88.8F));
    return reinterpret_cast<Floats>(raised < high ? raised : high);
  });
  apply_exp(exponents);
  set_each(x, [&](int i) INGOT_INLINE { return x[i] / (1 + exponents[i]); });
}

[[gnu::always_inline]] inline Floats silu_of(Floats value) {
  Floats x[] = {value}, exponents[] = {-value};
  apply_gate(x, exponents);
  return x[0];
}

// Multiplies x by 1 + erf(x * factor), for a positive factor. The polynomial is a minimax fit of log(erfc(z)) / z up
// to 4, which gives erfc(z) an absolute error of 3e-8. Beyond that, erf(z) rounds to 1.
template <int kCount>
[[gnu::always_inline]] inline void apply_erf_gate(Floats (&x)[kCount], Floats factor) {
  Floats z[kCount], tails[kCount];
  set_each(z, [&](int i) INGOT_INLINE { return reinterpret_cast<Floats>(reinterpret_cast<Ints>(x[i]) & 0x7fffffff) * factor; });
  set_to_polynomial(tails, z, {-2.09012669e-5F, 2.30775519e-4F, -8.06536234e-4F, -8.63270433e-4F, 0.0198328543F,
                               -0.103016836F, -0.636580551F, -1.12838123F});
  set_each(tails, [&](int i) INGOT_INLINE { return tails[i] * z[i]; });
  apply_exp(tails);
  set_each(x, [&](int i) INGOT_INLINE {
    const Floats tail = z[i] < 4.0F ? tails[i] : Floats{};
    return x[i] * (x[i] < 0.0F ? tail : 2 - tail);
  });
}
