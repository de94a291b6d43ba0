#include "sdk/cli/options/device_choice.hpp"

#include <cstdlib>

#include "sdk/backends/backends.hpp"
#include "sdk/cli/output.hpp"
#include "sdk/cli/world.hpp"

namespace ingot::cli {
namespace {

// The user sees the runtime's warnings, such as of a GPU that "auto" passed over.
constexpr ingot_log kWarnings = {[](ingot_log_level level, const char* message, void* /*user*/) {
                                   if (level == INGOT_LOG_WARNING) note(message);
                                 },
                                 nullptr};

}  // namespace

std::string device_cache_folder() {
  const char *cache = std::getenv("XDG_CACHE_HOME"), *home = std::getenv("HOME");
  if (cache != nullptr && cache[0] == '/') return concat(cache, "/ingot/pipelines");
  return home != nullptr && home[0] == '/' ? concat(home, "/.cache/ingot/pipelines") : "";
}

void DeviceChoice::add_to(std::vector<Option>& options) {
  options.push_back({"--device", &device,
                     "auto, cpu, reference, vulkan[:N], cuda[:N] or rocm[:N]; see `ingot devices`. A sharded model "
                     "takes a list: cpu,cpu"});
  options.push_back(
      {"--timeout", &timeout, "Seconds that a rank waits for another, over MPI, NCCL or RCCL", false, 1, 86400});
  options.push_back({"--no-graphs", &no_graphs, "On CUDA and ROCm, launch kernels one by one"});
  options.push_back(
      {"--copy-weights", &copy_weights, "On a GPU, copy the weights even if it could read them in place"});
  options.push_back(
      {"--threads", &threads, "Threads on the CPU; default: its fast cores", false, 1, backends::kMaxThreads});
  options.push_back({"--f16-arithmetic", &f16_arithmetic,
                     "Let a GPU or an ARM CPU multiply in f16, which is faster, rounds, and ends at 65504"});
  options.push_back({"--no-verify", &no_verify, "Don't check the weights' checksums as the model opens"});
  options.push_back({"--instructions", &instructions, "Kernels for the CPU, such as avx2 or neon; default: its best"});
}

Result<sdk::Model> DeviceChoice::open_model(const std::string& path) const {
  auto options = sdk::defaults<ingot_model_options>();
  options.verify_weights = no_verify ? INGOT_DONT_VERIFY : 0;
  return checked(sdk::Model::open(path, options));
}

Result<sdk::Device> DeviceChoice::open() const {
  INGOT_ASSIGN(const ingot_communicator* world, join_world(static_cast<int32_t>(1000 * timeout)));
  return open(device, world);
}

Result<sdk::Device> DeviceChoice::open_alone() const { return open(device.substr(0, device.find(',')), nullptr); }

Result<sdk::Device> DeviceChoice::open(const std::string& id, const ingot_communicator* communicator) const {
  const std::string cache = device_cache_folder();
  auto options = sdk::defaults<ingot_device_options>();
  options.threads = static_cast<int32_t>(threads.value_or(0));
  options.instructions = instructions.c_str();
  options.cache_directory = cache.c_str();
  options.no_graphs = no_graphs ? 1 : 0;
  options.copy_weights = copy_weights ? 1 : 0;
  options.f16_arithmetic = f16_arithmetic ? 1 : 0;
  options.log = kWarnings;
  options.communicator = communicator;
  options.timeout_ms = static_cast<int32_t>(1000 * timeout);
  INGOT_ASSIGN(sdk::Device opened, checked(sdk::Device::open(id, options)));
  if (device == "auto") note("device: " + describe(opened));
  return opened;
}

Result<std::shared_ptr<backends::Device>> DeviceChoice::open_backend() const {
  const backends::DeviceOptions options{.threads = static_cast<int>(threads.value_or(0)),
                                        .instructions = instructions,
                                        .cache_directory = device_cache_folder(),
                                        .no_graphs = no_graphs,
                                        .copy_weights = copy_weights,
                                        .f16_arithmetic = f16_arithmetic,
                                        .log = {kWarnings}};
  INGOT_ASSIGN(auto opened, backends::open_device(device, options));
  if (device == "auto") note("device: " + describe(opened->info()));
  return opened;
}

std::string describe(const backends::DeviceInfo& device) { return concat(device.id, " (", device.name, ")"); }
std::string describe(const sdk::Device& device) {
  return describe(backends::DeviceInfo{device.info().id, device.info().name});
}

}  // namespace ingot::cli
