// Elementary functions that every backend but the reference uses, accurate to a few units in the last place. They have
// no branches, so loops over them vectorize. Include narrow.inc first.

INGOT_FUNCTION uint larger(uint a, uint b) { return a > b ? a : b; }

const uint kInfinityBits = 0x7f800000u;
const uint kNanBits = 0x7fc00000u;

// Returns e^x for x in [-86.9, 88.8]. With x = n ln 2 + r, that is 2^n times a Taylor series in r.
INGOT_FUNCTION float exp_in_range(float x) {
  // From 2^23 on, floats are 1 apart, so this sum rounds to an integer, and its low bits are n + 126.
  INGOT_EXACT float lifted = multiply_add(x, 1.44269504f, 12583038.0f);
  INGOT_EXACT float n = lifted - 12583038.0f;
  // The leading part of ln 2 has 9 bits, so its product with n is exact. These are plain operators, because a driver
  // may regroup an fma.
  INGOT_EXACT float coarse = x - n * 0.693359375f;
  INGOT_EXACT float r = coarse + n * 2.12194440e-4f;
  float series = multiply_add(r, 2.0f / 720.0f, 2.0f / 120.0f);
  series = multiply_add(series, r, 2.0f / 24.0f);
  series = multiply_add(series, r, 2.0f / 6.0f);
  series = multiply_add(series, r, 1.0f);
  series = multiply_add(series, r, 2.0f);
  series = multiply_add(series, r, 2.0f);
  return series * as_float(as_uint(lifted) << 23);  // twice the series, as 2^128 is not a float
}

// Clamps x, even a NaN, between a negative and a positive number. Working on the bits takes only two instructions,
// which GCC finds only if it is given named values to choose between.
INGOT_FUNCTION float kept_between(float x, float low, float high) {
  uint bits = as_uint(x);
  uint low_bits = as_uint(low);
  int high_bits = int(as_uint(high));
  uint raised = bits < low_bits ? bits : low_bits;
  int signed_bits = int(raised);
  int lowered = signed_bits < high_bits ? signed_bits : high_bits;
  return as_float(uint(lowered));
}

INGOT_FUNCTION float exponential(float x) {
  float bounded = exp_in_range(kept_between(x, -86.9f, 88.8f));
  return is_nan(as_uint(x)) ? x : (x > -86.9f ? bounded : 0.0f);
}

// Returns a softmax weight, given a score minus the top score. A negligible weight becomes 0, so that no subnormal
// reaches the products that follow: some processors take a hundred cycles over one.
INGOT_FUNCTION float softmax_weight(float x) {
  float bounded = exp_in_range(x > -50.0f ? x : -50.0f);
  return is_nan(as_uint(x)) ? x : (x > -50.0f ? bounded : 0.0f);
}

// Returns log((1 + s) / (1 - s)) for |s| up to 0.172.
INGOT_FUNCTION float twice_atanh(float s) {
  float z = s * s;
  float series = multiply_add(z, 2.0f / 9.0f, 2.0f / 7.0f);
  series = multiply_add(series, z, 2.0f / 5.0f);
  series = multiply_add(series, z, 2.0f / 3.0f);
  return s * multiply_add(series, z, 2.0f);
}

// With x = m 2^e and m near 1, the logarithm is e ln 2 + 2 atanh((m - 1) / (m + 1)).
INGOT_FUNCTION float logarithm(float x) {
  uint bits = as_uint(x);
  bool subnormal = bits < 0x00800000u;  // its bits are then 2^149 times x, which no device flushes
  uint normal = subnormal ? as_uint(float(int(bits))) : bits;
  int e = int(normal - 0x3f3504f3u) >> 23;
  float m = as_float(normal - (uint(e) << 23));
  e -= subnormal ? 149 : 0;
  uint finite = as_uint(multiply_add(float(e), 0.693147181f, twice_atanh((m - 1.0f) / (m + 1.0f))));
  uint special = bits == kInfinityBits ? bits : kNanBits;
  return as_float((bits << 1) == 0u ? 0x80000000u | kInfinityBits : (bits < kInfinityBits ? finite : special));
}

INGOT_FUNCTION float logistic(float x) { return 1.0f / (1.0f + exponential(-x)); }

INGOT_FUNCTION float logarithm_of_next(float x) {
  float near = twice_atanh(x / (2.0f + x));
  float far = logarithm(1.0f + x);
  return !is_nan(as_uint(x)) && x > -0.29f && x < 0.41f ? near : far;
}

INGOT_FUNCTION float magnitude_of(float x) { return as_float(as_uint(x) & 0x7fffffffu); }

// Returns an odd function of x, given its value at |x|.
INGOT_FUNCTION float odd_in(float x, float value) {
  return is_nan(as_uint(x)) ? x : as_float(as_uint(value) ^ (as_uint(x) & 0x80000000u));
}

