// The quantization that calibration has chosen for each layer, and the function that rewrites a graph to use it.
// calibrate() applies the final plan, and DriftMeter applies trial plans.
#pragma once

#include <set>

#include "sdk/converter/calibrate/smooth.hpp"

namespace ingot::converter {

struct LayerQuantization {
  Form form;
  ChannelMap map;
  ConstantData weights;     // mapped and rounded
  std::vector<float> bias;  // to add, with static scales
  double error = 0;         // relative, of its products

  std::string precision() const;  // "w4a8"
};

struct Plan {
  std::map<ValueId, std::shared_ptr<const LayerQuantization>> layers;  // one with no quantization stays in floats
  std::map<ValueId, std::vector<float>> cache_levels;  // for attention with static scales: centres, then limits
  std::map<ValueId, ChannelMap> depthwise_inputs;      // for depthwise convolutions, whose input may be held as codes
  std::set<ValueId> int8_attention;                    // the attention steps over tensors that may multiply in int8
};

// Returns the graph with the plan applied. Its nodes get new ids.
Result<Graph> follow(Graph graph, const Plan& plan);

}  // namespace ingot::converter
