#version 450
#extension GL_GOOGLE_include_directive : require
// Prepared rows times the weights. A thread keeps 4 rows by 8 channels in registers, and reads both operands 16 bytes
// at a time through the cache: on most boards, shared memory is that same memory, and staging would only add barriers.

#include "shaders/matmul_operands.glsl"

layout(constant_id = 2) const uint kStepWords = 8u;  // summed in int32 before scaling; within one block

layout(binding = 0, std430) readonly buffer Prepared { uvec4 prepared[]; };

uint row_starts[4], first_words[2], first_scales[2];
vec4 sums[4][2];

void multiply_floats() {
  for (uint quad = 0u; quad < p.prepared_words / 4u; ++quad) {
    mat4 w[2] = {float_weights(first_words[0], first_scales[0], quad), float_weights(first_words[1], first_scales[1], quad)};
    [[unroll]] for (uint r = 0u; r < 4u; ++r) {
      vec4 x = as_float(prepared[row_starts[r] + quad]);
      sums[r][0] += w[0] * x;
      sums[r][1] += w[1] * x;
    }
  }
}

void multiply_codes() {
  for (uint first = 0u; first < quads_in_row() / 4u; first += kStepWords / 4u) {
    ivec4 exact[4][2];
    ivec4 code_sums = ivec4(0);
    [[unroll]] for (uint r = 0u; r < 4u; ++r) exact[r][0] = exact[r][1] = ivec4(0);
    [[dont_unroll]] for (uint run = first; run < first + kStepWords / 4u; ++run) {
      uvec4 x[4];
      [[unroll]] for (uint r = 0u; r < 4u; ++r) x[r] = prepared[row_starts[r] + run];
      [[unroll]] for (uint r = 0u; r < 4u; ++r) code_sums[r] += sum_of_codes(x[r]);
      [[unroll]] for (uint i = 0u; i < 8u; ++i) {
        uvec4 w = code_weights(first_words[i / 4u], 4u * run + i % 4u);
        [[unroll]] for (uint r = 0u; r < 4u; ++r) exact[r][i / 4u] += dot_channels(w, x[r][i % 4u]);
      }
    }
    Group groups[2];
    [[unroll]] for (uint i = 0u; kGrouped && i < 2u; ++i) groups[i] = group_at(first_scales[i], 16u * first);
    [[unroll]] for (uint r = 0u; r < 4u; ++r) {
      float scale = as_float(prepared[row_starts[r] + quads_in_row() / 4u + first / 4u][first % 4u]);
      sums[r][0] += weighed(exact[r][0], code_sums[r], groups[0]) * scale;
      sums[r][1] += weighed(exact[r][1], code_sums[r], groups[1]) * scale;
    }
  }
}

void main() {
  // Neighbouring workgroups share their weights.
  uint row_tiles = (p.rows + kTileRows - 1u) / kTileRows;
  uint pair = group_index() / row_tiles * (kTilePanels / 2u) + THREAD / 4u % 2u, quarter = THREAD % 4u;
  uint first_row = group_index() % row_tiles * kTileRows + THREAD / 8u * 4u;
  if (first_row >= p.rows || 2u * pair >= p.panels) return;
  [[unroll]] for (uint i = 0u; i < 2u; ++i) {
    first_words[i] = first_word_of(2u * pair + i, quarter);
    first_scales[i] = first_scale_of(2u * pair + i, quarter);
  }
  [[unroll]] for (uint r = 0u; r < 4u; ++r) {
    row_starts[r] = min(first_row + r, p.rows - 1u) * (p.prepared_words / 4u);
    sums[r][0] = sums[r][1] = vec4(0);
  }
  if (kBlock == 0u) {
    multiply_floats();
  } else {
    multiply_codes();
  }
  // One copy of the epilogue. The rows move up past it, because a register can't be picked by a variable.
  [[dont_unroll]] for (uint row = first_row; row < min(first_row + 4u, p.rows); ++row) {
    [[dont_unroll]] for (uint i = 0u; i < 4u; ++i) finish(row, pair, 4u * quarter + i, sums[0][0][i], sums[0][1][i]);
    [[unroll]] for (uint r = 0u; r < 3u; ++r) sums[r] = sums[r + 1u];
  }
}
