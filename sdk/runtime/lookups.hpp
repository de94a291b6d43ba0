// What the runtime does for embedding steps: it takes their integers in either width, and explains their faults.
#pragma once

#include "kernels/operand.hpp"
#include "model_format/model_file.hpp"

namespace ingot::runtime {

// By tensor: whether it is the indices or the offsets of an embedding step.
std::vector<bool> find_lookup_integers(const format::Schedule& schedule);

// What was wrong with an embedding step's integers in the last run, or nothing. `binding` is that run's.
Result<std::string> explain_lookups(const format::Step& step, kernels::Binding binding, const format::ModelFile& file);

}  // namespace ingot::runtime
