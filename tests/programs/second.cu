__global__ void second_kernel(int* out) { *out = 2; }

void launch_second(int* out) { second_kernel<<<1, 1>>>(out); }
