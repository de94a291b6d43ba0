include(kernel_table.cmake)

# A family has a source file of the same name in each of these folders, and needs no line here.
foreach(folder reference cpu dispatch)
  file(GLOB ${folder}_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${folder}/*.cpp)
endforeach()
file(GLOB binding_sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cpp)

ingot_library(ingot_kernels SOURCES ${binding_sources} ${reference_sources} PUBLIC ingot_format)
ingot_keep_small(ingot_kernels EXCEPT "^(reference/|window)")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)")
  set(kernel_sets cpu/sets/neon.cpp cpu/sets/neon_dotprod.cpp cpu/sets/neon_i8mm.cpp cpu/sets/neon_halves.cpp)
  set_source_files_properties(cpu/sets/neon_halves.cpp PROPERTIES
    COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-march=armv8.2-a+fp16>)
  set_source_files_properties(cpu/sets/neon_dotprod.cpp PROPERTIES
    COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-march=armv8.2-a+dotprod>)
  set_source_files_properties(cpu/sets/neon_i8mm.cpp PROPERTIES
    COMPILE_OPTIONS $<$<CXX_COMPILER_ID:Clang>:-march=armv8.2-a+dotprod+i8mm>)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)")
  set(kernel_sets cpu/sets/baseline.cpp cpu/sets/avx2.cpp cpu/sets/avx512.cpp)
else()
  set(kernel_sets cpu/sets/baseline.cpp)
endif()
ingot_library(ingot_cpu_kernels SOURCES ${cpu_sources} ${kernel_sets} PUBLIC ingot_kernels Threads::Threads)
# Loops here are written for the compiler to vectorize, which it only does with selects if they can't trap.
target_compile_options(ingot_cpu_kernels PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O3> -fno-trapping-math)
# What is inlined into a kernel should not depend on the files beside it.
if(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  set_target_properties(ingot_cpu_kernels PROPERTIES UNITY_BUILD OFF)
endif()
# Few processors need the baseline set, and the planners have no hot loop, so they are kept small.
set_source_files_properties(cpu/sets/baseline.cpp cpu/fused_plan.cpp cpu/fused_values.cpp cpu/finisher.cpp
  cpu/fused.cpp cpu/byte_map.cpp cpu/matmul.cpp PROPERTIES
  COMPILE_OPTIONS "$<$<CONFIG:Release>:-O2;-ftree-vectorize>")

ingot_library(ingot_dispatch SOURCES ${dispatch_sources} PUBLIC ingot_kernels)
ingot_keep_small(ingot_dispatch)
