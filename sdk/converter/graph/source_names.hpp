// What a graph's values were in its source. It holds until the first pass.
#pragma once

#include <map>

#include "sdk/converter/graph/graph.hpp"

namespace ingot::converter {

struct SourceNames {
  struct Operator {
    ValueId first, end;  // the nodes that it became
    std::vector<ValueId> inputs, outputs;
  };

  std::map<std::string, ValueId> tensors;
  std::vector<Operator> operators;
};

}  // namespace ingot::converter
