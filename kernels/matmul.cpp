#include "kernels/matmul.hpp"

namespace ingot::kernels {

namespace {

bool block_suits(const MatMulStep& step) {
  const int block = step.activation_block, group = step.encoding.group;
  if (step.takes_codes && (group == 0 ? block != kWholeRow : block == 0 || step.encoding.stores_bytes())) return false;
  if (block == 0 || group != 0) return block == 0 || (block == group && block % kCodeBlock == 0);
  return step.weight_type == ElementType::i8 &&
         (block == kWholeRow ? step.depth <= kWholeRow : block > 0 && block % 32 == 0 && block <= kMaxActivationBlock);
}

}  // namespace

StridedOperands MatMulStep::strided() const {
  const int64_t channels = patches ? patches->channels : depth;
  const Batches all = batches.value_or(Batches{.input = {0, {0, 0, channels, 1}}, .output = {0, {0, 0, width, 1}}});
  const auto place = [](const Region& region, const Batches::Strides& strides) {
    return Strided{region, strides.offset, strides.of_axis};
  };
  return {all.counts,
          patches ? patches->geometry : Geometry{rows},
          channels,
          place(input, all.input),
          place(weights, all.weights),
          place(output, all.output)};
}

MatMulStep MatMulStep::with_dense_rows(const Region& from, int64_t pitch) const {
  MatMulStep dense = *this;
  dense.patches.reset();
  dense.input = from.part(0, rows * pitch);
  dense.depth = pitch;
  return dense;
}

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
                   .weights = weights.region,
                   .encoding = weights.declared->encoding,
                   .only_factors = step.factors != format::kNoTensor,
                   .takes_codes = binding.holds_codes(step.input),
                   .takes_halves = binding.holds_halves(step.input)};
  if (bound.weight_rows() != weights.shape[0]) return error(Code::bad_model, "its weights don't match its output");
  if (!block_suits(bound))
    return error(Code::bad_model, "its activation block, ", step.activation_block, ", doesn't suit its weights");
  if ((step.norm != format::kNoTensor) + bound.only_factors + bound.takes_codes > 1)
    return error(Code::bad_model, "it has more than one of a norm, factors and codes");
  if (bound.gated && step.coding != format::kNoTensor)
    return error(Code::bad_model, "it has both a gate and a coding table");
  if (!step.epilogue.phases.empty()) bound.epilogue = &step.epilogue;
  bound.rows = output.elements() / bound.width;

  constexpr ElementType f32 = ElementType::f32;
  INGOT_ASSIGN(bound.input, binding.dense(step.input, bound.input_type(), Checked(bound.rows) * bound.depth));
  INGOT_ASSIGN(bound.norm, binding.dense(bound.only_factors ? step.factors : step.norm, f32, bound.depth));
  INGOT_ASSIGN(bound.scales,
               binding.dense(weights.declared->scales, bound.encoding.scale_type(), bound.panels().scale_count()));
  INGOT_TRY(bind_results(step, binding, bound.weight_rows(), bound));
  return bound;
}

Result<MatMulStep> bind(const format::BatchMatMul& step, const Binding& binding) {
  INGOT_ASSIGN(const auto* result,
               binding.result_shape(step.output, activation_type(step.coding != format::kNoTensor, false), 4));
  const int64_t outer = (*result)[0], inner = (*result)[1], rows = (*result)[2], width = (*result)[3];
  INGOT_ASSIGN(const int64_t depth, binding.extent(step.depth));
  if (step.of_codes && depth > kDeepestCodedBatch)
    return error(Code::out_of_range, "it sums ", depth, " products of codes, and the most is ", kDeepestCodedBatch);
  const ElementType type = activation_type(step.of_codes, false);
  INGOT_ASSIGN(const Region table, binding.dense(step.coding, ElementType::f32, int64_t{kCodingRows}));
  INGOT_ASSIGN(const Strided left, binding.strided(step.left, {outer, inner, rows, depth}, type));
  INGOT_ASSIGN(const Strided right, binding.strided(step.right, {outer, inner, width, depth}, type));
  if (left.strides[3] != 1) return error(Code::bad_model, "an operand's last stride is not 1");
  return MatMulStep{.rows = rows,
                    .depth = depth,
                    .width = width,
                    .weight_type = type,
                    .input = left.region,
                    .weights = right.region,
                    .output = binding.tensors[step.output].region,
                    .takes_codes = step.of_codes,
                    .coding = {table, 1, static_cast<bool>(table)},
                    .batches = Batches{.counts = {outer, inner},
                                       .input = {left.offset, left.strides},
                                       .output = {0, {inner * rows * width, rows * width, width, 1}},
                                       .weights = {right.offset, right.strides},
                                       .left_zero = step.of_codes ? step.left_zero : 0,
                                       .right_zero = step.of_codes ? step.right_zero : 0,
                                       .scale = step.of_codes ? step.scale : 1}};
}

}  // namespace ingot::kernels
