// Runs a convolution of codes whose groups are so narrow that each would fill only part of a panel. Neighbouring groups
// are joined into one, with zeros for the weights between them. Floats can't be, since zero times NaN would carry a NaN
// from one group into another. matmul.cpp calls it.
#include "kernels/cpu/families.hpp"

namespace ingot::kernels::cpu {
namespace {

// Returns how many groups become one.
int64_t groups_to_join(const MatMulStep& step) {
  if (!step.takes_codes || !step.batches || step.patches->channels % 4 != 0) return 1;
  int64_t count = std::max<int64_t>(kPanelRows / std::max<int64_t>(step.width, 1), 1);
  while (count > 1 && (step.batch_count() % count != 0 || count * step.depth > kWholeRow)) --count;
  return count;
}

MatMulStep joined_step(const MatMulStep& step, int64_t count) {
  MatMulStep joined = step;
  for (int64_t* size : {&joined.depth, &joined.width, &joined.patches->channels, &joined.batches->input.of_axis[1],
                        &joined.batches->output.of_axis[1]})
    *size *= count;
  joined.batches->counts[1] /= count;
  return joined;
}

}  // namespace

int64_t scratch_for_joining(const MatMulStep& step) {
  const int64_t count = groups_to_join(step);
  if (count == 1) return 0;
  return step.batch_count() / count * (joined_step(step, count).panels().bytes() + 4 * kPanelRows);
}

bool run_in_joined_groups(const MatMulStep& step, const Machine& machine) {
  const int64_t count = groups_to_join(step);
  if (count == 1) return false;
  MatMulStep joined = joined_step(step, count);
  const int64_t panel_bytes = joined.panels().bytes(), tap_words = step.patches->channels / 4;
  Buffer scratch;
  scratch.host = machine.scratch;
  joined.weights = {&scratch, 0, joined.batch_count() * panel_bytes};
  joined.scales = {&scratch, joined.weights.bytes, joined.batch_count() * 4 * kPanelRows};
  machine.share(joined.batch_count(), 1, panel_bytes / 16, [&](Range panels) {
    std::memset(machine.scratch + panels.begin * panel_bytes, 0, panels.size() * panel_bytes);
    for (int64_t group = panels.begin * count; group < panels.end * count; ++group) {
      const int64_t panel = group / count, member = group % count, width = step.width;
      std::copy_n(step.scales.as<float>() + group * kPanelRows, width,
                  joined.scales.as<float>() + panel * kPanelRows + member * width);
      const uint32_t* from = step.weights.as<uint32_t>() + group * step.panels().bytes() / 4;
      uint32_t* to =
          joined.weights.as<uint32_t>() + panel * panel_bytes / 4 + member * (tap_words * kPanelRows + width);
      for (int64_t tap = 0; tap < step.patches->geometry.taps(); ++tap, to += count * tap_words * kPanelRows) {
        for (int64_t word = 0; word < tap_words; ++word, from += kPanelRows)
          std::copy_n(from, width, to + word * kPanelRows);
      }
    }
  });
  run_in_tiles(joined, machine);
  return true;
}

}  // namespace ingot::kernels::cpu
