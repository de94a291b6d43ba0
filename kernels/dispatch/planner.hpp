// What the planners of all families share. A family's add_dispatches() turns a bound step into calls of the kernels in
// kernel_table.inc, and dispatch::plan() calls it.
#pragma once

#include <algorithm>
#include <bit>

#include "kernels/dispatch/calls.hpp"
#include "kernels/epilogue.hpp"

namespace ingot::kernels::dispatch {

constexpr uint word(int64_t value) { return static_cast<uint>(value); }

// A binding that covers some of a tensor's bytes.
struct BufferRange {
  Region region;
  uint offset = 0;  // The first byte that was asked for lies this many words into the region.

  BufferRange(const Region& tensor, int64_t first_byte, int64_t bytes) {
    if (!tensor || bytes == 0) return;
    const int64_t skew = first_byte % kTensorAlignment;
    region = tensor.part(first_byte - skew, round_up(skew + bytes, 4));
    offset = word(skew / 4);
  }
};

// A binding that covers a tensor's elements [first, end), for a kernel that counts from the tensor's start.
struct Span {
  Region region;
  uint offset = 0;  // The kernel adds this to an address, and the sum wraps.

  Span(const Region& tensor, int64_t first, int64_t end, ElementType type = ElementType::f32) {
    const int64_t bytes = element_bytes(type);
    region = BufferRange(tensor, bytes * first, bytes * std::max<int64_t>(end - first, 0)).region;
    offset = word((region ? bytes * first % kTensorAlignment / bytes : 0) - first);
  }
};

// The bindings for the elements [first, end) of an epilogue's output and residual, which may differ in type.
struct ResultSpans {
  Span output, residual;

  template <class AnyStep>
  ResultSpans(const AnyStep& step, int64_t first, int64_t end)
      : output(step.output, first, end, step.coding.output_type()),
        residual(step.residual, first, end, step.coding.residual_type()) {}

  uint residual_shift() const { return residual.offset - output.offset; }
};

// Returns one binding that covers both regions. If they are in two buffers, it is too long for any device.
inline Region covering(const Region& a, const Region& b) {
  if (!a || !b) return a ? a : b;
  const int64_t begin = std::min(a.offset, b.offset), end = std::max(a.offset + a.bytes, b.offset + b.bytes);
  return {a.buffer, begin, a.buffer == b.buffer ? end - begin : INT64_MAX};
}

struct Interval {
  int64_t begin = 0, end = 0;

  int64_t size() const { return std::max<int64_t>(end - begin, 0); }
};

// Returns the range of some slices of a tensor, where each slice has `words` words.
inline BufferRange slice_of(const Region& tensor, Interval slices, int64_t words) {
  return {tensor, 4 * slices.begin * words, 4 * slices.size() * words};
}

// Returns the part of a strided operand that a box of its coordinates covers.
inline Span span_of(const Strided& operand, const std::array<Interval, 4>& box, ElementType type = ElementType::f32) {
  int64_t first = operand.offset, last = operand.offset;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    if (box[axis].size() == 0) return {operand.region, 0, 0};
    first += box[axis].begin * operand.strides[axis];
    last += (box[axis].end - 1) * operand.strides[axis];
  }
  return {operand.region, first, last + 1, type};
}

// Halves a box until axis_to_halve(box) is -1 or names a single point, and calls emit(box) for each part.
template <size_t kAxes, class Choose, class Emit>
void cut(const std::array<Interval, kAxes>& box, Choose axis_to_halve, Emit emit,
         const std::array<int64_t, kAxes>& grains = {}) {
  const int axis = axis_to_halve(box);
  const int64_t grain = axis < 0 ? 1 : std::max<int64_t>(grains[axis], 1);
  if (axis < 0 || box[axis].size() <= grain) return emit(box);
  std::array<Interval, kAxes> first = box, second = box;
  first[axis].end = second[axis].begin = box[axis].begin + round_up(box[axis].size() / 2, grain);
  cut(first, axis_to_halve, emit, grains);
  cut(second, axis_to_halve, emit, grains);
}

constexpr uint encoded(const Instruction& i) {
  return static_cast<uint>(i.op) << kCodeOp | uint{i.result} << kCodeResult | uint{i.a} << kCodeA |
         uint{i.b} << kCodeB | uint{i.c} << kCodeC | uint{i.operand} << kCodeOperand;
}

