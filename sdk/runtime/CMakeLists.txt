ingot_library(ingot_runtime SOURCES conditions.cpp executor.cpp lookups.cpp memory_plan.cpp model.cpp
  PUBLIC ingot_backends)
ingot_library(ingot_api SOURCES c_api.cpp PUBLIC ingot_runtime)
ingot_shared_library(ingot API ingot_api LINK ingot_runtime)
