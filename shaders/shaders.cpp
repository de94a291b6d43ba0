#include "shaders/shaders.hpp"

#include <algorithm>
#include <span>

#include "kernels/dispatch/calls.hpp"
#include "model_format/container.hpp"
#include "sdk/base/zstd.hpp"

namespace ingot::shaders {
namespace {

using kernels::dispatch::Kernel;

constexpr size_t kHeaderWords = 5;

struct WordRange {
  ptrdiff_t begin, end;
};

struct Build {
  Kernel kernel;
  bool subgroup_arithmetic, integer_dot, halves, matrices;
  std::span<const uint8_t> packed;  // This is all of the kernel's builds, compressed by Zstandard.
  size_t words;
  WordRange own;
};

// Takes the last calls out of the first function, which is main(). They return nothing.
void drop_last_calls(std::vector<uint32_t>& spirv, size_t count) {
  constexpr uint32_t kFunctionEnd = 56, kFunctionCall = 57;
  std::vector<size_t> calls;
  for (size_t at = kHeaderWords; (spirv[at] & 0xffff) != kFunctionEnd; at += spirv[at] >> 16) {
    if ((spirv[at] & 0xffff) == kFunctionCall) calls.push_back(at);
  }
  for (; count > 0; --count, calls.pop_back()) {
    const auto call = spirv.begin() + static_cast<ptrdiff_t>(calls.back());
    spirv.erase(call, call + (*call >> 16));
  }
}

uint32_t arithmetic_of(const kernels::dispatch::Dispatch& dispatch) {
  using namespace kernels::dispatch;
  return dispatch.kernel == Kernel::matmul ? variant_of<MatmulCall>(dispatch).arithmetic : kInIntegers;
}

// Defines kBuilds, with each kernel's baseline before the variants above it.
#include <shaders/builds.inc>

}  // namespace

uint64_t checksum() {
  format::Checksum all;
  for (const Build& build : kBuilds) all.add(std::as_bytes(build.packed));
  return all.value();
}

bool has_matrices() { return std::ranges::any_of(kBuilds, &Build::matrices); }

Result<std::vector<uint32_t>> spirv_for(const kernels::dispatch::Dispatch& dispatch,
                                        const kernels::dispatch::Limits& limits) {
  using namespace kernels::dispatch;
  const uint32_t arithmetic = arithmetic_of(dispatch);
  const Build* best = nullptr;
  for (const Build& build : kBuilds) {
    const bool allowed =
        (!build.subgroup_arithmetic || limits.subgroup_arithmetic) && (!build.integer_dot || limits.integer_dot);
    const bool wanted = build.halves == (arithmetic == kInHalves) && build.matrices == uses_matrices(dispatch);
    if (build.kernel == dispatch.kernel && allowed && wanted) best = &build;
  }
  if (best == nullptr) return error(Code::internal, "this build has no shader for ", info_of(dispatch.kernel).name);
  std::vector<uint32_t> all(best->words);
  INGOT_TRY(unpack_zstd(std::as_bytes(best->packed), std::as_writable_bytes(std::span(all))).status());
  std::vector<uint32_t> spirv(all.begin() + best->own.begin, all.begin() + best->own.end);
  if (dispatch.kernel == Kernel::fused)
    drop_last_calls(spirv, kMaxPhases - variant_of<FusedCall>(dispatch).phase_count);
  return spirv;
}

bool uses_matrices(const kernels::dispatch::Dispatch& dispatch) {
  const auto is_plain = [&](const Build& build) { return build.kernel == dispatch.kernel && !build.matrices; };
  return arithmetic_of(dispatch) >= kernels::dispatch::kInMatrices || std::ranges::none_of(kBuilds, is_plain);
}

}  // namespace ingot::shaders
