#include "kernels/cpu/interpreter.hpp"

#include "kernels/portable/portable.hpp"

namespace ingot::kernels::cpu {
namespace {

void look_up(const uint32_t* __restrict table, const uint32_t* codes, uint32_t* result, int count) {
  for (int first = 0; first < count; first += kBlock) {
    INGOT_UNROLL
    for (int i = 0; i < kBlock; ++i) result[first + i] = table[codes[first + i] & 255];
  }
}

}  // namespace

Interpreter::Interpreter(const FusedPlan& plan, const KernelSet& kernels, bool streaming)
    : plan_(plan), kernels_(kernels), streaming_(streaming) {
  for (int i = 0; i < plan.operand_count; ++i) {
    tensors_[i] = plan.operands[i].view->region.as<std::byte>();
    held_[i] = {};
  }
  for (size_t id = 0; id < plan.program.instructions.size(); ++id) {
    places_[id] = buffer(id);
    if (plan.values[id].op != Opcode::constant || !plan.values[id].needed) continue;
    const uint32_t constant = plan.program.constants[plan.values[id].operand];
    std::fill_n(buffer(id), kBlock, plan.packs_bytes ? (constant & 255) * 0x01010101U : constant);
  }
}

int64_t Interpreter::item_count(const FusedPlan& plan) {
  if (!plan.across_rows || plan.rows == 0) return plan.rows;
  const int64_t runs = plan.spans_reduced_axis() ? 1 : plan.extents[plan.major], points = plan.extents[plan.minor];
  return plan.rows / runs / points * ceil_div(runs, plan.height) * ceil_div(points, plan.width);
}

// Goes to a point of some axes, or if they are the tile's, to a tile.
void Interpreter::place(int64_t index, int first_axis, int end_axis) {
  const bool swaps = plan_.goes_down_first && end_axis == plan_.outer_axes;
  for (int turn = end_axis - 1; turn >= first_axis; --turn) {
    const int axis = swaps && turn >= plan_.major ? plan_.major + plan_.minor - turn : turn;
    const int64_t size = axis == plan_.minor ? plan_.width : axis == plan_.major ? plan_.height : 1;
    const int64_t extent = plan_.extents[axis];
    if (index * size < extent) {
      at_[axis] = std::exchange(index, 0) * size;
    } else if (size >= extent) {
      at_[axis] = 0;
    } else {
      const int64_t pieces = size == 1 ? extent : ceil_div(extent, size);
      at_[axis] = index % pieces * size;
      index /= pieces;
    }
    if (axis == plan_.minor) width_ = std::min(size, extent - at_[axis]);
    if (axis == plan_.major) height_ = std::min(size, extent - at_[axis]);
  }
}

bool Interpreter::run(Range items) {
  for (int64_t item = items.begin; item < items.end; ++item) {
    place(item, 0, plan_.outer_axes);
    size_t first = 0;
    for (const Phase& phase : plan_.program.phases) {
      run_phase(phase.level, first, first + phase.length, {0, plan_.row_tiles});
      first += phase.length;
    }
  }
  finish_deferred();
  return in_range_;
}

bool Interpreter::run_share(size_t phase, Range tiles, const float* totals, float* parts) {
  place(0, 0, plan_.outer_axes);
  for (size_t index = 0, first = 0; index <= phase; ++index) {
    const auto [level, length] = plan_.program.phases[index];
    repeats_ = index < phase;
    if (!repeats_ || level == Level::row) run_phase(level, first, first + length, tiles);
    for (size_t id = std::exchange(first, first + length); id < first; ++id) {
      const Value& value = plan_.values[id];
      if (!value.needed || !is_reduction(value.op)) continue;
      if (repeats_) std::memcpy(buffer(id), totals + value.buffer, 4 * plan_.total_words());
      if (!repeats_) std::memcpy(parts + value.buffer, buffer(id), 4 * plan_.total_words());
    }
  }
  finish_deferred();
  return in_range_;
}

void Interpreter::finish_deferred() {
  if (deferred_.count > 0) kernels_.sweeps[plan_.deferred->loop].alone(std::exchange(deferred_, {}));
}

void Interpreter::finish(float* products, const float* residual, int64_t count, const float* second_products) {
  tensors_[kSecondProductView] = reinterpret_cast<std::byte*>(const_cast<float*>(second_products));
  tensors_[kProductView] = reinterpret_cast<std::byte*>(products);
  tensors_[kResidualView] = reinterpret_cast<std::byte*>(const_cast<float*>(residual));
  for (int64_t& at = at_[plan_.minor] = 0; at < count; at += width_) {
    width_ = std::min(plan_.width, count - at);
    execute(0, plan_.program.instructions.size());
  }
}

void Interpreter::run_phase(Level level, size_t first, size_t end, Range tiles) {
  if (plan_.spans_reduced_axis()) height_ = plan_.height;
  if (level == Level::row) {
    if (!plan_.across_rows) height_ = width_ = 1;
    return execute(first, end);
  }
  for (size_t id = plan_.next_to_run[first]; id < end; id = plan_.next_to_run[id + 1]) {
    if (!is_reduction(plan_.values[id].op)) continue;
    const float neutral = plan_.values[id].op == Opcode::reduce_max ? -INFINITY : 0;
    totals_[id] = neutral;
    if (plan_.across_rows) std::fill_n(buffer(id), whole_blocks(count()), portable::as_uint(neutral));
  }
  for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
    place(tile, plan_.outer_axes, plan_.axes);
    execute(first, end);
  }
  for (size_t id = plan_.next_to_run[first]; id < end; id = plan_.next_to_run[id + 1]) {
    if (!is_reduction(plan_.values[id].op)) continue;
    if (!plan_.across_rows) std::fill_n(buffer(id), kBlock, portable::as_uint(static_cast<float>(totals_[id])));
    if (plan_.spans_reduced_axis()) join_runs(id);
  }
}

