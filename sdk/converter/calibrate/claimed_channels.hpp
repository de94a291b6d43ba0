// Remembers which codes each channel of a product's result has been given by the first layer that reads it. A later
// layer that reads it too, through a concat or a pooling, can then take the same codes, and nothing is rounded twice.
#pragma once

#include <map>

#include "sdk/converter/calibrate/smooth.hpp"

namespace ingot::converter {

class ClaimedChannels {
 public:
  explicit ClaimedChannels(const Graph& graph) : graph_(graph) {}

  // Returns the map of a layer's input, with the factor 0 for each channel that no layer has claimed.
  ChannelMap map_of(ValueId input) const;
  // Gives the channels that no layer has claimed their entries in a map with static scales.
  void claim(ValueId input, const ChannelMap& map);

 private:
  using Source = std::pair<ValueId, int64_t>;  // a value that is no view, and one of its channels

  std::vector<Source> sources_of(ValueId value, int depth = 0) const;

  const Graph& graph_;
  std::map<Source, std::pair<float, float>> claims_;  // a factor and an offset
};

}  // namespace ingot::converter
