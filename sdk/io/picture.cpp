#include "sdk/io/picture.hpp"

#include <algorithm>

#include "kernels/frame.hpp"
#include "sdk/base/mapped_file.hpp"
#include "sdk/io/vips.hpp"

namespace ingot::io {
namespace {

constexpr int64_t kMostPixels = int64_t{1} << 27;

// Recognizes BMP, by the zeros in its header that no text has, and binary Netpbm.
bool is_plain_bitmap(std::string_view bytes) {
  if (bytes.starts_with("BM")) return bytes.substr(0, 18).find('\0') != std::string_view::npos;
  return bytes.starts_with("P4\n") || bytes.starts_with("P5\n") || bytes.starts_with("P6\n") ||
         bytes.starts_with("P5 ") || bytes.starts_with("P6 ");
}

// Returns whether the bytes are a raster picture. libvips alone would accept too much: it renders documents and
// drawings, which may refer to other files, and it hands unknown data to ImageMagick, which claims any XML, PostScript,
// or text that begins with "BM".
bool has_picture(const Vips& vips, std::string_view bytes) {
  const char* loader = bytes.empty() ? nullptr : vips.foreign_find_load_buffer(bytes.data(), bytes.size());
  vips.error_clear();
  const std::string_view name = loader == nullptr ? "" : loader;
  // TIFF is refused, because libvips returns some files' YCbCr as if it were RGB, and doesn't say which.
  if (name.starts_with("VipsForeignLoadTiff")) return false;
  if (name.starts_with("VipsForeignLoadMagick")) return is_plain_bitmap(bytes);
  return !name.empty() && !name.starts_with("VipsForeignLoadPdf") && !name.starts_with("VipsForeignLoadSvg");
}

Status damaged(const Vips& vips, const std::string& path) {
  const std::string_view reasons = vips.error_buffer();
  return error(Code::invalid_argument, path, " is a picture that is damaged or cut short", reasons.empty() ? "" : ": ",
               reasons.substr(0, reasons.find('\n')));
}

// Converts CMYK with the plain formula of Pillow and OpenCV, since models are trained on their pixels. libvips would
// apply a printer's colour profile.
void convert_cmyk_in_place(uint8_t* pixels, size_t count) {
  uint8_t* rgb = pixels;
  for (const uint8_t* inks = pixels; inks < pixels + count; inks += 4) {
    const int white = 255 - inks[3];
    for (int channel = 0; channel < 3; ++channel)
      *rgb++ = static_cast<uint8_t>(((255 - inks[channel]) * white + 127) / 255);
  }
}

}  // namespace

Result<bool> is_picture(const std::string& path) {
  INGOT_ASSIGN(const auto file, MappedFile::open(path));
  INGOT_ASSIGN(const Vips* vips, Vips::load().at(path));
  return has_picture(*vips, file->text());
}

Result<Picture> read_picture(const std::string& path) {
  INGOT_ASSIGN(const auto file, MappedFile::open(path));
  INGOT_ASSIGN(const Vips* vips, Vips::load().at(path));
  if (!has_picture(*vips, file->text()))
    return error(Code::invalid_argument, path, " is not a picture in a format that Ingot reads, such as JPEG or PNG");
  using Owner = std::unique_ptr<void, void (*)(void*)>;
  Vips::Image* image = vips->image_new_from_buffer(file->text().data(), file->text().size(), "fail_on=error", nullptr);
  Owner owner(image, vips->g_object_unref);
  if (image == nullptr) return damaged(*vips, path);
  const int64_t width = vips->image_get_width(image), height = vips->image_get_height(image);
  if (width * height > kMostPixels) return error(Code::unsupported, path, " has over ", kMostPixels, " pixels");
  if (std::max(width, height) > kernels::kLongestFrameSide)
    return error(Code::unsupported, path, " has a side of over ", kernels::kLongestFrameSide, " pixels");

  // Replaces the current image with an operation's result. libvips keeps a reference to the input inside the result.
  const auto apply = [&](auto operation, auto... arguments) {
    if (operation(image, &image, arguments..., nullptr) != 0) return false;
    owner.reset(image);
    return true;
  };
  const bool is_cmyk =
      vips->image_get_interpretation(image) == Vips::kCmyk && vips->image_get_format(image) == Vips::kUchar;
  const bool is_planned = apply(vips->autorot) && (is_cmyk || apply(vips->colourspace, Vips::kSrgb)) &&
                          apply(vips->extract_band, 0, "n", is_cmyk ? 4 : 3) && apply(vips->cast_uchar);
  size_t size = 0;
  void* pixels = is_planned ? vips->image_write_to_memory(image, &size) : nullptr;
  if (pixels == nullptr) return damaged(*vips, path);
  if (is_cmyk) convert_cmyk_in_place(static_cast<uint8_t*>(pixels), size);
  return Picture{vips->image_get_height(image), vips->image_get_width(image),
                 std::shared_ptr<std::byte>(static_cast<std::byte*>(pixels), vips->g_free)};
}

}  // namespace ingot::io
