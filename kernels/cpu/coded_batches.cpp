// Runs a batch of products in which both operands are codes, as a QDQ file's attention has. The right operands are
// copied into panels, and are then the weights of product.cpp's tiles. matmul.cpp calls it.
//
// The tiles subtract the left operand's zero point themselves. The right operand's zero point adds one term to all the
// sums of a row. That term is added while the sums are integers, so they stay exact.
#include "kernels/cpu/families.hpp"

namespace ingot::kernels::cpu {
namespace {

// These are offsets in scratch, which begins with the panels. It holds the inner batches of one outer index at a time.
struct CodedScratch {
  int64_t scales, table, row_terms, bytes;

  explicit CodedScratch(const MatMulStep& step) {
    const int64_t count = step.batches->counts[1];
    scales = count * step.panels().bytes();
    table = scales + 4 * count * round_up(step.width, kPanelRows);
    row_terms = table + 4 * count * step.width * kCodingRows;
    bytes = row_terms + 4 * count * step.rows;
  }
};

// 16 bits hold the sum of 256 codes, and a vector has more of them.
int32_t sum_of(const int8_t* codes, int64_t count) {
  int32_t sum = 0;
  for (int64_t first = 0; first < count; first += 256) {
    int16_t part = 0;
    for (const int8_t code : std::span(codes + first, std::min<int64_t>(count - first, 256)))
      part = static_cast<int16_t>(part + code);
    sum += part;
  }
  return sum;
}

// Copies up to 16 columns into a panel.
void pack_columns(const int8_t* from, int64_t across, int64_t along, int64_t columns, int64_t depth, int8_t* panel) {
  const int64_t whole = along == 1 || (across == 1 && columns == kPanelRows) ? depth - depth % 4 : 0;
  if (along == 1) {
    for (int64_t n = 0; n < columns; ++n) {
      for (int64_t k = 0; k < whole; k += 4) std::memcpy(panel + k * kPanelRows + 4 * n, from + n * across + k, 4);
    }
  }
  for (int64_t k = 0; along != 1 && k < whole; k += 4) {
    int8_t lines[4][kPanelRows], words[kPanelRows][4];
    for (int i = 0; i < 4; ++i) std::memcpy(lines[i], from + (k + i) * along, kPanelRows);
    INGOT_PRAGMA(GCC unroll 1)
    for (int n = 0; n < kPanelRows; ++n) {
      for (int i = 0; i < 4; ++i) words[n][i] = lines[i][n];
    }
    std::memcpy(panel + k * kPanelRows, words, sizeof words);
  }
  for (int64_t k = whole; k < depth; ++k) {
    for (int64_t n = 0; n < columns; ++n) panel[k / 4 * 64 + 4 * n + k % 4] = from[n * across + k * along];
  }
}

void prepare_batch(const MatMulStep& step, int64_t i, int64_t j, std::byte* scratch) {
  const StridedOperands operands = step.strided();
  const Batches& codes = *step.batches;
  const CodedScratch places(step);
  const Panels layout = step.panels();
  const int64_t channels = operands.batches[1] * step.width;
  std::byte* panels = scratch + j * layout.bytes();
  float* table = reinterpret_cast<float*>(scratch + places.table) + j * step.width;
  std::memset(panels, 0, layout.bytes());
  for (int64_t column = 0; column < step.width; column += kPanelRows, panels += layout.panel_bytes()) {
    const int64_t columns = std::min(kPanelRows, step.width - column);
    pack_columns(step.weights.as<int8_t>() + operands.right.address(i, j, column), operands.right.strides[2],
                 operands.right.strides[3], columns, step.depth, reinterpret_cast<int8_t*>(panels));
  }
  for (const CodingRow row : {kFactorRow, kZeroPointRow})
    std::fill_n(table + row * channels, step.width, step.coding.of_output ? *step.coding.row(row) : 0);
  std::fill_n(reinterpret_cast<float*>(scratch + places.scales) + j * layout.count * kPanelRows,
              layout.count * kPanelRows, codes.scale);
  int32_t* terms = reinterpret_cast<int32_t*>(scratch + places.row_terms) + j * step.rows;
  for (int64_t row = 0; codes.right_zero != 0 && row < step.rows; ++row) {
    const int32_t sum = sum_of(step.input.as<int8_t>() + operands.left.address(i, j, row), step.depth);
    terms[row] = -codes.right_zero * (sum - static_cast<int32_t>(step.depth) * codes.left_zero);
  }
}

}  // namespace

int64_t scratch_for_coded_batches(const MatMulStep& step) { return CodedScratch(step).bytes; }

void run_coded_batches(const MatMulStep& step, const Machine& machine) {
  const CodedScratch places(step);
  const auto [outer, inner] = step.batches->counts;
  Buffer scratch;
  scratch.host = machine.scratch;
  MatMulStep packed = step;
  packed.weights = {&scratch, 0, places.scales};
  packed.scales = {&scratch, places.scales, places.table - places.scales};
  packed.coding.table = {&scratch, places.table, places.row_terms - places.table};
  packed.coding.channels = inner * step.width;
  Batches& batches = *packed.batches;
  batches.counts[0] = 1;
  batches.weights_in_panels = true;
  const auto* row_terms = reinterpret_cast<const int32_t*>(machine.scratch + places.row_terms);
  for (int64_t i = 0; i < outer; ++i) {
    machine.share(inner, 1, (step.rows + step.width) * step.depth / 16, [&](Range some) {
      for (int64_t j = some.begin; j < some.end; ++j) prepare_batch(step, i, j, machine.scratch);
    });
    run_in_tiles(packed, machine, batches.right_zero != 0 ? row_terms : nullptr);
    batches.input.offset += batches.input.of_axis[0];
    batches.output.offset += batches.output.of_axis[0];
  }
}

}  // namespace ingot::kernels::cpu
