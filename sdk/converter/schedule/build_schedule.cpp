#include "sdk/converter/schedule/build_schedule.hpp"

#include <algorithm>

#include "sdk/converter/quantize/encode_weights.hpp"
#include "sdk/converter/schedule/operands.hpp"

namespace ingot::converter {
namespace {

using format::Role;
using format::TensorId;

// What the builder of a graph shares with the builders of its loops' bodies.
struct ScheduleParts {
  format::Schedule schedule;
  std::map<TensorId, const Node*> constants;
  std::map<std::tuple<SizeOp, int64_t, SizeId>, SizeId> sizes;
};

// Gives sizes and tensors their ids in the order of first use, so that weights lie in the order in which they are read.
class ScheduleBuilder {
 public:
  ScheduleBuilder(const Graph& graph, ScheduleParts& parts, bool is_loop_body = false)
      : graph_(graph), parts_(parts), schedule_(parts.schedule), is_loop_body_(is_loop_body) {}

  void add_program(const std::vector<PlannedStep>& steps) {
    schedule_.dimensions = graph_.dimensions;
    schedule_.program.name = format::kMainProgram;
    for (ValueId id = 0; id < graph_.size(); ++id) {
      const auto* count = graph_[id].as<op::Count>();
      if (count == nullptr) continue;
      const SizeId limit = size(count->limit);  // before any use of the dimension
      schedule_.dimensions[count->dimension].limit = limit;
      schedule_.dimensions[count->dimension].count = tensor(id);
    }
    for (const Condition& c : graph_.conditions)
      schedule_.conditions.push_back({size(c.left), size(c.right), c.or_less, c.origin});
    for (ValueId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].is<op::Input>()) schedule_.program.inputs.push_back(tensor(id));
    }
    for (const ValueId id : graph_.outputs) schedule_.program.outputs.push_back(tensor(id));
    add_steps(steps);
  }

 private:
  void add_steps(const std::vector<PlannedStep>& steps) {
    for (const PlannedStep& planned : steps) {
      const Node& node = graph_[planned.node];
      if (planned.kernel) schedule_.program.steps.push_back({node.name, fused(*planned.kernel)});
      std::visit(
          [&]<class Kind>(const Kind& op) {
            if constexpr (std::is_same_v<Kind, op::Loop>) {
              add_loop(planned, op, steps);
            } else if constexpr (std::is_base_of_v<op::OwnStep, Kind> && !std::is_same_v<Kind, op::LoopResult>) {
              schedule_.program.steps.push_back({node.name, own_step(planned.node, op)});
            }
          },
          node.op);
    }
  }

  // The loop writes the tensors of its LoopResult nodes, which therefore need no steps of their own.
  void add_loop(const PlannedStep& planned, const op::Loop& op, const std::vector<PlannedStep>& steps) {
    const Node& node = graph_[planned.node];
    const auto result = [&](size_t index, const Node& like, const Shape& shape) {
      for (const PlannedStep& step : steps) {
        const auto* reader = graph_[step.node].as<op::LoopResult>();
        if (reader != nullptr && reader->index == index && graph_[step.node].inputs[0] == planned.node)
          return tensor(step.node);
      }
      const bool host_reads = static_cast<int>(index) == op.condition;
      format::Tensor unread{node.name, like.type, host_reads ? Role::count : Role::temporary};
      for (const Dim& extent : shape) unread.shape.push_back(size(extent));
      schedule_.tensors.push_back(std::move(unread));
      return static_cast<TensorId>(schedule_.tensors.size() - 1);
    };

    const Graph& body = *op.body;
    ScheduleBuilder inner(body, parts_, true);
    format::Loop begin{.trips = size(op.trips), .condition = op.condition, .must_end = op.must_end};
    for (ValueId id = 0, input = 0; id < body.size(); ++id) {
      if (!body[id].is<op::Input>()) continue;
      TensorId& seen = inner.tensors_[id] = operand(planned.node, input++);
      if (begin.carried.size() == op.carried) continue;
      begin.carried.push_back({seen, result(begin.carried.size(), body[id], body[id].shape)});
      seen = begin.carried.back().value;
    }
    schedule_.program.steps.push_back({node.name, std::move(begin)});
    inner.add_steps(planned.body);

    format::LoopEnd end;
    for (size_t i = 0; i < op.carried; ++i) end.next.push_back(inner.tensor(body.outputs[i]));
    for (size_t i = op.carried; i < body.outputs.size(); i += 2) {
      const Node& row = body[body.outputs[i]];
      Shape rows = row.shape;
      rows.insert(rows.begin(), op.trips);
      end.stacked.push_back({inner.tensor(body.outputs[i]), inner.tensor(body.outputs[i + 1]),
                             result(op.carried + end.stacked.size(), row, rows)});
    }
    schedule_.program.steps.push_back({node.name, std::move(end)});
  }

