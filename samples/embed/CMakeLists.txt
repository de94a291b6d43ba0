add_executable(ingot_embed main.cpp)
target_link_libraries(ingot_embed PRIVATE ingot_text ingot)
set_target_properties(ingot_embed PROPERTIES CXX_STANDARD 17)
