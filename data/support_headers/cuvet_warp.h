/* Warp shuffles and votes with a mask, for any toolkit.
   Written by `cuvet migrate`, and yours to keep or change. SPDX-License-Identifier: 0BSD */

#if defined(__CUDACC__) && !defined(CUVET_WARP_H)
#define CUVET_WARP_H

#if CUDART_VERSION < 9000 && !defined(__shfl_sync)
#define __shfl_sync(lanes, ...) ((void)(lanes), __shfl(__VA_ARGS__))
#define __shfl_up_sync(lanes, ...) ((void)(lanes), __shfl_up(__VA_ARGS__))
#define __shfl_down_sync(lanes, ...) ((void)(lanes), __shfl_down(__VA_ARGS__))
#define __shfl_xor_sync(lanes, ...) ((void)(lanes), __shfl_xor(__VA_ARGS__))
#define __any_sync(lanes, vote) ((void)(lanes), __any(vote))
#define __all_sync(lanes, vote) ((void)(lanes), __all(vote))
#define __ballot_sync(lanes, vote) ((void)(lanes), __ballot(vote))
#endif

/* As the condition of an `if` that all of `lanes` reach: the mask of those that enter it, and 0 for the others. */
static __host__ __device__ __inline__ unsigned cuvet_lanes_where(unsigned lanes, bool condition) {
#if defined(__CUDA_ARCH__) && CUDART_VERSION >= 9000
  lanes = __ballot_sync(lanes, condition);
#endif
  return condition ? lanes : 0;
}
#endif
