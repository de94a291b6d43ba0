#include "sdk/converter/compile.hpp"

#include "sdk/converter/passes/passes.hpp"
#include "sdk/converter/quantize/quantize.hpp"

namespace ingot::converter {

Status compile(Graph graph, const std::string& path, const CompileOptions& options) {
  const bool fusing = options.fusion == Fusion::on;
  if (fusing) INGOT_TRY(batch_lookups(graph));
  if (fusing) INGOT_TRY(recognize_attention(graph));
  INGOT_TRY(canonicalize_arithmetic(graph));
  INGOT_TRY(sink_transposes(graph));
  if (fusing) INGOT_TRY(fold_affine_maps(graph));
  fold_constants(graph);
  if (fusing) {
    join_sibling_matmuls(graph);
    fold_gates(graph);
    fold_epilogues(graph);
    fold_norms(graph);
  }
  separate_weights(graph);
  if (options.precision.cache == ElementType::i8) INGOT_TRY(level_cached_keys(graph));
  if (options.calibrate) INGOT_TRY(options.calibrate(graph));
  assign_precision(graph, options.precision);
  INGOT_ASSIGN(const auto steps, fuse(graph, options.fusion));
  return pack(graph, steps, options.metadata, path, options.progress);
}

}  // namespace ingot::converter
