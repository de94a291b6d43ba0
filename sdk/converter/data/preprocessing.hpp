// How a picture becomes a model's input. docs/quantization.md has the keys of its JSON file.
#pragma once

#include <array>

#include "sdk/converter/graph/graph.hpp"
#include "sdk/io/npy.hpp"
#include "sdk/io/picture.hpp"

namespace ingot::converter {

struct Preprocessing {
  enum class Resize : uint8_t { stretch, crop, letterbox };

  std::string input;
  ElementType type = ElementType::f32;
  int64_t height = 0, width = 0;
  bool channels_last = false, bgr = false;
  Resize resize = Resize::stretch;
  double crop = 1;  // the share of the largest fitting middle that is kept
  double pad = 0;   // from 0 to 255
  std::array<double, 3> mean = {0, 0, 0}, deviation = {1, 1, 1};  // of values from 0 to 1, in the input's order

  // What the file leaves out comes from the model's input.
  static Result<Preprocessing> read(const std::string& path, const Graph& graph);

  // With every key.
  std::string json() const;
  // A batch of one.
  io::Array apply(const io::Picture& picture) const;
};

}  // namespace ingot::converter
