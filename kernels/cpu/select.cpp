#include <numeric>

#include "kernels/cpu/families.hpp"
#include "kernels/portable/portable.hpp"

namespace ingot::kernels::cpu {
namespace {

struct FloatKeys {
  const uint32_t* values;

  uint32_t operator[](int64_t i) const { return portable::sort_key(values[i]); }
};

struct IntegerKeys {
  const int32_t* words;
  bool wide;

  int64_t operator[](int64_t i) const { return wide ? reinterpret_cast<const int64_t*>(words)[i] : words[i]; }
};

// Whether one place in a row comes before another.
template <class Keys>
struct Ranking {
  Keys keys;

  bool operator()(int32_t a, int32_t b) const {
    const auto first = keys[a], second = keys[b];
    return first > second || (first == second && a < b);
  }
};

// The best so far are a heap, with the worst of them on top. Most values lose to that one.
template <class Keys>
void take_top(Keys keys, int64_t length, std::span<int32_t> best) {
  const Ranking<Keys> before{keys};
  std::iota(best.begin(), best.end(), 0);
  std::make_heap(best.begin(), best.end(), before);
  auto worst = keys[best[0]];
  for (auto place = static_cast<int32_t>(best.size()); place < length; ++place) {
    if (keys[place] <= worst) continue;
    std::pop_heap(best.begin(), best.end(), before);
    best.back() = place;
    std::push_heap(best.begin(), best.end(), before);
    worst = keys[best[0]];
  }
  std::sort_heap(best.begin(), best.end(), before);
}

// Each total waits for the one before, so several rows go side by side.
template <class Value, class Total, int kRows>
void scan_together(const ScanStep& step, int64_t row) {
  const int64_t length = step.length;
  const Value* values = step.input.as<Value>() + row * length;
  Value* results = step.output.as<Value>() + row * length;
  const bool multiply = step.multiply;
  Total totals[kRows];
  std::fill_n(totals, kRows, multiply ? 1 : 0);
  for (int64_t i = 0; i < length; ++i) {
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) {
      const Value value = values[r * length + i];
      totals[r] = multiply ? totals[r] * value : totals[r] + value;
    }
    INGOT_UNROLL
    for (int r = 0; r < kRows; ++r) results[r * length + i] = static_cast<Value>(totals[r]);
  }
}

void suppress(const SuppressStep& step, int64_t list, int32_t* candidates) {
  const float share = step.thresholds.as<float>()[0], threshold = step.thresholds.as<float>()[1];
  const float* scores = step.scores.as<float>() + list * step.box_count;
  const float* boxes = step.boxes.as<float>() + list / step.classes * step.box_count * 4;
  int32_t* end = candidates;
  for (int32_t box = 0; box < step.box_count; ++box) {
    if (scores[box] > threshold) *end++ = box;
  }
  // The best few candidates mostly fill the list, so each batch of them is sorted only when it is needed.
  const Ranking<FloatKeys> before{{reinterpret_cast<const uint32_t*>(scores)}};
  const int32_t* sorted = candidates;
  int32_t *first = step.output.as<int32_t>() + list * step.most, *taken = first;
  for (int32_t* box = candidates; box != end && taken != first + step.most; ++box) {
    if (box == sorted) {
      int32_t* const next = box + std::min(end - box, 2 * (step.most + (box - candidates)));
      std::nth_element(box, next - 1, end, before);
      std::sort(box, next, before);
      sorted = next;
    }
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

int64_t scratch_bytes(const TopKStep& /*step*/) { return 0; }

bool run(const TopKStep& step, const Machine& machine) {
  machine.share(step.k == 0 ? 0 : step.rows, 1, step.length, [&](Range rows) {
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const std::span best(step.output.as<int32_t>() + row * step.k, step.k);
      const bool wide = step.type == ElementType::i64;
      if (is_float(step.type)) {
        take_top(FloatKeys{step.input.as<uint32_t>() + row * step.length}, step.length, best);
      } else {
        take_top(IntegerKeys{step.input.as<int32_t>() + row * step.length * (wide ? 2 : 1), wide}, step.length, best);
      }
    }
  });
  return true;
}

int64_t scratch_bytes(const ScanStep& /*step*/) { return 0; }

bool run(const ScanStep& step, const Machine& machine) {
  machine.share(step.length == 0 ? 0 : step.rows, 1, step.length, [&](Range rows) {
    int64_t row = rows.begin;
    for (; step.type == ElementType::f32 && row + 4 <= rows.end; row += 4) scan_together<float, double, 4>(step, row);
    for (; row < rows.end; ++row) {
      if (step.type == ElementType::f32) scan_together<float, double, 1>(step, row);
      if (step.type == ElementType::i32) scan_together<uint32_t, uint32_t, 1>(step, row);
      if (step.type == ElementType::i64) scan_together<uint64_t, uint64_t, 1>(step, row);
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
