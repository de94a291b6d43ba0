// The five likeliest classes of a picture, by an image classifier.
#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <ingot/ingot.hpp>
#include <iomanip>
#include <iostream>
#include <numeric>
#include <sstream>
#include <stdexcept>

#include "labels.hpp"
#include "picture.hpp"

using namespace ingot::sdk;

namespace {

constexpr char kUsage[] = R"(usage: ingot_classify MODEL.ingot PICTURE [OPTION VALUE]...
  --labels FILE    one a line; default: the model's metadata, else the classes' numbers
  --mean R,G,B     of values from 0 to 1; default: ImageNet's. One number stands for all three
  --std R,G,B      likewise
  --crop SHARE     how much of the picture's shorter side is used; default: 0.875
  --size PIXELS    for a model that takes any size; default: 224
  --device DEVICE  default: auto
)";

struct Options {
  std::string model, picture, labels, device = "auto";
  std::array<double, 3> mean = {0.485, 0.456, 0.406}, deviation = {0.229, 0.224, 0.225};
  double crop = 0.875;
  int size = 224;
};

void check(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <class T>
T must(Result<T> result) {
  check(result.status());
  return *std::move(result);
}

template <class Number>
bool parse(const std::string& text, Number& number) {
  std::istringstream stream(text);
  return stream >> number && stream.eof();
}

bool parse(const std::string& text, std::array<double, 3>& numbers) {
  if (parse(text, numbers[0])) return numbers[1] = numbers[2] = numbers[0], true;
  std::istringstream stream(text);
  char first = 0, second = 0;
  return stream >> numbers[0] >> first >> numbers[1] >> second >> numbers[2] && stream.eof() && first == ',' &&
         second == ',';
}

bool set_option(Options& options, const std::string& name, const std::string& value) {
  if (name == "--labels") return options.labels = value, true;
  if (name == "--device") return options.device = value, true;
  if (name == "--mean") return parse(value, options.mean);
  if (name == "--size") return parse(value, options.size) && options.size > 0 && options.size <= 16384;
  if (name == "--crop") return parse(value, options.crop) && options.crop > 0 && options.crop <= 1;
  return name == "--std" && parse(value, options.deviation) &&
         *std::min_element(options.deviation.begin(), options.deviation.end()) > 0;
}

// The model's input, with every size decided.
struct Layout {
  ingot_tensor tensor;
  bool channels_first;

  int channels() const { return static_cast<int>(tensor.shape[channels_first ? 1 : 3]); }
  int height() const { return static_cast<int>(tensor.shape[channels_first ? 2 : 1]); }
  int width() const { return static_cast<int>(tensor.shape[channels_first ? 3 : 2]); }
};

Layout read_layout(const Model& model, int size) {
  const ingot_tensor* input = model.input(0);
  if (input == nullptr || model.input(1) != nullptr || input->type != INGOT_F32 || input->rank != 4) {
    throw std::runtime_error("the model must have one input, a batch of pictures in f32: NCHW or NHWC");
  }
  const auto is_colour = [](int64_t count) { return count == 1 || count == 3; };
  // Some exporters leave the channels open too. They write NCHW.
  Layout layout{*input, is_colour(input->shape[1]) || !is_colour(input->shape[3])};
  for (int axis = 0; axis < 4; ++axis) {
    int64_t& extent = layout.tensor.shape[axis];
    if (extent < 0) extent = axis == 0 ? 1 : axis == 1 && layout.channels_first ? 3 : size;
  }
  if (!is_colour(layout.channels())) throw std::runtime_error("the model's input has neither 1 nor 3 channels");
  return layout;
}

// An executor for just these sizes needs the least memory.
Executor create_executor(const Model& model, const Device& device, const ingot_tensor& input) {
  std::vector<ingot_bound> bounds;
  for (int axis = 0; axis < input.rank; ++axis) {
    if (const char* name = ingot_model_input_dimension(model.get(), 0, axis))
      bounds.push_back({name, input.shape[axis]});
  }
  return must(Executor::create(model, device, bounds));
}

// The picture is the first of the batch. A model with a larger, pinned batch gets zeros for the rest.
std::vector<float> make_input(const Layout& layout, const Options& options) {
  const Picture picture =
      centre_crop(read_picture(options.picture, layout.channels()), layout.width(), layout.height(), options.crop);
  const size_t channels = picture.channels, pixels = picture.values.size() / channels;
  std::vector<float> input(layout.tensor.shape[0] * picture.values.size());
  for (size_t pixel = 0; pixel < pixels; ++pixel) {
    for (size_t channel = 0; channel < channels; ++channel) {
      const double value = picture.values[pixel * channels + channel];
      input[layout.channels_first ? channel * pixels + pixel : pixel * channels + channel] =
          static_cast<float>((value - options.mean[channel]) / options.deviation[channel]);
    }
  }
  return input;
}

// Some models end in a softmax, and others leave it to the caller.
std::vector<double> probabilities(const ingot_tensor& output, int64_t batch) {
  const int64_t count =
      std::accumulate(output.shape, output.shape + output.rank, int64_t{1}, std::multiplies()) / batch;
  if (output.type != INGOT_F32 || count < 2 || std::count(output.shape, output.shape + output.rank, count) == 0) {
    throw std::runtime_error("the model's first output is not an f32 score for each class");
  }
  const auto* scores = static_cast<const float*>(output.data);
  std::vector<double> values(scores, scores + count);
  const auto sum = [&] { return std::accumulate(values.begin(), values.end(), 0.0); };
  if (!std::isfinite(sum())) throw std::runtime_error("the model gave a score that is not finite");
  if (*std::min_element(values.begin(), values.end()) >= 0 && std::abs(sum() - 1) < 1e-3) return values;
  const double top = *std::max_element(values.begin(), values.end());
  for (double& value : values) value = std::exp(value - top);
  const double total = sum();
  for (double& value : values) value /= total;
  return values;
}

// With one label too many or too few, such as a background class, every name would be wrong.
Labels checked_labels(std::string_view text, size_t classes, const std::string& source) {
  try {
    Labels labels = parse_labels(text);
    if (labels.size() == classes && labels.rbegin()->first == classes - 1) return labels;
    throw std::runtime_error("there are " + std::to_string(labels.size()) + " labels, and the model needs one for " +
                             "each class from 0 to " + std::to_string(classes - 1));
  } catch (const std::runtime_error& problem) {
    throw std::runtime_error(source + ": " + problem.what());
  }
}

Labels find_labels(const Model& model, const std::string& path, size_t classes) {
  if (!path.empty()) {
    std::ostringstream text;
    if (!(text << std::ifstream(path).rdbuf())) throw std::runtime_error(path + " can't be read, or is empty");
    return checked_labels(text.str(), classes, path);
  }
  for (const char* key : {"names", "labels", "classes"}) {
    try {
      if (const auto text = model.metadata(key)) return checked_labels(*text, classes, key);
    } catch (const std::runtime_error& problem) {
      std::cerr << "passed over the model's metadata " << problem.what() << '\n';
    }
  }
  return {};
}

void classify(const Options& options) {
  const Model model = must(Model::open(options.model));
  Layout layout = read_layout(model, options.size);
  Executor executor = create_executor(model, must(Device::open(options.device)), layout.tensor);
  const std::vector<float> input = make_input(layout, options);
  layout.tensor.data = input.data();
  check(executor.set_input(layout.tensor));
  check(executor.run());
  if (model.output(0) == nullptr) throw std::runtime_error("the model has no output");
  const auto chances = probabilities(*must(executor.output(model.output(0)->name)), layout.tensor.shape[0]);

  const Labels labels = find_labels(model, options.labels, chances.size());
  std::vector<size_t> order(chances.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return chances[a] > chances[b]; });
  order.resize(std::min<size_t>(order.size(), 5));
  std::cout << std::fixed << std::setprecision(4);
  for (const size_t index : order) {
    std::cout << chances[index] << "  " << (labels.empty() ? std::to_string(index) : labels.at(index)) << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3 || argc % 2 == 0) {
    std::cerr << kUsage;
    return 2;
  }
  Options options;
  options.model = argv[1];
  options.picture = argv[2];
  for (int index = 3; index < argc; index += 2) {
    if (set_option(options, argv[index], argv[index + 1])) continue;
    std::cerr << "'" << argv[index] << ' ' << argv[index + 1] << "' is not valid\n" << kUsage;
    return 2;
  }
  classify(options);
} catch (const std::exception& problem) {
  std::cerr << problem.what() << '\n';
  return 1;
}
