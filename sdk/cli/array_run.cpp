#include "sdk/cli/array_run.hpp"

#include <algorithm>
#include <cstring>

#include "model_format/model_file.hpp"
#include "sdk/cli/output.hpp"
#include "sdk/io/picture.hpp"
#include "sdk/text/sequence.hpp"

namespace ingot::cli {
namespace {

Result<ArrayRun> prepare_decoder(const sdk::Model& model, const Arrays& arrays, const sdk::Device& device,
                                 const ingot_executor_options& options) {
  constexpr int64_t kChunk = 128;
  INGOT_ASSIGN(const auto ids, token_ids(arrays));
  const int64_t length = std::ssize(ids), chunk = std::min(length, kChunk);
  INGOT_ASSIGN(const auto context, checked(model.dimension("context")));
  if (length > context.max) {
    return error(Code::out_of_range, "input 'input_ids' has ", length, " tokens, and the model's context is ",
                 context.max, ". Convert it with a larger --max-context.");
  }
  INGOT_ASSIGN(auto executor, checked(sdk::Executor::create(
                                  model, device, {{"context", length}, {"tokens", chunk}, {"rows", chunk}}, options)));
  INGOT_ASSIGN(auto created, text::Sequence::create(executor.get()));
  const auto sequence = std::make_shared<text::Sequence>(std::move(created));
  const auto logits = std::make_shared<std::vector<std::byte>>();
  const auto run = [=]() -> Status {
    const size_t row_bytes = sequence->vocabulary() * sizeof(float);
    INGOT_TRY(sequence->rewind(0));
    INGOT_TRY(sequence->append(ids).at("input 'input_ids'"));
    logits->resize(ids.size() * row_bytes);
    return sequence->step_rows([&](size_t position, size_t count, const float* rows) {
      std::memcpy(logits->data() + position * row_bytes, rows, count * row_bytes);
      return Status();
    });
  };
  const auto outputs = [=]() -> Result<Arrays> {
    Arrays taken;
    taken["logits"] = {ElementType::f32, {1, length, static_cast<int64_t>(sequence->vocabulary())}, std::move(*logits)};
    return taken;
  };
  return ArrayRun{std::make_shared<sdk::Executor>(std::move(executor)), run, outputs};
}

Result<Arrays> copy_outputs(sdk::Executor& executor, size_t program) {
  Arrays outputs;
  const ingot_model* model = ingot_executor_model(executor.get());
  for (size_t index = 0; const ingot_tensor* declared = ingot_model_program_output(model, program, index); ++index) {
    INGOT_ASSIGN(const ingot_tensor* tensor, checked(executor.output(declared->name)));
    io::Array& array = outputs[tensor->name] = {
        static_cast<ElementType>(tensor->type), {tensor->shape, tensor->shape + tensor->rank}, {}};
    INGOT_ASSIGN(const int64_t bytes, tensor_bytes(array.type, Layout::row_major, array.shape));
    array.data.assign(static_cast<const std::byte*>(tensor->data), static_cast<const std::byte*>(tensor->data) + bytes);
  }
  return outputs;
}

using Pictures = std::map<std::string, io::Picture>;

// A file that can't be opened, or whose name ends in .npy, doesn't count as a picture, so the array reader reports its
// errors.
bool may_be_picture(const std::string& path) {
  const Result<bool> is_array = io::is_npy(path);
  return is_array.ok() && !*is_array && !path.ends_with(".npy");
}

// Takes the NAME=PICTURE out of `inputs`.
Result<Pictures> take_pictures(std::vector<std::string>& inputs) {
  Pictures pictures;
  for (auto input = inputs.begin(); input != inputs.end();) {
    const size_t equals = input->find('=');
    if (equals == std::string::npos || !may_be_picture(input->substr(equals + 1))) {
      ++input;
      continue;
    }
    const std::string name = input->substr(0, equals);
    if (pictures.contains(name)) return error(Code::invalid_argument, "input '", name, "' is given twice");
    const std::string path = input->substr(equals + 1);
    INGOT_ASSIGN(const bool has_picture, io::is_picture(path));
    if (!has_picture)
      return error(Code::invalid_argument, path,
                   " is not a picture or a .npy file that Ingot reads. Save a picture as JPEG or PNG. Save each array "
                   "with numpy.save.");
    INGOT_ASSIGN(pictures[name], io::read_picture(path));
    input = inputs.erase(input);
  }
  return pictures;
}

Status set_pictures(sdk::Executor& executor, const Pictures& pictures) {
  for (const auto& [name, picture] : pictures) {
    ingot_frame frame{sizeof frame, name.c_str(), INGOT_RGB, static_cast<int32_t>(picture.width),
                      static_cast<int32_t>(picture.height)};
    frame.planes[0] = {.data = picture.pixels.get(), .bytes = static_cast<size_t>(picture.bytes())};
    INGOT_TRY(checked(executor.set_frame(frame)).status());
  }
  return {};
}

Result<ArrayRun> prepare_graph(const sdk::Model& model, const format::Schedule& schedule, size_t program,
                               Arrays& arrays, Pictures pictures, const sdk::Device& device,
                               const ingot_executor_options& options) {
  for (size_t index = 0; const ingot_tensor* input = model.frame_input(index); ++index) {  // for their bounds
    if (pictures.contains(input->name) &&
        !arrays.emplace(input->name, io::Array{{}, {input->shape, input->shape + 4}}).second)
      return error(Code::invalid_argument, "input '", input->name, "' is given twice");
  }
  std::vector<ingot_bound> bounds;
  for (const runtime::Bound& bound : fit_arrays(schedule, arrays))
    bounds.push_back(
        {schedule.dimensions[*runtime::find_dimension(schedule, bound.dimension)].name.c_str(), bound.max});
  INGOT_ASSIGN(auto created, checked(sdk::Executor::create(model, device, bounds, options)));
  const auto executor = std::make_shared<sdk::Executor>(std::move(created));
  INGOT_TRY(checked(executor->select_program(model.program(program))));
  for (const auto& [name, array] : arrays) {
    if (pictures.contains(name)) continue;
    ingot_tensor tensor{sizeof tensor,
                        name.c_str(),
                        static_cast<ingot_type>(array.type),
                        static_cast<int32_t>(array.shape.size()),
                        {},
                        array.data.data()};
    std::copy_n(array.shape.begin(), std::min(tensor.rank, INGOT_MAX_RANK), tensor.shape);
    INGOT_TRY(checked(executor->set_input(tensor)));
  }
  const auto run = [executor, pictures = std::move(pictures), warned = false]() mutable -> Status {
    INGOT_TRY(set_pictures(*executor, pictures));
    Status status = checked(executor->run());
    if (executor->warning() != nullptr && !std::exchange(warned, true))
      note(concat("warning: repaired ", executor->warning()));
    return status;
  };
  return ArrayRun{executor, run, [executor, program] { return copy_outputs(*executor, program); }};
}

}  // namespace

bool is_decoder(const sdk::Model& model) { return model.metadata("ingot.decoder").has_value(); }

Result<ArrayRun> prepare_run(const sdk::Model& model, const std::string& file, const std::vector<std::string>& inputs,
                             const sdk::Device& device, const ingot_executor_options& options,
                             const std::optional<std::string>& program) {
  std::vector<std::string> array_inputs = inputs;
  const bool takes_ids = is_decoder(model) && !program;
  INGOT_ASSIGN(Pictures pictures, takes_ids ? Pictures() : take_pictures(array_inputs));
  INGOT_ASSIGN(Arrays arrays, read_arrays(array_inputs));
  if (takes_ids) return prepare_decoder(model, arrays, device, options);
  // The description has the names of the inputs' axes.
  INGOT_ASSIGN(const auto described, format::ModelFile::open(file, format::kDescriptionOnly));
  INGOT_ASSIGN(const size_t index, described->find_program(program.value_or(model.program(0))));
  return prepare_graph(model, *described->programs()[index], index, arrays, std::move(pictures), device, options);
}

}  // namespace ingot::cli
