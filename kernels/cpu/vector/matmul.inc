// Walks the tiles of a matmul with dense rows, and applies the epilogues that are clamps.

// Turns the sums of some rows and panels into output.
class Finisher {
 public:
  Finisher(const MatMulStep& step, int64_t first_panel, int64_t panel_count, Clamp clamp)
      : step_(step), to_(step), clamp_(clamp), low_(splat(clamp.low)), high_(splat(clamp.high)) {
    const int64_t first = first_panel * kPanelRows, count = panel_count * kPanelRows;
    const float* scales = step.encoding.group == 0 ? step.scales.as<float>() : nullptr;
    for (int64_t i = 0; i < count; ++i) scales_[i] = scales != nullptr ? scales[first + i] : 1;
    std::fill_n(bias_, count, -0.0F);  // which changes no sum
    if (step.bias) std::copy_n(step.bias.as<float>() + first, std::min(count, step.weight_rows() - first), bias_);
    column_ = step.gated ? first / 2 : first;
    columns_ = std::min(step.gated ? count / 2 : count, step.width - column_);
  }

  // A row's few cache lines are far from the previous row's, so the hardware prefetcher doesn't predict them.
  void prefetch(int64_t row) const {
    for (int64_t at = row * step_.width + column_, end = at + columns_; at < end; at += kPanelRows) {
      __builtin_prefetch(to_.output + (to_.output_is_codes ? at : 4 * at), 1);
      if (to_.residual != nullptr) __builtin_prefetch(to_.residual + (to_.residual_is_codes ? at : 4 * at));
    }
  }

  // Stores both products of a gated matmul, for an epilogue that must be interpreted.
  void store_products(const float* sums, int64_t row, float* second_products) const {
    for (int64_t i = 0; i < columns_; ++i) {
      const int64_t first = i + i / kPanelRows * kPanelRows, second = first + kPanelRows;
      step_.output.as<float>()[row * step_.width + column_ + i] = sums[first] * scales_[first] + bias_[first];
      second_products[row * step_.width + column_ + i] = sums[second] * scales_[second] + bias_[second];
    }
  }

  // Returns the block for the products of some rows, which a buffer holds as a tile's sums are laid out.
  ResultBlock block_of(float* products, Range rows) const {
    const int64_t at = rows.begin * step_.width + column_;
    return {products, rows.size(), columns_, kTilePanels * kPanelRows, at, step_.width, column_};
  }

  // Turns a row's sums into biased products. Those past the last column are zeros.
  void scale(const float* sums, float* products) const {
    for (int64_t i = 0; i < kTilePanels * kPanelRows; i += kLanes)
      store(products + i, i < columns_ ? product_at<Floats>(sums, i) : Floats{});
  }

  void finish(const float* sums, int64_t row) const {
    float* output = step_.output.as<float>() + row * step_.width + column_;
    const float* residual = step_.residual ? step_.residual.as<float>() + row * step_.width + column_ : nullptr;
    const bool gated = step_.gated;
    for (int64_t i = 0, count = columns_; i < count; i += kLanes) {
      const int64_t at = gated ? i + i / kPanelRows * kPanelRows : i;
      Floats x = product_at<Floats>(sums, at);
      if (gated) x = silu_of(x) * product_at<Floats>(sums, at + kPanelRows);
      if (i + kLanes <= count) {
        store(output + i, clamped(residual == nullptr ? x : x + load<Floats>(residual + i), low_, high_));
        continue;
      }
      for (int lane = 0; i + lane < count; ++lane)
        output[i + lane] = clamped(residual == nullptr ? x[lane] : x[lane] + residual[i + lane], low_[0], high_[0]);
    }
  }

 private:
  template <class T>
  [[gnu::always_inline]] T product_at(const float* sums, int64_t i) const {
    return load<T>(sums + i) * load<T>(scales_ + i) + load<T>(bias_ + i);
  }

