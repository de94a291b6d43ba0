// Folds the elementwise work behind a matmul or a convolution into its step.
#include <algorithm>
#include <bit>
#include <cmath>

#include "sdk/converter/graph/quantizers.hpp"
#include "sdk/converter/passes/epilogue_tail.hpp"
#include "sdk/converter/passes/passes.hpp"
#include "sdk/converter/schedule/scalars.hpp"

namespace ingot::converter {
namespace {

using op::Product;

// A view's access is told from the others by its number alone.
Access epilogue_view(uint8_t view) { return {.value = view, .type = ElementType::f32}; }

// Adds an epilogue's instructions to an expression, and returns the value that it stores.
Expression::Id replay(const FusedProgram& program, Expression& expression) {
  Expression::Id registers[kMaxEpilogueRegisters] = {};
  for (const Instruction& i : std::span(program.instructions).first(program.instructions.size() - 1)) {
    const auto source = [&](int index, uint8_t r) {
      return index < registers_read(i.op) ? registers[r] : Expression::kNone;
    };
    registers[i.result] = i.op == Opcode::constant ? expression.constant(program.constants[i.operand])
                          : i.op == Opcode::load
                              ? expression.access(Opcode::load, epilogue_view(i.operand))
                              : expression.apply(i.op, source(0, i.a), source(1, i.b), source(2, i.c));
  }
  return registers[program.instructions.back().a];
}

// Returns whether no member of a tail, up to `last`, can be NaN. That holds for plain arithmetic on a product of codes,
// as long as no constant is so large, nor any divisor so small, that a value becomes infinite.
bool has_no_nan(const Graph& graph, const EpilogueTail& tail, ValueId last) {
  const Node& product = graph[tail.product];
  const ValueId input = product.inputs[Product::kInput];
  const bool of_codes = graph[input].type == ElementType::i8 ||
                        (product.is<op::Conv>() && product.as<op::Conv>()->depthwise && as_dequantizer(graph, input));
  const auto is_plain = [&](ValueId id) {
    constexpr Opcode kPlain[] = {Opcode::add,     Opcode::subtract, Opcode::multiply, Opcode::maximum, Opcode::minimum,
                                 Opcode::nearest, Opcode::sigmoid,  Opcode::tanh,     Opcode::erf};
    const Node& node = graph[id];
    const auto is_moderate = [&](ValueId operand) {
      const auto* fill = graph[operand].as<op::Fill>();
      return fill != nullptr ? std::fabs(fill->value) < 0x1p20L : operand != tail.residual;
    };
    const auto* divisor = node.applies(Opcode::divide) ? graph[node.inputs[1]].as<op::Fill>() : nullptr;
    return std::ranges::all_of(node.inputs, is_moderate) &&
           (node.is<op::Cast>() || (divisor != nullptr && std::fabs(divisor->value) > 0x1p-40L) ||
            std::ranges::any_of(kPlain, [&](Opcode opcode) { return node.applies(opcode); }));
  };
  return of_codes && !product.product().epilogue &&
         std::all_of(tail.members.begin(), tail.members.upper_bound(last), is_plain);
}

// A QDQ file rounds a product to codes and back before it adds a residual, and after each part of an activation. If
// `id` is such a value, this computes it in floats. That is shorter, and is the form that kernels/epilogue.hpp
// recognizes. It would keep a NaN, which a cast to codes does not.
std::optional<Scalar> round_trip(const Graph& graph, const EpilogueTail& tail, ValueId id,
                                 const std::map<ValueId, Scalar>& values, Expression& expression) {
  const auto back = as_dequantizer(graph, id);
  const auto there = back ? as_quantizer(graph, back->codes) : std::nullopt;
  if (!there || there->zero_points != back->zero_points || !has_no_nan(graph, tail, id)) return std::nullopt;
  const auto rounded = std::ranges::find_if(there->nodes, [&](ValueId x) { return graph[x].applies(Opcode::nearest); });
  if (rounded == there->nodes.begin() || !tail.members.contains(*rounded)) return std::nullopt;
  // Members read only fills, so every channel has the same constants.
  const auto with = [&](Opcode opcode, Expression::Id x, float number) {
    return expression.apply(opcode, x, expression.constant(std::bit_cast<uint32_t>(number)));
  };
  const Expression::Id raised = with(Opcode::maximum, values.at(*rounded).low, INT8_MIN - back->zero_points[0]);
  return Scalar{
      with(Opcode::multiply, with(Opcode::minimum, raised, INT8_MAX - back->zero_points[0]), back->scales[0])};
}

class EpilogueFolder {
 public:
  explicit EpilogueFolder(Graph& graph)
      : graph_(graph),
        reads_(graph.count_reads()),
        readers_(reads_.size()),
        taken_(reads_.size()),
        is_coding_(reads_.size()) {
    for (ValueId id = 0; id < graph.size(); ++id) {
      for (const ValueId input : graph[id].inputs) {
        if (reads_[id] > 0 && input != kNoValue) readers_[input].push_back(id);
      }
    }
    for (ValueId id = 0; id < graph.size(); ++id) {
      if (const auto quantizer = as_quantizer(graph, id)) mark_as_coding(quantizer->nodes);
      const auto dequantizer = as_dequantizer(graph, id);
      if (!dequantizer || !as_quantizer(graph, dequantizer->codes)) continue;
      mark_as_coding(dequantizer->nodes);
      is_coding_[id] = std::ssize(readers_[id]) == reads_[id];  // An output of the graph needs floats anyway.
    }
  }

