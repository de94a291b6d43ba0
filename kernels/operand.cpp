#include "kernels/operand.hpp"

#include <algorithm>

namespace ingot::kernels {

int64_t BoundTensor::elements() const {
  int64_t count = 1;
  for (const int64_t size : shape) count *= size;
  return count;
}

Result<Binding> Binding::of(const format::Schedule& schedule, std::span<const int64_t> dimensions) {
  INGOT_ASSIGN(auto sizes, schedule.all_sizes().at(dimensions));
  return of_sizes(schedule, std::move(sizes));
}

Result<Binding> Binding::of_sizes(const format::Schedule& schedule, std::vector<int64_t> sizes) {
  Binding binding{std::move(sizes)};
  binding.tensors.reserve(schedule.tensors.size());
  for (const format::Tensor& tensor : schedule.tensors)
    INGOT_TRY(binding.resize(binding.tensors.emplace_back(BoundTensor{&tensor, {}, {}})));
  return binding;
}

Status Binding::resize(BoundTensor& tensor) const {
  const format::Tensor& declared = *tensor.declared;
  tensor.shape.resize(declared.shape.size());
  for (size_t axis = 0; axis < declared.shape.size(); ++axis) tensor.shape[axis] = sizes[declared.shape[axis]];
  const Result<int64_t> bytes = tensor_bytes(declared.type, declared.layout, tensor.shape, declared.encoding);
  if (!bytes.ok()) return bytes.status().at("tensor '", declared.name, "'");
  tensor.region.bytes = *bytes;
  return {};
}

Result<Region> Binding::dense(format::TensorId id, ElementType type, Checked elements) const {
  if (id == format::kNoTensor) return Region();
  const BoundTensor& tensor = tensors[id];
  const format::Tensor& declared = *tensor.declared;
  if (declared.layout != Layout::row_major || tensor.type() != type || !elements.ok() ||
      tensor.elements() != elements.value()) {
    return error(Code::bad_model, "tensor '", declared.name, "' is ", name_of(declared.type), " ",
                 shape_text(tensor.shape), " where ", elements.value(), " elements of ", name_of(type), " are needed");
  }
  return tensor.region;
}

Result<const std::vector<int64_t>*> Binding::result_shape(format::TensorId id, ElementType type, size_t rank) const {
  const BoundTensor& tensor = tensors[id];
  INGOT_TRY(dense(id, type, tensor.elements()).status());
  if (tensor.shape.size() == rank && tensor.elements() <= INT32_MAX) return &tensor.shape;
  if (tensor.shape.size() == rank)
    return error(Code::out_of_range, "tensor '", tensor.declared->name, "' has over 2^31 elements");
  return error(Code::bad_model, "tensor '", tensor.declared->name, "' should have ", rank, " axes");
}

Result<int64_t> Binding::extent(SizeId id) const {
  if (sizes[id] >= 0 && sizes[id] <= INT32_MAX) return sizes[id];
  return error(Code::out_of_range, "a size of ", sizes[id], " is negative or too large");
}

Result<Strided> Binding::strided(const format::Strided& operand, const std::array<int64_t, 4>& shape,
                                 ElementType type) const {
  if (operand.tensor == format::kNoTensor) return Strided();
  const BoundTensor& tensor = tensors[operand.tensor];
  Strided bound{.offset = sizes[operand.offset]};
  INGOT_ASSIGN(bound.region, dense(operand.tensor, type, tensor.elements()));
  bool sound = operand.strides.size() == shape.size();
  Checked last = bound.offset;
  for (size_t axis = 0; sound && axis < shape.size(); ++axis) {
    bound.strides[axis] = shape[axis] > 1 ? sizes[operand.strides[axis]] : axis == 3 ? 1 : 0;
    sound = bound.strides[axis] >= 0;
    last = last + Checked(bound.strides[axis]) * (shape[axis] - 1);
  }
  if (std::find(shape.begin(), shape.end(), 0) != shape.end()) return Strided{bound.region, 0, {0, 0, 0, 1}};
  if (sound && bound.offset >= 0 && last.ok() && last.value() < tensor.elements()) return bound;
  return error(Code::bad_model, "an operand reaches outside tensor '", tensor.declared->name, "'");
}

}  // namespace ingot::kernels
