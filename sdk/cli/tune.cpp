// ingot tune: runs a model at the sizes that it will meet, with an executor that times its kernels' variants.
#include <algorithm>

#include "model_format/model_file.hpp"
#include "sdk/cli/array_run.hpp"
#include "sdk/cli/output.hpp"
#include "sdk/text/sequence.hpp"

namespace ingot::cli {
namespace {

struct TuneOptions {
  std::string file;
  std::vector<std::string> inputs;
  DeviceChoice device;
};

// One prompt for each band of lengths. The shortest stand for sequences that decode together.
Status run_decoder(const sdk::Model& model, const sdk::Device& device, const ingot_executor_options& options) {
  INGOT_ASSIGN(const auto context, checked(model.dimension("context")));
  const int64_t room = std::clamp<int64_t>(2048, context.min, context.max);
  INGOT_ASSIGN(const auto executor, checked(sdk::Executor::create(model, device, {{"context", room}}, options)));
  INGOT_ASSIGN(const int64_t at_once, checked(executor.bound("tokens")));
  const int64_t longest = std::min(room, at_once);
  INGOT_ASSIGN(auto sequence, text::Sequence::create(executor.get()));
  for (int64_t length = 1;; length = std::min(length < 4 ? length + 1 : 2 * length, longest)) {
    INGOT_TRY(sequence.rewind(0));
    INGOT_TRY(sequence.append(std::vector<int32_t>(length)));
    INGOT_TRY(sequence.step());
    if (length == longest) return {};
  }
}

Status run_on_zeros(const sdk::Model& model, const std::string& file, const sdk::Device& device,
                    const ingot_executor_options& options) {
  INGOT_ASSIGN(const auto described, format::ModelFile::open(file));  // for the names of the inputs' axes
  const format::Schedule& schedule = described->schedule();
  INGOT_ASSIGN(auto executor, checked(sdk::Executor::create(model, device, {}, options)));
  for (const format::TensorId id : schedule.program.inputs) {
    const format::Tensor& input = schedule.tensors[id];
    ingot_tensor tensor{sizeof tensor, input.name.c_str(), static_cast<ingot_type>(input.type)};
    for (const SizeId axis : input.shape) {
      const Size& size = schedule.sizes[axis];
      int64_t& extent = tensor.shape[tensor.rank++] = size.a;
      if (size.op == SizeOp::dimension) {
        INGOT_ASSIGN(extent, checked(executor.bound(schedule.dimensions[size.a].name.c_str())));
      }
    }
    INGOT_ASSIGN(const int64_t bytes,
                 tensor_bytes(input.type, Layout::row_major, std::span(tensor.shape, tensor.rank)));
    const std::vector<std::byte> zeros(bytes);
    tensor.data = zeros.data();
    INGOT_TRY(checked(executor.set_input(tensor)));
  }
  return checked(executor.run()).at("with no --input, it ran on zeros of the default sizes");
}

Status tune(const TuneOptions& options) {
  if (device_cache_folder().empty())
    return error(Code::invalid_argument, "there is nowhere to keep the result. Set XDG_CACHE_HOME or HOME.");
  INGOT_ASSIGN(const auto model, checked(sdk::Model::open(options.file)));
  INGOT_ASSIGN(const auto device, options.device.open());
  auto tuning = sdk::defaults<ingot_executor_options>();
  tuning.tune = 1;
  if (!options.inputs.empty()) {
    INGOT_ASSIGN(const ArrayRun arrays, prepare_run(options.file, options.inputs, device, tuning));
    INGOT_TRY(arrays.run());
  } else {
    INGOT_TRY(is_decoder(model) ? run_decoder(model, device, tuning)
                                : run_on_zeros(model, options.file, device, tuning));
  }
  return print(concat("Tuned for ", describe(device), ". Programs whose cache_directory is ", device_cache_folder(),
                      " use the result.\n"));
}

}  // namespace

Command tune_command() {
  const auto options = std::make_shared<TuneOptions>();
  Command command{
      "tune",
      "Time the variants of a model's kernels on a device, and keep the fastest",
      {{"FILE", &options->file, "The model", true},
       {"--input", &options->inputs, "NAME=X.npy, as for `run`: the sizes to tune for; default: the model's own"}},
      [options] { return tune(*options); }};
  options->device.add_to(command.options);
  return command;
}

}  // namespace ingot::cli
