// What every importer gives.
#pragma once

#include "sdk/converter/graph/graph.hpp"

namespace ingot::converter {

// For what is only found as the file is written.
using Warn = std::function<void(std::string_view)>;

struct Imported {
  Graph graph;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<std::string> files_read;
  std::vector<std::string> warnings;
};

}  // namespace ingot::converter