  const MatMulStep& step_;
  Destination to_;
  Clamp clamp_;
  Floats low_, high_;
  alignas(64) float scales_[kTilePanels * kPanelRows], bias_[kTilePanels * kPanelRows];
  int64_t column_, columns_;
};

inline auto tile_kernel_for(const MatMulStep& step) -> void (*)(const Tile&) {
#define INGOT_ENCODING(name, ...)                                                                            \
  if (step.encoding.group != 0 && step.encoding.codes == CodeType::name) {                                   \
    return step.activation_block == 0 ? multiply_groups<SignedDecoder<CodeType::name>>                       \
                                      : multiply_integers<IntegerDecoder<CodeType::name>, Scaled::by_group>; \
  }
#include "model_format/encodings/table.inc"
#undef INGOT_ENCODING
  if (step.activation_block == kWholeRow) return multiply_whole_rows;
  if (step.activation_block != 0) return multiply_integers<IntegerDecoder<CodeType::i8>, Scaled::by_row>;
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
  const int64_t tile_rows = !quantized ? kFloatRows : has_small_decoder(step.encoding) ? kSmallRows : kByteRows;
  const int64_t group = step.encoding.group, block = quantized ? summary_length(step) : group;
  const auto kernel = tile_kernel_for(step);
  alignas(64) float sums[kTileRows][kTilePanels * kPanelRows], products[kTaskRows][kTilePanels * kPanelRows];
  Tile tile{.row_bytes = row_bytes_of(step),
            .words = layout.words,
            .sums = sums[0],
            .sums_stride = kTilePanels * kPanelRows,
            .blocks = block == 0 ? 0 : ceil_div(layout.padded_columns, block),
            .block_words = block * step.encoding.bits() / 32,
            .groups = group == 0 ? 0 : ceil_div(layout.padded_columns, group),
            .blocks_in_block_log = group == 0 ? 0 : std::countr_zero(static_cast<uint64_t>(group / block)),
            .group_bytes = 2 * layout.group_scales(),
            .ahead_step = ceil_div(64, ceil_div(rows.size(), tile_rows))};
  for (int64_t panel = panels.begin; panel < panels.end; panel += kTilePanels) {
    tile.panels = step.weights.as<std::byte>() + panel * layout.panel_bytes();
    if (step.encoding.group != 0)
      tile.group_scales = step.scales.as<std::byte>() + panel * tile.groups * tile.group_bytes;
    tile.panel_count = std::min<int64_t>(kTilePanels, panels.end - panel);
    tile.ahead = tile.panels + (panel + kTilePanels < panels.end ? kTilePanels * layout.panel_bytes() : 0);
    const int64_t strip_scales = kTilePanels * tile.groups * tile.group_bytes;
    for (int64_t at = 0; rows.size() > 1 && panel + kTilePanels < panels.end && at < strip_scales; at += 64)
      __builtin_prefetch(tile.group_scales + strip_scales + at, 0, 2);
    const Finisher finisher(step, panel, tile.panel_count, clamp);
    for (int64_t row = rows.begin; row < rows.end; row += tile_rows) {
      tile.rows = activations.values + row * tile.row_bytes;
      tile.row_count = std::min(tile_rows, rows.end - row);
      tile.summaries = activations.summaries + (quantized ? row * tile.blocks : 0);
      for (int r = 0; r < tile.row_count; ++r) finisher.prefetch(row + r);
      kernel(tile);
      tile.ahead += kTilePanels * tile.words * tile.ahead_step;
      for (int r = 0; r < tile.row_count; ++r) {
        if (activations.finisher != nullptr) {
          finisher.scale(sums[r], products[row + r - rows.begin]);
        } else if (activations.second_products == nullptr) {
          finisher.finish(sums[r], row + r);
        } else {
          finisher.store_products(sums[r], row + r, activations.second_products);
        }
      }
    }
    if (activations.finisher != nullptr) activations.finisher->finish(finisher.block_of(products[0], rows));
  }
}
