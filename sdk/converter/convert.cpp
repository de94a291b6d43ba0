#include "sdk/converter/convert.hpp"

#include <sys/stat.h>

#include "model_format/output_file.hpp"
#include "sdk/converter/compile.hpp"
#include "sdk/converter/import/import_checkpoint.hpp"
#include "sdk/converter/import/onnx/import_onnx.hpp"
#include "sdk/converter/import/tables/import_tables.hpp"
#include "sdk/converter/source/hub.hpp"

namespace ingot::converter {
namespace {

constexpr std::string_view kHubPrefix = "hf:";

Result<std::string> checkpoint_folder(const ConvertOptions& options) {
  const std::string& source = options.source;
  if (source.starts_with(kHubPrefix)) {
    return fetch_checkpoint(source.substr(kHubPrefix.size()), [&](const DownloadProgress& download) {
      options.progress(concat("downloading ", download.file), download.done, download.total);
    });
  }
  struct stat facts {};
  if (::stat(source.c_str(), &facts) != 0) {
    const Status status = system_error("open", source);
    return error(status.code(), status.message(),
                 ". Give an .onnx file, a checkpoint folder, or hf:OWNER/NAME for one on the hub.");
  }
  if (S_ISDIR(facts.st_mode)) return source;
  if (source.ends_with(".gguf")) {
    return error(Code::unsupported, source,
                 ": this format is not supported. Give an .onnx file, a checkpoint folder, or hf:OWNER/NAME.");
  }
  return error(Code::invalid_argument, source,
               " is a file. Give the folder that holds config.json and the safetensors files. An ONNX file's name must "
               "end in .onnx.");
}

Result<Imported> import_source(const ConvertOptions& options) {
  const OnnxOptions& given = options.onnx;
  const SourceKind kind = kind_of(options.source);
  if (kind != SourceKind::checkpoint && options.max_context) {
    return error(Code::invalid_argument, "--max-context is for checkpoints.",
                 kind == SourceKind::onnx ? " Bound an ONNX model's dimensions with --dim." : "");
  }
  if (kind == SourceKind::onnx) return onnx::import_onnx(options.source, given, options.warn);
  if (!given.dimensions.empty() || !given.frozen.empty() || given.tables || given.tokenizer ||
      given.pooling != TokenPooling::none || given.normalize)
    return error(Code::invalid_argument,
                 "--dim, --freeze, --tables, --tokenizer, --pooling and --normalize are for ONNX models, and ",
                 options.source, " is not an .onnx file");
  if (kind == SourceKind::tables) return import_tables(options.source, options.warn);
  INGOT_ASSIGN(const std::string folder, checkpoint_folder(options));
  return import_checkpoint(folder, options.max_context);
}

Status check_not_an_input(const std::string& output, const std::vector<std::string>& inputs) {
  struct stat target {
  }, input{};
  for (const std::string& path : inputs) {
    if (::stat(output.c_str(), &target) == 0 && ::stat(path.c_str(), &input) == 0 && input.st_dev == target.st_dev &&
        input.st_ino == target.st_ino) {
      return error(Code::invalid_argument, "the output ", output, " is the input ", path,
                   ". Give another name with -o.");
    }
  }
  return {};
}

}  // namespace

SourceKind kind_of(const std::string& source) {
  struct stat facts {};
  if (source.starts_with(kHubPrefix) || (::stat(source.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode)))
    return SourceKind::checkpoint;
  return source.ends_with(".onnx")   ? SourceKind::onnx
         : source.ends_with(".json") ? SourceKind::tables
                                     : SourceKind::checkpoint;
}

Status convert(const ConvertOptions& options) {
  INGOT_TRY(OutputFile::create(options.output).status());  // before a long download, not after it
  INGOT_ASSIGN(Imported imported, import_source(options));
  INGOT_TRY(check_not_an_input(options.output, imported.files_read));
  for (const std::string& warning : imported.warnings) options.warn(warning);

  imported.metadata.emplace_back("ingot.converter", INGOT_VERSION);
  // A local path would say more about the machine than about the model.
  if (options.source.starts_with(kHubPrefix)) imported.metadata.emplace_back("ingot.source", options.source);
  std::vector<format::Metadata> metadata;
  for (const auto& [key, value] : imported.metadata) metadata.push_back({key, std::as_bytes(std::span(value))});
  const auto progress = [&](uint64_t done, uint64_t total) { options.progress("writing", done, total); };
  return compile(std::move(imported.graph), options.output,
                 {options.precision, options.fuse ? Fusion::on : Fusion::off, std::move(metadata), progress});
}

}  // namespace ingot::converter
