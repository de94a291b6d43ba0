#include "sdk/converter/calibrate/held_codes.hpp"

#include <algorithm>
#include <set>

#include "sdk/converter/graph/quantizers.hpp"

namespace ingot::converter {
namespace {

using op::Product;

class HeldCodes {
 public:
  HeldCodes(const Graph& graph, const Plan& plan)
      : graph_(graph), plan_(plan), reads_(graph.count_reads()), readers_(reads_.size()) {
    for (ValueId id = 0; id < graph.size(); ++id) {
      for (const ValueId input : graph[id].inputs) {
        if (reads_[id] > 0 && input != kNoValue) readers_[input].push_back(id);
      }
    }
  }

  // Each channel takes its map from the nearest layer that reads it, or else from a depthwise convolution. Any other
  // layer then rounds it a second time.
  std::optional<ChannelMap> map_of(ValueId product) const {
    const Node& node = graph_[product];
    if (reads_[product] == 0 || !node.is_product() || node.is_gated() || node.origin != Origin::data)
      return std::nullopt;
    if (reads_[product] == 1 && readers_[product].size() == 1 &&
        static_map_of(readers_[product][0], product) != nullptr)
      return std::nullopt;
    const int64_t channels = node.shape.back().constant().value_or(0);
    std::vector<Place> places = {{product, 0, 0, channels}};
    std::vector<Wish> wishes;
    for (size_t i = 0; i < places.size(); ++i) {
      const Place place = places[i];
      if (places.size() > kMostPlaces || std::ssize(readers_[place.value]) != reads_[place.value]) return std::nullopt;
      for (const ValueId reader : std::set(readers_[place.value].begin(), readers_[place.value].end())) {
        if (!(graph_[reader].is_product() ? add_wish(place, reader, wishes) : follow_view(place, reader, places)))
          return std::nullopt;
      }
    }
    std::stable_partition(wishes.begin(), wishes.end(), [](const Wish& wish) { return wish.of_layer; });
    ChannelMap map{std::vector<float>(channels), std::vector<float>(channels)};
    for (const Wish& wish : wishes) {
      for (int64_t k = wish.place.begin; k < wish.place.end; ++k) {
        if (map.factors[k] != 0) continue;
        map.factors[k] = wish.map->factors[k + wish.place.shift];
        map.offsets[k] = wish.map->offsets[k + wish.place.shift];
      }
    }
    return channels > 0 && std::ranges::count(map.factors, 0) == 0 ? std::optional(std::move(map)) : std::nullopt;
  }

 private:
  static constexpr size_t kMostPlaces = 64;

  // A value that holds the product's channels [begin, end), each `shift` further on.
  struct Place {
    ValueId value;
    int64_t shift, begin, end;
    bool is_only_path = true;  // No value on the way here has another reader.
    // A range that was measured behind a pooling lacks the lowest values, which the pooled value's other readers need.
    bool has_whole_range = true;
  };
  struct Wish {
    Place place;
    const ChannelMap* map;
    bool of_layer;
  };

  // Returns how a layer with static scales rounds `value`, if that is its input.
  const ChannelMap* static_map_of(ValueId reader, ValueId value) const {
    const auto layer = plan_.layers.find(reader);
    const std::vector<ValueId>& inputs = graph_[reader].inputs;
    const bool is_static = layer != plan_.layers.end() && layer->second && !layer->second->map.offsets.empty();
    return is_static && inputs[Product::kInput] == value && inputs[Product::kNorm] == kNoValue ? &layer->second->map
                                                                                               : nullptr;
  }

  // These two return false if the reader needs floats.
  bool add_wish(const Place& place, ValueId reader, std::vector<Wish>& wishes) const {
    const Node& node = graph_[reader];
    if (node.inputs[Product::kWeights] == place.value) return false;
    if (node.inputs[Product::kInput] != place.value) return !node.is_gated();
    const ChannelMap* map = static_map_of(reader, place.value);
    const auto depthwise = plan_.depthwise_inputs.find(reader);
    if (map == nullptr && depthwise == plan_.depthwise_inputs.end()) return false;
    if (place.has_whole_range) wishes.push_back({place, map != nullptr ? map : &depthwise->second, map != nullptr});
    return true;
  }

  bool follow_view(const Place& from, ValueId reader, std::vector<Place>& places) const {
    const Node& node = graph_[reader];
    const std::optional<int64_t> channels = node.shape.empty() ? std::nullopt : node.shape.back().constant();
    if (!channels) return false;
    Place place = from;
    place.value = reader;
    place.is_only_path = from.is_only_path && reads_[from.value] == 1;
    if (const auto* concat = node.as<op::Concat>()) {
      for (const ValueId part : node.inputs) {
        const std::optional<int64_t> own = graph_[part].shape.back().constant();
        if (!own) return false;
        if (part == from.value) places.push_back(place);
        place.shift += concat->axis + 1 == node.rank() ? *own : 0;
      }
      return true;
    }
    if (const auto* slice = node.as<op::Slice>()) {
      if (slice->axis + 1 != node.rank() || slice->step != 1 || !slice->start.constant()) return false;
      place.shift -= *slice->start.constant();
      place.begin = std::max(place.begin, -place.shift);
      place.end = std::min(place.end, *channels - place.shift);
    } else if (is_maximum_of_something(node)) {
      place.has_whole_range = place.has_whole_range && place.is_only_path;
    } else if (!node.is<op::Reshape, op::Broadcast>() || graph_[from.value].shape.back() != *channels) {
      return false;
    }
    if (place.begin < place.end) places.push_back(place);
    return true;
  }

  const Graph& graph_;
  const Plan& plan_;
  std::vector<int> reads_;
  std::vector<std::vector<ValueId>> readers_;
};

}  // namespace

std::map<ValueId, ChannelMap> find_held_codes(const Graph& graph, const Plan& plan) {
  const HeldCodes search(graph, plan);
  std::map<ValueId, ChannelMap> held;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (std::optional<ChannelMap> map = search.map_of(id)) held.emplace(id, *std::move(map));
  }
  return held;
}

}  // namespace ingot::converter
