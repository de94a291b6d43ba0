# Writes OUTPUT, which is C++ that defines KERNEL_packed as the compressed bytes of a kernel's SPIR-V files, one after
# another. The builds of a kernel differ little, so together they take not much more room than one does. For each of
# BUILDS, it defines KERNEL_BUILD as the range of its words.
get_filename_component(folder ${OUTPUT} DIRECTORY)
set(words 0)
foreach(build ${BUILDS})
  list(APPEND files ${folder}/${KERNEL}_${build}.spv)
  file(SIZE ${folder}/${KERNEL}_${build}.spv bytes)
  math(EXPR end "${words} + ${bytes} / 4")
  string(APPEND ranges "constexpr WordRange ${KERNEL}_${build} = {${words}, ${end}};\n")
  set(words ${end})
endforeach()
execute_process(COMMAND ${CMAKE_COMMAND} -E cat ${files} OUTPUT_FILE ${OUTPUT}.all COMMAND_ERROR_IS_FATAL ANY)
file(ARCHIVE_CREATE OUTPUT ${OUTPUT}.zst PATHS ${OUTPUT}.all FORMAT raw COMPRESSION Zstd COMPRESSION_LEVEL 9)
file(READ ${OUTPUT}.zst bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
file(WRITE ${OUTPUT}
  "constexpr uint8_t ${KERNEL}_packed[] = {${bytes}};\nconstexpr size_t ${KERNEL}_words = ${words};\n${ranges}")
