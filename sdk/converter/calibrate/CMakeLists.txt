ingot_library(ingot_calibration
  SOURCES cache_limits.cpp calibrate.cpp choose_layers.cpp claimed_channels.cpp compensate.cpp drift.cpp held_codes.cpp input_statistics.cpp
          layer.cpp matrix.cpp observed_part.cpp output_parts.cpp apply_quantization.cpp sample_runner.cpp
          smooth.cpp study.cpp token_samples.cpp context.cpp
  PUBLIC ingot_compiler
  PRIVATE ingot_runtime ingot_cpu_kernels ingot_text_core)
target_compile_options(ingot_calibration PRIVATE $<$<CONFIG:Release>:-O1>)
# These touch every weight or activation.
set_source_files_properties(compensate.cpp drift.cpp input_statistics.cpp matrix.cpp output_parts.cpp smooth.cpp study.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-trapping-math")
