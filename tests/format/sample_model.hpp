// A small model, and the means to tamper with its file.
#pragma once

#include "model_format/model_file.hpp"
#include "tests/support/scratch_folder.hpp"

namespace ingot::test {

class SampleModel {
 public:
  // A quantized decoder layer with every option, whose logits are also concatenated, mirrored and reduced.
  SampleModel();
  // Another model, from its file.
  explicit SampleModel(std::string contents);

  format::Header header() const;
  // Opens other bytes as a model. `reseal` first makes their checksum good.
  Result<std::shared_ptr<const format::ModelFile>> open(std::string other, bool reseal = false) const;

  ScratchFolder folder;
  std::string bytes;
  std::shared_ptr<const format::ModelFile> file;
};

}  // namespace ingot::test
