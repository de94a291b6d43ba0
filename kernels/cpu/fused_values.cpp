// The part of FusedPlan that turns instructions into values, and chooses the loop that computes each.
#include "kernels/cpu/fused_plan.hpp"

namespace ingot::kernels::cpu {
namespace {

// A lookup takes about as long as this many cheap instructions in a chain.
constexpr int kTableCost = 20;
// Filling a table takes about as long as computing this many points.
constexpr int64_t kWorthTables = 2048;

std::span<const Formula::Term> terms_of(size_t formula) {
  return std::span(kFormulas[formula].terms).first(kFormulas[formula].terms[0].length);
}

}  // namespace

// A concat chooses among its parts by such coordinates.
std::optional<bool> FusedPlan::known_truth(const Value& value) const {
  if (value.op != Opcode::coordinate) return std::nullopt;
  const View& view = *operands[value.operand].view;
  if (view.empty) return false;
  return view.guarded_axes == 0 && view.strides == Coordinates{} ? std::optional(view.offset != 0) : std::nullopt;
}

std::optional<uint32_t> FusedPlan::constant_operand(const Value& value, Opcode op) const {
  const Value& second = values[value.operands[1]];
  if (value.op != op || second.op != Opcode::constant) return std::nullopt;
  return program.constants[second.operand];
}

// A store truncates by itself, so it needs none of what a cast to 8 bits does to the other 24.
uint8_t FusedPlan::same_low_byte(uint8_t id, uint8_t phase) const {
  const auto from = [&](uint8_t of, Opcode op, uint32_t constant) {
    return values[of].phase == phase && constant_operand(values[of], op) == constant ? values[of].operands[0] : of;
  };
  const uint8_t raised = from(id, Opcode::subtract_int, 128), masked = from(raised, Opcode::bit_xor, 128);
  return from(raised != id && masked != raised ? masked : id, Opcode::bit_and, 255);
}

// Returns an earlier value of an element phase that equals this one, or else the value itself.
uint8_t FusedPlan::first_equal(uint8_t id) const {
  const Value& value = values[id];
  if (!is_pure(value.op) && value.op != Opcode::load) return id;
  const auto same_elements = [](const View& a, const View& b) {
    return &a == &b || (a.tensor == b.tensor && a.type == b.type && a.offset == b.offset && a.strides == b.strides &&
                        (a.guarded_axes | b.guarded_axes) == 0 && a.empty == b.empty);
  };
  for (uint8_t other = 0; other < id; ++other) {
    const Value& earlier = values[other];
    if (earlier.op == value.op && std::equal(value.operands, value.operands + value.source_count, earlier.operands) &&
        program.phases[earlier.phase].level == Level::element &&
        (is_pure(value.op) || same_elements(*operands[value.operand].view, *operands[earlier.operand].view)))
      return other;
  }
  return id;
}

// Works out what a value varies with, and counts it as a reader of its sources.
void FusedPlan::describe(uint8_t id) {
  Value& value = values[id];
  const Operand* operand = uses_view(value.op) ? &operands[value.operand] : nullptr;
  const bool pure = is_pure(value.op), is_load = value.op == Opcode::load;
  value.uniform = operand == nullptr || operand->uniform;
  value.level = operand == nullptr || operand->is_level(minor);
  value.fixed = pure || value.op == Opcode::constant;
  value.steady = pure || ((is_load || value.op == Opcode::coordinate) && extents[major] > 1 && !operand->guarded &&
                          (value.level || operand->is_level(major)));
  bool one_code = pure;
  for (const uint8_t from : std::span(value.sources, value.source_count)) {
    Value& source = values[from];
    source.reads = std::min(source.reads + 1, UINT8_MAX);
    value.uniform = value.uniform && source.uniform;
    value.level = value.level && source.level;
    if (source.fixed) continue;
    value.fixed = false;
    value.steady = value.steady && source.steady && source.phase == value.phase;
    one_code = one_code && source.code >= 0 && (value.code < 0 || value.code == source.code);
    value.code = source.code;
    value.cost = std::max(value.cost, source.cost);
  }
  if (is_reduction(value.op)) value.uniform = value.level = !across_rows;
  value.steady = value.steady && !value.uniform;
  value.cost = std::min(value.cost + (is_costly(value.op) ? kTableCost * 3 / 4 : 1), kTableCost);
  if (one_code) return;
  const bool is_byte =
      is_load ? element_bytes(operand->view->type) == 1 : constant_operand(value, Opcode::bit_and) == 255U;
  value.code = static_cast<int8_t>(is_byte ? id : -1);
  value.cost = 0;
}

void FusedPlan::number_values(bool share) {
  uint8_t holder[kMaxRegisters] = {}, id = 0, phase = 0;
  program.for_each_phase([&](Level level, std::span<const Instruction> instructions) {
    for (const Instruction& instruction : instructions) {
      Value& value = values[id] = {.op = instruction.op, .operand = instruction.operand, .phase = phase};
      uint8_t sources[] = {holder[instruction.a], holder[instruction.b], holder[instruction.c]};
      if (value.op == Opcode::store) {
        const ElementType type = operands[value.operand].view->type;
        const Value& source = values[sources[0]];
        if (type == ElementType::f16 && source.op == Opcode::round_f16 && source.phase == phase)
          sources[0] = source.operands[0];
        if (element_bytes(type) == 1) sources[0] = same_low_byte(sources[0], phase);
      }
      value.source_count = static_cast<uint8_t>(registers_read(value.op));
      std::copy_n(sources, 3, value.operands);
      std::copy_n(sources, 3, value.sources);
      const auto truth = value.op == Opcode::select ? known_truth(values[sources[0]]) : std::nullopt;
      const uint8_t same = truth ? sources[*truth ? 1 : 2] : share && level == Level::element ? first_equal(id) : id;
      if (value.op != Opcode::store) holder[instruction.result] = same;
      if (same == id) {
        describe(id);
      } else {
        value.op = Opcode::invalid;
      }
      ++id;
    }
    ++phase;
  });
}

// Returns whether a value may be computed in another's loop, which it must change as often as.
bool FusedPlan::can_join(const Value& value, const Value& other) const {
  return value.phase == other.phase && value.uniform == other.uniform && value.steady == other.steady &&
         !is_worth_a_table(value);
}

// A value is folded into its reader's loop only if no other instruction wants it.
bool FusedPlan::can_fold(int id, int reader) const {
  const Value& next = values[reader];
  return can_join(values[id], next) &&
         values[id].reads == std::count(next.operands, next.operands + registers_read(next.op), id);
}

bool FusedPlan::is_worth_a_table(const Value& value) const {
  return value.cost >= kTableCost && !value.uniform && table_count_ < kMaxTables && makes_tables_ &&
         rows * row_length >= kWorthTables;
}

// Returns the first formula that matches. Every pure opcode has one.
size_t FusedPlan::find_formula(int root, Sources& bound) const {
  const auto operands_of = [&](int id, Opcode op, int reader) {
    return values[id].op == op && (reader == -1 || can_fold(id, reader)) ? values[id].operands : nullptr;
  };
  size_t formula = 0;
  while (kFormulas[formula].terms[0].op != values[root].op ||
         !kFormulas[formula].match(root, bound, operands_of, [](int /*id*/, int /*source*/) { return true; }))
    ++formula;
  return formula;
}

// Matches float_to_low(min(max(nearest(x) + zero_point, low), high)), or float_to_low(nearest(min(max(x, low), high))).
// Returns x, or -1.
int FusedPlan::match_quantizer(int id, Link& link) const {
  const auto enter = [&](Opcode op, float* number = nullptr) {
    const int source = values[id].operands[0];
    if (values[source].op != op || !can_fold(source, id)) return false;
    if (number != nullptr) {
      const auto given = std::bit_cast<float>(constant_operand(values[source], op).value_or(~0U));
      if (!(std::fabs(given) <= 0x1p20F) || given != static_cast<float>(static_cast<int32_t>(given))) return false;
      *number = given;
    }
    id = source;
    return true;
  };
  float zero_point = 0, low = 0, high = 0;
  const bool rounds_last = enter(Opcode::nearest);
  if (!enter(Opcode::minimum, &high) || !enter(Opcode::maximum, &low) || low > high) return -1;
  if (!rounds_last) {
    enter(Opcode::add, &zero_point);
    if (!enter(Opcode::nearest)) return -1;
  }
  link = {Opcode::float_to_low, 0, 0, static_cast<int32_t>(zero_point), low - zero_point, high - zero_point};
  return values[id].operands[0];
}

// Returns the value that runs into a link, or -1 if the value can't be a link.
int FusedPlan::match_link(int id, Link& link) const {
  const Value& value = values[id];
  if (value.op == Opcode::float_to_low) return match_quantizer(id, link);
  if (!is_link(value.op)) return -1;
  uint8_t running = value.operands[0], other = value.operands[is_unary_link(value.op) ? 0 : 1];
  const auto continues = [&](uint8_t from) { return is_pure(values[from].op) && can_fold(from, id); };
  if ((value.op == Opcode::add || value.op == Opcode::multiply || value.op == Opcode::equal ||
       value.op == Opcode::bit_or) &&
      (values[running].uniform || (!continues(running) && continues(other))))
    std::swap(running, other);
  link = {value.op, other, static_cast<uint8_t>(values[other].uniform ? 0 : 1)};
  return values[running].uniform ? -1 : running;
}

// Makes a value the end of a chain, if that does more in one loop than its formula does.
bool FusedPlan::choose_chain(int root) {
  const auto operations = [](size_t formula, auto counts) {
    return std::ranges::count_if(terms_of(formula), [&](const Formula::Term& term) { return counts(term.op); });
  };
  Value& value = values[root];
  Link* const first = links + link_count_;
  Link* end = first;
  int head = root;
  for (Sources bound;;) {
    const int from = match_link(head, *end);
    // A formula around a costly function hides its cheap instructions behind that.
    if (from < 0 || operations(find_formula(head, bound), is_costly) > 0) break;
    const bool continues = values[from].reads == 1 && can_join(values[from], value);
    ++end;
    head = from;
    if (!continues) break;
  }
  // A chain also has the quicker code for these.
  const bool compares = std::any_of(first, end, [](const Link& link) {
    return link.op == Opcode::float_to_low || (link.op >= Opcode::maximum && link.op <= Opcode::equal);
  });
  if (end - first + (compares ? 1 : 0) <= operations(value.formula, is_pure)) return false;
  std::reverse(first, end);
  for (Link& link : std::span(first, end)) {
    if (is_unary_link(link.op)) link.operand = static_cast<uint8_t>(head);
    values[link.operand].needed = true;
  }
  value.method = Method::chain;
  value.first_link = static_cast<uint8_t>(link_count_);
  value.link_count = static_cast<uint8_t>(end - first);
  value.sources[0] = static_cast<uint8_t>(head);
  value.source_count = 1;
  link_count_ += value.link_count;
  return true;
}

void FusedPlan::choose_loop(int id) {
  Value& value = values[id];
  if (is_worth_a_table(value)) {
    value.method = Method::table;
    value.table = static_cast<uint8_t>(table_count_++);
    value.sources[0] = value.code;
    value.source_count = 1;
    return;
  }
  Sources bound;
  value.formula = static_cast<uint8_t>(find_formula(id, bound));
  if (!value.uniform && choose_chain(id)) return;
  value.source_count = static_cast<uint8_t>(std::find(bound.begin(), bound.end(), -1) - bound.begin());
  std::copy_n(bound.begin(), value.source_count, value.sources);
}

// Returns whether a store can take runs straight from the tensor that its source loads. Small floats are left out,
// because their trip through a register changes a NaN's bits.
bool FusedPlan::is_plain_copy(const Value& store) const {
  const Value& source = values[store.sources[0]];
  if (source.op != Opcode::load) return false;
  const Operand &from = operands[source.operand], &to = operands[store.operand];
  const auto is_runs = [&](const Operand& operand) {
    return operand.strides[minor] == 1 && !operand.guarded && !operand.view->empty;
  };
  const int64_t size = element_bytes(to.view->type);
  const bool is_transposed = in_squares_ && size == 4 && from.strides[major] == 1 && from.strides[minor] > 1 &&
                             to.strides[major] != 0 && !from.guarded && !from.view->empty;
  return source.phase == store.phase && is_runs(to) && from.view->type == to.view->type &&
         (is_transposed || (is_runs(from) && size != 2 && width * size >= kBlock));
}

// Returns whether two stores write the halves of adjacent i64 values.
bool FusedPlan::is_pair(const Value& low, const Value& high) const {
  if (low.op != Opcode::store || low.phase != high.phase) return false;
  const Operand &first = operands[low.operand], &second = operands[high.operand];
  const auto is_half = [&](const Value& store, const Operand& to) {
    return to.view->type == ElementType::i32 && to.strides[minor] == 2 && !to.guarded && !to.view->empty &&
           !values[store.sources[0]].uniform;
  };
  return is_half(low, first) && is_half(high, second) && first.view->tensor == second.view->tensor &&
         first.view->offset + 1 == second.view->offset && first.view->strides == second.view->strides;
}

void FusedPlan::choose_store(int id) {
  Value &store = values[id], &source = values[store.sources[0]];
  if (is_plain_copy(store)) {
    store.method = Method::copy;
    store.source_count = 0;
  } else if (id > 0 && is_pair(values[id - 1], store)) {
    store.method = Method::pairs;
    store.sources[store.source_count++] = values[id - 1].sources[0];
    values[id - 1].op = Opcode::invalid;
  } else if (!is_reduction(source.op) && !source.uniform && !source.steady && source.reads == 1 &&
             source.phase == store.phase && element_bytes(operands[store.operand].view->type) == 4) {
    source.stored_by = static_cast<int8_t>(id);
  }
}

// Finds the chains that are the only readers of a load of bytes, or whose only reader is a store of bytes.
void FusedPlan::connect_bytes() {
  const std::span all(values, program.instructions.size());
  int readers[kMaxInstructions] = {};
  for (const Value& value : all) {
    if (!value.needed) continue;
    for (const uint8_t source : std::span(value.sources, value.source_count)) ++readers[source];
    for (const Link& link : std::span(links + value.first_link, value.link_count))
      readers[link.operand] += is_unary_link(link.op) ? 0 : 1;
  }
  for (Value& value : all) {
    if (!value.needed || value.source_count != 1) continue;
    Value& source = values[value.sources[0]];
    if (readers[value.sources[0]] != 1 || source.level || source.steady || source.phase != value.phase) continue;
    const auto has_bytes = [&](const Value& access) { return element_bytes(operands[access.operand].view->type) == 1; };
    if (value.method == Method::chain && source.op == Opcode::load && has_bytes(source)) source.meets_bytes = true;
    if (value.op == Opcode::store && source.method == Method::chain && has_bytes(value)) {
      source.meets_bytes = value.meets_bytes = true;
      source.stored_by = static_cast<int8_t>(&value - values);
    }
  }
}

bool FusedPlan::can_keep_levels_by_run() const {
  return height > 1 && std::all_of(values, values + program.instructions.size(), [&](const Value& value) {
           if (!value.needed) return true;
           const bool stores = value.op == Opcode::store,
                      in_panels = uses_view(value.op) && operands[value.operand].view->panel_words != 0;
           if (is_reduction(value.op) || in_panels || (stores && value.level)) return false;
           const auto is_by_run = [&](uint8_t id) { return values[id].level && !values[id].uniform; };
           return value.level || value.op == Opcode::load_indexed ||
                  (std::none_of(value.sources, value.sources + value.source_count, is_by_run) &&
                   std::none_of(links + value.first_link, links + value.first_link + value.link_count,
                                [&](const Link& link) { return is_by_run(link.operand); }));
         });
}

// With `share`, an element phase uses the values of earlier ones.
void FusedPlan::choose_loops(bool share) {
  number_values(share);
  link_count_ = table_count_ = 0;
  const auto count = static_cast<int>(program.instructions.size());
  next_to_run[count] = static_cast<uint8_t>(count);
  for (int id = count; id-- > 0;) {
    Value& value = values[id];
    value.needed = value.needed || value.op == Opcode::store || value.op == Opcode::load_indexed;
    next_to_run[id] = value.needed && value.op != Opcode::constant ? id : next_to_run[id + 1];
    if (!value.needed) continue;
    if (is_pure(value.op)) choose_loop(id);
    if (value.op == Opcode::store) choose_store(id);
    for (const uint8_t source : std::span(value.sources, value.source_count)) values[source].needed = true;
  }
  levels_by_run = can_keep_levels_by_run();
  connect_bytes();
}

// Runs the instructions that lead from a code to a value, on every code.
void FusedPlan::fill_table(int last, const KernelSet& kernels) {
  constexpr int kAtOnce = 64;
  alignas(64) uint32_t registers[kMaxInstructions][kAtOnce];
  const auto code = static_cast<uint8_t>(values[last].code);
  const bool is_signed =
      values[code].op == Opcode::load && operands[values[code].operand].view->type == ElementType::i8;
  for (int first = 0; first < kTableEntries; first += kAtOnce) {
    for (int id = 0; id <= last; ++id) {
      const Value& value = values[id];
      if (id == code) {
        for (int i = 0; i < kAtOnce; ++i) registers[id][i] = is_signed ? static_cast<int8_t>(first + i) : first + i;
      } else if (value.op == Opcode::constant) {
        std::fill_n(registers[id], kAtOnce, program.constants[value.operand]);
      } else if (is_pure(value.op) && (value.fixed || value.code == values[last].code)) {
        const uint8_t* from = value.operands;
        kernels.loops[formula_of(value.op)]({{registers[from[0]], registers[from[1]], registers[from[2]]},
                                             {1, 1, 1},
                                             registers[id],
                                             kAtOnce,
                                             registers[id]});
      }
    }
    std::copy_n(registers[last], kAtOnce, tables[values[last].table] + first);
  }
}

}  // namespace ingot::kernels::cpu
