// The operations that the nodes of a graph compute, with their attributes and the order of their inputs. GraphBuilder
// creates them, and the passes and the scheduler match on them.
#pragma once

#include <cmath>
#include <variant>

#include "model_format/layout.hpp"
#include "model_format/steps.hpp"
#include "sdk/converter/graph/constant_data.hpp"
#include "sdk/converter/graph/dim.hpp"

namespace ingot::converter {

struct Graph;

namespace op {

// Two nodes give one value if they have the same inputs, type and shape, and their operations compare equal or are
// empty.

// ---- Leaves: they have memory of their own.

struct Input {};
// State outlives a run. A graph updates each at most once, and before it reads it.
struct Cache {};           // [slots, KV heads, context, width], in the kv_cache layout
struct RecurrentState {};  // f32 [slots, copies, ...]
struct Carried {};         // This stands for a carried value while nn::Loop builds a body. Nothing reads it afterwards.
struct Constant {
  ConstantData data;
  // The type in which the file will hold the constant. Float data that is stored as i8 is quantized with `encoding`.
  ElementType stored_type = ElementType::invalid;
  Layout layout = Layout::row_major;
  bool may_be_infinite = false;  // as a mask may, and a weight may not
  WeightEncoding encoding = {};
};

// ---- Views: they only decide where a value is read, so every reader can have its own copy.

struct Fill {
  long double value;  // holds every i64
  bool operator==(const Fill& other) const {
    return value == other.value && std::signbit(value) == std::signbit(other.value);
  }
};
struct SizeValue {  // an i32 scalar
  Dim size;
  bool operator==(const SizeValue&) const = default;
};
struct Iota {};  // i32 [n]: 0, 1, 2...
struct Reshape {};
struct Broadcast {};  // keeps the rank, and stretches axes of size 1
struct Transpose {
  std::vector<int> order;  // axis i is the input's axis order[i]
  bool operator==(const Transpose&) const = default;
};
struct Slice {
  int axis;
  Dim start, step;
  bool operator==(const Slice&) const = default;
};
struct Concat {
  int axis;
  bool operator==(const Concat&) const = default;
};
struct Gather {  // data[..., indices[i, j, k], ...], with indices in the result's shape
  int axis;
  bool operator==(const Gather&) const = default;
};

// ---- Arithmetic that fuses.

struct Elementwise {  // its inputs have its shape. On integers, the opcodes for floats stand for their like.
  Opcode opcode;
  bool operator==(const Elementwise&) const = default;
};
struct Cast {};  // to an integer, it rounds towards 0 and wraps
struct Reduce {  // keeps the reduced axes, with size 1
  Opcode opcode;
  std::vector<int> axes;
  bool operator==(const Reduce&) const = default;
};
struct Count {  // its input, an i32 scalar, as the value of a dimension
  int dimension;
  Dim limit;
};

// ---- Steps of their own. model_format/steps/ says what they compute. An absent input is kNoValue.

struct OwnStep {
  bool operator==(const OwnStep&) const = default;
};
// What a matmul and a convolution share. The weights have a row for each channel of the result.
struct Product : OwnStep {
  enum Input { kInput, kWeights, kNorm, kBias, kResidual, kInputCount };
  std::shared_ptr<const FusedProgram> epilogue;
  // Its weights are stored as they are, and its activations as it says: it stands for a product of integers, or has
  // been calibrated.
  bool precision_fixed = false;
  bool has_coding = false;  // Its bias input is a coding table. Only keep_codes(), the last pass, sets this.
  bool operator==(const Product&) const = default;
};
struct MatMul : Product {
  float norm_epsilon = 0;
  int activation_block = 0;
  Gate gate = Gate::none;
  bool only_factors = false;  // the norm input is format::MatMul::factors
  bool operator==(const MatMul&) const = default;
};
struct WindowAxis {
  Dim points;  // of the result
  Dim taps, before, after;
  int stride = 1, dilation = 1;
  bool operator==(const WindowAxis&) const = default;
};
struct Conv : Product {  // it takes no norm
  std::vector<WindowAxis> axes;
  int groups = 1;
  bool depthwise = false;  // its weights then have a column for each channel
  int8_t outside_code = 0;
  bool operator==(const Conv&) const = default;
};
struct Window : OwnStep {
  std::vector<WindowAxis> axes;
  Pooling pooling = Pooling::invalid;
  bool operator==(const Window&) const = default;
};
// What a cache's writer and its readers share. Their keys or queries, kHeads, are [tokens, heads * width]. Each head
// gets an RMS norm and then a rotation, if fold_head_transforms has moved those into the step.
struct CacheAccess : OwnStep {
  enum Input { kHeads, kSlots, kPositions, kCache, kNorm, kRotary, kInputCount };
  Dim span;
  float norm_epsilon = 0;
  bool operator==(const CacheAccess&) const = default;
};
// Its value is the cache's next version, which has the same memory. Readers take that, and so they come after it.
struct CacheWrite : CacheAccess {
  enum OwnInput { kValues = CacheAccess::kInputCount, kKeyCenter, kOwnInputCount };
  bool static_scales = false;
  bool operator==(const CacheWrite&) const = default;
};
// How attention turns a product of a query and a key into a score.
struct Scoring {
  float scale = 1, soft_cap = 0;
  int window = 0;
  bool operator==(const Scoring&) const = default;
};
struct CachedAttend : CacheAccess {  // an Attend step whose source is a cache
  Scoring scoring;
  bool operator==(const CachedAttend&) const = default;
};
struct CausalConv : OwnStep {
  enum Input { kInput, kSlots, kPositions, kState, kWeights };
  bool operator==(const CausalConv&) const = default;
};
struct BatchMatMul : OwnStep {
  enum Input { kLeft, kRight, kCoding };  // Only keep_codes() adds the last, and makes the first two codes.
  int left_zero = 0, right_zero = 0;
  float scale = 0;
  bool operator==(const BatchMatMul&) const = default;
};
struct Attend : OwnStep {  // an Attend step whose source is tensors, all [batch, heads, positions, width]
  enum Input { kQueries, kKeys, kValues, kMask, kKept, kCoding };  // Only keep_codes() adds the last.
  float scale = 1;
  bool nan_as_zero = false;
  bool may_use_int8 = false;  // Only calibration sets this.
  bool operator==(const Attend&) const = default;
};
struct Resample : OwnStep {};  // input, indices, weights
struct Scatter : OwnStep {     // input, indices, updates
  Update update = Update::invalid;
  bool operator==(const Scatter&) const = default;
};
struct TopK : OwnStep {};
struct Scan : OwnStep {
  bool multiply = false;
  bool operator==(const Scan&) const = default;
};
struct Suppress : OwnStep {};  // boxes, scores, thresholds
struct EmbeddingBag : OwnStep {
  format::EmbeddingBag step;  // in the place of each tensor, it has a position among the node's inputs
  bool operator==(const EmbeddingBag&) const = default;
};

// A loop, whose own value means nothing: LoopResult nodes read it. nn::Loop builds both. Its inputs are the initial
// values of what it carries, and then what its body reads from outside, and the body has an Input for each of them. The
// body's outputs are the next value of each carried one, and then a row and its index for each stack.
struct Loop : OwnStep {
  std::shared_ptr<const Graph> body;
  size_t carried = 0;
  Dim trips;
  int condition = -1;
  bool must_end = false;
  bool operator==(const Loop&) const = default;
};
struct LoopResult : OwnStep {
  size_t index = 0;  // The carried values come first, and then the stacks.
  bool operator==(const LoopResult&) const = default;
};

// Its second input is the collective before it, if any. That keeps them in one order on every rank.
struct Collective : OwnStep {
  Exchange exchange = Exchange::invalid;
  bool operator==(const Collective&) const = default;
};

}  // namespace op

using Op =
    std::variant<op::Input, op::Cache, op::RecurrentState, op::Constant, op::Fill, op::SizeValue, op::Iota, op::Reshape,
                 op::Broadcast, op::Transpose, op::Slice, op::Concat, op::Gather, op::Elementwise, op::Cast, op::Reduce,
                 op::Count, op::MatMul, op::Conv, op::Window, op::CacheWrite, op::CachedAttend, op::CausalConv,
                 op::BatchMatMul, op::Attend, op::Resample, op::Scatter, op::TopK, op::Scan, op::Suppress,
                 op::EmbeddingBag, op::Collective, op::Carried, op::Loop, op::LoopResult>;

}  // namespace ingot::converter
