__device__ float result;

__global__ void multiply_and_add(float a, float x, float y) { result = a * x + y; }

int saxpy(float a, float x, float* y) {
  multiply_and_add<<<1, 1>>>(a, x, *y);
  const cudaError_t launch = cudaGetLastError();
  return launch != cudaSuccess ? launch : cudaMemcpyFromSymbol(y, result, sizeof result);
}
