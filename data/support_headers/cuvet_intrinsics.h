/* The device functions without leading underscores, which CUDA 12 removed.
   Written by `cuvet migrate`, and yours to keep or change. SPDX-License-Identifier: 0BSD */

#if defined(__CUDACC__) && CUDART_VERSION >= 12000 && !defined(CUVET_INTRINSICS_H)
#define CUVET_INTRINSICS_H

/* They are templates so that any non-template overload takes precedence. The parentheses prevent macro expansion. */
#define CUVET_INTRINSIC(Result, name)                                                                                  \
  template <class = void>                                                                                              \
  __device__ __forceinline__ Result name
#define CUVET_ROUNDED(function, value)                                                                                 \
  (rounding == cudaRoundNearest  ? function##_rn(value)                                                                \
   : rounding == cudaRoundZero   ? function##_rz(value)                                                                \
   : rounding == cudaRoundPosInf ? function##_ru(value)                                                                \
                                 : function##_rd(value))

// clang-format off
extern "C++" {
CUVET_INTRINSIC(float, (saturate))(float value) { return __saturatef(value); }
CUVET_INTRINSIC(int, (mul24))(int left, int right) { return __mul24(left, right); }
CUVET_INTRINSIC(unsigned, (umul24))(unsigned left, unsigned right) { return __umul24(left, right); }
CUVET_INTRINSIC(int, (mulhi))(int left, int right) { return __mulhi(left, right); }
CUVET_INTRINSIC(unsigned, (mulhi))(unsigned left, unsigned right) { return __umulhi(left, right); }
CUVET_INTRINSIC(unsigned, (mulhi))(int left, unsigned right) { return __umulhi(left, right); }
CUVET_INTRINSIC(unsigned, (mulhi))(unsigned left, int right) { return __umulhi(left, right); }
CUVET_INTRINSIC(long long, (mul64hi))(long long left, long long right) { return __mul64hi(left, right); }
CUVET_INTRINSIC(unsigned long long, (mul64hi))(unsigned long long left, unsigned long long right) { return __umul64hi(left, right); }
CUVET_INTRINSIC(unsigned long long, (mul64hi))(long long left, unsigned long long right) { return __umul64hi(left, right); }
CUVET_INTRINSIC(unsigned long long, (mul64hi))(unsigned long long left, long long right) { return __umul64hi(left, right); }
CUVET_INTRINSIC(int, (float_as_int))(float value) { return __float_as_int(value); }
CUVET_INTRINSIC(unsigned, (float_as_uint))(float value) { return __float_as_uint(value); }
CUVET_INTRINSIC(float, (int_as_float))(int value) { return __int_as_float(value); }
CUVET_INTRINSIC(float, (uint_as_float))(unsigned value) { return __uint_as_float(value); }
CUVET_INTRINSIC(int, (float2int))(float value, cudaRoundMode rounding = cudaRoundZero) { return CUVET_ROUNDED(__float2int, value); }
CUVET_INTRINSIC(unsigned, (float2uint))(float value, cudaRoundMode rounding = cudaRoundZero) { return CUVET_ROUNDED(__float2uint, value); }
CUVET_INTRINSIC(float, (int2float))(int value, cudaRoundMode rounding = cudaRoundNearest) { return CUVET_ROUNDED(__int2float, value); }
CUVET_INTRINSIC(float, (uint2float))(unsigned value, cudaRoundMode rounding = cudaRoundNearest) { return CUVET_ROUNDED(__uint2float, value); }
}
// clang-format on
#endif
