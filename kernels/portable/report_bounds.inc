// What a kernel with the parameter `bounds` does about a bad index or offset.

INGOT_FUNCTION void report_by_bounds() {
  if (p.bounds == kBoundsError) report_bad_index();
  if (p.bounds == kBoundsWarn) report_repair();
}
