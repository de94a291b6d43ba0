// A schedule written out step by step, with no converter, and its file.
#pragma once

#include <functional>
#include <map>

#include "model_format/model_file.hpp"
#include "tests/support/scratch_folder.hpp"

namespace ingot::test {

struct WrittenModel {
  SizeId number(int64_t value) { return size({SizeOp::constant, value}); }
  SizeId size(Size added);
  SizeId dimension(Dimension added);

  // An input or an output joins the program's list.
  format::TensorId tensor(std::string name, format::Role role, std::vector<SizeId> shape,
                          ElementType type = ElementType::f32);
  // Each element is the next value(), in the order of storage.
  format::TensorId weight(const std::vector<int64_t>& shape, const std::function<double()>& value,
                          ElementType type = ElementType::f32, Layout layout = Layout::row_major);

  // Two steps, "count" and "take". The first gives the i32 scalar `count` to a new dimension, "kept". The second gives
  // the output "taken": the elements of `values` at the first so many `places`, of which there are `limit`.
  SizeId take_counted(format::TensorId count, format::TensorId places, SizeId limit, format::TensorId values,
                      SizeId value_count);

  std::string path() const { return folder / "written.ingot"; }
  std::shared_ptr<const format::ModelFile> write(std::vector<format::Metadata> metadata = {}) const;

  format::Schedule schedule;
  std::map<format::TensorId, std::vector<std::byte>> weights;
  ScratchFolder folder;
};

// Every kind of step but a decoder's attention, every operation on sizes, conditions, and a counted dimension. Its
// inputs are "image", f32 [1, height, 4, 3], with an even height from 2 to 8; and "count", an i32 from 0 to 2.
void add_every_step(WrittenModel& model);

}  // namespace ingot::test