  void run() {
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (reads_[id] > 0 && !taken_[id] && graph_[id].is_product()) fold_behind(id);
    }
  }

 private:
  void mark_as_coding(const std::vector<ValueId>& nodes) {
    for (const ValueId id : nodes) is_coding_[id] = true;
  }

  bool try_to_add(EpilogueTail& tail, ValueId id) const {
    const Node& node = graph_[id];
    if (taken_[id] || !node.is<op::Elementwise, op::Cast>()) return false;
    for (const ValueId input : node.inputs) {
      const Node& other = graph_[input];
      if (input == tail.product || tail.members.contains(input) || other.is<op::Fill>() || input == tail.residual)
        continue;
      if (tail.residual != kNoValue || other.is<op::Broadcast>() || other.type != ElementType::f32) return false;
      tail.residual = input;
    }
    tail.members.insert(id);
    return true;
  }

  // The tail is extended in the graph's order for as long as possible. It may end at any point where only its last
  // value has readers outside it.
  void fold_behind(ValueId product) {
    EpilogueTail tail{product}, best{product};
    FusedProgram program;
    std::multiset<ValueId> waiting(readers_[product].begin(), readers_[product].end());
    while (!waiting.empty() && tail.members.size() + 1 < kMaxEpilogueInstructions) {
      const ValueId next = *waiting.begin();
      if (std::ssize(readers_[tail.last()]) != reads_[tail.last()] || !try_to_add(tail, next))
        break;  // an output is wanted too
      waiting.erase(next);
      const bool may_end = waiting.empty() && graph_[next].type == ElementType::f32 && !is_coding_[next];
      const std::optional<FusedProgram> fitted = may_end ? compile_epilogue(graph_, tail) : std::nullopt;
      if (fitted) std::tie(best, program) = std::pair(tail, *fitted);
      waiting.insert(readers_[next].begin(), readers_[next].end());
    }
    if (best.members.empty()) return;

    taken_[product] = true;
    for (const ValueId id : best.members) taken_[id] = true;
    Node& node = graph_[best.last()];
    node.inputs = graph_[product].inputs;
    node.inputs[Product::kResidual] = best.residual;
    node.op = graph_[product].op;
    if (!program.phases.empty()) node.product().epilogue = std::make_shared<FusedProgram>(std::move(program));
  }

  Graph& graph_;
  std::vector<int> reads_;
  std::vector<std::vector<ValueId>> readers_;
  std::vector<bool> taken_;
  std::vector<bool> is_coding_;  // These nodes make codes or read them, so a tail doesn't end there.
};

}  // namespace

std::optional<FusedProgram> compile_epilogue(const Graph& graph, const EpilogueTail& tail) {
  const op::Product& product = graph[tail.product].product();
  if (!product.epilogue && tail.members.size() == 1 && tail.residual != kNoValue &&
      graph[tail.last()].applies(Opcode::add))
    return FusedProgram();
  Expression expression;
  std::map<ValueId, Scalar> values;
  values[tail.product] = {product.epilogue ? replay(*product.epilogue, expression)
                                           : expression.access(Opcode::load, epilogue_view(kProductView))};
  for (const auto& [id, view] : {std::pair(tail.residual, kResidualView), {tail.second_product, kSecondProductView}}) {
    if (id != kNoValue) values[id] = {expression.access(Opcode::load, epilogue_view(view))};
  }
  for (const ValueId id : tail.members) {
    const Node& node = graph[id];
    if (const auto rounded = round_trip(graph, tail, id, values, expression)) {
      values[id] = *rounded;
      continue;
    }
    std::array<Scalar, 3> in;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const Node& input = graph[node.inputs[i]];
      in[i] = input.is<op::Fill>() ? lower_number(expression, input.as<op::Fill>()->value, input.type)
                                   : values.at(node.inputs[i]);
    }
    const ElementType from = graph[node.inputs.back()].type;
    values[id] = node.is<op::Cast>() ? lower_cast(expression, in[0], from, node.type)
                                     : lower_elementwise(expression, node.as<op::Elementwise>()->opcode, from, in);
  }
  expression.access(Opcode::store, epilogue_view(kProductView), values[tail.last()].low);
  std::optional<Expression::Compiled> code = expression.compile();
  if (!code) return std::nullopt;
  for (Instruction& i : code->program.instructions) {
    if (uses_view(i.op)) i.operand = static_cast<uint8_t>(code->views[i.operand].value);
  }
  if (!check_epilogue(code->program, tail.residual != kNoValue, true).ok()) return std::nullopt;
  return std::move(code->program);
}

void fold_epilogues(Graph& graph) { EpilogueFolder(graph).run(); }

}  // namespace ingot::converter
