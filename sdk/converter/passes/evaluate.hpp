// Runs a graph inside the converter.
#pragma once

#include "sdk/converter/graph/graph.hpp"

namespace ingot::converter {

// The bytes of the one output of a graph with no inputs or dimensions. Floats come as f32. The result doesn't depend on
// which instruction sets the processor has.
Result<std::vector<std::byte>> evaluate(Graph graph);

}  // namespace ingot::converter
