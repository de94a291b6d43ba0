#include "model_format/schedule.hpp"

#include <algorithm>

namespace ingot::format {
namespace {

struct AccessList : Accesses {
  using Ids = std::initializer_list<TensorId>;

  AccessList& read(Ids ids) { return add(reads, ids); }
  AccessList& may_read(Ids ids) { return add(reads, ids); }
  AccessList& write(Ids ids) { return add(writes, ids); }
  AccessList& size(Ids /*ids*/) { return *this; }

  AccessList& add(std::vector<TensorId>& list, Ids ids) {
    for (const TensorId id : ids) {
      if (id != kNoTensor && std::find(list.begin(), list.end(), id) == list.end()) list.push_back(id);
    }
    return *this;
  }
};

}  // namespace

std::string_view family_of(const Step& step) {
  return std::visit([](const auto& kernel) { return kernel.kFamily; }, step.kernel);
}

Result<int64_t> weight_bytes(const Schedule& schedule, const Tensor& weight) {
  std::vector<int64_t> shape;
  shape.reserve(weight.shape.size());
  for (const SizeId id : weight.shape) shape.push_back(schedule.sizes[id].a);
  return tensor_bytes(weight.type, weight.layout, shape).at("tensor '", weight.name, "'");
}

Accesses accesses_of(const Step& step) {
  AccessList list;
  std::visit([&](const auto& kernel) { kernel.for_each_reference(list); }, step.kernel);
  return {std::move(list.reads), std::move(list.writes)};
}

}  // namespace ingot::format