  SizeId size(SizeOp op, int64_t a, SizeId b = 0) {
    const auto [entry, added] = parts_.sizes.try_emplace({op, a, b}, static_cast<SizeId>(schedule_.sizes.size()));
    if (added) schedule_.sizes.push_back({op, a, b});
    return entry->second;
  }

  SizeId size(const Dim::Atom& atom) {
    if (atom.op == SizeOp::dimension) return size(atom.op, atom.dimension);
    const SizeId a = size(atom.a);
    return size(atom.op, a, size(atom.b));
  }

  SizeId size(const Dim& dim) {
    SizeId sum = kNoSize;
    for (auto entry = dim.terms().rbegin(); entry != dim.terms().rend(); ++entry) {
      const auto& [monomial, coefficient] = *entry;
      SizeId term = coefficient == 1 && !monomial.empty() ? kNoSize : size(SizeOp::constant, coefficient);
      for (const auto& atom : monomial) {
        const SizeId factor = size(*atom);
        term = term == kNoSize ? factor : size(SizeOp::multiply, term, factor);
      }
      sum = sum == kNoSize ? term : size(SizeOp::add, sum, term);
    }
    return sum == kNoSize ? size(SizeOp::constant, 0) : sum;
  }

  TensorId tensor(ValueId id) {
    // Every version of a cache is the same tensor.
    if (graph_[id].is<op::CacheWrite>()) return tensor(graph_[id].inputs[op::CacheWrite::kCache]);
    const auto [entry, added] = tensors_.try_emplace(id, static_cast<TensorId>(schedule_.tensors.size()));
    if (!added) return entry->second;
    const Node& node = graph_[id];
    const bool is_output = !is_loop_body_ && std::count(graph_.outputs.begin(), graph_.outputs.end(), id) > 0;
    format::Tensor tensor{node.name, node.type, is_output ? Role::output : Role::temporary};
    for (const Dim& dim : node.shape) tensor.shape.push_back(size(dim));
    if (node.is<op::Input>()) tensor.role = Role::input;
    if (node.is<op::Count>()) tensor.role = Role::count;
    if (node.is_state()) tensor.role = Role::state;
    if (node.is<op::Cache>()) tensor.layout = Layout::kv_cache;
    if (const auto* constant = node.as<op::Constant>()) {
      std::tie(tensor.role, tensor.type, tensor.layout) =
          std::tuple(Role::weight, constant->stored_type, constant->layout);
      parts_.constants[entry->second] = &node;
      tensor.encoding = constant->encoding;
    }
    if (is_quantized(node)) tensor.scales = entry->second + 1;
    schedule_.tensors.push_back(std::move(tensor));
    if (is_quantized(node)) {
      const SizeId count = size(scale_count(node));
      schedule_.tensors.push_back({node.name + ".scales",
                                   node.as<op::Constant>()->encoding.scale_type(),
                                   Role::weight,
                                   Layout::row_major,
                                   {count}});
    }
    return entry->second;
  }

  TensorId operand(ValueId id, int input) {
    const ValueId value = operand_of(graph_, graph_[id], input).value;
    return value == kNoValue ? format::kNoTensor : tensor(value);
  }

  format::Strided strided(ValueId id, int input) {
    const Operand operand = operand_of(graph_, graph_[id], input);
    if (operand.value == kNoValue) return {};
    format::Strided view{tensor(operand.value), size(operand.offset), {}};
    for (const Dim& stride : operand.strides) view.strides.push_back(size(stride));
    return view;
  }

  // Returns the size of an axis of one of a node's inputs.
  SizeId extent(ValueId id, int input, size_t axis) { return size(graph_[graph_[id].inputs[input]].shape[axis]); }

  std::vector<format::WindowAxis> window(ValueId id, const std::vector<op::WindowAxis>& axes) {
    std::vector<format::WindowAxis> stored;
    stored.reserve(axes.size());
    for (const op::WindowAxis& axis : axes)
      stored.push_back({extent(id, 0, stored.size() + 1), size(axis.taps), size(axis.before), size(axis.after),
                        axis.stride, axis.dilation});
    return stored;
  }

