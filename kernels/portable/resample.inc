// A thread takes one element of the output, and its neighbours the next channels.

INGOT_FUNCTION void run() {
  uint at = group_index() * kGroupSize + THREAD;
  if (at >= p.threads) return;
  uint outer = at / p.inner / p.points, entry = outer * p.table_stride + at / p.inner % p.points * p.taps;
  uint first = p.offsets[0] + outer * p.extent * p.inner + at % p.inner;
  float sum = 0.0f;
  for (uint tap = entry; tap < entry + p.taps; ++tap) {
    uint index = WORD(1, p.offsets[1] + tap);
    if (index < p.extent)
      sum = multiply_add(as_float(WORD(2, p.offsets[2] + tap)), as_float(WORD(0, first + index * p.inner)), sum);
  }
  WORD(3, p.offsets[3] + at) = as_uint(sum);
}
