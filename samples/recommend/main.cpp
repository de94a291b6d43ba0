// Ranks a catalogue for someone who liked some of its items: ingot_recommend MODEL.ingot [--device DEVICE] ITEM...
// make_dlrm.py makes the model.
#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <ingot/ingot.hpp>
#include <iomanip>
#include <iostream>
#include <numeric>

using namespace ingot::sdk;

void must(const Status& status) {
  if (status.ok()) return;
  std::cerr << status.message() << '\n';
  std::exit(1);
}

template <class T>
T must(Result<T> result) {
  must(result.status());
  return *std::move(result);
}

bool parse(std::string_view text, int64_t& number) {
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number);
  return problem == std::errc() && end == text.data() + text.size();
}

int main(int argc, char** argv) {
  const char* device = "auto";
  std::vector<int64_t> liked;
  bool understood = argc > 2;
  for (int index = 2; index < argc; ++index) {
    if (std::string_view(argv[index]) == "--device" && index + 1 < argc) {
      device = argv[++index];
    } else {
      understood = parse(argv[index], liked.emplace_back()) && understood;
    }
  }
  if (!understood || liked.empty()) {
    std::cerr << "usage: ingot_recommend MODEL.ingot [--device DEVICE] ITEM...\nAn item is a number.\n";
    return 2;
  }
  const Model model = must(Model::open(argv[1]));
  int64_t count = 0;
  if (!parse(model.metadata("items").value_or(""), count) || count < 1) {
    std::cerr << argv[1] << " doesn't say how many items it has. Make it with make_dlrm.py.\n";
    return 1;
  }

  // A sample for each candidate. Each has its own bag, and here all bags hold the same history.
  std::vector<int64_t> candidates(count), history, offsets;
  std::iota(candidates.begin(), candidates.end(), 0);
  for (int64_t sample = 0; sample < count; ++sample) {
    offsets.push_back(static_cast<int64_t>(history.size()));
    history.insert(history.end(), liked.begin(), liked.end());
  }
  const auto total = static_cast<int64_t>(history.size());
  const std::vector<float> activity(count, static_cast<float>(liked.size()));

  Executor executor = must(Executor::create(model, must(Device::open(device)), {{"batch", count}, {"liked", total}}));
  must(executor.set_input("activity", INGOT_F32, {count, 1}, activity.data()));
  must(executor.set_input("candidates", INGOT_I64, {count}, candidates.data()));
  must(executor.set_input("history", INGOT_I64, {total}, history.data()));
  must(executor.set_input("history_offsets", INGOT_I64, {count}, offsets.data()));
  must(executor.run());
  const auto* scores = static_cast<const float*>(must(executor.output("scores"))->data);

  std::stable_sort(candidates.begin(), candidates.end(), [&](int64_t a, int64_t b) { return scores[a] > scores[b]; });
  std::cout << std::fixed << std::setprecision(3);
  for (int64_t rank = 0, shown = 0; rank < count && shown < 10; ++rank) {
    if (std::find(liked.begin(), liked.end(), candidates[rank]) != liked.end()) continue;
    std::cout << scores[candidates[rank]] << "  item " << candidates[rank] << '\n';
    ++shown;
  }
}
