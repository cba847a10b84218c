// Prints one line for each step of a test program: its name and its CUDA status.
#pragma once

#include <stdio.h>

static inline int report_status(const char* step, int status) {
  printf("%s %d\n", step, status);
  fflush(stdout);
  return status;
}