  static FusedProgram epilogue(const op::Product& op) { return op.epilogue ? *op.epilogue : FusedProgram(); }

  format::Fused fused(const FusedKernel& kernel) {
    format::Fused step{.program = kernel.code.program};
    std::vector<int> order;  // the outer axes, then the reduced
    for (const bool reduced : {false, true}) {
      for (int axis = 0; axis < static_cast<int>(kernel.axes.size()); ++axis) {
        if (kernel.axes[axis].reduced != reduced) continue;
        (reduced ? step.reduced : step.outer).push_back(size(kernel.axes[axis].extent));
        order.push_back(axis);
      }
    }
    for (const Access& access : kernel.code.views) {
      format::View view{.type = access.type, .offset = size(access.address.offset)};
      if (access.value != kNoValue) view.tensor = tensor(access.value) + (access.scales ? 1 : 0);
      for (size_t i = 0; i < (access.per_element ? order.size() : step.outer.size()); ++i) {
        const auto term = access.address.terms.find(order[i]);
        view.strides.push_back(size(term == access.address.terms.end() ? Dim(0) : term->second));
      }
      for (const AxisGuard& guard : access.guards) {
        const auto axis = static_cast<int32_t>(std::find(order.begin(), order.end(), guard.axis) - order.begin());
        view.guards.push_back({axis, size(guard.begin), size(guard.end)});
      }
      if (access.index) {
        view.index_stride = size(access.index->first);
        view.index_limit = size(access.index->second);
      }
      step.views.push_back(std::move(view));
    }
    return step;
  }

  format::MatMul own_step(ValueId id, const op::MatMul& op) {
    using Op = op::MatMul;
    format::MatMul step{
        operand(id, Op::kInput), operand(id, Op::kWeights), tensor(id), operand(id, Op::kNorm),     op.norm_epsilon,
        op.activation_block,     operand(id, Op::kBias),    op.gate,    operand(id, Op::kResidual), epilogue(op)};
    if (op.only_factors) std::swap(step.norm, step.factors);
    if (op.has_coding) std::swap(step.bias, step.coding);
    return step;
  }

  format::Conv own_step(ValueId id, const op::Conv& op) {
    using Op = op::Conv;
    format::Conv step{operand(id, Op::kInput),
                      operand(id, Op::kWeights),
                      operand(id, Op::kBias),
                      operand(id, Op::kResidual),
                      tensor(id),
                      window(id, op.axes),
                      op.groups,
                      op.depthwise,
                      epilogue(op),
                      op.outside_code};
    if (op.has_coding) std::swap(step.bias, step.coding);
    return step;
  }

  format::Window own_step(ValueId id, const op::Window& op) {
    return {operand(id, 0), tensor(id), window(id, op.axes), op.pooling};
  }

  format::BatchMatMul own_step(ValueId id, const op::BatchMatMul& op) {
    using Op = op::BatchMatMul;
    const std::vector<ValueId>& inputs = graph_[id].inputs;
    return {.left = strided(id, Op::kLeft),
            .right = strided(id, Op::kRight),
            .output = tensor(id),
            .depth = extent(id, Op::kLeft, 3),
            .of_codes = graph_[inputs[Op::kLeft]].type == ElementType::i8,
            .left_zero = op.left_zero,
            .right_zero = op.right_zero,
            .scale = op.scale,
            .coding = inputs.size() > Op::kCoding ? operand(id, Op::kCoding) : format::kNoTensor};
  }

  format::Attend own_step(ValueId id, const op::Attend& op) {
    using Op = op::Attend;
    return {.queries = strided(id, Op::kQueries),
            .output = tensor(id),
            .batch = extent(id, Op::kQueries, 0),
            .heads = extent(id, Op::kQueries, 1),
            .tokens = extent(id, Op::kQueries, 2),
            .width = extent(id, Op::kQueries, 3),
            .length = extent(id, Op::kKeys, 2),
            .scale = op.scale,
            .keys = strided(id, Op::kKeys),
            .values = strided(id, Op::kValues),
            .mask = strided(id, Op::kMask),
            .kept = strided(id, Op::kKept),
            .nan_as_zero = op.nan_as_zero,
            .coding = graph_[id].inputs.size() > Op::kCoding ? operand(id, Op::kCoding) : format::kNoTensor,
            .may_use_int8 = op.may_use_int8};
  }

  format::Resample own_step(ValueId id, const op::Resample& /*op*/) {
    return {operand(id, 0), operand(id, 1), operand(id, 2), tensor(id), extent(id, 0, 1), extent(id, 1, 2)};
  }

