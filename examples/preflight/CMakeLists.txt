cmake_minimum_required(VERSION 3.25)
project(preflight-example LANGUAGES CXX CUDA)

add_subdirectory(../.. cuvet EXCLUDE_FROM_ALL)
add_executable(saxpy main.cpp saxpy.cu)
target_link_libraries(saxpy PRIVATE cuvet::cuvet)
target_link_options(saxpy PRIVATE LINKER:--gc-sections)
