find_package(GTest 1.12 CONFIG REQUIRED)
# RapidCheck has no version numbers.
find_package(rapidcheck CONFIG REQUIRED)

add_library(fuzz-readers OBJECT fuzz/readers.cpp)
target_compile_options(fuzz-readers PRIVATE -O0)
target_link_libraries(fuzz-readers PUBLIC cuvet_internal)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzz fuzz/main.cpp)
  target_link_libraries(fuzz PRIVATE fuzz-readers -fsanitize=fuzzer)
endif()

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_sources})
target_compile_definitions(unit-tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}" BINARY_DIR="${PROJECT_BINARY_DIR}")
if(CUVET_LIBIBERTY)
  target_compile_definitions(unit-tests PRIVATE CUVET_HAVE_LIBIBERTY)
endif()
target_compile_options(unit-tests PRIVATE -O0)
target_link_libraries(unit-tests PRIVATE fuzz-readers GTest::gmock_main rapidcheck_gtest cuvet::re2)
group_sources_by_directory(unit-tests)
add_test(NAME unit COMMAND unit-tests --gtest_brief=1)
set_tests_properties(unit PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1 max_success=3000")

# Debian's pytest belongs to its own Python, which need not be first on the PATH.
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)
add_test(NAME e2e COMMAND ${PYTEST} -m "not gpu" --numprocesses=auto --dist=loadfile WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
add_test(NAME gpu COMMAND ${PYTEST} -m gpu WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
foreach(suite e2e gpu)
  set_tests_properties(${suite} PROPERTIES LABELS ${suite} ENVIRONMENT CUVET=$<TARGET_FILE:cuvet-cli>)
endforeach()
set_tests_properties(gpu PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped")

# The example's kernel needs nvcc, so its tests compile it into a library that replaces this one.
add_library(saxpy SHARED programs/host_saxpy.cpp)
add_executable(preflight-example ${PROJECT_SOURCE_DIR}/examples/preflight/main.cpp)
target_link_libraries(preflight-example PRIVATE cuvet saxpy)
target_link_options(preflight-example PRIVATE LINKER:--gc-sections,--enable-new-dtags)
set_target_properties(saxpy preflight-example PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
                                                         RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
