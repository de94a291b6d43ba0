// A tile of a product. Both operands pass through shared memory 16 depths at a time, and the next 16 are fetched while
// those are multiplied. A thread keeps 4 columns of 8 rows, or in the small tile of 2.
#include "kernels/portable/epilogue.inc"
#include "kernels/portable/patches.inc"

#define TILE_ROWS COMPILED(tile_rows)
#define TILE_COLUMNS INGOT_PRODUCT_COLUMNS(TILE_ROWS)
#define ACROSS (TILE_COLUMNS / 4u)  // threads
#define OWN_ROWS (TILE_ROWS * ACROSS / kGroupSize)
#define LEFT_QUADS (TILE_ROWS * 4u / kGroupSize)  // A thread fetches this many.
#define RIGHT_QUADS (kProductDepth * ACROSS / kGroupSize)

INGOT_FUNCTION bool has_strided_codes() { return VARIANT(weight_type) == 0u && (p.flags & kRightIsCodes) != 0u; }

// Loads depths k to k + 3 of one row. `reach` and `channel` are those of k.
INGOT_FUNCTION uvec4 left_quad(uint base, uvec4 origin, uint k, uvec4 reach, uint channel) {
  uvec4 quad = zero_quad();
  bool of_codes = (p.flags & kTakesCodes) != 0u;
  if ((p.flags & kIsAligned) != 0u && k + 4u <= p.depth) {
    uint pixel = pixel_at(origin, reach), at = (base + pixel * p.left_strides[2] + channel) / 4u;
    if (of_codes) {
      uint word = pixel != kOutside ? WORD(left, at) : 0u;
      INGOT_UNROLL
      for (uint i = 0u; i < 4u; ++i) quad[i] = as_uint(pixel != kOutside ? code_in(word, i) : p.outside_code);
    } else if (pixel != kOutside) {
      quad = QUAD(left, at);
    }
    return quad;
  }
  INGOT_ROLLED
  for (uint i = 0u; i < 4u; ++i) {
    uint pixel = k + i < p.depth ? pixel_at(origin, reach_of((k + i) / p.channels)) : kOutside;
    uint at = base + pixel * p.left_strides[2] + (k + i) % p.channels;
    uint word = pixel != kOutside ? WORD(left, of_codes ? at / 4u : at) : as_uint(p.outside_code);
    quad[0] = quad[1];
    quad[1] = quad[2];
    quad[2] = quad[3];
    quad[3] = of_codes && pixel != kOutside ? as_uint(code_in(word, at)) : word;
  }
  return quad;
}

// Loads and decodes the weights of four columns at depth k.
INGOT_FUNCTION uvec4 right_quad(uint base, uint column, uint k) {
  uint type = VARIANT(weight_type), end = p.first[3] + p.count[3];
  uvec4 quad = zero_quad();
  if (k >= p.depth || column >= end) return quad;
  if (type == 0u) {
    bool of_codes = has_strided_codes();
    if ((p.flags & kColumnsAreAligned) != 0u && column + 4u <= end) {
      quad =
          QUAD(right, (base + column + k * p.right_strides[3]) / 4u);  // were it returned at once, clang 22 would spill
      return quad;
    }
    INGOT_UNROLL
    for (uint i = 0u; i < 4u; ++i) {
      uint at = base + (column + i) * p.right_strides[2] + k * p.right_strides[3];
      if (column + i < end) quad[i] = WORD(right, of_codes ? at / 4u : at);
      if (of_codes) quad[i] = as_uint(code_in(quad[i], at) - p.right_zero);
    }
    return quad;
  }
  uint shift = type == kF32 ? 0u : (type == kI8 ? 2u : 1u);
  quad = QUAD(right, (base + (column / 16u * p.words + (k >> shift)) * 16u + column % 16u) / 4u);
  INGOT_UNROLL
  for (uint i = 0u; i < 4u; ++i) {
    quad[i] = as_uint(type == kI8 ? float(int(quad[i] << (24u - 8u * (k % 4u))) >> 24)
                                  : float_in_word(type, quad[i], k % 2u));
  }
  return quad;
}

