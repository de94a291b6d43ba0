#include "sdk/converter/data/preprocessing.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "kernels/reference/elements.hpp"
#include "sdk/converter/source/json_field.hpp"
#include "sdk/converter/source/json_file.hpp"

namespace ingot::converter {
namespace {

constexpr int64_t kLongestSide = 8192;
constexpr std::string_view kResizes[] = {"stretch", "crop", "letterbox"};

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

Status read_colours(const JsonField& field, std::array<double, 3>& values) {
  if (field.is_null()) return {};
  INGOT_ASSIGN(const auto items, field.is_array() ? field.children() : std::vector(3, field));
  if (items.size() != 3) return field.expected("a number, or three");
  for (size_t i = 0; i < 3; ++i) {
    INGOT_ASSIGN(values[i], items[i].number(NAN));
    if (!(std::fabs(values[i]) < 1e6)) return items[i].expected("a finite number");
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
  recipe.height = input->shape[rows].constant().value_or(0);
  recipe.width = input->shape[rows + 1].constant().value_or(0);
  if (!size.is_null() || recipe.height == 0 || recipe.width == 0) {
    if (!size.is_array() || size.json().size() != 2) return size.expected("[height, width]");
    INGOT_ASSIGN(const auto sides, size.children());
    INGOT_ASSIGN(recipe.height, sides[0].integer(1, kLongestSide));
    INGOT_ASSIGN(recipe.width, sides[1].integer(1, kLongestSide));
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
  INGOT_TRY(root.check_keys({"input", "size", "layout", "order", "resize", "crop", "pad", "mean", "std"}));
  Preprocessing recipe;
  INGOT_TRY(read_shape(root, graph, recipe));
  INGOT_ASSIGN(const int order, root["order"].choice({"rgb", "bgr"}));
  INGOT_ASSIGN(const int resize, root["resize"].choice({std::begin(kResizes), std::end(kResizes)}));
  recipe.bgr = order == 2;
  recipe.resize = static_cast<Preprocessing::Resize>(std::max(resize - 1, 0));
  INGOT_ASSIGN(recipe.crop, root["crop"].number(1));
  INGOT_ASSIGN(recipe.pad, root["pad"].number(0));
  if (!(recipe.crop >= 0.01 && recipe.crop <= 1) || (recipe.crop != 1 && recipe.resize != Preprocessing::Resize::crop))
    return root["crop"].expected("a share from 0.01 to 1, beside a 'resize' of 'crop'");
  if (!(recipe.pad >= 0 && recipe.pad <= 255) || (recipe.pad != 0 && recipe.resize != Preprocessing::Resize::letterbox))
    return root["pad"].expected("a grey from 0 to 255, beside a 'resize' of 'letterbox'");
  INGOT_TRY(read_colours(root["mean"], recipe.mean));
  INGOT_TRY(read_colours(root["std"], recipe.deviation));
  if (*std::min_element(recipe.deviation.begin(), recipe.deviation.end()) <= 0) return root["std"].expected("above 0");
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

std::string Preprocessing::json() const {
  const nlohmann::json all = {{"input", input},
                              {"size", {height, width}},
                              {"layout", channels_last ? "nhwc" : "nchw"},
                              {"order", bgr ? "bgr" : "rgb"},
                              {"resize", kResizes[static_cast<int>(resize)]},
                              {"crop", crop},
                              {"pad", pad},
                              {"mean", mean},
                              {"std", deviation}};
  return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

io::Array Preprocessing::apply(const io::Picture& picture) const {
  // Source pixels to one of the input's.
  double down = static_cast<double>(picture.height) / static_cast<double>(height),
         across = static_cast<double>(picture.width) / static_cast<double>(width);
  if (resize != Resize::stretch)
    down = across = resize == Resize::crop ? crop * std::min(down, across) : std::max(down, across);
  const auto filled = [](int64_t side, int64_t source, double step) {
    return std::clamp<int64_t>(std::llround(static_cast<double>(source) / step), 1, side);
  };
  const io::Picture scaled = io::scale_middle(picture, filled(height, picture.height, down),
                                              filled(width, picture.width, across), down, across);

  io::Array array{
      type, channels_last ? std::vector<int64_t>{1, height, width, 3} : std::vector<int64_t>{1, 3, height, width}};
  array.data.resize(3 * height * width * element_bytes(type));
  for (int64_t pixel = 0; pixel < height * width; ++pixel) {
    const int64_t y = pixel / width - (height - scaled.height) / 2, x = pixel % width - (width - scaled.width) / 2;
    const bool inside = y >= 0 && y < scaled.height && x >= 0 && x < scaled.width;
    for (int64_t channel = 0; channel < 3; ++channel) {
      const double level = inside ? scaled.values[(y * scaled.width + x) * 3 + (bgr ? 2 - channel : channel)] : pad;
      kernels::reference::write_element(
          type, array.data.data(), channels_last ? 3 * pixel + channel : channel * height * width + pixel,
          type == ElementType::u8 ? std::round(level) : (level / 255 - mean[channel]) / deviation[channel]);
    }
  }
  return array;
}

}  // namespace ingot::converter
