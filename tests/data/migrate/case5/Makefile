FLAGS = -arch=sm_13

program: main.cu liblookup.a
	nvcc $(FLAGS) main.cu liblookup.a -o program

liblookup.a: lookup.cu
	nvcc $(FLAGS) -lib lookup.cu -o liblookup.a
