#include "shaders/shaders.hpp"

#include <array>
#include <span>

namespace ingot::shaders {
namespace {

using kernels::dispatch::Kernel;

struct Build {
  Kernel kernel;
  bool subgroup_arithmetic, integer_dot;
  std::span<const uint8_t> spirv;
};

// Most words of SPIR-V are small, so they are stored in LEB128: 7 bits a byte, and the top bit set if more follow.
template <const auto& kWords>
consteval auto shortened() {
  constexpr size_t kBytes = [] {
    size_t bytes = 0;
    for (uint32_t word : kWords) {
      for (++bytes; word > 127; word >>= 7) ++bytes;
    }
    return bytes;
  }();
  std::array<uint8_t, kBytes> bytes{};
  uint8_t* next = bytes.data();
  for (uint32_t word : kWords) {
    for (; word > 127; word >>= 7) *next++ = static_cast<uint8_t>(word | 128);
    *next++ = static_cast<uint8_t>(word);
  }
  return bytes;
}

template <const auto& kWords>
constexpr auto kShortened = shortened<kWords>();

std::vector<uint32_t> words_of(std::span<const uint8_t> bytes) {
  std::vector<uint32_t> words;
  for (int shift = 0; const uint32_t byte : bytes) {
    if (shift == 0) words.push_back(0);
    words.back() |= (byte & 127) << shift;
    shift = byte > 127 ? shift + 7 : 0;
  }
  return words;
}

// Defines kBuilds, with each kernel's baseline before the variants above it.
#include <shaders/builds.inc>

}  // namespace

std::vector<uint32_t> spirv_for(Kernel kernel, const kernels::dispatch::Limits& limits) {
  std::span<const uint8_t> best;
  for (const Build& build : kBuilds) {
    const bool allowed =
        (!build.subgroup_arithmetic || limits.subgroup_arithmetic) && (!build.integer_dot || limits.integer_dot);
    if (build.kernel == kernel && allowed) best = build.spirv;
  }
  return words_of(best);
}

}  // namespace ingot::shaders
