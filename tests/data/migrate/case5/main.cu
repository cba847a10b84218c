#include <stdio.h>

#include "lookup.h"

int main() {
  float values[4] = {1, 2, 3, 4}, *in, *out;
  cudaMalloc(&in, sizeof values);
  cudaMalloc(&out, sizeof values);
  cudaMemcpy(in, values, sizeof values, cudaMemcpyHostToDevice);
  cudaBindTexture(0, table_of_library(), in, sizeof values);
  scale_table(out, 4, 10);
  cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost);
  printf("%s\n", values[3] == 40 ? "passed" : "failed");
}
