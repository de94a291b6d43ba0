// Chooses the results that a calibrated network holds only as codes. follow() rounds each once, for all its readers,
// and keep_codes() then has its product write the codes.
#pragma once

#include "sdk/converter/calibrate/apply_quantization.hpp"

namespace ingot::converter {

// Returns the map to codes of each product whose readers can all take codes: layers with static scales, depthwise
// convolutions and residuals, also behind max pooling, repeated pixels, concatenation and slices of channels. It leaves
// out a product whose only reader is such a layer, because that layer's own quantizer is all it needs.
std::map<ValueId, ChannelMap> find_held_codes(const Graph& graph, const Plan& plan);

}  // namespace ingot::converter
