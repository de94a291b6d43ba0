// Writes a model file, streaming its weights.
#pragma once

#include <functional>
#include <string>

#include "model_format/description.hpp"

namespace ingot::format {

using ByteSink = std::function<Status(std::span<const std::byte>)>;

// Gives the sink all the bytes of one weight, in order, in pieces of any size.
using WeightSource = std::function<Status(TensorId, const ByteSink&)>;

// Places the weights, and asks `weights` for each in the order of their ids. The same arguments give the same bytes.
// On failure, a file already at `path` is untouched.
Status write_model(const std::string& path, Schedule schedule, std::vector<Metadata> metadata,
                   const WeightSource& weights);
// The same with a source for each rank. The description has no segments yet.
Status write_model(const std::string& path, Description description, std::span<const WeightSource> weights);

}  // namespace ingot::format
