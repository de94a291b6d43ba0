#include "sdk/converter/calibrate/claimed_channels.hpp"

#include "sdk/converter/graph/quantizers.hpp"

namespace ingot::converter {

// It follows the views that find_held_codes() does.
std::vector<ClaimedChannels::Source> ClaimedChannels::sources_of(ValueId value, int depth) const {
  constexpr int kMostDepth = 16;
  const Node& node = graph_[value];
  const int64_t channels = channels_of(node);
  const auto* concat = node.as<op::Concat>();
  const auto* slice = node.as<op::Slice>();
  const bool joins = concat != nullptr && concat->axis + 1 == node.rank();
  const bool cuts = slice != nullptr && slice->axis + 1 == node.rank() && slice->step == 1 && slice->start.constant();
  const int64_t first = cuts ? *slice->start.constant() : 0;
  const bool keeps = (node.is<op::Reshape, op::Broadcast>() || is_maximum_of_something(node)) &&
                     channels_of(graph_[node.inputs[0]]) == channels;
  std::vector<Source> sources;
  for (size_t i = 0; (joins || cuts || keeps) && depth < kMostDepth && i < node.inputs.size(); ++i) {
    const std::vector<Source> part = sources_of(node.inputs[i], depth + 1);
    sources.insert(sources.end(), part.begin(), part.end());
  }
  if (std::ssize(sources) >= first + channels) return {sources.begin() + first, sources.begin() + first + channels};
  sources.clear();
  for (int64_t channel = 0; channel < channels; ++channel) sources.emplace_back(value, channel);
  return sources;
}

ChannelMap ClaimedChannels::map_of(ValueId input) const {
  ChannelMap map;
  for (const Source& source : sources_of(input)) {
    const auto found = claims_.find(source);
    map.factors.push_back(found != claims_.end() ? found->second.first : 0);
    map.offsets.push_back(found != claims_.end() ? found->second.second : 0);
  }
  return map;
}

void ClaimedChannels::claim(ValueId input, const ChannelMap& map) {
  const std::vector<Source> sources = sources_of(input);
  for (size_t k = 0; k < sources.size() && sources.size() == map.offsets.size(); ++k)
    claims_.try_emplace(sources[k], map.factors[k], map.offsets[k]);
}

}  // namespace ingot::converter
