add_subdirectory(calibrate)
add_subdirectory(data)
add_subdirectory(import/gguf)
add_subdirectory(import/onnx)
add_subdirectory(import/tables)
add_subdirectory(import/text)
add_subdirectory(models)
add_subdirectory(nn)

# From a graph to a file. It needs none of the importers' dependencies.
ingot_library(ingot_compiler
  SOURCES compile.cpp
          graph/builder.cpp graph/builder_arithmetic.cpp graph/builder_broadcasts.cpp graph/builder_steps.cpp
          graph/builder_views.cpp graph/known.cpp
          graph/codes.cpp graph/constant_data.cpp graph/dim.cpp graph/graph.cpp graph/known_values.cpp
          graph/lookups.cpp graph/quantizers.cpp graph/rewriter.cpp
          passes/batch_lookups.cpp passes/canonicalize_arithmetic.cpp passes/evaluate.cpp passes/fold_affine_maps.cpp
          passes/fold_constants.cpp passes/fold_epilogues.cpp passes/fold_into_matmuls.cpp passes/keep_codes.cpp
          passes/hoist_quantizers.cpp passes/recognize_attention.cpp passes/separate_weights.cpp passes/sink_transposes.cpp
          passes/drop_unwanted_rows.cpp passes/expand_divisions.cpp passes/fold_into_attention.cpp passes/thresholds.cpp
          quantize/assign_precision.cpp quantize/encode_weights.cpp quantize/level_cached_keys.cpp
          quantize/round_rows.cpp
          schedule/build_schedule.cpp schedule/expression.cpp schedule/fuse.cpp schedule/index_space.cpp
          schedule/lower_group.cpp schedule/operands.cpp schedule/pack.cpp schedule/scalars.cpp
          shard/automatic_marks.cpp shard/infer.cpp shard/marks.cpp shard/own_tables.cpp shard/partition.cpp
          shard/reshard.cpp shard/rules.cpp shard/slice_constant.cpp shard/takes.cpp
  PUBLIC ingot_format
  PRIVATE ingot_runtime)
# Graphs are small, and this code is long to optimize.
target_compile_options(ingot_compiler PRIVATE $<$<CONFIG:Release>:-O1>)
# These touch every weight.
set_source_files_properties(graph/codes.cpp graph/constant_data.cpp quantize/encode_weights.cpp quantize/round_rows.cpp
  PROPERTIES COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-trapping-math")

ingot_library(ingot_import_family SOURCES import/import_decoder.cpp PUBLIC ingot_models)

ingot_library(ingot_converter
  SOURCES convert.cpp import/checkpoint_weights.cpp import/import_checkpoint.cpp import/import_encoder.cpp
  PUBLIC ingot_compiler
  PRIVATE ingot_calibration ingot_calibration_data ingot_import_family ingot_import_gguf ingot_import_onnx
          ingot_import_tables ingot_import_text ingot_source)
