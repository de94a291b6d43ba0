ingot_test(conformance_test SOURCES conformance_test.cpp LINK ingot_selftest ingot_test_devices)
set_tests_properties(conformance_test PROPERTIES ENVIRONMENT INGOT_TEST_DEVICE=cpu)  # ../vulkan has the rest
ingot_test(kernels_test
  SOURCES interpreter_test.cpp kernel_set_test.cpp narrow_test.cpp overlap_test.cpp reference_test.cpp sweep_test.cpp
          thread_pool_test.cpp variant_test.cpp
  LINK ingot_selftest ingot_cpu_kernels ingot_dispatch)

# Under qemu, a missing instruction is a SIGILL. A Raspberry Pi 5's core runs the dot-product kernels, and the oldest
# 64-bit core the plain ones.
if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "^qemu-aarch64")
  set_tests_properties(conformance_test kernels_test PROPERTIES
    ENVIRONMENT "QEMU_CPU=cortex-a76;INGOT_TEST_DEVICE=NEON dotprod, 3;INGOT_TEST_BEST_KERNELS=NEON dotprod")
  foreach(program conformance_test kernels_test)
    add_test(NAME ${program}_cortex_a53 COMMAND ${program})
    set_tests_properties(${program}_cortex_a53 PROPERTIES
      ENVIRONMENT "QEMU_CPU=cortex-a53;INGOT_TEST_DEVICE=3 threads;INGOT_TEST_BEST_KERNELS=NEON")
  endforeach()
  add_test(NAME conformance_test_i8mm COMMAND conformance_test)
  set_tests_properties(conformance_test_i8mm PROPERTIES
    ENVIRONMENT "QEMU_CPU=max;INGOT_TEST_DEVICE=NEON i8mm, 3;INGOT_TEST_CASE=matmul/i|by codes|^coded/(conv|matmul) c|i8 cache, prefill")
  add_test(NAME conformance_test_f16 COMMAND conformance_test)
  set_tests_properties(conformance_test_f16 PROPERTIES
    ENVIRONMENT "QEMU_CPU=cortex-a76;INGOT_TEST_DEVICE=cpu, in f16;INGOT_TEST_CASE=^(conv/|matmul/b?f)")
endif()
