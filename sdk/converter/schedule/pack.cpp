#include "sdk/converter/schedule/pack.hpp"

#include "sdk/converter/schedule/build_schedule.hpp"

namespace ingot::converter {

Status pack(const Graph& graph, const std::vector<PlannedStep>& steps, std::vector<format::Metadata> metadata,
            const std::string& path, const PackProgress& progress) {
  BuiltSchedule built(graph, steps);
  uint64_t done = 0, total = 0;
  for (const format::Tensor& tensor : built.schedule().tensors) {
    if (tensor.role != format::Role::weight) continue;
    INGOT_ASSIGN(const int64_t bytes, weight_bytes(built.schedule(), tensor));
    total += bytes;
  }
  const auto write_weight = [&](format::TensorId id, const format::ByteSink& sink) {
    return built.encode_weight(id, [&](std::span<const std::byte> bytes) {
      if (progress) progress(done += bytes.size(), total);
      return sink(bytes);
    });
  };
  return format::write_model(path, built.schedule(), std::move(metadata), write_weight);
}

}  // namespace ingot::converter
