// The calls to the register tiles of product.cpp, winograd.cpp and depthwise.cpp. Each instruction set implements them
// in the file of the same name under vector/.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::kernels::cpu {

struct Range {
  int64_t begin = 0, end = 0;

  int64_t size() const { return end - begin; }
};

// A strip is this many panels of weights, or fewer. A task multiplies some rows by one strip.
constexpr int kStripPanels = 4;
// Every tile height divides it, apart from that of the tile for the last rows, which is 2.
constexpr int64_t kRowGrain = 24;

// Equal pieces of an input, which become parts of consecutive rows in a workspace. Copying one may write up to 64 bytes
// past its end, so a row's pieces are gathered in their order.
struct Pieces {
  std::byte* to;
  int64_t to_pitch;
  const std::byte* from;  // If this is null, the pieces are padding: zeros, or `outside_code`.
  int64_t from_pitch;
  int64_t count, length;  // The length counts values.
  const std::byte* end;   // of the input, which is never read past
  int8_t outside_code;
};

// Lines of memory that the tiles prefetch as they work, `step` bytes for each word that they take. These are the
// weights that will be needed next: `bytes` of each of some panels.
struct Prefetch {
  const std::byte* panel = nullptr;
  int64_t panel_bytes = 0, panels = 0, bytes = 0, step = 0;
  int64_t done = 0;  // of this panel's bytes

  void advance(int64_t more) {
    if ((done += more) < bytes) return;
    done = 0;
    panel += panel_bytes;
    --panels;
  }
};

// Rows times a strip, over some words of the depth. A word is as many activations as fill four bytes.
struct TileRun {
  const std::byte* rows;
  int64_t row_pitch, row_count;  // An odd count is rounded up, by repeating the last row.
  const std::byte* weights;      // [panel][word][16]
  int64_t panel_bytes, panels, words;
  float* sums;  // These are int32 for codes.
  int64_t sums_pitch;
  // The sums begin as these, if they are set: as one row that all share, or with `continues` as their own.
  const float* start = nullptr;
  bool continues = false;
  int64_t word_bytes = 64;  // from one line of a panel to the next
};

struct TileKernels {
  int value_bytes;  // of an activation, in the form that the tiles take
  int step;         // The tiles take a multiple of this many activations.
  bool converts;    // The form differs from the input's, so even dense rows must be gathered.
  bool has_offset;  // A code stands for 128 less, so the sums must start as minus those of a row of zeros.
  int panels;       // The registers hold sums for this many.

  void (*gather)(const Pieces& pieces);
  // Copies some words of a panel of int8 or f32 weights, in the form that the tiles take. It is null if that is theirs.
  void (*stage_weights)(const std::byte* panel, int64_t words, std::byte* to);
  void (*multiply)(const TileRun& run, Prefetch& ahead);
};

// Winograd's F(2x2, 3x3) turns each 4 x 4 square of an image, and each filter, into 16 values. Each of the 16 positions
// is then a matrix product of its own, and the 16 products give 2 x 2 results.
constexpr int kWinogradPositions = 16;

// Squares side by side, two pixels apart. In all three calls, the positions lie `position_step` floats apart.
struct SquareRun {
  const float* lines[4];  // Each is null if it is padding.
  int64_t x, width;       // These are the first square's left pixel, and the pixels of a line.
  int64_t count, channels;
  const float* zeros;  // a pixel of padding
  float* to;           // [position][square][channel]
  int64_t pitch, position_step;
};

struct WinogradKernels {
  void (*transform_images)(const SquareRun& run);
  // Reads `channels` depths of each of a panel's 9 taps, which lie `tap_step` floats apart.
  void (*transform_filters)(const float* panel, int64_t tap_step, int64_t channels, float* to, int64_t position_step);
  // Turns [position][square][width] into two lines of 2 * count points, which lie `line_step` floats apart.
  void (*transform_products)(const float* products, int64_t position_step, int64_t count, int64_t width, float* to,
                             int64_t line_step);
};

// A rectangle of a depthwise convolution's points, for some of its channels. One panel of channels at a time, the
// input's lines are copied into a ring of as many lines as the window spans. A line there is slots of 16 floats, with
// the padding. It holds the pixels of each phase of the stride in turn, so that for any tap, neighbouring points read
// neighbouring slots.
//
// A convolution in small groups is a sum of `group` depthwise ones, each of whose results goes to another lane. The
// step then has weights for each in turn. Those of number n take channel c to channel c ^ n ^ (n / 2).
struct DepthwiseBox {
  static constexpr int64_t kMostTaps = 64, kMostStride = 8;  // along one axis
  static constexpr int64_t kMostPoints = 128, kSpareSlots = 8;

  int64_t image;
  Range lines, points, channels;
  int64_t group;  // This is a power of two, of at most a vector's lanes.
  int64_t phase_slots, line_slots, ring_lines;
  float* slots;  // It has room for the ring, and kSpareSlots more.
};

}  // namespace ingot::kernels::cpu
