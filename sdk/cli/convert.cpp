// ingot convert: casts a checkpoint, an ONNX model or embedding tables into a model file.
#include "sdk/converter/convert.hpp"

#include <memory>
#include <nlohmann/json.hpp>

#include "model_format/model_file.hpp"
#include "sdk/cli/command.hpp"
#include "sdk/cli/output.hpp"

namespace ingot::cli {
namespace {

struct ConvertArguments {
  converter::ConvertOptions options;
  std::optional<std::string> quant, pooling;
  std::vector<std::string> dimensions, frozen;  // as they were typed
  bool no_fuse = false, json = false;
};

// NAME=N or NAME=MIN:MAX. The name may hold any character.
Status add_dimension(converter::OnnxOptions& options, const std::string& text) {
  const size_t equals = text.rfind('='), colon = std::min(text.find(':', equals), text.size());
  const auto number = [&](size_t begin, size_t end, int64_t& value) {
    const auto [stop, problem] = std::from_chars(text.data() + begin, text.data() + end, value);
    return problem == std::errc() && stop == text.data() + end && value >= 0 && value <= INT32_MAX;
  };
  Interval range;
  if (equals == std::string::npos || equals == 0 || !number(equals + 1, colon, range.low) ||
      !number((colon == text.size() ? equals : colon) + 1, text.size(), range.high) || range.low > range.high)
    return error(Code::invalid_argument, "'", text, "' is not NAME=N or NAME=MIN:MAX, with sizes from 0 to ",
                 INT32_MAX);
  options.dimensions.emplace_back(text.substr(0, equals), range);
  return {};
}

Status add_frozen(converter::OnnxOptions& options, const std::string& text) {
  const size_t equals = text.find('=');
  if (equals == std::string::npos) return error(Code::invalid_argument, "'", text, "' is not NAME=FILE.npy");
  for (const auto& earlier : options.frozen) {
    if (earlier.first == text.substr(0, equals))
      return error(Code::invalid_argument, "'", earlier.first, "' is given twice");
  }
  options.frozen.emplace_back(text.substr(0, equals), text.substr(equals + 1));
  return {};
}

void note_dimensions(const format::Schedule& schedule) {
  for (const Dimension& dimension : schedule.dimensions) {
    if (!dimension.is_counted())
      note(concat("dimension '", dimension.name, "' may be from ", dimension.min, " to ", dimension.max));
  }
}

Status convert(const ConvertArguments& arguments) {
  ProgressBar bar;
  converter::ConvertOptions options = arguments.options;
  using converter::SourceKind;
  const SourceKind kind = converter::kind_of(options.source);
  if (kind == SourceKind::tables && arguments.quant)
    return error(Code::invalid_argument, "--quant is not for a tables manifest, which gives each table's type");
  const std::string quant = arguments.quant.value_or(kind == SourceKind::checkpoint ? "w8a8c8"
                                                     : kind == SourceKind::onnx     ? "as stored"
                                                                                    : "tables");
  options.precision.weights.reset();
  for (const converter::Preset& preset : converter::kPresets) {
    if (preset.name == quant) options.precision = preset.precision;
  }
  options.fuse = !arguments.no_fuse;
  if (arguments.pooling)
    options.onnx.pooling = arguments.pooling == "mean" ? converter::TokenPooling::mean : converter::TokenPooling::first;
  options.progress = [&](std::string_view activity, uint64_t done, uint64_t total) { bar.show(activity, done, total); };
  options.warn = [&](std::string_view warning) {
    bar.clear();
    note(concat("warning: ", warning));
  };
  INGOT_TRY(converter::convert(options));
  bar.clear();
  INGOT_ASSIGN(const auto file, format::ModelFile::open(options.output));
  if (kind != SourceKind::checkpoint) note_dimensions(file->schedule());
  note(concat("wrote ", options.output, " (", quant, options.onnx.tables ? ", with tables, " : ", ",
              human_bytes(file->file_bytes()), ")"));
  if (!arguments.json) return {};
  return print_json(
      {{"output", options.output}, {"file_bytes", file->file_bytes()}, {"weight_bytes", file->weight_bytes()}});
}

}  // namespace

Command convert_command() {
  const auto arguments = std::make_shared<ConvertArguments>();
  converter::OnnxOptions& onnx = arguments->options.onnx;
  Option quant{"--quant", &arguments->quant,
               "Bits of weights, activations and KV cache; default: w8a8c8 for a checkpoint, as stored for ONNX"};
  for (const converter::Preset& preset : converter::kPresets) quant.choices.emplace_back(preset.name);
  return {
      "convert",
      "Convert a checkpoint, an ONNX model or embedding tables into a model file",
      {{"SOURCE", &arguments->options.source,
        "An .onnx file, a Hugging Face checkpoint folder, hf:OWNER/NAME, or a .json manifest of tables", true},
       {"-o,--output", &arguments->options.output, "The model file to write", true},
       quant,
       {"--max-context", &arguments->options.max_context,
        "The longest context; default: the smaller of 4096 and the model's own", false, 1, 1 << 20},
       {.names = "--dim",
        .target = &arguments->dimensions,
        .help = "NAME=N pins a dimension, and NAME=MIN:MAX bounds it. NAME may be INPUT:AXIS",
        .parse = [&onnx](const std::string& text) { return add_dimension(onnx, text); }},
       {.names = "--freeze",
        .target = &arguments->frozen,
        .help = "NAME=X.npy turns an input into a constant",
        .parse = [&onnx](const std::string& text) { return add_frozen(onnx, text); }},
       {"--tables", &onnx.tables, "A manifest of the embedding tables in an ONNX model, to be looked up in one step"},
       {"--tokenizer", &onnx.tokenizer, "A folder with tokenizer.json, so that an ONNX text encoder takes text"},
       {.names = "--pooling",
        .target = &arguments->pooling,
        .help = "How the vectors of a text's tokens become one",
        .choices = {"mean", "cls"}},
       {"--normalize", &onnx.normalize, "Scale that vector to length 1"},
       {"--no-fuse", &arguments->no_fuse, "One step for each primitive"},
       {"--json", &arguments->json, "Print the file's sizes as JSON"}},
      [arguments] { return convert(*arguments); }};
}

}  // namespace ingot::cli