void Interpreter::execute(size_t first, size_t end) {
  ahead_ = pool_;
  reloaded_ = false;
  const bool sweeping = plan_.swept && width_ >= kSweepStep;
  for (size_t id = plan_.next_to_run[first]; id < end; id = plan_.next_to_run[id + 1]) {
    const Value& value = plan_.values[id];
    if (plan_.levels_by_run && value.level && !value.uniform) {
      const int64_t width = std::exchange(width_, 1);
      execute(id);
      width_ = width;
    } else if (!sweeping || (value.uniform && !is_reduction(value.op))) {
      execute(id);
    }
  }
  if (sweeping && first < end) sweep(plan_.swept_phases[plan_.values[first].phase], first, end);
}

void Interpreter::execute(size_t id) {
  const Value& value = plan_.values[id];
  if (is_pure(value.op)) {
    if (!value.steady || reloaded_) compute(id);
  } else if (is_reduction(value.op)) {
    reduce(id);
  } else if (value.op == Opcode::store) {
    if (!repeats_) store(value);
  } else {
    load(id);
  }
}

void Interpreter::sweep(const FusedPlan::SweptPhase& phase, size_t first, size_t end) {
  constexpr int64_t kAheadBytes = 4096;
  const auto address = [&](const Value& access) {
    const Operand& operand = plan_.operands[access.operand];
    int64_t at = operand.view->offset;
    for (int axis = 0; axis < plan_.axes; ++axis) at += at_[axis] * operand.strides[axis];
    return tensors_[access.operand] + at * (operand.view->type == ElementType::f16 ? 2 : 4);
  };
  if (phase.loop < 0) return;
  const Value& sink = plan_.values[phase.sink];
  SweepCall call{.count =
                     sink.op != Opcode::store && plan_.deferred == nullptr ? width_ : width_ - width_ % kSweepStep};
  for (int i = 0; i < phase.source_count; ++i) {
    const Value& source = plan_.values[phase.sources[i]];
    call.sources[i] = source.uniform ? reinterpret_cast<const std::byte*>(places_[phase.sources[i]]) : address(source);
  }
  if (phase.fetches) {
    const Operand& data = plan_.operands[plan_.values[phase.sources[0]].operand];
    call.ahead = plan_.across_rows ? kAheadBytes : data.strides[plan_.outer_axes - 1] * element_bytes(data.view->type);
  }
  if (sink.op == Opcode::store) call.result = address(sink);
  call.streaming = streaming_ && reinterpret_cast<uintptr_t>(call.result) % (4 * kBlock) == 0;
  if (&phase == plan_.deferred) {
    defer(call);
  } else {
    const float part =
        phase.fetches && deferred_.count > 0 ? run_beside_deferred(call) : kernels_.sweeps[phase.loop].alone(call);
    if (sink.op != Opcode::store) accumulate(phase.sink, part);
  }

  if (call.count == width_) return;
  at_[plan_.minor] += call.count;
  width_ -= call.count;
  execute(first, end);
  at_[plan_.minor] -= call.count;
  width_ += call.count;
}

// A row's tiles are adjacent, so they add up to one call.
void Interpreter::defer(const SweepCall& call) {
  if (deferred_.count > 0) {
    deferred_.count += call.count;
    return;
  }
  deferred_ = call;
  for (int i = 0; i < plan_.deferred->source_count; ++i) {
    if (plan_.values[plan_.deferred->sources[i]].uniform)
      deferred_.sources[i] =
          static_cast<const std::byte*>(std::memcpy(deferred_values_[i], call.sources[i], 4 * kBlock));
  }
}

float Interpreter::run_beside_deferred(const SweepCall& reduction) {
  const auto loop = plan_.deferred->loop;
  const int data_bytes = loop % 2 == 0 ? 4 : 2;
  const float part = kernels_.sweeps[loop].paired(reduction, deferred_);
  deferred_.count -= reduction.count;
  if (deferred_.count == 0) return part;
  deferred_.result += reduction.count * data_bytes;
  for (size_t i = 0; const char kind : sweeps::kAll[loop / 2].sources)
    deferred_.sources[i++] += reduction.count * (kind == 'x' ? data_bytes : kind == 'w' ? 4 : 0);
  return part;
}

