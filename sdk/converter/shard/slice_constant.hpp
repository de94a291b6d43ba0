// Part of a constant's values, along one axis.
#pragma once

#include "sdk/converter/shard/marks.hpp"

namespace ingot::converter::shard {

// Nothing is read. A matrix of codes keeps them, unless its rows are cut within a group.
ConstantData slice_constant(const Node& constant, int axis, const std::vector<Span>& spans);

}  // namespace ingot::converter::shard