  format::Scatter own_step(ValueId id, const op::Scatter& op) {
    return {operand(id, 0), operand(id, 1), operand(id, 2), tensor(id), extent(id, 2, 1), op.update};
  }

  format::TopK own_step(ValueId id, const op::TopK& /*op*/) { return {operand(id, 0), tensor(id), extent(id, 0, 1)}; }

  format::Scan own_step(ValueId id, const op::Scan& op) { return {operand(id, 0), tensor(id), op.multiply}; }

  format::Suppress own_step(ValueId id, const op::Suppress& /*op*/) {
    return {operand(id, 0), operand(id, 1), operand(id, 2), tensor(id), extent(id, 0, 1)};
  }

  format::EmbeddingBag own_step(ValueId id, const op::EmbeddingBag& op) {
    const auto resolve = [&](std::initializer_list<TensorId*> positions) {
      for (TensorId* position : positions)
        *position = *position == format::kNoTensor ? *position : operand(id, *position);
    };
    format::EmbeddingBag step = op.step;
    for (auto& lookup : step.lookups) resolve({&lookup.indices, &lookup.offsets, &lookup.weights});
    for (auto& table : step.tables) resolve({&table.remap});  // together, so that one binding can hold them
    for (auto& table : step.tables) resolve({&table.rows});
    step.output = tensor(id);
    return step;
  }

  format::Collective own_step(ValueId id, const op::Collective& op) {
    return {operand(id, 0), tensor(id), op.exchange};
  }

  // Rows of [tokens, heads * width], as an operand of [1, heads, tokens, width].
  format::Strided in_heads(ValueId id, int input) {
    format::Strided rows = strided(id, input);
    rows.strides = {size(0), extent(id, op::CacheAccess::kCache, 3), rows.strides[0], size(1)};
    return rows;
  }

  format::CacheWrite own_step(ValueId id, const op::CacheWrite& op) {
    using Op = op::CacheWrite;
    return {.keys = in_heads(id, Op::kHeads),
            .values = in_heads(id, Op::kValues),
            .cache = tensor(id),
            .slots = operand(id, Op::kSlots),
            .positions = operand(id, Op::kPositions),
            .span = size(op.span),
            .key_norm = operand(id, Op::kNorm),
            .norm_epsilon = op.norm_epsilon,
            .rotary = operand(id, Op::kRotary),
            .key_center = operand(id, Op::kKeyCenter),
            .static_scales = op.static_scales};
  }

  format::Attend own_step(ValueId id, const op::CachedAttend& op) {
    using Op = op::CachedAttend;
    const Dim& width = graph_[graph_[id].inputs[Op::kCache]].shape[3];
    return {.queries = in_heads(id, Op::kHeads),
            .output = tensor(id),
            .batch = size(1),
            .heads = size(floor_div(graph_[id].shape[1], width)),
            .tokens = extent(id, Op::kHeads, 0),
            .width = size(width),
            .length = size(op.span),
            .scale = op.scoring.scale,
            .soft_cap = op.scoring.soft_cap,
            .cache = operand(id, Op::kCache),
            .slots = operand(id, Op::kSlots),
            .positions = operand(id, Op::kPositions),
            .window = op.scoring.window,
            .query_norm = operand(id, Op::kNorm),
            .norm_epsilon = op.norm_epsilon,
            .rotary = operand(id, Op::kRotary)};
  }

  format::CausalConv own_step(ValueId id, const op::CausalConv& /*op*/) {
    using Op = op::CausalConv;
    return {operand(id, Op::kInput),     tensor(id),
            operand(id, Op::kWeights),   operand(id, Op::kSlots),
            operand(id, Op::kPositions), operand(id, Op::kState)};
  }

  const Graph& graph_;
  ScheduleParts& parts_;
  format::Schedule& schedule_;
  bool is_loop_body_;
  std::map<ValueId, TensorId> tensors_;
};

}  // namespace

BuiltSchedule::BuiltSchedule(const Graph& graph, const std::vector<PlannedStep>& steps) {
  ScheduleParts parts;
  ScheduleBuilder(graph, parts).add_program(steps);
  schedule_ = std::move(parts.schedule);
  constants_ = std::move(parts.constants);
}

Status BuiltSchedule::encode_weight(TensorId id, const format::ByteSink& sink) {
  const auto constant = constants_.find(id);
  if (constant == constants_.end()) return sink(scales_);
  INGOT_ASSIGN(scales_, encode_weights(*constant->second, sink));
  return {};
}

}  // namespace ingot::converter
