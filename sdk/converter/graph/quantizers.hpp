// Builds and recognizes the arithmetic that turns floats into int8 codes with static scales, and back. Calibration and
// the ONNX importer both write it with primitives, and the passes that keep codes between layers look for it.
#pragma once

#include <optional>

#include "sdk/converter/graph/builder.hpp"

namespace ingot::converter {

// Returns the length of a node's last axis. It is 0 if that varies or is too long to list, or if the node doesn't
// depend on the data.
int64_t channels_of(const Node& node);
bool is_uniform(const std::vector<float>& values);

// These two have an entry for each channel, which is a place on the last axis. They always describe codes as i8: the
// zero points of u8 codes are given 128 lower.

// The codes are nearest(source * factors) + zero_points, saturated.
struct Quantizer {
  ValueId source;
  std::vector<float> factors, zero_points;
  std::vector<ValueId> nodes = {};  // These lie between the source and the codes.
};

// The value is (codes - zero_points) * scales.
struct Dequantizer {
  ValueId codes;  // i8 or u8
  std::vector<float> scales, zero_points;
  std::vector<ValueId> nodes = {};  // These lie between the codes and the value.

  // Returns whether quantizing the value gives the same codes again.
  bool is_undone_by(const Quantizer& quantizer) const;
};

// These match only values that depend on the data, with finite constants and zero points that a coding table allows.
// With Scales::for_tensor, each constant must be one number. The result then has one entry, whatever the last axis is.
enum class Scales : uint8_t { for_channels, for_tensor };
std::optional<Quantizer> as_quantizer(const Graph& graph, ValueId codes, Scales kind = Scales::for_channels);
std::optional<Dequantizer> as_dequantizer(const Graph& graph, ValueId value, Scales kind = Scales::for_channels);

// Applies the arithmetic of a quantizer of another graph to x, all but its cast. Channel i of x takes the constants of
// the quantizer's channels[i], and they are named after `name`.
ValueId round_like(GraphBuilder& builder, const Graph& graph, const Quantizer& quantizer, ValueId x,
                   const std::vector<int64_t>& channels, const std::string& name);

// Returns the codes of the other byte type that `codes` is shifted from by 128, or kNoValue.
ValueId before_sign_change(const Graph& graph, ValueId codes);
// Returns i8 or u8 codes as `type`, which shifts them by 128 if it is the other of the two.
ValueId with_sign(GraphBuilder& builder, ValueId codes, ElementType type);

// Returns whether a node is a max pooling with no window that lies wholly in the padding, so it can take codes.
bool is_maximum_of_something(const Node& node);

// Adds a vector with a value for each channel.
ValueId channel_vector(GraphBuilder& builder, const std::string& name, const std::vector<float>& values);
// Rounds x + offsets to i8, and saturates.
ValueId nearest_codes(GraphBuilder& builder, ValueId x, ValueId offsets);
// Builds the value, and names its constants after `name`. The codes must be i8.
ValueId dequantize(GraphBuilder& builder, const Dequantizer& dequantizer, const std::string& name);

}  // namespace ingot::converter
