# cuvet_check(<target> TARGETS <GPU>...)
#
# Fails the build of <target> unless it will run on each of the GPUs, as in TARGETS T4 "H100, driver 550".
function(cuvet_check target)
  cmake_parse_arguments(PARSE_ARGV 1 check "" "" TARGETS)
  if(NOT check_TARGETS OR check_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: cuvet_check(<target> TARGETS <GPU>...)")
  endif()
  list(TRANSFORM check_TARGETS PREPEND --target=)
  add_custom_command(TARGET ${target} POST_BUILD
                     COMMAND cuvet::cli check $<TARGET_FILE:${target}> ${check_TARGETS}
                     WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
endfunction()
