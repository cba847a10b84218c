// A library that reads through a texture reference, which its caller binds.

#include "lookup.h"

Table table;
__constant__ float scale;

__global__ void read_table(float* out) { out[threadIdx.x] = scale * tex1Dfetch(table, threadIdx.x); }

Table& table_of_library() { return table; }

void scale_table(float* out, int count, float factor) {
  cudaMemcpyToSymbol("scale", &factor, sizeof factor);
  read_table<<<1, count>>>(out);
}
