add_layer(live USES check explain)
# For the protocol headers in helpers/.
target_include_directories(cuvet_live PUBLIC ${PROJECT_SOURCE_DIR})
add_dependencies(cuvet_live cuvet_helpers)
set_source_files_properties(embedded_helpers.cpp PROPERTIES OBJECT_DEPENDS "${CUVET_HELPER_FILES}"
                                                    COMPILE_OPTIONS -Wa,-I${PROJECT_BINARY_DIR}/helpers)
