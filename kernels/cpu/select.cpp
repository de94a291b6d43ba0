#include <numeric>

#include "kernels/cpu/families.hpp"
#include "kernels/portable/portable.hpp"

namespace ingot::kernels::cpu {
namespace {

// Whether one place in a row comes before another.
struct Ranking {
  const uint32_t* values;

  bool operator()(int32_t a, int32_t b) const {
    const uint32_t first = portable::sort_key(values[a]), second = portable::sort_key(values[b]);
    return first > second || (first == second && a < b);
  }
};

// The best so far are a heap, with the worst of them on top. Most values lose to that one.
void take_top(const uint32_t* values, int64_t length, std::span<int32_t> best) {
  const Ranking before{values};
  std::iota(best.begin(), best.end(), 0);
  std::make_heap(best.begin(), best.end(), before);
  uint32_t worst = portable::sort_key(values[best[0]]);
  for (auto place = static_cast<int32_t>(best.size()); place < length; ++place) {
    if (portable::sort_key(values[place]) <= worst) continue;
    std::pop_heap(best.begin(), best.end(), before);
    best.back() = place;
    std::push_heap(best.begin(), best.end(), before);
    worst = portable::sort_key(values[best[0]]);
  }
  std::sort_heap(best.begin(), best.end(), before);
}

void suppress(const SuppressStep& step, int64_t list, int32_t* candidates) {
  const float share = step.thresholds.as<float>()[0], threshold = step.thresholds.as<float>()[1];
  const float* scores = step.scores.as<float>() + list * step.box_count;
  const float* boxes = step.boxes.as<float>() + list / step.classes * step.box_count * 4;
  int32_t* end = candidates;
  for (int32_t box = 0; box < step.box_count; ++box) {
    if (scores[box] > threshold) *end++ = box;
  }
  std::sort(candidates, end, Ranking{reinterpret_cast<const uint32_t*>(scores)});
  int32_t *first = step.output.as<int32_t>() + list * step.most, *taken = first;
  for (const int32_t* box = candidates; box != end && taken != first + step.most; ++box) {
    const float* a = boxes + 4 * int64_t{*box};
    const auto hides = [&](int64_t other) {
      const float* b = boxes + 4 * other;
      return portable::boxes_overlap(a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3], share);
    };
    if (std::none_of(first, taken, hides)) *taken++ = *box;
  }
  std::fill(taken, first + step.most, -1);
}

}  // namespace

bool run(const TopKStep& step, const Machine& machine) {
  machine.share(step.k == 0 ? 0 : step.rows, 1, step.length, [&](Range rows) {
    for (int64_t row = rows.begin; row < rows.end; ++row)
      take_top(step.input.as<uint32_t>() + row * step.length, step.length,
               std::span(step.output.as<int32_t>() + row * step.k, step.k));
  });
  return true;
}

bool run(const ScanStep& step, const Machine& machine) {
  machine.share(step.length == 0 ? 0 : step.rows, 1, step.length, [&](Range rows) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const float* values = step.input.as<float>() + row * step.length;
      float* totals = step.output.as<float>() + row * step.length;
      double total = step.multiply ? 1 : 0;
      for (int64_t i = 0; i < step.length; ++i)
        totals[i] = static_cast<float>(total = step.multiply ? total * values[i] : total + values[i]);
    }
  });
  return true;
}

int64_t scratch_bytes(const SuppressStep& step) { return step.scores.bytes; }

bool run(const SuppressStep& step, const Machine& machine) {
  machine.share(step.most == 0 ? 0 : step.batch * step.classes, 1, step.box_count, [&](Range lists) {
    for (int64_t list = lists.begin; list < lists.end; ++list)
      suppress(step, list, reinterpret_cast<int32_t*>(machine.scratch) + lists.begin * step.box_count);
  });
  return true;
}

}  // namespace ingot::kernels::cpu
