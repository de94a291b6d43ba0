// The three transforms of Winograd's F(2x2, 3x3), for cpu/winograd.cpp. Along one axis, the results of the filter g on
// the pixels d are m0 + m1 + m2 and m1 - m2 - m3, where
//
//   m0 = (d0 - d2) g0                     m2 = (d2 - d1) (g0 - g1 + g2) / 2
//   m1 = (d1 + d2) (g0 + g1 + g2) / 2     m3 = (d1 - d3) g2
//
// Each transform applies its part of that along both axes.

template <int kCount>
struct Line {
  Floats values[kCount];

  [[gnu::always_inline]] Floats& operator[](int i) { return values[i]; }
  [[gnu::always_inline]] const Floats& operator[](int i) const { return values[i]; }
};

[[gnu::always_inline]] inline Line<4> of_pixels(const Line<4>& d) {
  return {{d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]}};
}

[[gnu::always_inline]] inline Line<4> of_filter(const Line<3>& g) {
  const Floats ends = (g[0] + g[2]) * 0.5F;
  return {{g[0], multiply_add(g[1], splat(0.5F), ends), multiply_add(g[1], splat(-0.5F), ends), g[2]}};
}

[[gnu::always_inline]] inline Line<2> of_products(const Line<4>& m) { return {{m[0] + m[1] + m[2], m[1] - m[2] - m[3]}}; }

// Reads a square with read(y, x), transforms it along both axes, and gives it to write(y, x, value).
template <int kFrom, int kTo, Line<kTo> (*kTransform)(const Line<kFrom>&)>
[[gnu::always_inline]] inline void transform_square(auto read, auto write) {
  Line<kFrom> columns[kTo];
  INGOT_UNROLL
  for (int x = 0; x < kFrom; ++x) {
    Line<kFrom> column;
    INGOT_UNROLL
    for (int y = 0; y < kFrom; ++y) column[y] = read(y, x);
    const Line<kTo> transformed = kTransform(column);
    INGOT_UNROLL
    for (int y = 0; y < kTo; ++y) columns[y][x] = transformed[y];
  }
  INGOT_UNROLL
  for (int y = 0; y < kTo; ++y) {
    const Line<kTo> transformed = kTransform(columns[y]);
    INGOT_UNROLL
    for (int x = 0; x < kTo; ++x) write(y, x, transformed[x]);
  }
}

// There are at least kLanes channels. The last vector of them may overlap the one before it.
inline void transform_images(const SquareRun& given) {
  const SquareRun run = given;
  for (int64_t square = 0; square < run.count; ++square) {
    const float* pixels[4][4];
    INGOT_UNROLL
    for (int i = 0; i < kWinogradPositions; ++i) {
      const int64_t x = run.x + 2 * square + i % 4;
      const bool inside = run.lines[i / 4] != nullptr && static_cast<uint64_t>(x) < static_cast<uint64_t>(run.width);
      pixels[i / 4][i % 4] = inside ? run.lines[i / 4] + x * run.channels : run.zeros;
    }
    for (int64_t first = 0; first < run.channels; first += kLanes) {
      const int64_t channel = std::min(first, run.channels - kLanes);
      float* to = run.to + square * run.pitch + channel;
      transform_square<4, 4, of_pixels>([&](int y, int x) INGOT_INLINE { return load<Floats>(pixels[y][x] + channel); },
                                        [&](int, int, Floats value) INGOT_INLINE {
                                          store(to, value);
                                          to += run.position_step;
                                        });
    }
  }
}

inline void transform_filters(const float* panel, int64_t tap_step, int64_t channels, float* to, int64_t position_step) {
  for (int64_t at = 0; at < channels * kPanelRows; at += kLanes) {
    float* place = to + at;
    transform_square<3, 4, of_filter>(
        [&](int y, int x) INGOT_INLINE { return load<Floats>(panel + (3 * y + x) * tap_step + at); },
        [&](int, int, Floats value) INGOT_INLINE {
          store(place, value);
          place += position_step;
        });
  }
}

inline void transform_products(const float* products, int64_t position_step, int64_t count, int64_t width, float* to,
                               int64_t line_step) {
  for (int64_t square = 0; square < count; ++square, products += width, to += 2 * width) {
    for (int64_t at = 0; at < width; at += kLanes) {
      transform_square<4, 2, of_products>(
          [&](int y, int x) INGOT_INLINE { return load<Floats>(products + (4 * y + x) * position_step + at); },
          [&](int y, int x, Floats value) INGOT_INLINE { store(to + y * line_step + x * width + at, value); });
    }
  }
}
