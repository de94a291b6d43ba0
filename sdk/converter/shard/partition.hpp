// One rank's share of a graph.
#pragma once

#include "sdk/converter/shard/infer.hpp"

namespace ingot::converter::shard {

// It takes whole inputs, and gives whole outputs.
Result<Graph> graph_of_rank(const Graph& graph, const Marks& marks, const Inference& inference, int rank);

}  // namespace ingot::converter::shard
