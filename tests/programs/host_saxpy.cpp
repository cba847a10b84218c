// A host implementation of the kernel of examples/preflight, for builds without nvcc.
int saxpy(float a, float x, float* y) {
  *y += a * x;
  return 0;
}
