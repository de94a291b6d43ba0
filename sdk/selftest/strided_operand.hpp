// Lays out an operand of a trial with any order of axes, offset and gaps. The cases of steps that take strided operands
// call this.
#pragma once

#include "sdk/selftest/trial.hpp"

namespace ingot::selftest {

using Extents = std::array<int64_t, 4>;

// Says how an operand lies in its tensor. The gaps are filled with NaN, or among codes with 127.
struct Placement {
  std::string_view order = "0123";  // of its axes, outermost first; one that is missing is broadcast
  int64_t offset = 0, gap = 0;      // elements in front of it, and after each innermost run

  std::string name() const { return concat(order, offset + gap > 0 ? concat("+", offset, "+", gap) : ""); }
};

format::Strided add_operand(Trial& trial, const char* name, const Extents& extents, const Placement& placement,
                            const std::function<double(const Extents&)>& value, ElementType type = ElementType::f32);

}  // namespace ingot::selftest
