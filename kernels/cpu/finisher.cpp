#include "kernels/cpu/finisher.hpp"

#include <numeric>

#include "kernels/cpu/subnormals.hpp"
#include "kernels/portable/portable.hpp"

namespace ingot::kernels::cpu {
namespace {

// The interpreter takes this many values at once.
constexpr int64_t kMostValues = 2048;

// These look at the numbered values of an epilogue's plan.
bool is_load_of(const FusedPlan& plan, int id, int view) {
  return plan.values[id].op == Opcode::load && plan.values[id].operand == view;
}
float constant_of(const FusedPlan& plan, int id) {
  const FusedPlan::Value& value = plan.values[id];
  return value.op == Opcode::constant ? portable::as_float(plan.program.constants[value.operand]) : NAN;
}

// Source a of the formula is the product, and source f the residual. The others are numbers.
bool match(const FusedPlan& plan, const Formula& formula, int root, Sources& bound) {
  return formula.match(
      root, bound,
      [&](int id, Opcode op, int /*reader*/) { return plan.values[id].op == op ? plan.values[id].operands : nullptr; },
      [&](int id, int source) {
        return source == 0   ? is_load_of(plan, id, kProductView)
               : source == 5 ? is_load_of(plan, id, kResidualView)
                             : !std::isnan(constant_of(plan, id));
      });
}

}  // namespace

void StepFinisher::plan(const FusedProgram& program, bool may_look_up) {
  const FusedPlan& plan = interpreted_.emplace(&program).plan();
  if (find_activation(plan) || (may_look_up && make_table(plan))) interpreted_.reset();
}

bool StepFinisher::find_activation(const FusedPlan& plan) {
  using namespace formulas;
  static constexpr Formula kSilu = a * sigmoid(a), kHardSwish = a * min(max(a * b + c, d), e);
  static constexpr Formula kForms[2][2] = {{kSilu, kHardSwish}, {kSilu + f, kHardSwish + f}};
  const auto& [silu, hard_swish] = kForms[how_.to.residual != nullptr ? 1 : 0];
  const int result = plan.values[plan.program.instructions.size() - 1].operands[0];
  Sources bound;
  if (match(plan, silu, result, bound)) {
    how_.activation = Activation::silu;
  } else if (match(plan, hard_swish, result, bound)) {
    how_.activation = Activation::hard_swish;
    for (int i = 0; i < 4; ++i) how_.terms[i] = constant_of(plan, bound[1 + i]);
  }
  return how_.activation != Activation::none;
}

// A QDQ file rounds a product to codes before its activation, so what follows has at most 256 results.
bool StepFinisher::make_table(const FusedPlan& plan) {
  using namespace formulas;
  static constexpr Formula kRounded = min(max(of(Opcode::nearest, a), b), c);
  const Destination& to = how_.to;
  if (!to.output_is_codes || to.residual != nullptr) return false;
  const float *factors = to.table + kFactorRow * to.channels, *zero_points = to.table + kZeroPointRow * to.channels;
  if (!std::equal(factors + 1, factors + to.channels, factors) ||
      !std::equal(zero_points + 1, zero_points + to.channels, zero_points))
    return false;

  // Each value must be a function of the first rounded one alone, or come before it.
  const auto count = static_cast<int>(plan.program.instructions.size());
  Sources bound;
  int rounded = 0;
  while (rounded < count && !match(plan, kRounded, rounded, bound)) ++rounded;
  if (rounded == count) return false;
  bool sees_product[kMaxEpilogueInstructions] = {};
  for (int id = 0; id < count; ++id) {
    sees_product[id] = plan.values[id].op == Opcode::load;
    for (int i = 0; id != rounded && i < registers_read(plan.values[id].op); ++i)
      sees_product[id] = sees_product[id] || sees_product[plan.values[id].operands[i]];
  }
  const float least = constant_of(plan, bound[1]), most = constant_of(plan, bound[2]);
  if (sees_product[count - 1] || least != std::floor(least) || std::fabs(least) > kLargestZeroPoint ||
      most != std::floor(most) || most < least || most > least + 255)
    return false;

  alignas(64) float results[256];
  std::iota(results, results + 256, least);
  Interpreter(plan, kernels_).finish(results, nullptr, 256);
  for (int i = 0; i < 256; ++i)
    codes_[i] = static_cast<int8_t>(portable::code_of(portable::as_uint(results[i]), *factors, *zero_points));
  how_ = {.to = to, .low = least, .high = most, .activation = Activation::looked_up, .codes = codes_};
  return true;
}

void StepFinisher::finish(const ResultBlock& block) const {
  if (!interpreted_) return kernels_.write_results(how_, block);
  const FlushedSubnormals kept(false);  // A program may divide by one, or take its logarithm.
  for (int64_t column = 0; column < block.columns; column += kMostValues) {
    const int64_t columns = std::min(kMostValues, block.columns - column);
    for (int64_t row = 0, at_once = kMostValues / round_up(columns, kPanelRows); row < block.rows; row += at_once) {
      interpret({.values = block.values + row * block.pitch + column,
                 .rows = std::min(at_once, block.rows - row),
                 .columns = columns,
                 .pitch = block.pitch,
                 .at = block.at + row * block.stride + column,
                 .stride = block.stride,
                 .channel = block.channel + column,
                 .scales = block.scales != nullptr ? block.scales + column : nullptr,
                 .bias = block.bias != nullptr ? block.bias + column : nullptr});
    }
  }
}

// The products and the residuals become dense floats, which the interpreter turns into results.
void StepFinisher::interpret(const ResultBlock& block) const {
  alignas(64) float products[kMostValues + kPanelRows], residuals[kMostValues];
  const int64_t count = block.rows * block.columns;
  std::fill_n(products + count, kPanelRows, 0);

  Finishing to_products{};
  to_products.to.output = reinterpret_cast<std::byte*>(products);
  ResultBlock dense = block;
  dense.at = 0;
  dense.stride = block.columns;
  kernels_.write_results(to_products, dense);

  const Destination& to = how_.to;
  for (int64_t row = 0; to.residual != nullptr && row < block.rows; ++row) {
    float* values = residuals + row * block.columns;
    const int64_t at = block.at + row * block.stride;
    if (!to.residual_is_codes) {
      std::memcpy(values, to.residual + 4 * at, 4 * block.columns);
      continue;
    }
    const float *zero_points = to.table + kResidualZeroPointRow * to.channels + block.channel,
                *scales = to.table + kResidualScaleRow * to.channels + block.channel;
    const auto* codes = reinterpret_cast<const int8_t*>(to.residual) + at;
    for (int64_t i = 0; i < block.columns; ++i) values[i] = (static_cast<float>(codes[i]) - zero_points[i]) * scales[i];
  }
  Interpreter(interpreted_->plan(), kernels_).finish(products, residuals, count);

  Finishing to_output{to};
  to_output.to.residual = nullptr;
  kernels_.write_results(to_output,
                         {products, block.rows, block.columns, block.columns, block.at, block.stride, block.channel});
}

}  // namespace ingot::kernels::cpu
