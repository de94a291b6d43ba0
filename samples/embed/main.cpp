// How alike some sentences are: ingot_embed MODEL.ingot [--device DEVICE] SENTENCE SENTENCE...
#include <cmath>
#include <cstdlib>
#include <ingot/text.hpp>
#include <iomanip>
#include <iostream>
#include <numeric>

using namespace ingot::sdk;

template <class T>
T must(Result<T> result) {
  if (result.ok()) return *std::move(result);
  std::cerr << result.status().message() << '\n';
  std::exit(1);
}

double cosine(const std::vector<float>& a, const std::vector<float>& b) {
  const auto dot = [](const auto& x, const auto& y) { return std::inner_product(x.begin(), x.end(), y.begin(), 0.0); };
  const double lengths = std::sqrt(dot(a, a) * dot(b, b));
  return lengths > 0 ? dot(a, b) / lengths : 0;
}

int main(int argc, char** argv) {
  const char* device = "auto";
  std::vector<std::string> words;
  for (int index = 1; index < argc; ++index) {
    if (std::string_view(argv[index]) == "--device" && index + 1 < argc) {
      device = argv[++index];
    } else {
      words.emplace_back(argv[index]);
    }
  }
  if (words.size() < 3) {
    std::cerr << "usage: ingot_embed MODEL.ingot [--device DEVICE] SENTENCE SENTENCE...\n";
    return 2;
  }
  const std::vector<std::string> sentences(words.begin() + 1, words.end());

  Encoder encoder = must(Encoder::create(must(Model::open(words[0])), must(Device::open(device))));
  const auto vectors = must(encoder.run(std::vector<Prompt>(sentences.begin(), sentences.end())));

  // A row for each sentence: its cosine similarity to each of them, in order.
  std::cout << std::fixed << std::setprecision(3);
  for (size_t row = 0; row < vectors.size(); ++row) {
    if (vectors[row].dropped_tokens > 0) std::cerr << "sentence " << row + 1 << " is too long, and lost its end\n";
    for (const Encoder::Vector& other : vectors) {
      std::cout << std::setw(6) << cosine(vectors[row].values, other.values) << ' ';
    }
    std::cout << ' ' << sentences[row] << '\n';
  }
}
