# The dynamically linked helpers, which are built separately and embedded in the library. They run inside other programs
# or load a driver, so they use none of the project's flags (such as sanitizers), and depend only on libc.
set(CUVET_HELPER_FLAGS "" CACHE STRING "Further flags for the helpers, such as the --sysroot of an old glibc")
separate_arguments(extra_helper_flags NATIVE_COMMAND "${CUVET_HELPER_FLAGS}")
file(GLOB_RECURSE helper_headers CONFIGURE_DEPENDS *.hpp)
file(GLOB tracer_sources CONFIGURE_DEPENDS tracer/*.cpp)
file(GLOB runtime_probe_sources CONFIGURE_DEPENDS probe/runtime_*.cpp)
file(GLOB driver_probe_sources CONFIGURE_DEPENDS probe/driver_*.cpp)

function(add_helper name)
  cmake_parse_arguments(PARSE_ARGV 1 helper "" "" "SOURCES;FLAGS")
  add_custom_command(
    OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/${name}
    COMMAND ${CMAKE_C_COMPILER} -std=c++20 -O2 -s -fPIC -fno-exceptions -fno-rtti -fvisibility=hidden -I${PROJECT_SOURCE_DIR}
            -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-missing-field-initializers
            $<$<BOOL:${CMAKE_COMPILE_WARNING_AS_ERROR}>:-Werror> ${helper_FLAGS} ${extra_helper_flags}
            ${helper_SOURCES} -static-libgcc -Wl,--as-needed,-z,defs,-z,now -ldl -o ${CMAKE_CURRENT_BINARY_DIR}/${name}
    DEPENDS ${helper_SOURCES} ${helper_headers}
    COMMAND_EXPAND_LISTS VERBATIM)
  set(helper_files ${helper_files} ${CMAKE_CURRENT_BINARY_DIR}/${name} PARENT_SCOPE)
endfunction()

add_helper(tracer SOURCES ${tracer_sources} FLAGS -shared)
add_helper(driver-probe SOURCES ${driver_probe_sources})
add_helper(runtime-probe SOURCES ${runtime_probe_sources})

include(CheckSourceCompiles)
block(PROPAGATE CUVET_BUILDS_32BIT)
  set(CMAKE_C_FLAGS -m32)
  check_source_compiles(C "#include <stdio.h>\nint main(void) { return puts(\"\"); }" CUVET_BUILDS_32BIT)
endblock()
if(CUVET_BUILDS_32BIT)
  # The 32-bit C++ headers are a separate package, so this helper uses only C headers. CUVET_HELPER_FLAGS does not
  # apply, because the old glibc of a release has no 32-bit build.
  set(extra_helper_flags)
  add_helper(runtime-probe-32 SOURCES ${runtime_probe_sources} FLAGS -m32)
else()
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/runtime-probe-32 "")
endif()

add_custom_target(cuvet_helpers DEPENDS ${helper_files})
set(CUVET_HELPER_FILES ${helper_files} PARENT_SCOPE)
