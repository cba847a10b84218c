program: query.cpp kernel.cu
	nvcc -arch=compute_13 query.cpp kernel.cu -o program -lcuda
