// The ways in which runs of elements move between a tensor and a tile of registers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::kernels::cpu {

enum class Move : uint8_t {
  bytes,        // This copies, and its points are bytes.
  repeat_word,  // This fills each run with its first word.
  even_words,   // This reads every second word, which is one half of each i64.
  reversed_words,
  widen_i8,
  widen_u8,
  widen_f16,
  narrow_to_bytes,
  narrow_to_f16,
  looked_up,  // Each byte picks a byte from the table.
  // The source has a line for each point, `from_pitch` apart, with a word for each run. A run may have any length.
  transposed_words,
};

struct Runs {
  const std::byte* from;
  std::byte* to;
  int64_t from_pitch, to_pitch;  // These are the distances between runs, in bytes.
  int64_t count;
  int64_t points;  // A run has at least a block of them.
  const int8_t* table = nullptr;
  int64_t ahead = 0;  // A transposition prefetches its source this many bytes further on.
};

}  // namespace ingot::kernels::cpu
