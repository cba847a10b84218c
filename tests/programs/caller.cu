// With callee.cu, a kernel that only separate compilation can build.
__device__ int callee(int value);

__global__ void caller_kernel(int* out) { *out = callee(1); }

void launch_first(int* out) { caller_kernel<<<1, 1>>>(out); }
