#include "sdk/io/picture.hpp"

#include <stb_image.h>

#include <algorithm>
#include <cmath>

#include "model_format/mapped_file.hpp"

namespace ingot::io {
namespace {

constexpr int64_t kMostPixels = int64_t{1} << 27;

// Scales the middle axis of [outer][length][inner].
std::vector<float> scale_axis(const std::vector<float>& from, int64_t length, int64_t inner, int64_t count,
                              double step) {
  const int64_t outer = std::ssize(from) / length / inner;
  const double reach = std::max(step, 1.0),
               start = (static_cast<double>(length) - static_cast<double>(count) * step) / 2;
  std::vector<float> to(outer * count * inner), weights;
  for (int64_t point = 0; point < count; ++point) {
    const double place =
        std::clamp(start + (static_cast<double>(point) + 0.5) * step - 0.5, -0.5, static_cast<double>(length) - 0.5);
    const int64_t first = std::max<int64_t>(std::llround(place - reach), 0),
                  end = std::min<int64_t>(std::llround(place + reach) + 1, length);
    float total = 0;
    weights.clear();
    for (int64_t i = first; i < end; ++i)
      total += weights.emplace_back(std::max(1 - std::fabs(static_cast<double>(i) - place) / reach, 0.0));
    for (int64_t line = 0; line < outer; ++line) {
      for (int64_t i = first; i < end; ++i) {
        for (int64_t k = 0; k < inner; ++k)
          to[(line * count + point) * inner + k] += weights[i - first] / total * from[(line * length + i) * inner + k];
      }
    }
  }
  return to;
}

}  // namespace

Result<Picture> read_picture(const std::string& path) {
  INGOT_ASSIGN(const auto file, MappedFile::open(path));
  const auto* bytes = reinterpret_cast<const stbi_uc*>(file->bytes().data());
  const int size = static_cast<int>(std::min<size_t>(file->bytes().size(), INT32_MAX));
  int width = 0, height = 0, channels = 0;
  // stb reads more formats, but doesn't notice when those are cut short.
  const bool known = file->text().starts_with("\xff\xd8") || file->text().starts_with("\x89PNG");
  const bool readable =
      known && stbi_info_from_memory(bytes, size, &width, &height, &channels) != 0 && width > 0 && height > 0;
  if (readable && int64_t{width} * height > kMostPixels)
    return error(Code::unsupported, path, " has over ", kMostPixels, " pixels");
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      readable ? stbi_load_from_memory(bytes, size, &width, &height, &channels, 3) : nullptr, stbi_image_free);
  if (!pixels) return error(Code::invalid_argument, path, " is not a whole JPEG or PNG picture");
  return Picture{height, width, {pixels.get(), pixels.get() + int64_t{3} * width * height}};
}

Picture scale_middle(const Picture& picture, int64_t height, int64_t width, double down, double across) {
  const std::vector<float> shorter = scale_axis(picture.values, picture.height, 3 * picture.width, height, down);
  return {height, width, scale_axis(shorter, picture.width, 3, width, across)};
}

}  // namespace ingot::io
