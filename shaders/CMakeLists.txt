# Compiles each shader build that kernels/kernel_table.inc lists, and embeds the SPIR-V.
file(GLOB includes CONFIGURE_DEPENDS *.glsl ${PROJECT_SOURCE_DIR}/kernels/*.inc
  ${PROJECT_SOURCE_DIR}/kernels/portable/*.inc ${PROJECT_SOURCE_DIR}/model_format/opcodes.inc
  ${PROJECT_SOURCE_DIR}/model_format/encodings/table.inc)
set(folder ${INGOT_GENERATED_DIR}/shaders)

file(WRITE ${folder}/probe.comp "#version 450\n#extension GL_KHR_cooperative_matrix : require\nvoid main() {}\n")
execute_process(COMMAND ${INGOT_GLSLANG} --target-env vulkan1.1 -o ${folder}/probe.spv ${folder}/probe.comp
  RESULT_VARIABLE lacks_matrices OUTPUT_QUIET ERROR_QUIET)
get_property(builds GLOBAL PROPERTY INGOT_SHADER_BUILDS)
if(lacks_matrices)
  message(STATUS "Vulkan's cooperative matrices are left out: this glslang predates them.")
  list(FILTER builds EXCLUDE REGEX ":[^:]*matrices[^:]*$")
endif()

foreach(row ${builds})
  string(REPLACE ":" ";" row ${row})
  list(POP_FRONT row kernel source build)
  set(name ${kernel}_${build})
  set(interface ${INGOT_GENERATED_DIR}/kernel_table/${kernel})
  set(features "")
  string(APPEND table "  {Kernel::${kernel}")
  foreach(feature subgroups dot halves matrices)
    string(TOUPPER ${feature} macro_name)
    if(${build} MATCHES ${feature})
      list(APPEND features -DINGOT_${macro_name}=1)
      string(APPEND table ", true")
    else()
      list(APPEND features -DINGOT_${macro_name}=0)
      string(APPEND table ", false")
    endif()
  endforeach()
  string(APPEND table ", ${kernel}_packed, ${kernel}_words, ${name}},\n")
  add_custom_command(OUTPUT ${folder}/${name}.spv VERBATIM
    DEPENDS ${PROJECT_SOURCE_DIR}/${source} ${includes} ${interface}/interface.glsl
    COMMAND ${INGOT_GLSLANG} --quiet --target-env vulkan1.1 -g0 -I${PROJECT_SOURCE_DIR} -I${interface} ${features}
            -o ${folder}/${name}.spv ${PROJECT_SOURCE_DIR}/${source})
  list(APPEND kernels ${kernel})
  list(APPEND builds_of_${kernel} ${build})
  list(APPEND files_of_${kernel} ${folder}/${name}.spv)
endforeach()

list(REMOVE_DUPLICATES kernels)
foreach(kernel ${kernels})
  add_custom_command(OUTPUT ${folder}/${kernel}.inc VERBATIM DEPENDS ${files_of_${kernel}} embed.cmake
    COMMAND ${CMAKE_COMMAND} -DKERNEL=${kernel} "-DBUILDS=${builds_of_${kernel}}" -DOUTPUT=${folder}/${kernel}.inc
            -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake)
  list(APPEND outputs ${folder}/${kernel}.inc)
  string(APPEND arrays "#include \"${kernel}.inc\"\n")
endforeach()

file(CONFIGURE OUTPUT ${folder}/builds.inc CONTENT "${arrays}constexpr Build kBuilds[] = {\n${table}};\n")
ingot_library(ingot_shaders SOURCES shaders.cpp ${outputs} PUBLIC ingot_dispatch)
