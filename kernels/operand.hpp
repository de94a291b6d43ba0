// Memory and tensors as kernels see them, once every size is known. The runtime fills in a Binding, and each family's
// bind() reads it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "model_format/schedule.hpp"

namespace ingot::kernels {

// One allocation on a device. Each backend derives its own.
struct Buffer {
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  virtual ~Buffer() = default;

  std::byte* host = nullptr;  // This is null if the host can't reach the memory.
  int64_t bytes = 0;
};

// Part of a buffer. An operand that a step doesn't have is a region with no buffer.
struct Region {
  const Buffer* buffer = nullptr;
  int64_t offset = 0;
  int64_t bytes = 0;

  bool operator==(const Region&) const = default;
  explicit operator bool() const { return buffer != nullptr; }
  Region part(int64_t start, int64_t length) const { return {buffer, offset + start, length}; }

  template <class T>
  T* as() const {
    return buffer == nullptr ? nullptr : reinterpret_cast<T*>(buffer->host + offset);
  }
};

struct BoundTensor {
  const format::Tensor* declared = nullptr;
  std::vector<int64_t> shape;
  Region region;  // It holds exactly tensor_bytes() of that shape, and begins on kTensorAlignment.
  // An activation of f32 is stored as f16 in this run. Only a device that stores_halves() is given such a tensor.
  bool in_halves = false;

  ElementType type() const { return in_halves ? ElementType::f16 : declared->type; }
  int64_t elements() const;
};

// format::Strided with numbers for its sizes. Every element is inside the region.
struct Strided {
  Region region;
  int64_t offset = 0;
  std::array<int64_t, 4> strides{};

  int64_t address(int64_t i, int64_t j, int64_t k) const {
    return offset + i * strides[0] + j * strides[1] + k * strides[2];
  }
  float* at(int64_t i, int64_t j, int64_t k) const { return region.as<float>() + address(i, j, k); }
};

// The values of a schedule's sizes, and the shapes and places of its tensors.
struct Binding {
  std::vector<int64_t> sizes;
  std::vector<BoundTensor> tensors;

  // Finds the shapes of a checked schedule at the given dimensions. The regions have their lengths, and no place yet.
  static Result<Binding> of(const format::Schedule& schedule, std::span<const int64_t> dimensions);
  static Result<Binding> of_sizes(const format::Schedule& schedule, std::vector<int64_t> sizes);

  // Gives a tensor the shape and the length that `sizes` call for. It allocates only the first time.
  Status resize(BoundTensor& tensor) const;

  bool holds_codes(format::TensorId id) const {
    return id != format::kNoTensor && tensors[id].declared->type == ElementType::i8;
  }

  bool holds_halves(format::TensorId id) const { return id != format::kNoTensor && tensors[id].in_halves; }
  // Returns the type that an activation must have if it is not codes.
  ElementType float_type(format::TensorId id) const { return holds_halves(id) ? ElementType::f16 : ElementType::f32; }

  // Returns a tensor that must be row-major, of `type`, with `elements` elements. kNoTensor gives no region.
  Result<Region> dense(format::TensorId id, ElementType type, Checked elements) const;
  // Returns the shape of a tensor that must be row-major, of `type` and `rank`, and have under 2^31 elements.
  Result<const std::vector<int64_t>*> result_shape(format::TensorId id, ElementType type, size_t rank) const;
  // Returns a size that must be from 0 to 2^31 - 1.
  Result<int64_t> extent(SizeId id) const;
  Result<Strided> strided(const format::Strided& operand, const std::array<int64_t, 4>& shape,
                          ElementType type = ElementType::f32) const;
};

}  // namespace ingot::kernels
