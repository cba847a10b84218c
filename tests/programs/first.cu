__global__ void first_kernel(int* out) { *out = 1; }

void launch_first(int* out) { first_kernel<<<1, 1>>>(out); }
