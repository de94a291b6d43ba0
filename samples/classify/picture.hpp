// Reads a picture, and brings it to the size that a model takes.
#pragma once

#include <string>
#include <vector>

struct Picture {
  int width, height, channels;
  std::vector<float> values;  // [height, width, channels], from 0 to 1
};

// `channels` is 1 for grey or 3 for RGB. Transparency and EXIF orientation are ignored. Throws std::runtime_error.
Picture read_picture(const std::string& path, int channels);

// Takes the largest middle part that has the wanted proportions, shrinks that part's sides to `crop` of their length,
// and scales it to the wanted size.
Picture centre_crop(const Picture& picture, int width, int height, double crop);
