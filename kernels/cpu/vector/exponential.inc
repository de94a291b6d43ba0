// The exponential of attention's softmax and of SiLU. These two take a large share of a network's time, so they have a
// shorter form than portable/maths.inc can: its steps must survive any GPU driver's regrouping.

// Returns e^x for x in [-86.9, 88.8], and NaN for NaN. With x = n ln 2 + r, that is 2^n times a polynomial in r, which
// is a minimax fit with a relative error of 1e-7. As in exp_in_range(), it is doubled, because 2^128 is not a float.
[[gnu::always_inline]] inline Floats bounded_exp(Floats x) {
  const Floats lifted = multiply_add(x, splat(1.44269504F), splat(12583038.0F)), n = lifted - 12583038.0F;
  const Floats r = multiply_add(n, splat(2.12194440e-4F), multiply_add(n, splat(-0.693359375F), x));
  Floats fit = multiply_add(r, splat(0.0165804587F), splat(0.0837967768F));
  fit = multiply_add(fit, r, splat(0.333352804F));
  fit = multiply_add(fit, r, splat(0.999982893F));
  fit = multiply_add(fit, r, splat(1.9999994F));
  return multiply_add(fit, r, splat(2)) * reinterpret_cast<Floats>(reinterpret_cast<Words>(lifted) << 23);
}

// This is softmax_weight() of each lane. What bounded_exp() makes of a lower x is dropped.
[[gnu::always_inline]] inline Floats softmax_weights(Floats x) { return x <= -50.0F ? Floats{} : bounded_exp(x); }

// The clamp works on the bits, as kept_between() does. A NaN survives in the numerator.
[[gnu::always_inline]] inline Floats silu_of(Floats x) {
  const auto bits = reinterpret_cast<Words>(-x), low = Words{} + as_uint(-86.9F);
  const auto raised = reinterpret_cast<Ints>(bits < low ? bits : low), high = Ints{} + std::bit_cast<int32_t>(88.8F);
  return x / (1 + bounded_exp(reinterpret_cast<Floats>(raised < high ? raised : high)));
}