INGOT_FUNCTION float nearest_whole(float x) {
  INGOT_EXACT float lifted = magnitude_of(x) + 8388608.0f;  // where floats are 1 apart
  INGOT_EXACT float whole = lifted - 8388608.0f;
  return odd_in(x, magnitude_of(x) < 8388608.0f ? whole : magnitude_of(x));
}

INGOT_FUNCTION float whole_below(float x) {
  float whole = nearest_whole(x);
  return whole > x ? whole - 1.0f : whole;
}

INGOT_FUNCTION float root_of(float x) {
  uint bits = as_uint(x);
  float root = square_root(x);
  return (bits << 1) == 0u || bits == kInfinityBits ? x : (bits < kInfinityBits ? root : as_float(kNanBits));
}

// Near 0, this uses five terms of Lambert's continued fraction. Further out it uses (1 - e) / (1 + e), where e =
// exp(-2|x|) can't overflow.
INGOT_FUNCTION float hyperbolic_tangent(float x) {
  float a = magnitude_of(x);
  float z = a * a;
  float e = exp_in_range(a < 10.0f ? -2.0f * a : -20.0f);
  float above = a < 0.625f ? a * multiply_add(multiply_add(z, 1.0f / 945.0f, 1.0f / 9.0f), z, 1.0f) : 1.0f - e;
  float below = a < 0.625f ? multiply_add(multiply_add(z, 1.0f / 63.0f, 4.0f / 9.0f), z, 1.0f) : 1.0f + e;
  return odd_in(x, above / below);
}

// The polynomials are least-squares fits at Chebyshev points: of erf(x) / x in x^2 up to 1, and of log(erfc(x)) in x -
// 1 up to 4.
INGOT_FUNCTION float error_function(float x) {
  float a = magnitude_of(x);
  bool near = a < 1.0f;
  float z = near ? a * a : (a < 4.0f ? a - 1.0f : 3.0f);
  float fit = multiply_add(z, near ? 7.88249745e-5f : 1.85597615e-4f, near ? -8.01885501e-4f : -1.82635535e-3f);
  fit = multiply_add(fit, z, near ? 5.18931216e-3f : 9.8912837e-3f);
  fit = multiply_add(fit, z, near ? -0.0268543288f : -0.0415009893f);
  fit = multiply_add(fit, z, near ? 0.112835974f : -0.84311825f);
  fit = multiply_add(fit, z, near ? -0.37612626f : -2.6389668f);
  fit = multiply_add(fit, z, near ? 1.12837911f : -1.84960556f);
  float far = 1.0f - exp_in_range(fit);
  return odd_in(x, near ? a * fit : far);
}

// The polynomial is the same kind of fit, of atan(x) / x in x^2 up to 1.
INGOT_FUNCTION float arc_tangent(float x) {
  float a = magnitude_of(x);
  float inverse = 1.0f / (a < 1e30f ? a : 1e30f);
  float t = a > 1.0f ? inverse : a;
  float z = t * t;
  float fit = multiply_add(z, 2.83406419e-3f, -0.0160050299f);
  fit = multiply_add(fit, z, 0.0425876081f);
  fit = multiply_add(fit, z, -0.0749544501f);
  fit = multiply_add(fit, z, 0.106367543f);
  fit = multiply_add(fit, z, -0.142025709f);
  fit = multiply_add(fit, z, 0.199924842f);
  fit = multiply_add(fit, z, -0.333330661f);
  fit = multiply_add(fit, z, 1.0f) * t;
  return odd_in(x, a > 1.0f ? 1.57079633f - fit : fit);
}

INGOT_FUNCTION uint high_product(uint a, uint b) {
  uint middle = (a >> 16) * (b & 0xffffu) + (((a & 0xffffu) * (b & 0xffffu)) >> 16);
  return (a >> 16) * (b >> 16) + (middle >> 16) + (((a & 0xffffu) * (b >> 16) + (middle & 0xffffu)) >> 16);
}

// Returns the binary digits of 1 / (2 pi), 32 at a time. Word 0 is zeros.
INGOT_FUNCTION uint word_of_turn(uint index) {
  uint early = index < 2u ? index * 0x28be60dbu : (index == 2u ? 0x9391054au : 0x7f09d5f4u);
  uint late = index < 6u ? (index == 4u ? 0x7d4d3770u : 0x36d8a566u) : (index == 6u ? 0x4f10e410u : 0x7f9458eau);
  return index < 4u ? early : late;
}

INGOT_FUNCTION uint bits_of_turn(uint first) {
  return (word_of_turn(first / 32u) << (first % 32u)) | ((word_of_turn(first / 32u + 1u) >> 1) >> (31u - first % 32u));
}

