// Decodes image files with libvips, for calibration and `ingot run`. The format is detected from the content, not the
// name.
#pragma once

#include <memory>
#include <string>

#include "sdk/base/status.hpp"

namespace ingot::io {

struct Picture {
  int64_t height = 0, width = 0;
  std::shared_ptr<const std::byte> pixels;  // [height][width][red, green, blue]

  int64_t bytes() const { return height * width * 3; }
};

// Returns whether the file begins like a picture. It may still be damaged.
Result<bool> is_picture(const std::string& path);

// Returns the picture turned upright by its EXIF orientation, and without an alpha channel.
Result<Picture> read_picture(const std::string& path);

}  // namespace ingot::io
