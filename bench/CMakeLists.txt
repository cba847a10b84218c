add_executable(library-bench library_bench.cpp)
target_link_libraries(library-bench PRIVATE cuvet)
target_link_options(library-bench PRIVATE LINKER:--gc-sections)
