// A conversion from end to end.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "sdk/converter/import/onnx/options.hpp"
#include "sdk/converter/quantize/precision.hpp"

namespace ingot::converter {

struct ConvertOptions {
  std::string source;  // a checkpoint folder, hf:OWNER/NAME, an ONNX file, or a tables manifest
  std::string output;
  Precision precision;
  bool fuse = true;
  std::optional<int64_t> max_context;
  OnnxOptions onnx;
  std::function<void(std::string_view activity, uint64_t done, uint64_t total)> progress;
  std::function<void(std::string_view)> warn;
};

enum class SourceKind : uint8_t { checkpoint, onnx, tables };
SourceKind kind_of(const std::string& source);

// On failure, a file already at the output is untouched, and no other is left.
Status convert(const ConvertOptions& options);

}  // namespace ingot::converter
