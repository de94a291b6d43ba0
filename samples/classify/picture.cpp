#include "picture.hpp"

#include <stb_image.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <stdexcept>

namespace {

// Scales the middle of each row to `count` pixels, each `step` of the old ones wide, and returns the rows as columns.
// The filter is a triangle that widens with the step, as Pillow's bilinear one does: every source pixel has a say.
Picture scale_rows_and_turn(const Picture& from, int count, double step) {
  const size_t channels = from.channels;
  Picture to{from.height, count, from.channels, std::vector<float>(channels * from.height * count)};
  const double radius = std::max(step, 1.0);
  for (int x = 0; x < count; ++x) {
    const double centre = from.width / 2.0 + (x + 0.5 - count / 2.0) * step - 0.5;
    const int first = std::max(0, static_cast<int>(std::ceil(centre - radius)));
    const int last = std::min(from.width - 1, static_cast<int>(std::floor(centre + radius)));
    const auto weight = [&](int source) { return 1 - std::abs(source - centre) / radius; };
    double total = 0;
    for (int source = first; source <= last; ++source) total += weight(source);
    for (size_t y = 0; y < static_cast<size_t>(from.height); ++y) {
      for (size_t channel = 0; channel < channels; ++channel) {
        double sum = 0;
        for (int source = first; source <= last; ++source) {
          sum += weight(source) * from.values[(y * from.width + source) * channels + channel];
        }
        to.values[(static_cast<size_t>(x) * to.width + y) * channels + channel] = static_cast<float>(sum / total);
      }
    }
  }
  return to;
}

}  // namespace

Picture read_picture(const std::string& path, int channels) {
  Picture picture{0, 0, channels, {}};
  const std::unique_ptr<stbi_uc, void (*)(void*)> bytes(
      stbi_load(path.c_str(), &picture.width, &picture.height, nullptr, channels), stbi_image_free);
  if (!bytes || picture.width < 1 || picture.height < 1) {
    const char* reason = stbi_failure_reason();
    throw std::runtime_error(path + " can't be read as a JPEG, PNG, BMP, GIF or PNM picture: " +
                             (reason != nullptr ? reason : "it is empty"));
  }
  picture.values.assign(bytes.get(), bytes.get() + static_cast<size_t>(picture.width) * picture.height * channels);
  for (float& value : picture.values) value /= 255;
  return picture;
}

Picture centre_crop(const Picture& picture, int width, int height, double crop) {
  const double step = crop * std::min(1.0 * picture.width / width, 1.0 * picture.height / height);
  return scale_rows_and_turn(scale_rows_and_turn(picture, width, step), height, step);
}
