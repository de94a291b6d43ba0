#include "tests/support/devices.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "kernels/cpu/kernel_set.hpp"
#include "sdk/backends/backends.hpp"
#include "sdk/backends/cpu/cpu_device.hpp"
#include "tests/support/emulated_avx512.hpp"
#ifdef INGOT_HAS_BOARDS
#include "sdk/boards/board.hpp"
#endif

namespace ingot::test {
namespace {

constexpr int64_t kShortBinding = int64_t{256} * 1024;

bool is_wanted(const std::string& name) {
  const char* wanted = std::getenv("INGOT_TEST_DEVICE");
  return wanted == nullptr || name.find(wanted) != std::string::npos;
}

void add_cpu(std::vector<TestDevice>& devices, const kernels::cpu::KernelSet& set, int threads, const char* note = "") {
  const std::string name = concat("cpu ", set.name, note, ", ", threads, threads == 1 ? " thread" : " threads");
  if (is_wanted(name)) devices.push_back({name, backends::open_cpu(set, threads)});
}

void lower_to_board([[maybe_unused]] const std::string& name, [[maybe_unused]] kernels::dispatch::Limits& limits) {
#ifdef INGOT_HAS_BOARDS
  const Result<boards::Board> board = boards::find_board(name);
  if (!board.ok() || !board->gpu) throw std::runtime_error(name + " has no GPU. " + board.status().message());
  board->gpu->lower(limits);
#else
  throw std::runtime_error("this build has no profiles of boards. They come with INGOT_CLI.");
#endif
}

// No more than a Raspberry Pi offers, and bindings so short that tiny tensors must be cut as real ones are. They
// also take the tiles that real ones do.
void lower_to_baseline(kernels::dispatch::Limits& limits) {
  limits.binding_bytes = kShortBinding;
  limits.submission_cost = 300'000'000;
  limits.busy_groups = 1;
  lower_to_board("raspberry-pi-4", limits);
}

// The loader and the driver pass over settings that they can't honour, and a test would then prove less than it says.
void check_settings_took_effect(const backends::Device& device) {
  const char* size = std::getenv("INGOT_TEST_SUBGROUP_SIZE");
  if (size != nullptr && !device.info().name.ends_with(concat("subgroups of ", size))) {
    throw std::runtime_error(concat(device.info().name, " doesn't have subgroups of ", size));
  }
  const backends::FastPaths paths = device.fast_paths();
  const bool has_matrices = paths.has(backends::FastPath::int8_matrices) && paths.has(backends::FastPath::f16_matrices);
  if (std::getenv("INGOT_TEST_MATRICES") != nullptr && !has_matrices) {
    throw std::runtime_error(concat(device.info().name, " doesn't use cooperative matrices"));
  }
  if (std::getenv("VK_INSTANCE_LAYERS") != nullptr &&
      ::dlopen("libVkLayer_khronos_validation.so", RTLD_LAZY | RTLD_NOLOAD) == nullptr) {
    throw std::runtime_error("the validation layer is not loaded. Run toolchains/setup.sh test.");
  }
}

// A suite would pass without a fast path that the check at opening had turned off, and hide our own fault in it.
constexpr ingot_log kNoFaultyPaths = {
    [](ingot_log_level level, const char* message, void* /*user*/) {
      if (level == INGOT_LOG_WARNING && std::strstr(message, "failed the check") != nullptr)
        throw std::runtime_error(message);
    },
    nullptr};

// With `baseline`, it also copies its weights, and makes no graphs.
void add_gpu(std::vector<TestDevice>& devices, const std::string& backend, bool baseline, bool halves = false) {
  const std::string name = backend + (baseline ? ", baseline with short bindings" : halves ? ", in f16" : ", as it is");
  if (!is_wanted(name)) return;
  const auto lower = [&](kernels::dispatch::Limits& limits) {
    if (const char* board = std::getenv("INGOT_TEST_BOARD")) lower_to_board(board, limits);
    if (baseline) lower_to_baseline(limits);
  };
  const auto device = backends::open_device(backend, {.no_graphs = baseline,
                                                      .copy_weights = baseline,
                                                      .f16_arithmetic = halves,
                                                      .log = {kNoFaultyPaths},
                                                      .lower_limits = lower});
  if (!device.ok()) throw std::runtime_error(device.status().message() + " Run toolchains/setup.sh test.");
  if (halves && !(*device)->rounds_codes() && !(*device)->rounds_floats())
    throw std::runtime_error("it has no f16 arithmetic");
  if (backend == "vulkan") check_settings_took_effect(**device);
  devices.push_back({name, *device, baseline ? kShortBinding : INT64_MAX});
}

}  // namespace

std::vector<TestDevice> devices_under_test() {
  std::vector<TestDevice> devices;
  for (const kernels::cpu::KernelSet* set : kernels::cpu::usable_kernel_sets()) {
    for (const int threads : {1, 3}) add_cpu(devices, *set, threads);
  }
  if (const kernels::cpu::KernelSet* set = emulated_avx512()) add_cpu(devices, *set, 1, " emulated");
  for (const bool baseline : {false, true}) {
#ifdef INGOT_HAS_VULKAN
    add_gpu(devices, "vulkan", baseline);
#endif
    // These need a GPU or a stand-in driver, so they run only when they are asked for.
    for (const char* backend : {"cuda", "rocm"}) {
      if (std::getenv("INGOT_TEST_DEVICE") != nullptr) add_gpu(devices, backend, baseline);
    }
  }
  // These round more, which only the conformance cases allow for.
  if (devices.empty() && kernels::cpu::usable_half_tiles() != nullptr && is_wanted("cpu, in f16"))
    devices.push_back({"cpu, in f16", backends::open_cpu(*kernels::cpu::usable_kernel_sets().front(), 2, true)});
  for (const char* backend : {"vulkan", "cuda", "rocm"}) {
    if (devices.empty()) add_gpu(devices, backend, false, true);
  }
  if (devices.empty()) throw std::runtime_error("INGOT_TEST_DEVICE is part of no device's name");
  return devices;
}

}  // namespace ingot::test
