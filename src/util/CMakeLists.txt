add_layer(util
  LIBRARIES cuvet::libarchive cuvet::libdeflate cuvet::libmd cuvet::squashfuse cuvet::zlib cuvet::zstd Threads::Threads
  HEADER_LIBRARIES cuvet::fmt_headers cuvet::json_headers cuvet::utfcpp_headers tl::expected)
if(NOT CUVET_STATIC)
  link_layer_libraries(util cuvet::fmt)
endif()

embed_data(${CMAKE_CURRENT_BINARY_DIR}/data.cpp)
target_sources(cuvet_util PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/data.cpp)
# format.cpp must define FMT_HEADER_ONLY before any fmt header is included.
set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/data.cpp format.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# Bytes::find relies on auto-vectorization.
set_source_files_properties(bytes.cpp PROPERTIES COMPILE_OPTIONS -O3)
# The headers of libsquashfuse define macros such as VERSION and _POSIX_C_SOURCE.
set_source_files_properties(fs/squashfs_metadata.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CUVET_STATIC)
  set_source_files_properties(fs/squashfs_metadata.cpp PROPERTIES COMPILE_DEFINITIONS CUVET_OMIT_LZO)
endif()
