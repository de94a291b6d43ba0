file(GLOB includes CONFIGURE_DEPENDS
  *.glsl ${PROJECT_SOURCE_DIR}/kernels/portable/*.inc ${PROJECT_SOURCE_DIR}/model_format/opcodes.inc)
set(folder ${INGOT_GENERATED_DIR}/shaders)

# ingot_shader(KERNEL BUILDS...): each build is two digits, for subgroup arithmetic and for the integer dot product.
# With PORTABLE and its parameters' type, the kernel is one of kernels/portable.
macro(ingot_shader kernel)
  cmake_parse_arguments(ARG "" PORTABLE "" ${ARGN})
  set(source ${kernel}.comp)
  set(definitions "")
  if(ARG_PORTABLE)
    set(source portable.comp)
    set(definitions -DINGOT_${kernel} -DPARAMETERS=${ARG_PORTABLE})
  endif()
  foreach(build ${ARG_UNPARSED_ARGUMENTS})
    string(SUBSTRING ${build} 0 1 subgroups)
    string(SUBSTRING ${build} 1 1 dot)
    set(name ${kernel}_${build})
    add_custom_command(OUTPUT ${folder}/${name}.hex DEPENDS ${source} ${includes}
      COMMAND ${INGOT_GLSLANG} --quiet --target-env vulkan1.1 -g0 -x -I${PROJECT_SOURCE_DIR}
              -DINGOT_SUBGROUPS=${subgroups} -DINGOT_DOT=${dot} ${definitions}
              -o ${folder}/${name}.hex ${CMAKE_CURRENT_SOURCE_DIR}/${source})
    list(APPEND outputs ${folder}/${name}.hex)
    string(APPEND arrays "constexpr uint32_t ${name}[] = {\n#include \"${name}.hex\"\n};\n")
    string(APPEND table "  {Kernel::${kernel}, ${subgroups}, ${dot}, kShortened<${name}>},\n")
  endforeach()
endmacro()

ingot_shader(fused 00 10)
ingot_shader(prepare_rows 00 10)
ingot_shader(matvec 00 10 01 11)
ingot_shader(matmul 00 01)
ingot_shader(append 00 10)
ingot_shader(attend 00 10)
ingot_shader(join_splits 00)
ingot_shader(product 00 PORTABLE ProductParameters)
ingot_shader(window 00 PORTABLE WindowParameters)
ingot_shader(softmax 00 10 PORTABLE SoftmaxParameters)
ingot_shader(resample 00 PORTABLE IndexedParameters)
ingot_shader(scatter 00 PORTABLE IndexedParameters)
ingot_shader(merge_runs 00 PORTABLE RunParameters)
ingot_shader(scan_runs 00 PORTABLE RunParameters)
ingot_shader(suppress 00 10 PORTABLE SuppressParameters)
ingot_shader(sum_bags 00 PORTABLE BagParameters)
ingot_shader(repair_offsets 00 PORTABLE RepairParameters)
ingot_shader(finish_bags 00 PORTABLE FinishParameters)

file(CONFIGURE OUTPUT ${folder}/builds.inc CONTENT "${arrays}constexpr Build kBuilds[] = {\n${table}};\n")
ingot_library(ingot_shaders SOURCES shaders.cpp ${outputs} PUBLIC ingot_dispatch)
