// Binds a convolution as a matrix product whose rows are patches.
#include "kernels/matmul.hpp"

namespace ingot::kernels {
namespace {

Status bind_conv_weights(const format::Conv& step, const Binding& binding, MatMulStep& bound) {
  const BoundTensor& weights = binding.tensors[step.weights];
  const format::Tensor& declared = *weights.declared;
  bound.weight_type = declared.type;
  if (!bound.in_panels()) {
    INGOT_ASSIGN(bound.weights,
                 binding.dense(step.weights, ElementType::f32, Checked(step.groups * bound.width) * bound.depth));
    return {};
  }
  const int64_t rows = step.groups * round_up(bound.width, kPanelRows);
  bound.weights = weights.region;
  if (round_up(weights.shape[0], kPanelRows) != rows || declared.encoding != WeightEncoding() ||
      (declared.type == ElementType::i8) != (declared.scales != format::kNoTensor))
    return error(Code::bad_model, "its weights don't match its output");
  INGOT_ASSIGN(bound.scales, binding.dense(declared.scales, ElementType::f32, rows));
  return {};
}

}  // namespace

Result<MatMulStep> bind(const format::Conv& step, const Binding& binding) {
  INGOT_ASSIGN(const Geometry geometry, Geometry::of(step.axes, step.output, result_type(step, binding), binding));
  const BoundTensor &weights = binding.tensors[step.weights], &output = binding.tensors[step.output];
  const int64_t all_width = output.shape.back();
  if (step.groups < 1 || all_width % step.groups != 0 || weights.shape.size() != 2 ||
      weights.shape[1] % geometry.taps() != 0 || weights.elements() > INT32_MAX)
    return error(Code::bad_model, "its weights don't match its window");

  const int64_t depth = weights.shape[1], width = all_width / step.groups, channels = depth / geometry.taps();
  const Checked all_channels = Checked(channels) * step.groups;
  const Batches groups{.counts = {1, step.groups},
                       .input = {0, {0, channels, all_channels.value(), 1}},
                       .output = {0, {0, width, all_width, 1}},
                       .weights = {0, {0, width * depth, depth, 1}},
                       .weights_in_panels = weights.declared->layout == Layout::panels};
  MatMulStep bound{.rows = geometry.points(),
                   .depth = depth,
                   .width = width,
                   .epilogue = step.epilogue.phases.empty() ? nullptr : &step.epilogue,
                   .takes_codes = binding.holds_codes(step.input),
                   .takes_halves = binding.holds_halves(step.input),
                   .patches = Patches{geometry, channels, step.outside_code}};
  if (step.groups > 1 || !groups.weights_in_panels) bound.batches = groups;
  if (bound.takes_codes) {
    if (!bound.in_panels() || weights.declared->type != ElementType::i8 || weights.elements() == 0 || depth > kWholeRow)
      return error(Code::bad_model, "its weights don't suit an input of codes");
    bound.activation_block = kWholeRow;
  }
  INGOT_TRY(bind_conv_weights(step, binding, bound));
  INGOT_ASSIGN(bound.input, binding.dense(step.input, bound.input_type(),
                                          all_channels * (geometry.batch * geometry.image_pixels())));
  INGOT_TRY(bind_results(step, binding, all_width, bound));
  return bound;
}

}  // namespace ingot::kernels
