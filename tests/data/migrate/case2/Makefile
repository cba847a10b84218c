program: count.cu
	nvcc -DNDEBUG -arch=sm_11 count.cu -o program -L$(SDK)/lib -lcutil -lcuda
