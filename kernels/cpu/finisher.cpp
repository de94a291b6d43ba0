#include "kernels/cpu/finisher.hpp"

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

bool is_moderate(float number) { return number >= 0x1p-40F && number <= 0x1p40F; }

// A value that depends only on min(max(nearest(product * factor), least), most), which is one of 256 numbers.
struct Rounding {
  float factor, least, most;
};

std::optional<Rounding> as_rounding(const FusedPlan& plan, int id) {
  using namespace formulas;
  static constexpr Formula kForms[] = {min(max(of(Opcode::nearest, a), b), c),
                                       min(max(of(Opcode::nearest, of(Opcode::divide, a, d)), b), c),
                                       min(max(of(Opcode::nearest, of(Opcode::divide, a, d)) + e, b), c)};
  Sources bound;
  if (std::ranges::none_of(kForms, [&](const Formula& form) { return match(plan, form, id, bound); }))
    return std::nullopt;
  const float scale = bound[3] < 0 ? 1 : constant_of(plan, bound[3]),
              zero_point = bound[4] < 0 ? 0 : constant_of(plan, bound[4]);
  const float low = constant_of(plan, bound[1]), high = constant_of(plan, bound[2]);
  const auto is_whole = [](float x) { return x == std::floor(x) && std::fabs(x) <= 0x1p16F; };
  if (!is_moderate(scale) || !is_whole(zero_point) || !is_whole(low) || !is_whole(high) || high < low ||
      high > low + 255)
    return std::nullopt;
  return Rounding{1 / scale, low - zero_point, high - zero_point};
}

}  // namespace

void StepFinisher::plan(const FusedProgram& program, bool may_look_up) {
  const FusedPlan& plan = interpreted_.emplace(&program).plan();
  if (find_activation(plan) || (may_look_up && make_table(plan))) interpreted_.reset();
}

bool StepFinisher::find_activation(const FusedPlan& plan) {
  using namespace formulas;
  const int result = plan.values[plan.program.instructions.size() - 1].operands[0];
  Sources bound;
  const auto is = [&](const Formula& formula) {
    return match(plan, how_.to.residual != nullptr ? formula + f : formula, result, bound);
  };
  const auto number = [&](int source) { return constant_of(plan, bound[source]); };
  const auto set = [&](Activation activation, std::initializer_list<float> terms) {
    how_.activation = activation;
    std::ranges::copy(terms, how_.terms);
    return true;
  };
  static constexpr Formula kSilu = a * sigmoid(a), kHardSwish = a * min(max(a * b + c, d), e),
                           kGelu = a * (erf(a * b) + c) * d, kTanhGelu = a * (tanh(a * (a * a * b + c)) + d) * e;
  if (is(kSilu)) return set(Activation::silu, {});
  if (is(kHardSwish)) return set(Activation::hard_swish, {number(1), number(2), number(3), number(4)});
  if (is(kGelu) && is_moderate(number(1)) && number(2) == 1) return set(Activation::gelu, {number(1), number(3)});
  // 1 + tanh(y) is 2 / (1 + exp(-2y)).
  return is(kTanhGelu) && is_moderate(number(1)) && is_moderate(number(2)) && number(3) == 1 && number(4) == 0.5F &&
         set(Activation::tanh_gelu, {-2 * number(1), -2 * number(2)});
}

// A QDQ file rounds a product to codes before its activation, so what follows has at most 256 results.
bool StepFinisher::make_table(const FusedPlan& plan) {
  const Destination& to = how_.to;
  if (!to.output_is_codes || to.residual != nullptr) return false;
  const float *factors = to.table + kFactorRow * to.channels, *zero_points = to.table + kZeroPointRow * to.channels;
  if (!std::equal(factors + 1, factors + to.channels, factors) ||
      !std::equal(zero_points + 1, zero_points + to.channels, zero_points))
    return false;

  // Each value must be a function of the first rounded one alone, or come before it.
  const auto count = static_cast<int>(plan.program.instructions.size());
  std::optional<Rounding> rounding;
  bool sees_product[kMaxEpilogueInstructions] = {};
  for (int id = 0; id < count; ++id) {
    if (!rounding && (rounding = as_rounding(plan, id))) continue;
    sees_product[id] = plan.values[id].op == Opcode::load;
    for (int i = 0; i < registers_read(plan.values[id].op); ++i)
      sees_product[id] = sees_product[id] || sees_product[plan.values[id].operands[i]];
  }
  if (!rounding || sees_product[count - 1]) return false;

  alignas(64) float results[256];
  for (int i = 0; i < 256; ++i) results[i] = (rounding->least + static_cast<float>(i)) / rounding->factor;
  Interpreter(plan, kernels_).finish(results, nullptr, 256);
  for (int i = 0; i < 256; ++i)
    codes_[i] = static_cast<int8_t>(portable::code_of(portable::as_uint(results[i]), *factors, *zero_points));
  how_ = {to, rounding->least, rounding->most, Activation::looked_up, {rounding->factor}, codes_};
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