// Returns where a value goes: straight into the tensor that stores it if it can, and otherwise into its buffer.
uint32_t* Interpreter::destination(size_t id) {
  const Value& value = plan_.values[id];
  if (value.stored_by < 0 || value.meets_bytes || repeats_) return buffer(id);
  const uint8_t view = plan_.values[value.stored_by].operand;
  const Patch patch = patch_of(plan_.operands[view]);
  return patch.dense ? reinterpret_cast<uint32_t*>(tensors_[view]) + patch.address : buffer(id);
}

void Interpreter::run_chain(size_t id, uint32_t* result, int points, bool streaming) {
  const Value &value = plan_.values[id], &source = plan_.values[value.sources[0]];
  const std::span links(plan_.links + value.first_link, value.link_count);
  ChainCall call{links, places_, places_[value.sources[0]], result, points, ahead_, streaming, result == buffer(id)};
  if (source.op == Opcode::load && source.meets_bytes && bytes_[value.sources[0]] != nullptr) {
    call.source = bytes_[value.sources[0]];
    call.source_type = plan_.operands[source.operand].view->type;
  }
  if (value.meets_bytes) {
    const uint8_t view = plan_.values[value.stored_by].operand;
    const Patch patch = patch_of(plan_.operands[view]);
    call.gives_bytes = patch.dense && !repeats_;
    bytes_[id] = call.gives_bytes ? tensors_[view] + patch.address : nullptr;
    if (call.gives_bytes) call.result = bytes_[id];
  }
  kernels_.run_chain(call);
}

void Interpreter::compute(size_t id) {
  const Value& value = plan_.values[id];
  uint32_t* const result = destination(id);
  const int points = value.uniform ? kBlock : whole_blocks(count());
  const bool streaming = streaming_ && result != buffer(id) && reinterpret_cast<uintptr_t>(result) % (4 * kBlock) == 0;
  places_[id] = result;
  if (value.method == FusedPlan::Method::table)
    return look_up(plan_.tables[value.table], places_[value.sources[0]], result, points);
  if (value.method == FusedPlan::Method::chain) return run_chain(id, result, points, streaming);
  LoopCall call;  // Clearing the sources that the formula lacks would take longer than many a loop.
  for (int i = 0; i < value.source_count; ++i) {
    call.sources[i] = places_[value.sources[i]];
    call.steps[i] = plan_.values[value.sources[i]].uniform ? 0 : 1;
  }
  call.result = result;
  call.count = points;
  call.ahead = ahead_;
  call.streaming = streaming;
  kernels_.loops[value.formula](call);
}

// Adds to the first `count` partial results of a reduction across rows, and leaves the others as they are.
void Interpreter::combine(size_t id, const uint32_t* source, int64_t step, int count) {
  uint32_t *totals = buffer(id), kept[kBlock];
  std::copy_n(totals + count, kBlock, kept);
  const Link link{plan_.values[id].op == Opcode::reduce_sum ? Opcode::add : Opcode::maximum, 0,
                  static_cast<uint8_t>(step)};
  kernels_.run_chain({{&link, 1}, &source, totals, totals, whole_blocks(count), pool_, false, false});
  if (count % kBlock != 0) std::copy_n(kept, kBlock, totals + count);
}

// Each run of the tile has reduced some of the points. This gives every run the result over all of them.
void Interpreter::join_runs(size_t id) {
  uint32_t* totals = buffer(id);
  for (int64_t runs = plan_.height; runs > 1; runs -= runs / 2)
    combine(id, totals + (runs - runs / 2) * width_, 1, static_cast<int>(runs / 2 * width_));
  for (int64_t done = width_, all = plan_.height * width_; done < all; done *= 2)
    std::copy_n(totals, std::min(done, all - done), totals + done);
}

void Interpreter::reduce(size_t id) {
  const Value& value = plan_.values[id];
  const bool sum = value.op == Opcode::reduce_sum, uniform = plan_.values[value.sources[0]].uniform;
  const uint32_t* source = places_[value.sources[0]];
  if (plan_.across_rows) return combine(id, source, uniform ? 0 : 1, count());
  accumulate(id, uniform ? portable::as_float(*source) * (sum ? 1.0 * count() : 1.0)
                         : kernels_.reduce(value.op, source, count()));
}

void Interpreter::accumulate(size_t id, double part) {
  double& total = totals_[id];
  total = plan_.values[id].op == Opcode::reduce_sum ? total + part : part > total || std::isnan(part) ? part : total;
}

Epilogue::Epilogue(const FusedProgram* program) {
  static constexpr int64_t kAnyLength[] = {int64_t{1} << 30};
  if (program == nullptr) return;
  for (View& view : views_) view = {.type = ElementType::f32, .strides = {1}};
  plan_.emplace(*program, 1, kAnyLength, views_);
}

}  // namespace ingot::kernels::cpu
