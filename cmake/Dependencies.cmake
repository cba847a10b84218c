# An optional library is used by default if it is installed. The presets require it, so that a release cannot lack it.
find_package(PkgConfig REQUIRED)
pkg_check_modules(CUVET_OPTIONAL_LIBDW QUIET libdw>=0.188)
find_path(CUVET_LIBIBERTY_INCLUDE_DIR libiberty/demangle.h)
cmake_dependent_option(CUVET_DWARF "Read DWARF with libdw, so that `run` reports source lines"
                       "${CUVET_OPTIONAL_LIBDW_FOUND}" CUVET_LIVE OFF)
if(CUVET_LIBIBERTY_INCLUDE_DIR)
  set(has_libiberty ON)
else()
  set(has_libiberty OFF)
endif()
option(CUVET_LIBIBERTY "Demangle with libiberty, which supports longer names than the C++ runtime" ${has_libiberty})

include(${CMAKE_CURRENT_LIST_DIR}/CuvetLibraries.cmake)

# find_header_library(<name> <package> <minimum version> <target>...)
#
# Defines cuvet::<name>_headers with the include directories of the first <target> that <package> defines. It links
# nothing, even if the package has a compiled variant. Unlike find_package, it accepts a later major version.
function(find_header_library name package minimum_version)
  # Debian's utf8cpp package fails if it is loaded twice.
  if(NOT ${package}_FOUND)
    find_package(${package} CONFIG REQUIRED)
  endif()
  if(${package}_VERSION VERSION_LESS minimum_version)
    message(FATAL_ERROR "${package} ${minimum_version} or later is required; found '${${package}_VERSION}'")
  endif()
  foreach(target IN LISTS ARGN)
    if(TARGET ${target})
      get_target_property(include_directories ${target} INTERFACE_INCLUDE_DIRECTORIES)
      add_library(cuvet::${name}_headers INTERFACE IMPORTED)
      target_include_directories(cuvet::${name}_headers INTERFACE ${include_directories})
      return()
    endif()
  endforeach()
  message(FATAL_ERROR "${package} defines none of the targets ${ARGN}")
endfunction()

# tl::expected is part of the public API.
find_package(tl-expected 1.0 CONFIG REQUIRED)
find_package(CLI11 2.1 CONFIG REQUIRED)
# src/util/format.cpp compiles the implementation of fmt, because Debian has no static archive of it.
find_header_library(fmt fmt 9 fmt::fmt-header-only)
find_header_library(json nlohmann_json 3.11 nlohmann_json::nlohmann_json)
find_header_library(toml tomlplusplus 3.3 tomlplusplus::tomlplusplus)

# conda-forge's utfcpp has no CMake package, and its headers have no version number.
find_package(utf8cpp CONFIG QUIET)
if(utf8cpp_FOUND)
  find_header_library(utfcpp utf8cpp 3.2 utf8cpp::utf8cpp utf8cpp)
else()
  find_path(CUVET_UTFCPP_INCLUDE_DIR utf8.h PATH_SUFFIXES utf8cpp REQUIRED)
  add_library(cuvet::utfcpp_headers INTERFACE IMPORTED)
  target_include_directories(cuvet::utfcpp_headers INTERFACE ${CUVET_UTFCPP_INCLUDE_DIR})
endif()
