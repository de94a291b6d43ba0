#include "sdk/converter/shard/marks.hpp"

#include <algorithm>

namespace ingot::converter::shard {
namespace {

Status check_mark(const Graph& graph, const Mesh& mesh, const Mark& mark) {
  const Shape& shape = graph[mark.value].shape;
  const auto refuse = [](const auto&... parts) { return error(Code::invalid_argument, parts...); };
  if (mark.mapping.size() != shape.size())
    return refuse("it is ", graph.describe(shape), ", and needs a mesh axis or -1 for each of its ", shape.size(),
                  " axes");
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int along = mark.mapping[axis];
    if (along == kWhole) continue;
    if (along >= std::ssize(mesh.sizes)) return refuse("the mesh has no axis ", along);
    if (std::count(mark.mapping.begin(), mark.mapping.end(), along) > 1)
      return refuse("mesh axis ", along, " can split only one of its axes");
    if (shape[axis].range().high < mesh.sizes[along])
      return refuse("axis ", axis, " of ", graph.describe(shape), " is too short for ", mesh.sizes[along], " ranks");
  }
  return {};
}

}  // namespace

Cut even_cut(const Dim& extent, int parts, int64_t unit) {
  Cut cut;
  Dim begin = 0;
  for (int part = 0; part < parts; ++part) {
    Dim count = floor_div(ceil_div(extent, Dim(unit)) + (parts - 1 - part), parts) * unit;
    if (unit > 1) count = min(count, extent - begin);
    cut.push_back({{begin, count}});
    begin = begin + count;
  }
  return cut;
}

Result<Marks> given_marks(const Graph& graph, const Request& request, SourceNames names) {
  Marks marks{.mesh = request.mesh, .names = std::move(names)};
  const std::vector<int> reads = graph.count_reads();
  for (const auto& [name, mapping] : request.marks) {
    const auto found = marks.names.tensors.find(name);
    if (found == marks.names.tensors.end() || reads[found->second] == 0)
      return error(
          Code::not_found, "--shard ", name,
          ": a run of the model has no such tensor. For weights that are codes, mark their product's input or result.");
    const Mark mark{name, found->second, mapping};
    INGOT_TRY(check_mark(graph, request.mesh, mark).at("--shard ", name));
    for (const Mark& earlier : marks.tensors) {
      if (earlier.value == mark.value && earlier.mapping != mapping)
        return error(Code::invalid_argument, "the placements of '", earlier.name, "' and '", name,
                     "' conflict: they are one tensor");
    }
    marks.tensors.push_back(mark);
  }
  return marks;
}

}  // namespace ingot::converter::shard
