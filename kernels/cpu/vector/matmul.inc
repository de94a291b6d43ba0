// Matmul: the prologue, the walk over tiles, and the epilogue.

inline void take_codes(const MatMulStep& step, const Activations& activations, int64_t row) {
  const int64_t padded = step.panels().padded_columns(), length = step.activation_block;
  auto* codes = reinterpret_cast<int8_t*>(activations.values) + row * padded;
  std::memcpy(codes, step.input.as<int8_t>() + row * step.depth, step.depth);
  std::memset(codes + step.depth, 0, padded - step.depth);
  for (int64_t first = 0, block = row * step.blocks(); first < padded; first += length, ++block) {
    int32_t sum = 0;
    for (int64_t k = first, end = std::min(first + length, padded); k < end; ++k) sum += codes[k];
    activations.scales[block] = 1;
    activations.sums[block] = sum;
  }
}

inline void prepare_rows(const MatMulStep& step, const Activations& activations, Range rows) {
  const int64_t padded = step.panels().padded_columns(), length = step.activation_block;
  const float* norm = step.norm.as<float>();
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    if (step.takes_codes) {
      take_codes(step, activations, row);
      continue;
    }
    const float* x = step.input.as<float>() + row * step.depth;
    const float factor = norm == nullptr || step.only_factors ? 1 : inverse_rms(x, step.depth, step.norm_epsilon);
    if (length == 0) {
      weigh(x, norm, factor, step.depth, padded, reinterpret_cast<float*>(activations.values) + row * padded);
      continue;
    }
    float values[kMaxActivationBlock];
    // Weighs a block, or as much of a whole row as `values` holds, and returns its length.
    const auto take = [&](int64_t k) {
      const int64_t count = std::min({length, padded - k, int64_t{kMaxActivationBlock}});
      weigh(x + k, norm == nullptr ? nullptr : norm + k, factor, std::clamp<int64_t>(step.depth - k, 0, count), count, values);
      return count;
    };
    auto* codes = reinterpret_cast<int8_t*>(activations.values) + row * padded;
    if (length == kWholeRow) {
      uint32_t largest = 0;
      int32_t sum = 0;
      for (int64_t k = 0; k < padded; k += kMaxActivationBlock) largest = std::max(largest, largest_magnitude(values, take(k)));
      for (int64_t k = 0; k < padded; k += kMaxActivationBlock) sum += write_codes(values, take(k), largest, codes + k);
      activations.scales[row] = scale_for(largest);
      activations.sums[row] = sum;
      continue;
    }
    for (int64_t k = 0, block = row * step.blocks(); k < padded; k += length, ++block) {
      const Quantized quantized = quantize(values, take(k), codes + k);
      activations.scales[block] = quantized.scale;
      activations.sums[block] = quantized.sum;
    }
  }
}

// Turns one row's sums for some panels into output.
inline void finish_row(const MatMulStep& step, float* __restrict sums, int64_t row, int64_t first_panel,
                       int64_t panel_count, Clamp clamp) {
  int64_t first = first_panel * kPanelRows, count = panel_count * kPanelRows;
  if (const float* scales = step.coding.group == 0 ? step.scales.as<float>() : nullptr) {
    for (int64_t i = 0; i < count; ++i) sums[i] *= scales[first + i];
  }
  if (const float* bias = step.bias.as<float>()) {
    const int64_t real = std::min(count, step.weight_rows() - first);
    for (int64_t i = 0; i < real; ++i) sums[i] += bias[first + i];
  }
  if (step.gated) {
    first /= 2;
    count /= 2;
    for (int64_t at = 0; at < count; at += kPanelRows) {
      const float* gate = sums + 2 * at;
      INGOT_INDEPENDENT
      for (int i = 0; i < kPanelRows; ++i) sums[at + i] = gate[i] * logistic(gate[i]) * gate[kPanelRows + i];
    }
  }
  count = std::min(count, step.width - first);
  if (const float* residual = step.residual.as<float>()) {
    for (int64_t i = 0; i < count; ++i) sums[i] += residual[row * step.width + first + i];
  }
  float* output = step.output.as<float>() + row * step.width + first;
  for (int64_t i = 0; i < count; ++i) output[i] = clamped(sums[i], clamp.low, clamp.high);
}

inline auto tile_kernel_for(const MatMulStep& step) -> void (*)(const Tile&) {
  const bool nibbles = step.coding.bits == 4;
  if (step.coding.group != 0 && step.activation_block == 0) return nibbles ? multiply_groups<4> : multiply_groups<8>;
  if (step.coding.group != 0)
    return nibbles ? multiply_integers<Scaled::nibbles_by_group> : multiply_integers<Scaled::bytes_by_group>;
  if (step.activation_block == kWholeRow) return multiply_whole_rows;
  if (step.activation_block != 0) return multiply_integers<Scaled::by_row>;
  switch (step.weight_type) {
    case ElementType::f16: return multiply_floats<ElementType::f16>;
    case ElementType::bf16: return multiply_floats<ElementType::bf16>;
    case ElementType::i8: return multiply_floats<ElementType::i8>;
    default: return multiply_floats<ElementType::f32>;
  }
}

// A few panels stay in the cache while every row passes them.
inline void multiply(const MatMulStep& step, const Activations& activations, Range rows, Range panels, Clamp clamp) {
  const Panels layout = step.panels();
  const bool quantized = step.activation_block != 0;
  const int64_t tile_rows = quantized ? kIntegerRows : kFloatRows;
  const int64_t block = step.coding.group != 0 ? step.coding.group : step.activation_block;
  const auto kernel = tile_kernel_for(step);
  alignas(64) float sums[kTileRows][kTilePanels * kPanelRows];
  Tile tile{.row_bytes = layout.padded_columns() * (quantized ? 1 : 4),
            .words = layout.words,
            .sums = sums[0],
            .sums_stride = kTilePanels * kPanelRows,
            .blocks = block == 0 ? 0 : ceil_div(layout.padded_columns(), block),
            .block_words = block / layout.per_word,
            .group_bytes = 2 * step.coding.group_stride()};
  for (int64_t panel = panels.begin; panel < panels.end; panel += kTilePanels) {
    tile.panels = step.weights.as<std::byte>() + panel * layout.panel_bytes();
    if (step.coding.group != 0) tile.group_scales = step.scales.as<std::byte>() + panel * tile.blocks * tile.group_bytes;
    tile.panel_count = std::min<int64_t>(kTilePanels, panels.end - panel);
    for (int64_t row = rows.begin; row < rows.end; row += tile_rows) {
      tile.rows = activations.values + row * tile.row_bytes;
      tile.row_count = std::min(tile_rows, rows.end - row);
      tile.scales = activations.scales + (quantized ? row * tile.blocks : 0);
      tile.code_sums = activations.sums + (quantized ? row * tile.blocks : 0);
      kernel(tile);
      for (int r = 0; r < tile.row_count; ++r) finish_row(step, sums[r], row + r, panel, tile.panel_count, clamp);
    }
  }
}
