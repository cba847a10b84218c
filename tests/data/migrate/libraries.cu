// Uses the small parts of Thrust and CUB that are gone.

#include <assert.h>
#include <stdio.h>

#include <cub/iterator/counting_input_iterator.cuh>
#include <cub/iterator/transform_input_iterator.cuh>
#include <cub/thread/thread_operators.cuh>
#include <thrust/functional.h>

struct IsOdd : thrust::unary_function<int, bool> {
  __host__ __device__ result_type operator()(argument_type value) const { return value % 2; }
};

int main() {
  cub::CountingInputIterator<int> numbers(4);
  cub::TransformInputIterator<bool, IsOdd, cub::CountingInputIterator<int>> odd(numbers, IsOdd());
  assert(!odd[0] && odd[1] && thrust::not1(IsOdd())(2));
  assert(thrust::identity<int>()(2.5) == 2 && cub::Max()(cub::Sum()(1, 2), CUB_MIN(2, 9)) == 3);
  printf("passed\n");
}
