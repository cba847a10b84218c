cmake_minimum_required(VERSION 3.25)
project(cuvet VERSION 0.1.0 DESCRIPTION "Will this CUDA program run here? If not, why, and what fixes it?" LANGUAGES C CXX)

include(CMakeDependentOption)
option(CUVET_STATIC "Link the executable statically, so that LD_LIBRARY_PATH cannot affect it" ON)
option(CUVET_LIVE "Build the commands that execute CUDA code: run, probe and check --live" ON)
option(CUVET_SHARED_LAYERS "Build each layer as a shared library, so that a call to a higher layer fails to link" OFF)
cmake_dependent_option(CUVET_TESTS "Build the tests and the benchmark" ${PROJECT_IS_TOP_LEVEL} CUVET_LIVE OFF)
if(CUVET_STATIC AND CUVET_SHARED_LAYERS)
  message(FATAL_ERROR "CUVET_SHARED_LAYERS=ON requires CUVET_STATIC=OFF")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# There are no C++20 modules to scan for.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Dependencies.cmake)
include(cmake/EmbedData.cmake)
include(cmake/Layers.cmake)

# Designated initializers may leave members at their defaults.
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
# With optimization, GCC reports both falsely inside std::string, std::optional and std::variant (bugs 105329 and 80635).
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-maybe-uninitialized>")

if(CUVET_LIVE)
  add_subdirectory(helpers)
endif()
add_subdirectory(src)

include(cmake/CuvetCheck.cmake)
if(PROJECT_IS_TOP_LEVEL AND NOT CUVET_SHARED_LAYERS)
  include(cmake/Install.cmake)
endif()

if(CUVET_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
