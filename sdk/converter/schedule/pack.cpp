#include "sdk/converter/schedule/pack.hpp"

#include "sdk/converter/schedule/build_schedule.hpp"

namespace ingot::converter {

Status pack(std::span<const Graph> graphs, Fusion fusion, format::Description description, const std::string& path,
            const PackProgress& progress) {
  std::vector<format::WeightSource> sources;
  uint64_t done = 0, total = 0;
  description.sharding.other_ranks.resize(graphs.size() - 1);
  for (int rank = 0; rank < description.ranks(); ++rank) {
    INGOT_ASSIGN(const auto steps, fuse(graphs[rank], fusion));
    const auto built = std::make_shared<BuiltSchedule>(graphs[rank], steps);
    description.schedule_of(rank) = built->schedule();
    for (const format::Tensor& tensor : built->schedule().tensors) {
      if (tensor.role != format::Role::weight) continue;
      INGOT_ASSIGN(const int64_t bytes, weight_bytes(built->schedule(), tensor));
      total += bytes;
    }
    sources.emplace_back([&, built](format::TensorId id, const format::ByteSink& sink) {
      return built->encode_weight(id, [&](std::span<const std::byte> bytes) {
        if (progress) progress(done += bytes.size(), total);
        return sink(bytes);
      });
    });
  }
  return format::write_model(path, std::move(description), sources);
}

}  // namespace ingot::converter
