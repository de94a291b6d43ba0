// A thread takes a run of a row. It gives the run's total; or its running totals, after that of the runs before.

INGOT_FUNCTION void run() {
  uint at = group_index() * kGroupSize + THREAD;
  if (at >= p.threads) return;
  bool multiplies = VARIANT(0) != 0u, total_alone = VARIANT(1) != 0u;
  uint begin = at % p.slots * kScanRun, row = at / p.slots * p.extent;
  float total = !total_alone && begin > 0u ? as_float(WORD(1, p.offsets[1] + at - 1u)) : (multiplies ? 1.0f : 0.0f);
  for (uint i = begin; i < begin + kScanRun && i < p.extent; ++i) {
    float value = as_float(WORD(0, p.offsets[0] + row + i));
    total = multiplies ? total * value : total + value;
    if (!total_alone) WORD(2, p.offsets[2] + row + i) = as_uint(total);
  }
  if (total_alone) WORD(2, p.offsets[2] + at) = as_uint(total);
}
