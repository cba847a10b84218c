/* The small parts of CUB that CUDA 13 removed.
   Written by `cuvet migrate`, and yours to keep or change. SPDX-License-Identifier: 0BSD */

#ifndef CUVET_CUB_H
#define CUVET_CUB_H

#include <cub/util_type.cuh>

#if CUB_VERSION < 300000
#include <cub/iterator/constant_input_iterator.cuh>
#include <cub/iterator/counting_input_iterator.cuh>
#include <cub/iterator/discard_output_iterator.cuh>
#include <cub/iterator/transform_input_iterator.cuh>
#else
#include <cuda/functional>
#include <thrust/iterator/constant_iterator.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#define CUB_MAX(left, right) ((right) > (left) ? (right) : (left))
#define CUB_MIN(left, right) ((right) < (left) ? (right) : (left))

namespace cub {

using Sum = ::cuda::std::plus<>;
using Difference = ::cuda::std::minus<>;
using Division = ::cuda::std::divides<>;
using Equality = ::cuda::std::equal_to<>;
using Inequality = ::cuda::std::not_equal_to<>;
using Max = ::cuda::maximum<>;
using Min = ::cuda::minimum<>;

template <class Value, class Offset = ptrdiff_t>
using ConstantInputIterator = thrust::constant_iterator<Value>;
template <class Value, class Offset = ptrdiff_t>
using CountingInputIterator = thrust::counting_iterator<Value>;
template <class Offset = ptrdiff_t>
using DiscardOutputIterator = thrust::discard_iterator<>;
template <class Value, class Convert, class Input, class Offset = ptrdiff_t>
using TransformInputIterator = thrust::transform_iterator<Convert, Input, Value, Value>;

#ifdef __CUDACC__
__device__ __forceinline__ unsigned LaneId() {
  unsigned lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  return lane;
}
__device__ __forceinline__ void CTA_SYNC() { __syncthreads(); }
__device__ __forceinline__ void WARP_SYNC(unsigned lanes) { __syncwarp(lanes); }
#endif

} // namespace cub
#endif
#endif
