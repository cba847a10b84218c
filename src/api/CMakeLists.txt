if(CUVET_LIVE)
  add_layer(api USES live migrate output)
else()
  add_layer(api USES explain migrate output)
  # live_disabled.cpp replaces analysis/live and preflight.cpp.
  target_compile_definitions(cuvet_api PRIVATE CUVET_NO_LIVE)
  set_source_files_properties(preflight.cpp PROPERTIES HEADER_FILE_ONLY ON SKIP_UNITY_BUILD_INCLUSION ON)
endif()

get_property(layers GLOBAL PROPERTY CUVET_LAYERS)
if(CUVET_SHARED_LAYERS)
  add_library(cuvet INTERFACE)
  target_link_libraries(cuvet INTERFACE ${layers})
else()
  get_property(libraries GLOBAL PROPERTY CUVET_LIBRARIES)
  list(REMOVE_DUPLICATES libraries)
  list(TRANSFORM layers REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_library(cuvet STATIC ${objects})
  set_target_properties(cuvet PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(cuvet PUBLIC tl::expected PRIVATE ${libraries})
endif()
add_library(cuvet::cuvet ALIAS cuvet)
target_compile_features(cuvet INTERFACE cxx_std_20)
target_include_directories(cuvet INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)

# For the executable and the tests, which include headers from src/. Linking an object library through an interface
# library passes on its include directories and not its objects.
add_library(cuvet_internal INTERFACE)
target_link_libraries(cuvet_internal INTERFACE cuvet cuvet_api)
