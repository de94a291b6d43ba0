// Runs a graph inside the converter.
#pragma once

#include "sdk/converter/graph/graph.hpp"

namespace ingot::converter {

// What a value depends on, as a graph with that one output.
Graph subgraph_of(const Graph& graph, ValueId id);

// The bytes of the one output of a graph with no inputs or dimensions. Floats come as f32. The result doesn't depend on
// which instruction sets the processor has.
Result<std::vector<std::byte>> evaluate(Graph graph);

}  // namespace ingot::converter
