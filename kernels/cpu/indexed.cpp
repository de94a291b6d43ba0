// Both families are bound by memory, so the compiler's vectors for any processor will do.
#include "kernels/cpu/families.hpp"
#include "kernels/portable/portable.hpp"

namespace ingot::kernels::cpu {
namespace {

using Quad = float __attribute__((vector_size(16)));

// Sums the taps of `kCount` adjacent channels, in registers.
template <int kCount>
[[gnu::always_inline]] inline void resample_channels(const ResampleStep& step, const uint32_t* indices,
                                                     const float* weights, const float* input, float* output) {
  using Part = std::conditional_t<kCount % 4 == 0, Quad, float>;
  constexpr int kParts = kCount % 4 == 0 ? kCount / 4 : kCount;
  Part sums[kParts];
  for (Part& sum : sums) sum = -Part{};  // Adding to this changes no number, not even a zero's sign.
  bool any = false;
  for (int64_t tap = 0; tap < step.taps; ++tap) {
    if (indices[tap] >= step.length) continue;
    any = true;
    const float* line = input + indices[tap] * step.inner;
    const float weight = weights[tap];
    for (int i = 0; i < kParts; ++i) {
      Part values;
      std::memcpy(&values, line + i * (kCount / kParts), sizeof values);
      sums[i] += weight * values;
    }
  }
  for (int i = 0; i < kParts; ++i) {
    const Part sum = any ? sums[i] : Part{};
    std::memcpy(output + i * (kCount / kParts), &sum, sizeof sum);
  }
}

void resample_point(const ResampleStep& step, int64_t outer, int64_t point) {
  const int64_t entry = outer * step.table_stride + point * step.taps, inner = step.inner;
  const uint32_t* indices = step.indices.as<uint32_t>() + entry;
  const float *weights = step.weights.as<float>() + entry,
              *input = step.input.as<float>() + outer * step.length * inner;
  float* output = step.output.as<float>() + (outer * step.points + point) * inner;
  int64_t at = 0;
  for (; at + 16 <= inner; at += 16) resample_channels<16>(step, indices, weights, input + at, output + at);
  for (; at + 4 <= inner; at += 4) resample_channels<4>(step, indices, weights, input + at, output + at);
  if (at + 3 == inner) return resample_channels<3>(step, indices, weights, input + at, output + at);
  for (; at < inner; ++at) resample_channels<1>(step, indices, weights, input + at, output + at);
}

void update_integers(const ScatterStep& step, uint32_t* to, const uint32_t* values) {
  const auto update = static_cast<uint32_t>(step.update);
  const bool wide = step.type == ElementType::i64;
  for (int64_t i = 0; i < step.sharing; i += wide ? 2 : 1) {
    const uint32_t low = to[i], high = wide ? to[i + 1] : portable::sign_word(low);
    const uint32_t other_high = wide ? values[i + 1] : portable::sign_word(values[i]);
    to[i] = portable::updated_integer(update, low, high, values[i], other_high, false);
    if (wide) to[i + 1] = portable::updated_integer(update, low, high, values[i], other_high, true);
  }
}

bool scatter_slice(const ScatterStep& step, int64_t outer) {
  bool in_range = true;
  for (int64_t row = outer * step.count; row < (outer + 1) * step.count; ++row) {
    for (int64_t column = 0; column < step.inner; column += step.sharing) {
      const int64_t from = row * step.inner + column, index = step.indices.as<uint32_t>()[from / step.sharing];
      in_range = in_range && index < step.length;
      if (index >= step.length) continue;
      uint32_t* to = step.output.as<uint32_t>() + (outer * step.length + index) * step.inner + column;
      const uint32_t* values = step.updates.as<uint32_t>() + from;
      if (step.update != Update::replace && !is_float(step.type)) {
        update_integers(step, to, values);
        continue;
      }
      for (int64_t i = 0; i < step.sharing; ++i)
        to[i] = step.update == Update::replace
                    ? values[i]
                    : portable::updated(static_cast<uint32_t>(step.update), to[i], values[i]);
    }
  }
  return in_range;
}

}  // namespace

int64_t scratch_bytes(const ResampleStep& /*step*/) { return 0; }

bool run(const ResampleStep& step, const Machine& machine) {
  if (step.output.bytes == 0) return true;
  machine.share(step.outer * step.points, 1, step.taps * (2 + step.inner / 8), [&](Range range) {
    for (int64_t at = range.begin, outer = at / step.points, point = at % step.points; at < range.end; ++at) {
      resample_point(step, outer, point);
      if (++point < step.points) continue;
      point = 0;
      ++outer;
    }
  });
  return true;
}

int64_t scratch_bytes(const ScatterStep& /*step*/) { return 0; }

bool run(const ScatterStep& step, const Machine& machine) {
  machine.share(ceil_div(step.input.bytes, 4096), 1, 400, [&](Range pages) {
    const int64_t first = pages.begin * 4096;
    std::copy_n(step.input.as<std::byte>() + first, std::min(pages.end * 4096, step.output.bytes) - first,
                step.output.as<std::byte>() + first);
  });
  std::atomic<bool> in_range = true;
  machine.share(step.updates.bytes == 0 ? 0 : step.outer, 1, step.count * step.inner, [&](Range range) {
    for (int64_t outer = range.begin; outer < range.end; ++outer) {
      if (!scatter_slice(step, outer)) in_range.store(false, std::memory_order_relaxed);
    }
  });
  return in_range;
}

}  // namespace ingot::kernels::cpu
