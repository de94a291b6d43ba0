# Finds the packages that the build needs. toolchains/setup.sh installs them.

find_package(Threads REQUIRED)
find_program(INGOT_FLATC flatc REQUIRED)

# Header-only packages suit every architecture, so a cross build takes them from the build machine. They are linked
# into a folder of their own, which keeps the rest of that machine's headers out of reach.
set(header_dir ${PROJECT_BINARY_DIR}/dependencies)
file(MAKE_DIRECTORY ${header_dir})
add_library(ingot_header_dependencies INTERFACE)
target_include_directories(ingot_header_dependencies SYSTEM INTERFACE ${header_dir})

# ingot_find_headers(HEADER [REQUIRED] [HINTS ...]): offers HEADER, or its top folder, and sets INGOT_<top>_DIR.
function(ingot_find_headers header)
  string(REGEX MATCH "^[^/]+" top ${header})
  string(MAKE_C_IDENTIFIER INGOT_${top}_DIR variable)
  find_path(${variable} ${header} ${ARGN} NO_CMAKE_FIND_ROOT_PATH)
  if(${variable})
    file(CREATE_LINK ${${variable}}/${top} ${header_dir}/${top} SYMBOLIC)
  endif()
endfunction()

ingot_find_headers(flatbuffers/flatbuffers.h REQUIRED)
ingot_find_headers(xxhash.h REQUIRED)
if(INGOT_TESTS)
  ingot_find_headers(doctest/doctest.h REQUIRED)
endif()

# Only headers and the shader compiler: the loader is opened at run time.
set(INGOT_HAS_VULKAN OFF)
if(INGOT_VULKAN)
  ingot_find_headers(vulkan/vulkan_core.h HINTS $ENV{VULKAN_SDK}/include)
  ingot_find_headers(vk_video/vulkan_video_codecs_common.h HINTS ${INGOT_vulkan_DIR})  # newer headers include these
  find_program(INGOT_GLSLANG NAMES glslangValidator glslang NAMES_PER_DIR HINTS $ENV{VULKAN_SDK}/bin)
  if(INGOT_vulkan_DIR AND INGOT_GLSLANG)
    set(INGOT_HAS_VULKAN ON)
  else()
    message(STATUS "The Vulkan backend is left out: its headers or glslang are missing. "
                   "Run toolchains/setup.sh vulkan, or set VULKAN_SDK.")
  endif()
endif()

if(INGOT_MPI AND NOT CMAKE_CROSSCOMPILING)
  find_package(PkgConfig)
  if(PKG_CONFIG_FOUND)
    pkg_search_module(MPI IMPORTED_TARGET ompi-c mpich)
  endif()
  if(NOT MPI_FOUND)
    message(STATUS "libingot_mpi is left out: there is no MPI. Run toolchains/setup.sh mpi.")
  endif()
endif()

if(INGOT_TOOLS)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
  pkg_check_modules(UTF8PROC REQUIRED IMPORTED_TARGET libutf8proc)
  pkg_check_modules(STB REQUIRED IMPORTED_TARGET stb)
  find_package(CURL REQUIRED)
  find_package(nlohmann_json REQUIRED)
  find_package(fmt REQUIRED)
  find_package(CLI11 REQUIRED)
  find_package(Protobuf REQUIRED)
  find_file(INGOT_ONNX_SCHEMA onnx/onnx.proto REQUIRED NO_CMAKE_FIND_ROOT_PATH)
endif()
