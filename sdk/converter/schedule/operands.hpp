// Where a step of its own finds its inputs: views in front of it cost nothing if it can read through them.
#pragma once

#include "sdk/converter/graph/graph.hpp"

namespace ingot::converter {

struct Operand {
  ValueId value = kNoValue;  // the tensor that it reads
  // For a step that takes strides.
  Dim offset;
  std::vector<Dim> strides;
};

Operand operand_of(const Graph& graph, const Node& step, size_t input);

}  // namespace ingot::converter
