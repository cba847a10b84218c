file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(cuvet-cli ${sources})
add_executable(cuvet::cli ALIAS cuvet-cli)
set_target_properties(cuvet-cli PROPERTIES OUTPUT_NAME cuvet EXPORT_NAME cli RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(cuvet-cli PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(cuvet-cli PRIVATE CUVET_VERSION="${PROJECT_VERSION}")
target_link_libraries(cuvet-cli PRIVATE cuvet)
group_sources_by_directory(cuvet-cli)
if(CUVET_STATIC)
  # Parts of LLVM that are never called look up users, which a static glibc cannot. Wrapping those calls silences
  # the linker's warning, and makes it an error should they ever be reached.
  target_link_options(cuvet-cli PRIVATE -static LINKER:--gc-sections,--wrap=getpwnam_r,--wrap=getpwuid_r)
endif()
