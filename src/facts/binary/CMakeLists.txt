add_layer(binary DIRECTORIES . ../loader USES cuda LIBRARIES cuvet::libarchive cuvet::lz4 cuvet::zstd)

# These two sources are compiled separately, so the macros of their C headers do not reach a unity build.
set_source_files_properties(demangle.cpp dwarf_reader.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CUVET_LIBIBERTY)
  link_layer_libraries(binary cuvet::libiberty)
  set_source_files_properties(demangle.cpp PROPERTIES COMPILE_DEFINITIONS CUVET_HAVE_LIBIBERTY)
endif()
if(CUVET_DWARF)
  link_layer_libraries(binary cuvet::libdw)
  set_source_files_properties(dwarf_reader.cpp PROPERTIES COMPILE_DEFINITIONS CUVET_HAVE_LIBDW)
endif()
