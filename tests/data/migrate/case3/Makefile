program: hello.cu
	nvcc -gencode arch=compute_20,code=sm_21 hello.cu -o program
