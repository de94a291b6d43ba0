// Writes a graph's steps and weights as a model file.
#pragma once

#include <functional>

#include "model_format/description.hpp"
#include "sdk/converter/schedule/fuse.hpp"

namespace ingot::converter {

// Told how many of the weights' bytes are written.
using PackProgress = std::function<void(uint64_t done, uint64_t total)>;

// There is a graph for each rank. `description` has all but their schedules.
Status pack(std::span<const Graph> graphs, Fusion fusion, format::Description description, const std::string& path,
            const PackProgress& progress);

}  // namespace ingot::converter
