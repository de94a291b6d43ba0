ingot_library(ingot_import_tables
  SOURCES import_tables.cpp manifest.cpp row_codec.cpp stored_table.cpp
  PUBLIC ingot_compiler ingot_source)
target_compile_options(ingot_import_tables PRIVATE $<$<CONFIG:Release>:-O1>)
# It touches every value. A fused multiply-add would round some codes differently.
set_source_files_properties(row_codec.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<NOT:$<CONFIG:Debug>>:-O3>;-fno-trapping-math;-ffp-contract=off")
