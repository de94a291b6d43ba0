// Matmul: the prologue, the walk over tiles, and the epilogue.

inline bool parts_signs(const MatMulStep& step) { return kPartsSigns && step.coding.bits == 8; }

// Between rows of Activations::values.
inline int64_t row_bytes_of(const MatMulStep& step) {
  return step.panels().padded_columns() * (step.activation_block == 0 ? 4 : parts_signs(step) ? 2 : 1);
}

// Sums up some codes, and gives them the form that dot() takes.
inline BlockSummary finish_block(const MatMulStep& step, float scale, int8_t* __restrict codes, int64_t count,
                                 int8_t* __restrict signs) {
  int32_t sum = 0, magnitudes = 0;
  for (int64_t k = 0; k < count; ++k) sum += codes[k];
  if (!parts_signs(step)) return {scale, static_cast<float>(sum), -(step.coding.bits == 4 ? 8 : kDotOffset) * sum};
  for (int64_t k = 0; k < count; ++k) {
    const auto magnitude = static_cast<uint8_t>(codes[k] < 0 ? -codes[k] : codes[k]);
    signs[k] = static_cast<int8_t>(codes[k] >> 7);
    codes[k] = static_cast<int8_t>(magnitude);
    magnitudes += magnitude;
  }
  return {scale, static_cast<float>(sum), (magnitudes - sum) / 2};
}

inline void prepare_rows(const MatMulStep& step, const Activations& activations, Range rows) {
  const int64_t padded = step.panels().padded_columns(), length = step.activation_block, row_bytes = row_bytes_of(step);
  const float* norm = step.norm.as<float>();
  for (int64_t row = rows.begin; row < rows.end; ++row) {
    auto* codes = reinterpret_cast<int8_t*>(activations.values + row * row_bytes);
    const float* x = step.takes_codes ? nullptr : step.input.as<float>() + row * step.depth;
    const float factor = norm == nullptr || step.only_factors ? 1 : inverse_rms(x, step.depth, step.norm_epsilon);
    if (length == 0) {
      weigh(x, norm, factor, step.depth, padded, reinterpret_cast<float*>(codes));
      continue;
    }
    if (step.takes_codes) {
      std::memcpy(codes, step.input.as<int8_t>() + row * step.depth, step.depth);
      std::memset(codes + step.depth, 0, padded - step.depth);
    }
    BlockSummary* summary = activations.summaries + row * step.blocks();
    for (int64_t first = 0; first < padded; first += length) {
      const int64_t end = std::min(first + length, padded);
      float values[kMaxActivationBlock];
      const auto piece = [&](int64_t k) { return std::min<int64_t>(end - k, kMaxActivationBlock); };
      const auto take = [&](int64_t k) {
        weigh(x + k, norm == nullptr ? nullptr : norm + k, factor, std::clamp<int64_t>(step.depth - k, 0, piece(k)),
              piece(k), values);
      };
      uint32_t largest = 0;
      for (int64_t k = first; x != nullptr && k < end; k += kMaxActivationBlock) {
        take(k);
        largest = std::max(largest, largest_magnitude(values, piece(k)));
      }
      for (int64_t k = first; x != nullptr && k < end; k += kMaxActivationBlock) {
        if (end - first > kMaxActivationBlock) take(k);  // else `values` still has them
        write_codes(values, piece(k), largest, codes + k);
      }
      *summary++ =
          finish_block(step, x == nullptr ? 1 : scale_for(largest), codes + first, end - first, codes + padded + first);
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

// A few panels stay in the cache while every row passes them. Meanwhile the next few arrive.
inline void multiply(const MatMulStep& step, const Activations& activations, Range rows, Range panels, Clamp clamp) {
  const Panels layout = step.panels();
  const bool quantized = step.activation_block != 0;
  const int64_t tile_rows = !quantized ? kFloatRows : step.coding.bits == 4 ? kNibbleRows : kByteRows;
  const int64_t block = step.coding.group != 0 ? step.coding.group : step.activation_block;
  const auto kernel = tile_kernel_for(step);
  alignas(64) float sums[kTileRows][kTilePanels * kPanelRows];
  Tile tile{.row_bytes = row_bytes_of(step),
            .words = layout.words,
            .sums = sums[0],
            .sums_stride = kTilePanels * kPanelRows,
            .blocks = block == 0 ? 0 : ceil_div(layout.padded_columns(), block),
            .block_words = block / layout.per_word,
            .group_bytes = 2 * step.coding.group_stride(),
            .ahead_step = ceil_div(64, ceil_div(rows.size(), tile_rows))};
  for (int64_t panel = panels.begin; panel < panels.end; panel += kTilePanels) {
    tile.panels = step.weights.as<std::byte>() + panel * layout.panel_bytes();
    if (step.coding.group != 0)
      tile.group_scales = step.scales.as<std::byte>() + panel * tile.blocks * tile.group_bytes;
    tile.panel_count = std::min<int64_t>(kTilePanels, panels.end - panel);
    tile.ahead = tile.panels + (panel + kTilePanels < panels.end ? kTilePanels * layout.panel_bytes() : 0);
    for (int64_t row = rows.begin; row < rows.end; row += tile_rows) {
      tile.rows = activations.values + row * tile.row_bytes;
      tile.row_count = std::min(tile_rows, rows.end - row);
      tile.summaries = activations.summaries + (quantized ? row * tile.blocks : 0);
      kernel(tile);
      tile.ahead += kTilePanels * tile.words * tile.ahead_step;
      for (int r = 0; r < tile.row_count; ++r) finish_row(step, sums[r], row + r, panel, tile.panel_count, clamp);
    }
  }
}
