// One rank's addend of an embedding step.
#pragma once

#include "sdk/converter/graph/builder.hpp"

namespace ingot::converter::shard {

// An embedding step with zeros for the features whose tables `owns` denies, by their place among the node's inputs.
// `inputs` are the builder's.
ValueId look_up_own_tables(GraphBuilder& builder, const Node& node, std::vector<ValueId> inputs,
                           const std::function<bool(int)>& owns);

}  // namespace ingot::converter::shard
