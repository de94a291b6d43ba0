add_executable(ingot_cli
  array_run.cpp bench.cpp chat.cpp compare.cpp convert.cpp device_choice.cpp devices.cpp drift_report.cpp embed.cpp
  eval.cpp generate.cpp input_arrays.cpp inspect.cpp main.cpp output.cpp reply.cpp run.cpp schedule_text.cpp
  selftest.cpp shard_options.cpp text_input.cpp tokenize.cpp trace.cpp tune.cpp verify.cpp world.cpp)
set_target_properties(ingot_cli PROPERTIES OUTPUT_NAME ingot)
target_link_libraries(ingot_cli PRIVATE
  ingot_converter ingot_io ingot_selftest ingot_source ingot_text_api CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
  ${CMAKE_DL_LIBS})
# Nothing here is hot but eval's softmax, and the JSON and argument libraries take long to optimize.
target_compile_options(ingot_cli PRIVATE $<$<CONFIG:Release>:-O0>)
set_source_files_properties(eval.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
