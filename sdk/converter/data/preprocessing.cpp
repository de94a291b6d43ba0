#include "sdk/converter/data/preprocessing.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "kernels/cpu/families.hpp"
#include "sdk/converter/source/json_field.hpp"
#include "sdk/converter/source/json_file.hpp"

namespace ingot::converter {
namespace {

using format::Resize;

Result<const Node*> find_input(const JsonField& field, const Graph& graph) {
  INGOT_ASSIGN(const std::string name, field.string(""));
  std::vector<const Node*> found;
  for (const Node& node : graph.nodes) {
    if (node.is<op::Input>() && (name.empty() ? node.rank() == 4 : node.name == name)) found.push_back(&node);
  }
  if (found.size() == 1 && found[0]->rank() == 4 && (is_float(found[0]->type) || found[0]->type == ElementType::u8))
    return found[0];
  return field.refuse(Code::invalid_argument, "it must name an input of the model that has 4 axes, of floats or uint8");
}

Status read_colours(const JsonField& field, double most, std::array<double, 3>& values) {
  if (field.is_null()) return {};
  INGOT_ASSIGN(const auto items, field.is_array() ? field.children() : std::vector(3, field));
  if (items.size() != 3) return field.expected("a number, or three");
  for (size_t i = 0; i < 3; ++i) {
    INGOT_ASSIGN(values[i], items[i].number(NAN));
    if (!std::isfinite(values[i])) return items[i].expected("a finite number");
    if (std::fabs(values[i]) > most)
      return field.refuse(Code::invalid_argument, "it is for values from 0 to 1, so divide ", values[i], " by 255");
  }
  return {};
}

Status read_shape(const JsonField& root, const Graph& graph, Preprocessing& recipe) {
  INGOT_ASSIGN(const Node* input, find_input(root["input"], graph));
  INGOT_ASSIGN(const int layout, root["layout"].choice({"nchw", "nhwc"}));
  std::tie(recipe.input, recipe.type) = std::pair(input->name, input->type);
  recipe.channels_last = layout == 0 ? input->shape[1] != 3 && input->shape[3] == 3 : layout == 2;
  const int rows = recipe.channels_last ? 1 : 2;
  const JsonField size = root["size"];
  const auto side = [&](int axis) {
    const int64_t fixed = input->shape[axis].constant().value_or(0);
    return static_cast<int32_t>(fixed <= format::kLongestInputSide ? fixed : 0);
  };
  recipe.height = side(rows);
  recipe.width = side(rows + 1);
  if (!size.is_null() || recipe.height == 0 || recipe.width == 0) {
    if (!size.is_array() || size.json().size() != 2) return size.expected("[height, width]");
    INGOT_ASSIGN(const auto sides, size.children());
    INGOT_ASSIGN(recipe.height, sides[0].integer(1, format::kLongestInputSide));
    INGOT_ASSIGN(recipe.width, sides[1].integer(1, format::kLongestInputSide));
  }
  const auto allows = [&](int axis, int64_t value) {
    return input->shape[axis].range().low <= value && value <= input->shape[axis].range().high;
  };
  if (allows(recipe.channels_last ? 3 : 1, 3) && allows(rows, recipe.height) && allows(rows + 1, recipe.width))
    return {};
  return error(Code::invalid_argument, "a colour picture of ", recipe.height, " by ", recipe.width,
               " doesn't suit the input '", input->name, "', which is ", graph.describe(input->shape));
}

Result<Preprocessing> read_recipe(const JsonField& root, const Graph& graph) {
  INGOT_TRY(root.check_keys(
      {"input", "size", "layout", "order", "resize", "filter", "antialias", "crop", "pad", "mean", "std"}));
  Preprocessing recipe;
  INGOT_TRY(read_shape(root, graph, recipe));
  INGOT_ASSIGN(const int order, root["order"].choice({"rgb", "bgr"}));
  INGOT_ASSIGN(const int resize,
               root["resize"].choice({std::begin(format::kResizeNames), std::end(format::kResizeNames)}));
  INGOT_ASSIGN(const int filter,
               root["filter"].choice({std::begin(format::kFilterNames), std::end(format::kFilterNames)}));
  recipe.bgr = order == 2;
  recipe.resize = static_cast<Resize>(std::max(resize, 1));
  recipe.filter = static_cast<format::Filter>(std::max(filter, 1));
  INGOT_ASSIGN(recipe.antialias, root["antialias"].boolean(true));
  INGOT_ASSIGN(recipe.crop, root["crop"].number(1));
  INGOT_ASSIGN(const double pad, root["pad"].number(0));
  if (!(recipe.crop >= 0.01 && recipe.crop <= 1) || (recipe.crop != 1 && recipe.resize != Resize::crop))
    return root["crop"].expected("a share from 0.01 to 1, beside a 'resize' of 'crop'");
  if (!(pad >= 0 && pad <= 255) || pad != std::floor(pad) || (pad != 0 && recipe.resize != Resize::letterbox))
    return root["pad"].expected("a whole grey from 0 to 255, beside a 'resize' of 'letterbox'");
  recipe.pad = static_cast<uint8_t>(pad);
  INGOT_TRY(read_colours(root["mean"], 1, recipe.mean));
  INGOT_TRY(read_colours(root["std"], 10, recipe.deviation));
  if (*std::min_element(recipe.deviation.begin(), recipe.deviation.end()) < 1e-6)
    return root["std"].expected("above 0");
  if (recipe.type == ElementType::u8 &&
      (recipe.mean != Preprocessing().mean || recipe.deviation != Preprocessing().deviation))
    return error(Code::invalid_argument, "the input '", recipe.input, "' is uint8, so it takes no 'mean' or 'std'");
  return recipe;
}

}  // namespace

Result<Preprocessing> Preprocessing::read(const std::string& path, const Graph& graph) {
  INGOT_ASSIGN(const nlohmann::json root, read_json_file(path, Repeats::refused));
  return read_recipe(JsonField(root), graph).at(path);
}

void Preprocessing::raise_default_bounds(Graph& graph) const {
  for (const Node& node : graph.nodes) {
    for (int axis = 0; node.is<op::Input>() && node.name == input && axis < node.rank(); ++axis) {
      if (const std::optional<int> index = node.shape[axis].as_dimension()) {
        Dimension& dimension = graph.dimensions[*index];
        dimension.default_bound = std::max(dimension.default_bound, std::min(shape()[axis], dimension.max));
      }
    }
  }
}

Result<io::Array> Preprocessing::apply(const io::Picture& picture) const {
  const std::array<int64_t, 4> sizes = shape();
  io::Array array{
      type, {sizes.begin(), sizes.end()}, std::vector<std::byte>(int64_t{3} * height * width * element_bytes(type))};
  kernels::Buffer pixels, output;
  pixels.host = const_cast<std::byte*>(picture.pixels.get());
  output.host = array.data.data();
  kernels::Frame frame{.format = kernels::PixelFormat::rgb, .width = picture.width, .height = picture.height};
  frame.planes[0] = {{&pixels, 0, picture.bytes()}, 0, 3 * picture.width};
  INGOT_ASSIGN(const kernels::FrameStep step, bind(*this, frame, type, {&output, 0, std::ssize(array.data)}));
  kernels::cpu::ThreadPool pool(1);
  std::vector<std::byte> scratch(kernels::cpu::scratch_bytes(step));
  kernels::cpu::run(step, {*kernels::cpu::usable_kernel_sets().front(), pool, scratch.data()});
  return array;
}

}  // namespace ingot::converter
