/* A shim for cutil_math.h and helper_math.h: arithmetic on CUDA's vector types, one component at a time.
   Written by `cuvet migrate`, and yours to keep or change. SPDX-License-Identifier: 0BSD */

#ifndef CUVET_VECTOR_MATH_H
#define CUVET_VECTOR_MATH_H

#include <cuda_runtime.h>
#include <math.h>
#include <stdlib.h>

typedef unsigned int uint;
typedef unsigned short ushort;

// clang-format off
#define CUVET_MATH inline __host__ __device__

#ifndef __CUDACC__
inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline float rsqrtf(float a) { return 1.0f / sqrtf(a); }
#endif
CUVET_MATH float clamp(float a, float low, float high) { return fmaxf(low, fminf(a, high)); }
CUVET_MATH int clamp(int a, int low, int high) { return a > high ? (low > high ? low : high) : a < low ? low : a; }
CUVET_MATH uint clamp(uint a, uint low, uint high) { return a > high ? (low > high ? low : high) : a < low ? low : a; }
CUVET_MATH float fracf(float a) { return a - floorf(a); }
#if __cplusplus < 202002L
CUVET_MATH float lerp(float a, float b, float share) { return a + share * (b - a); }
#endif

#define CUVET_COMPONENTS(S) \
  CUVET_MATH S& cuvet_at(S##2& a, int at) { return at == 0 ? a.x : a.y; } \
  CUVET_MATH S& cuvet_at(S##3& a, int at) { return at == 0 ? a.x : at == 1 ? a.y : a.z; } \
  CUVET_MATH S& cuvet_at(S##4& a, int at) { return at == 0 ? a.x : at == 1 ? a.y : at == 2 ? a.z : a.w; }
CUVET_COMPONENTS(float) CUVET_COMPONENTS(int) CUVET_COMPONENTS(uint)

/* Defines a function whose result has `value` in each component. */
#define CUVET_AT(vector) cuvet_at(vector, at)
#define CUVET_EACH(V, signature, value) CUVET_MATH V signature { V result; for (int at = 0; at < int(sizeof(V) / sizeof(result.x)); ++at) CUVET_AT(result) = value; return result; }

#define CUVET_OPERATOR(V, S, op) \
  CUVET_EACH(V, operator op(V a, V b), CUVET_AT(a) op CUVET_AT(b)) \
  CUVET_EACH(V, operator op(V a, S b), CUVET_AT(a) op b) \
  CUVET_EACH(V, operator op(S a, V b), a op CUVET_AT(b)) \
  CUVET_MATH void operator op##=(V& a, V b) { a = a op b; } \
  CUVET_MATH void operator op##=(V& a, S b) { a = a op b; }

#define CUVET_VECTOR(V, S) \
  CUVET_OPERATOR(V, S, +) CUVET_OPERATOR(V, S, -) CUVET_OPERATOR(V, S, *) \
  CUVET_EACH(V, make_##V(S a), a) \
  CUVET_EACH(V, clamp(V a, S low, S high), clamp(CUVET_AT(a), low, high)) \
  CUVET_EACH(V, clamp(V a, V low, V high), clamp(CUVET_AT(a), CUVET_AT(low), CUVET_AT(high))) \
  CUVET_MATH S dot(V a, V b) { S sum = a.x * b.x; for (int at = 1; at < int(sizeof(V) / sizeof(S)); ++at) sum += CUVET_AT(a) * CUVET_AT(b); return sum; }

#define CUVET_INTEGERS(V, S) CUVET_VECTOR(V, S) \
  CUVET_EACH(V, (min)(V a, V b), CUVET_AT(a) < CUVET_AT(b) ? CUVET_AT(a) : CUVET_AT(b)) \
  CUVET_EACH(V, (max)(V a, V b), CUVET_AT(a) > CUVET_AT(b) ? CUVET_AT(a) : CUVET_AT(b))

#define CUVET_VECTORS(n) \
  CUVET_VECTOR(float##n, float) CUVET_INTEGERS(int##n, int) CUVET_INTEGERS(uint##n, uint) CUVET_OPERATOR(float##n, float, /) \
  CUVET_EACH(float##n, operator-(float##n a), -CUVET_AT(a)) \
  CUVET_EACH(int##n, operator-(int##n a), -CUVET_AT(a)) \
  CUVET_EACH(int##n, abs(int##n a), abs(CUVET_AT(a))) \
  CUVET_EACH(float##n, make_float##n(int##n a), float(CUVET_AT(a))) \
  CUVET_EACH(float##n, make_float##n(uint##n a), float(CUVET_AT(a))) \
  CUVET_EACH(int##n, make_int##n(float##n a), int(CUVET_AT(a))) \
  CUVET_EACH(int##n, make_int##n(uint##n a), int(CUVET_AT(a))) \
  CUVET_EACH(uint##n, make_uint##n(int##n a), uint(CUVET_AT(a))) \
  CUVET_EACH(float##n, fminf(float##n a, float##n b), fminf(CUVET_AT(a), CUVET_AT(b))) \
  CUVET_EACH(float##n, fmaxf(float##n a, float##n b), fmaxf(CUVET_AT(a), CUVET_AT(b))) \
  CUVET_EACH(float##n, fmodf(float##n a, float##n b), fmodf(CUVET_AT(a), CUVET_AT(b))) \
  CUVET_EACH(float##n, floorf(float##n a), floorf(CUVET_AT(a))) \
  CUVET_EACH(float##n, fracf(float##n a), fracf(CUVET_AT(a))) \
  CUVET_EACH(float##n, fabs(float##n a), fabsf(CUVET_AT(a))) \
  CUVET_EACH(float##n, smoothstep(float##n a, float##n b, float##n c), smoothstep(CUVET_AT(a), CUVET_AT(b), CUVET_AT(c))) \
  CUVET_MATH float##n lerp(float##n a, float##n b, float share) { return a + share * (b - a); } \
  CUVET_MATH float length(float##n a) { return sqrtf(dot(a, a)); } \
  CUVET_MATH float##n normalize(float##n a) { return a * rsqrtf(dot(a, a)); }

#define CUVET_RESIZE(S) \
  CUVET_MATH S##2 make_##S##2(S##3 a) { return make_##S##2(a.x, a.y); } \
  CUVET_MATH S##3 make_##S##3(S##4 a) { return make_##S##3(a.x, a.y, a.z); } \
  CUVET_MATH S##3 make_##S##3(S##2 a, S last = 0) { return make_##S##3(a.x, a.y, last); } \
  CUVET_MATH S##4 make_##S##4(S##3 a, S last = 0) { return make_##S##4(a.x, a.y, a.z, last); }

CUVET_MATH float smoothstep(float from, float to, float a) {
  const float share = clamp((a - from) / (to - from), 0.0f, 1.0f);
  return share * share * (3.0f - 2.0f * share);
}
CUVET_VECTORS(2) CUVET_VECTORS(3) CUVET_VECTORS(4)
CUVET_RESIZE(float) CUVET_RESIZE(int) CUVET_RESIZE(uint)
CUVET_MATH float3 cross(float3 a, float3 b) { return make_float3(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x); }
CUVET_MATH float3 reflect(float3 ray, float3 normal) { return ray - 2.0f * normal * dot(normal, ray); }
// clang-format on
#endif
