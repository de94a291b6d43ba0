// Pictures from image files.
#pragma once

#include <string>
#include <vector>

#include "model_format/status.hpp"

namespace ingot::io {

struct Picture {
  int64_t height = 0, width = 0;
  std::vector<float> values;  // [height][width][red, green, blue], from 0 to 255
};

// JPEG or PNG.
Result<Picture> read_picture(const std::string& path);

// The middle of a picture, with pixels that are `down` by `across` of its own. The filter is Pillow's bilinear one.
Picture scale_middle(const Picture& picture, int64_t height, int64_t width, double down, double across);

}  // namespace ingot::io