INGOT_FUNCTION void run() {
  uint column_tiles = (p.count[3] + TILE_COLUMNS - 1u) / TILE_COLUMNS,
       row_tiles = (p.count[2] + TILE_ROWS - 1u) / TILE_ROWS;
  uint batch = group_index() / column_tiles / row_tiles;
  if (batch >= p.count[0] * p.count[1]) return;
  uint i = p.first[0] + batch / p.count[1], j = p.first[1] + batch % p.count[1];
  uint first_row = p.first[2] + group_index() / column_tiles % row_tiles * TILE_ROWS, end_row = p.first[2] + p.count[2];
  uint column = p.first[3] + group_index() % column_tiles * TILE_COLUMNS + THREAD % ACROSS * 4u;
  uint left_base = p.left_offset + i * p.left_strides[0] + j * p.left_strides[1];
  uint right_base = p.right_offset + i * p.right_strides[0] + j * p.right_strides[1];

  uvec4 origins[LEFT_QUADS], left[LEFT_QUADS], right[RIGHT_QUADS];
  INGOT_UNROLL
  for (uint n = 0u; n < LEFT_QUADS; ++n) {
    uint row = first_row + (n * kGroupSize + THREAD) / 4u;
    origins[n] = origin_of(row < end_row ? row : end_row - 1u);
  }
  float sums[OWN_ROWS][4];
  INGOT_UNROLL
  for (uint n = 0u; n < 4u * OWN_ROWS; ++n) sums[n / 4u][n % 4u] = 0.0f;

  INGOT_ROLLED
  for (uint next = 0u; next < p.depth + kProductDepth; next += kProductDepth) {
    uint k = next + THREAD % 4u * 4u, tap = k / p.channels;
    uvec4 reach = reach_of(tap);
    INGOT_UNROLL
    for (uint n = 0u; n < LEFT_QUADS; ++n)
      left[n] = next < p.depth ? left_quad(left_base, origins[n], k, reach, k - tap * p.channels) : zero_quad();
    INGOT_UNROLL
    for (uint n = 0u; n < RIGHT_QUADS; ++n)
      right[n] = right_quad(right_base, column, next + (n * kGroupSize + THREAD) / ACROSS);

    INGOT_ROLLED
    for (uint quad = 0u; quad < (next == 0u ? 0u : 4u); ++quad) {
      uvec4 w[4];
      INGOT_UNROLL
      for (uint d = 0u; d < 4u; ++d) w[d] = SHARED(TILE_ROWS * 4u + (4u * quad + d) * ACROSS + THREAD % ACROSS);
      INGOT_UNROLL
      for (uint r = 0u; r < OWN_ROWS; ++r) {
        uvec4 x = SHARED((r * kGroupSize + THREAD) / ACROSS * 4u + quad);
        INGOT_UNROLL
        for (uint n = 0u; n < 16u; ++n)
          sums[r][n % 4u] = multiply_add(as_float(x[n / 4u]), as_float(w[n / 4u][n % 4u]), sums[r][n % 4u]);
      }
    }
    if (has_strided_codes()) {
      INGOT_UNROLL
      for (uint n = 0u; n < 4u * LEFT_QUADS; ++n) left[n / 4u][n % 4u] = as_uint(as_float(left[n / 4u][n % 4u]) - p.outside_code);
    }
    sync_group();
    INGOT_UNROLL
    for (uint n = 0u; n < LEFT_QUADS; ++n) SHARED(n * kGroupSize + THREAD) = left[n];
    INGOT_UNROLL
    for (uint n = 0u; n < RIGHT_QUADS; ++n) SHARED(TILE_ROWS * 4u + n * kGroupSize + THREAD) = right[n];
    sync_group();
  }

  // This loop keeps the epilogue from being inlined for each sum. The sums shift through one register, because a
  // register can't be indexed by a variable.
  uint base = p.output_offset + i * p.output_strides[0] + j * p.output_strides[1], codes = 0u;
  INGOT_ROLLED
  for (uint row = first_row + THREAD / ACROSS; row < end_row && row < first_row + TILE_ROWS;
       row += kGroupSize / ACROSS) {
    INGOT_ROLLED
    for (uint at = column; at < column + 4u && at < p.first[3] + p.count[3]; ++at) {
      float scale = VARIANT(weight_type) == kI8 ? as_float(WORD(scales, j * p.panels * 16u + at)) : p.scale;
      uint channel = has_strided_codes() ? 0u : j * p.columns + at;
      codes = finish(sums[0][0] * scale + bias_of(channel), 0.0f, base + row * p.output_strides[2] + at, channel, true,
                     codes);
      INGOT_UNROLL
      for (uint n = 0u; n < 3u; ++n) sums[0][n] = sums[0][n + 1u];
    }
    INGOT_UNROLL
    for (uint n = 0u; n < 4u * (OWN_ROWS - 1u); ++n) sums[n / 4u][n % 4u] = sums[n / 4u + 1u][n % 4u];
  }
}

#undef ACROSS
#undef TILE_ROWS
#undef TILE_COLUMNS
#undef OWN_ROWS
#undef LEFT_QUADS
#undef RIGHT_QUADS
