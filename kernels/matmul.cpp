#include "kernels/matmul.hpp"

namespace ingot::kernels {

Result<MatMulStep> bind(const format::MatMul& step, const Binding& binding) {
  const BoundTensor& weights = binding.tensors[step.weights];
  const BoundTensor& output = binding.tensors[step.output];
  const bool quantized = weights.declared->type == ElementType::i8;
  if (weights.declared->layout != Layout::panels || weights.elements() == 0 ||
      quantized != (weights.declared->scales != format::kNoTensor)) {
    return error(Code::bad_model, "its weights are not a packed matrix");
  }
  MatMulStep bound{.depth = weights.shape[1],
                   .width = output.shape.empty() ? 0 : output.shape.back(),
                   .weight_type = weights.declared->type,
                   .activation_block = step.activation_block,
                   .gated = step.gate != Gate::none,
                   .norm_epsilon = step.norm_epsilon,
                   .weights = weights.region};
  if (bound.weight_rows() != weights.shape[0]) return error(Code::bad_model, "its weights don't match its output");
  const int block = step.activation_block;
  const bool known =
      block == kWholeRow ? bound.depth <= kWholeRow : block > 0 && block % 32 == 0 && block <= kMaxActivationBlock;
  if (block != 0 && !(quantized && known)) {
    return error(Code::bad_model, "its activation block, ", block, ", doesn't suit its weights");
  }
  if (!step.epilogue.phases.empty()) bound.epilogue = &step.epilogue;
  bound.rows = output.elements() / bound.width;

  constexpr ElementType f32 = ElementType::f32;
  INGOT_ASSIGN(bound.input, binding.dense(step.input, f32, Checked(bound.rows) * bound.depth));
  INGOT_ASSIGN(bound.norm, binding.dense(step.norm, f32, bound.depth));
  INGOT_ASSIGN(bound.scales, binding.dense(weights.declared->scales, f32, bound.panels().count * kPanelRows));
  INGOT_ASSIGN(bound.bias, binding.dense(step.bias, f32, bound.weight_rows()));
  INGOT_ASSIGN(bound.residual, binding.dense(step.residual, f32, output.elements()));
  INGOT_ASSIGN(bound.output, binding.dense(step.output, f32, output.elements()));
  return bound;
}

}  // namespace ingot::kernels
