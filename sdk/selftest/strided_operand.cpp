#include "sdk/selftest/strided_operand.hpp"

#include <cmath>

namespace ingot::selftest {

format::Strided add_operand(Trial& trial, const char* name, const Extents& extents, const Placement& placement,
                            const std::function<double(const Extents&)>& value, ElementType type) {
  Extents strides{}, stored{1, 1, 1, 1};
  int64_t size = 1;
  for (size_t i = placement.order.size(); i-- > 0;) {
    const int axis = placement.order[i] - '0';
    strides[axis] = size;
    stored[axis] = extents[axis];
    size = size * extents[axis] + (i + 1 == placement.order.size() ? placement.gap : 0);
  }
  std::vector<double> values(placement.offset + size, is_float(type) ? NAN : INT8_MAX);
  for (int64_t index = 0; index < stored[0] * stored[1] * stored[2] * stored[3]; ++index) {
    Extents at;
    int64_t address = placement.offset;
    for (int64_t axis = 4, rest = index; axis-- > 0; rest /= stored[axis]) {
      at[axis] = rest % stored[axis];
      address += at[axis] * strides[axis];
    }
    values[address] = value(at);
  }
  format::Strided operand{trial.input(name, type, {std::ssize(values)}, [&](int64_t i) { return values[i]; }),
                          trial.size(placement.offset)};
  for (const int64_t stride : strides) operand.strides.push_back(trial.size(stride));
  return operand;
}

}  // namespace ingot::selftest
