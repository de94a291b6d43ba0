// What every importer gives.
#pragma once

#include "sdk/converter/graph/graph.hpp"

namespace ingot::converter {

struct Imported {
  Graph graph;
  std::vector<std::pair<std::string, std::string>> metadata;
  std::vector<std::string> files_read;
  std::vector<std::string> warnings;
};

}  // namespace ingot::converter
