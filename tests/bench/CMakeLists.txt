add_executable(limits limits.cpp peaks.cpp)
target_link_libraries(limits PRIVATE ingot_cpu_kernels)
