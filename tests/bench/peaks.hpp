// Loops of multiply-adds that touch registers alone: the most that a core can do.
#pragma once

#include <string_view>
#include <vector>

namespace ingot::bench {

struct Peak {
  std::string_view name;
  double operations;  // in one call. A multiply-add is two
  void (*run)();
};

// For the instruction sets of this processor.
std::vector<Peak> peaks();

}  // namespace ingot::bench
