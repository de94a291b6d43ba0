ingot_library(ingot_runtime SOURCES conditions.cpp executor.cpp link.cpp local_ranks.cpp lookups.cpp memory_plan.cpp model.cpp team.cpp
  PUBLIC ingot_backends)
# Nothing here is hot, and the library has a limit on its size.
target_compile_options(ingot_runtime PRIVATE $<$<CONFIG:Release>:-Os>)
set_source_files_properties(local_ranks.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
ingot_library(ingot_api SOURCES c_api.cpp PUBLIC ingot_runtime)
ingot_shared_library(ingot API ingot_api LINK ingot_runtime)
