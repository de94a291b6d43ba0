// Moves a quantizer in front of the concat and the views that only it reads, so that keep_codes() finds it next to a
// product or a dequantizer. The concat and the views then move bytes.
#include <algorithm>
#include <numeric>

#include "sdk/converter/graph/quantizers.hpp"
#include "sdk/converter/graph/rewriter.hpp"
#include "sdk/converter/passes/passes.hpp"

namespace ingot::converter {
namespace {

// For each channel of a value, this holds the quantizer's channel that it becomes.
using Channels = std::vector<int64_t>;

class QuantizerHoister {
 public:
  QuantizerHoister(Rewriter& r, const Node& codes, Quantizer quantizer)
      : r_(r),
        old_(r.old()),
        codes_(codes),
        quantizer_(std::move(quantizer)),
        is_uniform_(is_uniform(quantizer_.factors) && is_uniform(quantizer_.zero_points)) {}

  ValueId build() {
    Channels channels(quantizer_.factors.size());
    std::iota(channels.begin(), channels.end(), 0);
    return can_pass(quantizer_.source, channels, 0) ? codes_of(quantizer_.source, channels, 0) : kNoValue;
  }

 private:
  // Each part that needs arithmetic takes some of a fused step's few tensors, so a long concat is left alone.
  static constexpr size_t kMostParts = 4;
  static constexpr int kMostDepth = 16;

  // Returns the channels of one input of a view, or none if they don't each become one of the quantizer's.
  Channels channels_before(const Node& view, size_t input, const Channels& channels) const {
    const int64_t count = channels_of(old_[view.inputs[input]]), known = std::ssize(channels);
    if (count == 0 || is_uniform_) return Channels(count);
    const int last = view.rank() - 1;
    if (const auto* concat = view.as<op::Concat>(); concat != nullptr && concat->axis == last) {
      int64_t first = 0;
      for (const ValueId part : std::span(view.inputs).first(input)) first += *old_[part].shape.back().constant();
      return {channels.begin() + first, channels.begin() + first + count};
    }
    const auto* slice = view.as<op::Slice>();
    const auto* transpose = view.as<op::Transpose>();
    if ((slice != nullptr && slice->axis == last) || (transpose != nullptr && transpose->order.back() != last) ||
        (view.is<op::Reshape>() ? count % known != 0 : count != known))
      return {};
    Channels before(count);
    for (int64_t i = 0; i < count; ++i) before[i] = channels[i % known];
    return before;
  }

  bool comes_from_codes(ValueId id) const {
    while (old_[id].is<op::Reshape, op::Slice, op::Broadcast>() || is_maximum_of_something(old_[id]))
      id = old_[id].inputs[0];
    return as_dequantizer(old_, id).has_value();
  }

  // Returns whether a value is a view that the quantizer can pass, with a product or codes behind each input.
  bool can_pass(ValueId id, const Channels& channels, int depth) const {
    const Node& view = old_[id];
    if (!view.is<op::Concat, op::Reshape, op::Transpose, op::Broadcast, op::Slice>() || !r_.has_one_reader(id) ||
        view.inputs.size() > kMostParts || depth == kMostDepth)
      return false;
    for (size_t i = 0; i < view.inputs.size(); ++i) {
      const ValueId input = view.inputs[i];
      const Channels before = channels_before(view, i, channels);
      const bool can_write_codes =
          (old_[input].is_product() || old_[input].is<op::BatchMatMul>()) && r_.has_one_reader(input);
      const bool has_codes = view.is<op::Concat, op::Broadcast>() && comes_from_codes(input);
      if (before.empty() || !(can_write_codes || has_codes || can_pass(input, before, depth + 1))) return false;
    }
    return true;
  }

  ValueId codes_of(ValueId id, const Channels& channels, int depth) {
    if (!can_pass(id, channels, depth)) {
      const std::string name = concat(codes_.name, ".part", parts_++);
      r_.set_scope(name);
      return r_.cast(round_like(r_, old_, quantizer_, r_.new_value(id), channels, name), codes_.type);
    }
    Node view = old_[id];
    for (size_t i = 0; i < view.inputs.size(); ++i)
      view.inputs[i] = codes_of(view.inputs[i], channels_before(old_[id], i, channels), depth + 1);
    view.type = codes_.type;
    r_.set_scope(depth == 0 ? codes_.name : concat(codes_.name, ".part", parts_++));
    return r_.copy(view, view.inputs);
  }

  Rewriter& r_;
  const Graph& old_;
  const Node& codes_;
  const Quantizer quantizer_;
  const bool is_uniform_;
  int parts_ = 0;
};

}  // namespace

Status hoist_quantizers(Graph& graph) {
  return Rewriter::rewrite(graph, [](Rewriter& r, ValueId id, const std::vector<ValueId>& /*inputs*/) {
    std::optional<Quantizer> quantizer = as_quantizer(r.old(), id);
    if (!quantizer || !r.have_one_reader(quantizer->nodes)) return kNoValue;
    return QuantizerHoister(r, r.old()[id], *std::move(quantizer)).build();
  });
}

}  // namespace ingot::converter
