/* The small parts of Thrust that CUDA 13 removed.
   Written by `cuvet migrate`, and yours to keep or change. SPDX-License-Identifier: 0BSD */

#ifndef CUVET_THRUST_H
#define CUVET_THRUST_H

#include <thrust/functional.h>
#include <thrust/version.h>

#if THRUST_VERSION >= 300000
namespace thrust {

template <class Argument, class Result>
struct unary_function {
  typedef Argument argument_type;
  typedef Result result_type;
};

template <class First, class Second, class Result>
struct binary_function {
  typedef First first_argument_type;
  typedef Second second_argument_type;
  typedef Result result_type;
};

/* Unlike cuda::std::identity, it converts its argument. */
template <class Value = void>
struct identity : unary_function<Value, Value> {
  __host__ __device__ constexpr Value operator()(const Value& value) const { return value; }
};
template <>
struct identity<void> : ::cuda::std::identity {};

template <class Predicate>
__host__ __device__ auto not1(const Predicate& predicate) {
  return not_fn(predicate);
}
template <class Predicate>
__host__ __device__ auto not2(const Predicate& predicate) {
  return not_fn(predicate);
}

} // namespace thrust
#endif
#endif