// Code as one of the formulas that the native kernels have compiled. launch.inc says what a source is.
struct CompiledCode {
  uint formula;
  std::vector<Instruction> sources;
};
// Matches code whose only store or reduction is its last instruction.
std::optional<CompiledCode> as_formula(std::span<const Instruction> code, bool stores_halves = false);
// Matches a step's element phase, or its only phase, if its views can be read and written four points at a time.
std::optional<CompiledCode> as_formula(const FusedStep& step, std::span<const Instruction> code,
                                       const FusedParameters& parameters);

struct Planner {
  const Limits& limits;
  Region scratch;
  // These are the steps on either side, or null. A planner may do the work of two steps in one dispatch.
  const Step *previous = nullptr, *next = nullptr;
  std::vector<Dispatch> dispatches = {};

  // Returns the most bytes that one binding can cover, wherever they begin.
  int64_t reach() const { return limits.binding_bytes - kTensorAlignment; }

  // Returns how many items of a size fit a budget. It returns at least one, and plan() refuses that if it is too many.
  static int64_t fitting(int64_t budget, int64_t size) {
    return std::max<int64_t>(budget / std::max<int64_t>(size, 1), 1);
  }

  // Calls emit(part) for runs of `count` items, of so many bytes in the largest operand and so much cost.
  template <class Emit>
  void in_parts(int64_t count, int64_t bytes, int64_t cost, Emit emit) const {
    const int64_t most = std::min(fitting(reach(), bytes), fitting(limits.submission_cost, cost));
    for (int64_t first = 0; first < count; first += most) emit(Interval{first, std::min(first + most, count)});
  }

  template <class Call>
  void add(const Call& call, const Work& work) {
    add(Call::kKernel, std::bit_cast<std::array<Region, kBindings>>(call.bindings),
        std::as_bytes(std::span(&call.variant, 1)), std::as_bytes(std::span(&call.parameters, 1)), work);
  }
  void add(Kernel kernel, const std::array<Region, kBindings>& bindings, std::span<const std::byte> variant,
           std::span<const std::byte> parameters, const Work& work);
};

WindowGeometry describe(const Geometry& geometry);
// Returns a range that holds every input pixel that some output points may read.
Interval pixels_of(const Geometry& geometry, Interval points);

struct EncodedEpilogue {
  EpilogueParameters parameters = {};
  uint coding = 0, formula = 0;
  std::vector<uint> code = {};
};
// `clamp` is what the epilogue amounts to, if anything. `width` counts the channels of one group.
EncodedEpilogue encode_epilogue(const FusedProgram* epilogue, const std::optional<Clamp>& clamp, const Coding& coding,
                                int64_t width, const Limits& limits);

// Fills in the epilogue of a kernel that includes portable/epilogue.inc. It keeps the residual's shift.
template <class Call>
void set_epilogue(Call& call, const EncodedEpilogue& epilogue) {
  static_assert(sizeof call.variant.epilogue_code == 4 * kMaxEpilogueInstructions);
  const uint residual_shift = call.parameters.epilogue.residual_shift;
  call.parameters.epilogue = epilogue.parameters;
  call.parameters.epilogue.residual_shift = residual_shift;
  call.variant.epilogue_coding = epilogue.coding;
  call.variant.epilogue_length = word(std::ssize(epilogue.code));
  call.variant.epilogue_formula = epilogue.formula;
  std::ranges::copy(epilogue.code, call.variant.epilogue_code);
}

// Returns what an epilogue binds as its bias. A coding table begins with that.
Region bias_binding(const auto& step) { return step.coding.table ? step.coding.table : step.bias; }

// Each family defines these two.
#define INGOT_DECLARE(Type)                                    \
  int64_t scratch_for(const Type& step, const Limits& limits); \
  void add_dispatches(const Type& step, Planner& planner);
INGOT_FOR_EACH_STEP(INGOT_DECLARE)
#undef INGOT_DECLARE

int choices_for(const MatMulStep& step, const Limits& limits);
// A matrix product takes these two paths where its rows are not dense.
void add_strided_tiles(const MatMulStep& step, Planner& planner);
void add_gathered_codes(const MatMulStep& step, Planner& planner);

// The select and scatter kernels are told a type by this number: 1 for i32, 2 for i64, and 0 for f32.
inline uint integer_words(ElementType type) { return is_float(type) ? 0 : element_bytes(type) / 4; }

}  // namespace ingot::kernels::dispatch
