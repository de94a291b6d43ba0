// Plans the tiles that read rows where they lie, as f32. A step is one dispatch, unless it is too large for a binding
// or a submission. It is then halved until the parts fit.
#include "kernels/dispatch/planner.hpp"

namespace ingot::kernels::dispatch {
namespace {

using ProductBox = std::array<Interval, 4>;  // of i, j, rows and columns

uvec4 words_of(const std::array<int64_t, 4>& numbers) {
  return {word(numbers[0]), word(numbers[1]), word(numbers[2]), word(numbers[3])};
}

class ProductPlanner {
 public:
  ProductPlanner(const MatMulStep& step, Planner& planner)
      : step_(step), planner_(planner), operands_(step.strided()), right_(operands_.right) {
    if (step.in_panels()) right_.strides = {0, step.panels().bytes() / 4, step.panels().words, 0};
  }

  void plan() {
    const ProductBox whole{{{0, operands_.batches[0]}, {0, operands_.batches[1]}, {0, step_.rows}, {0, step_.width}}};
    if (outputs_in(whole) > 0)
      cut(
          whole, [&](const ProductBox& box) { return axis_to_halve(box); }, [&](const ProductBox& box) { add(box); },
          {1, 1, 1, kPanelRows});
  }

 private:
  static int64_t outputs_in(const ProductBox& box) {
    return box[0].size() * box[1].size() * box[2].size() * box[3].size();
  }

  Span left_of(const ProductBox& box) const {
    return span_of(operands_.left, {box[0], box[1], pixels_of(operands_.geometry, box[2]), {0, operands_.channels}},
                   step_.input_type());
  }

  Span right_of(const ProductBox& box) const {
    if (!step_.in_panels()) return span_of(right_, {box[0], box[1], box[3], {0, step_.depth}}, step_.weight_type);
    return {right_.region, right_.address(0, box[1].begin, box[3].begin),
            right_.address(0, box[1].end - 1, round_up(box[3].end, kPanelRows))};
  }

  int axis_to_halve(const ProductBox& box) const {
    const auto fits = [&](const Span& span) { return span.region.bytes <= planner_.limits.binding_bytes; };
    const bool rows_fit = fits(left_of(box)) && fits(span_of(operands_.output, box)), columns_fit = fits(right_of(box));
    if (rows_fit && columns_fit && outputs_in(box) <= Planner::fitting(planner_.limits.submission_cost, step_.depth))
      return -1;
    if (box[0].size() > 1) return 0;
    // Where the batches are interleaved, as a convolution's groups are, fewer of them reach no less far.
    if (box[1].size() > 1 && (rows_fit || operands_.output.strides[1] > operands_.output.strides[2])) return 1;
    if (!rows_fit && box[2].size() > 1) return 2;
    return box[1].size() > 1 ? 1 : !columns_fit || box[2].size() < box[3].size() ? 3 : 2;
  }

  bool is_aligned() const {
    const Strided& left = operands_.left;
    return (left.offset | left.strides[0] | left.strides[1] | left.strides[2] |
            (operands_.geometry.taps() > 1 ? operands_.channels : 0)) %
               4 ==
           0;
  }

  bool columns_are_aligned() const {
    return !step_.in_panels() && !step_.takes_codes && right_.strides[2] == 1 &&
           (right_.offset | right_.strides[0] | right_.strides[1] | right_.strides[3]) % 4 == 0;
  }

  static int64_t tiles_in(const ProductBox& box, uint tile_rows) {
    return box[0].size() * box[1].size() * ceil_div(box[2].size(), tile_rows) *
           ceil_div(box[3].size(), INGOT_PRODUCT_COLUMNS(tile_rows));
  }

  // The large tile that wastes less; or the small one, if that would be half empty or leave the device idle. The step's
  // other choices are the other two.
  uint tile_rows_for(const ProductBox& box) const {
    const uint large = tiles_in(box, 128) < tiles_in(box, 64) ? 128 : 64;
    const uint usual = box[2].size() <= 32 || tiles_in(box, large) < planner_.limits.busy_groups ? 32 : large;
    return 32U << (usual / 64 + step_.choice) % 3;
  }

  void add(const ProductBox& box) {
    const uint tile_rows = tile_rows_for(box);
    const Span left = left_of(box), right = right_of(box);
    const Strided& output = operands_.output;
    const ResultSpans results(step_, output.address(box[0].begin, box[1].begin, box[2].begin) + box[3].begin,
                              output.address(box[0].end - 1, box[1].end - 1, box[2].end - 1) + box[3].end);
    const Batches* codes = step_.multiplies_strided_codes() ? &*step_.batches : nullptr;
    const int32_t left_zero = codes ? codes->left_zero : step_.takes_codes ? step_.patches->outside_code : 0;
    const ProductParameters parameters{
        .flags = (step_.bias ? kHasBias : 0) | (step_.residual ? kHasResidual : 0) | (is_aligned() ? kIsAligned : 0) |
                 (step_.takes_codes ? kTakesCodes : 0) | (columns_are_aligned() ? kColumnsAreAligned : 0) |
                 (codes ? kRightIsCodes : 0),
        .channels = word(std::max<int64_t>(operands_.channels, 1)),
        .depth = word(step_.depth),
        .words = word(right_.strides[2]),
        .columns = word(step_.width),
        .panels = word(ceil_div(step_.width, kPanelRows)),
        .right_zero = codes ? static_cast<float>(codes->right_zero) : 0,
        .scale = codes ? codes->scale : 1,
        .first = words_of({box[0].begin, box[1].begin, box[2].begin, box[3].begin}),
        .count = words_of({box[0].size(), box[1].size(), box[2].size(), box[3].size()}),
        .left_strides = words_of(operands_.left.strides),
        .right_strides = words_of(right_.strides),
        .output_strides = words_of(operands_.output.strides),
        .left_offset = left.offset + word(operands_.left.offset),
        .right_offset = right.offset + word(right_.offset),
        .output_offset = results.output.offset + word(output.offset),
        .outside_code = static_cast<float>(left_zero),
        .geometry = describe(operands_.geometry),
        .epilogue = {.residual_shift = results.residual_shift()}};
    ProductCall call{.bindings = {.left = left.region,
                                  .right = right.region,
                                  .scales = step_.scales,
                                  .bias = bias_binding(step_),
                                  .residual = results.residual.region,
                                  .output = results.output.region},
                     .variant = {.tile_rows = tile_rows,
                                 .weight_type = step_.in_panels() ? static_cast<uint>(step_.weight_type) : 0},
                     .parameters = parameters};
    set_epilogue(call, encode_epilogue(step_.epilogue, clamp_of(step_), step_.coding, step_.width, planner_.limits));
    planner_.add(call, {.groups = tiles_in(box, tile_rows),
                        .shared_bytes = 16 * kProductQuads,
                        .cost = outputs_in(box) * step_.depth,
                        .loops = 2048 + ceil_div(step_.depth, kProductDepth) * (is_aligned() ? 8 : 28)});
  }

  const MatMulStep& step_;
  Planner& planner_;
  StridedOperands operands_;
  Strided right_;
};

}  // namespace

void add_strided_tiles(const MatMulStep& step, Planner& planner) { ProductPlanner(step, planner).plan(); }

}  // namespace ingot::kernels::dispatch