// Returns sin(r + quadrant * pi / 2) for |r| up to pi / 4.
INGOT_FUNCTION float sine_in_quadrant(float r, uint quadrant) {
  bool even = (quadrant & 1u) == 0u;
  float z = r * r;
  float series = multiply_add(z, even ? 0.0f : -1.0f / 3628800.0f, even ? 1.0f / 362880.0f : 1.0f / 40320.0f);
  series = multiply_add(series, z, even ? -1.0f / 5040.0f : -1.0f / 720.0f);
  series = multiply_add(series, z, even ? 1.0f / 120.0f : 1.0f / 24.0f);
  series = multiply_add(series, z, even ? -1.0f / 6.0f : -0.5f);
  series = multiply_add(series, z, 1.0f) * (even ? r : 1.0f);
  return as_float(as_uint(series) ^ ((quadrant & 2u) << 30));
}

// Returns sin(|x| + quarters * pi / 2). The argument is reduced in 64-bit fixed point, so the result is as accurate at
// 1e30 as at 1.
INGOT_FUNCTION float sine_after(float x, uint quarters) {
  uint bits = as_uint(x) & 0x7fffffffu;
  bool small = bits < 0x3f400000u;
  uint m = (bits & 0x7fffffu) | 0x800000u;
  uint first = small ? 8u : (bits >> 23) - 118u;
  uint middle = bits_of_turn(first + 32u);
  uint low = m * middle + high_product(m, bits_of_turn(first + 64u));
  uint high = m * bits_of_turn(first) + high_product(m, middle) + (low < m * middle ? 1u : 0u) + (low >> 31);
  uint quadrant = (high + 0x20000000u) >> 30;
  float rest = multiply_add(float(int(low)), 2.32830644e-10f, float(int(high - (quadrant << 30)))) * 1.46291808e-9f;
  float r = small ? as_float(bits) : rest;
  quadrant = (small ? 0u : quadrant) + quarters;
  return as_float(bits < kInfinityBits ? as_uint(sine_in_quadrant(r, quadrant)) : kNanBits);
}

INGOT_FUNCTION uint smaller_keeping_nan(uint a, uint b) {
  return is_nan(a) || (!is_nan(b) && as_float(a) < as_float(b)) ? a : b;
}

INGOT_FUNCTION uint larger_keeping_nan(uint a, uint b) {
  return is_nan(a) || (!is_nan(b) && as_float(a) > as_float(b)) ? a : b;
}

// Maps floats to unsigned integers that sort in the same order, with NaN above them all.
INGOT_FUNCTION uint to_ordered(uint bits) {
  return is_nan(bits) ? ~0u : ((bits >> 31) != 0u ? ~bits : bits | 0x80000000u);
}
INGOT_FUNCTION uint from_ordered(uint ordered) { return (ordered >> 31) != 0u ? ordered & 0x7fffffffu : ~ordered; }

// This is to_ordered(), except that the two zeros are equal.
INGOT_FUNCTION uint sort_key(uint bits) { return to_ordered(bits == 0x80000000u ? 0u : bits); }

// Returns whether the intersection of two boxes is more than `share` of their union. Each box is a low corner and a
// high one.
INGOT_FUNCTION bool boxes_overlap(float a0, float a1, float a2, float a3, float b0, float b1, float b2, float b3,
                                  float share) {
  float height = (a2 < b2 ? a2 : b2) - (a0 > b0 ? a0 : b0);
  float width = (a3 < b3 ? a3 : b3) - (a1 > b1 ? a1 : b1);
  INGOT_EXACT float either = (a2 - a0) * (a3 - a1) + (b2 - b0) * (b3 - b1) - height * width;
  return height > 0.0f && width > 0.0f && height * width / either > share;
}

// Returns the int8 scale for a block. Callers find the largest magnitude by comparing bits, so that NaN and infinity
// reach the scale.
INGOT_FUNCTION float scale_for(uint largest_bits) { return as_float(largest_bits) * (1.0f / 127.0f); }

// Clamps to a static limit, and keeps NaN.
INGOT_FUNCTION float within_limit(float x, uint limit_bits) {
  return is_nan(as_uint(x)) || (as_uint(x) & 0x7fffffffu) <= limit_bits ? x : odd_in(x, as_float(limit_bits));
}

// Returns the factor that turns values into codes within ±127. It is 0 for a block so close to zero that the factor
// would overflow.
INGOT_FUNCTION float code_factor_for(uint largest_bits) {
  return largest_bits > 0x04000000u && largest_bits < kInfinityBits ? 127.0f / as_float(largest_bits) : 0.0f;
}

// Returns the byte of nearest(result * factor) + zero_point, saturated. Near 1.5 * 2^23 floats are whole numbers, and
// the low byte of that number is 0.
INGOT_FUNCTION uint code_of(uint result, float factor, float zero_point) {
  INGOT_EXACT float lifted = multiply_add(as_float(result), factor, 12582912.0f);
  INGOT_EXACT float moved = lifted + zero_point;
  int bits = int(as_uint(moved));
  bits = bits < 0x4b3fff80 ? 0x4b3fff80 : (bits > 0x4b40007f ? 0x4b40007f : bits);
  return is_nan(as_uint(moved)) ? 0u : uint(bits) & 0xffu;
}
