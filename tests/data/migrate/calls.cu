// Uses the removed calls that migrate can carry over, and checks what each gives.

#include <assert.h>
#include <stdio.h>

#include <cuda.h>
#include <cuda_texture_types.h>

__device__ double atomicAdd(double* address, double value) {
  unsigned long long* bits = (unsigned long long*)address;
  unsigned long long seen = *bits, expected;
  do {
    expected = seen;
    seen = atomicCAS(bits, expected, __double_as_longlong(value + __longlong_as_double(expected)));
  } while (seen != expected);
  return __longlong_as_double(seen);
}

__device__ float2 saturate(float2 pair) { return make_float2(saturate(pair.x), saturate(pair.y)); }

__device__ int warp_sum(int value) {
  for (int distance = warpSize / 2; distance > 0; distance /= 2) {
    value += __shfl_xor(value, distance);
  }
  return value;
}

__global__ void compute(double* out, int threads) {
  if (threadIdx.x >= threads) {
    return;
  }
  atomicAdd(out, __popc(__ballot(1)));
  if (threadIdx.x < 32) {
    atomicAdd(out + 1, warp_sum(threadIdx.x));
  }
  if (threadIdx.x % 2 == 0) {
    atomicAdd(out + 2, __popc(__ballot(1)));
    if (threadIdx.x % 8 == 0) {
      atomicAdd(out + 3, __popc(__ballot(1)));
    }
  }
  atomicAdd(out + 4, any(threadIdx.x == 39 ? 0.5f : 0.0f));
  out[5] = saturate(make_float2(7, 0)).x + mul24(3, 4) + float2int(2.7f) + float2int(2.7f, cudaRoundNearest) + mulhi(-1, 2);
}

#define OK(call) assert((int)(call) == 0)

int main() {
  double* out;
  cudaDeviceProp all[1], *first = all;
  OK(cudaGetDeviceProperties(first, 0));
  int clock = 0;
  OK(cudaDeviceGetAttribute(&clock, cudaDevAttrClockRate, 0));
  assert(first->clockRate == clock && all[0].deviceOverlap == 1 && (*first).computeMode == cudaComputeModeDefault);
  OK(cudaDeviceSetLimit(cudaLimitDevRuntimeSyncDepth, 4));

  int preferred = 99;
  OK(cudaMallocManaged(&out, 4096));
  OK(cudaMemset(out, 0, 4096));
  OK(cudaMemAdvise(out, 4096, cudaMemAdviseSetPreferredLocation, cudaCpuDeviceId));
  OK(cudaMemRangeGetAttribute(&preferred, 4, cudaMemRangeAttributePreferredLocation, out, 4096));
  assert(preferred == cudaCpuDeviceId);
  OK(cuMemAdvise((CUdeviceptr)out, 4096, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, 0));
  OK(cudaMemRangeGetAttribute(&preferred, 4, cudaMemRangeAttributePreferredLocation, out, 4096));
  assert(preferred == 0);
  OK(cudaMemPrefetchAsync(out, 4096, 0));
  OK(cuMemPrefetchAsync((CUdeviceptr)out, 4096, 0, 0));

  compute<<<1, 64>>>(out, 40);
  OK(cudaThreadSynchronize());
  assert(out[0] == 32 * 32 + 8 * 8 && out[1] == 32 * 496 && out[2] == 16 * 16 + 4 * 4 && out[3] == 4 * 4 + 1);
  assert(out[4] == 8 && out[5] == 1 + 12 + 2 + 3 - 1);

  cudaGraph_t graph;
  cudaGraphNode_t nodes[2], found[2];
  size_t count = 1;
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddEmptyNode(nodes, graph, 0, 0));
  OK(cudaGraphAddEmptyNode(nodes + 1, graph, 0, 0));
  OK(cudaGraphAddDependencies(graph, nodes, nodes + 1, 1));
  OK(cudaGraphNodeGetDependencies(nodes[1], found, &count));
  assert(count == 1 && found[0] == nodes[0]);
  OK(cuGraphNodeGetDependentNodes(nodes[0], found, &count));
  assert(found[0] == nodes[1]);
  OK(cuGraphRemoveDependencies(graph, nodes, nodes + 1, 1));
  OK(cudaGraphGetEdges(graph, 0, 0, &count));
  assert(count == 0);
  CUgraphExec runnable;
  OK(cuGraphInstantiate(&runnable, graph, 0, 0, 0));
  printf("passed\n");
}
