"""Migration of source code: constructs that are rewritten, reported or left unchanged."""

import pytest

from migration import SourceTree, split_old_and_new


@pytest.fixture
def tree(tmp_path):
    return SourceTree(tmp_path)


def make_host_source(body, preamble=""):
    return f"{preamble}\nvoid f() {{ {body} }}\n"


# In each text, [[old|new]] marks the expected changes.
REWRITES = [
    "static [[|CUVET_TEXTURE ]]texture<float, 2> a, b;",
    "namespace n { extern [[|CUVET_TEXTURE ]]surface<void, 2> s; }",
    "[[const|]] [[|CUVET_TEXTURE ]]texture<Traits<int>::type> t;",
    "[[|CUVET_TEXTURE ]]texture<float> t[[(1)| CUVET_SAMPLER(t, (1))]];",
    "#define DECLARE(n) [[|CUVET_TEXTURE ]]texture<float> tex_##n\n",
    "typedef texture<int> Ints;\n[[|CUVET_TEXTURE ]]Ints t;\nInts& get();\nvoid f(Ints by_value);",
    "#define FLOATS texture<float>\n[[|CUVET_TEXTURE ]]FLOATS t;",
    "texture<int>& get() { return t; }\ntemplate <class T> __device__ T f(int i, texture<T> t) {}",
    make_host_source('[[cudaThreadSynchronize|cudaDeviceSynchronize]](); /* cudaThreadExit */ puts("cudaThreadExit");'),
    "#define WAIT [[cudaThreadSynchronize|cudaDeviceSynchronize]]()\n",
    "#if CUDART_VERSION < 4000\n#define W cudaThreadExit\n"
    "#elif A\n#define W [[cudaThreadExit|cudaDeviceReset]]\n#endif",
    make_host_source("[[cuCtxCreate|cuvet_cuCtxCreate]](&c, f(1, 2), d); cuCtxCreate(&c, 0, 0, d);"),
    make_host_source(
        "int gpu; cudaMemLocation l; [[cudaMemAdvise|cuvet_cudaMemAdvise]](p, n, a, gpu); cudaMemAdvise(p, n, a, l);"
    ),
    make_host_source("cudaDeviceProp p[2]; x = 2 * [[p[i].clockRate|CUVET_PROPERTY(p[i], clockRate)]];"),
    make_host_source(
        "return [[s->gpu->computeMode|CUVET_PROPERTY(*s->gpu, computeMode)]];", "struct S { cudaDeviceProp* gpu; };"
    ),
    make_host_source("x = (int)[[at::current()->clockRate|CUVET_PROPERTY(*at::current(), clockRate)]];"),
    make_host_source(
        "Cpu p; p.clockRate; { cudaDeviceProp p; [[p.clockRate|CUVET_PROPERTY(p, clockRate)]]; } p.clockRate;",
        "struct Cpu { int clockRate; };",
    ),
    make_host_source('cudaMemcpyToSymbol([["b"|b]], p, 4);', "__constant__ int a[2] = {1, 2}, b[2];"),
    make_host_source('int n = 1; cudaMemcpyToSymbol([["n"|::n]], &n, 4);', "__device__ int n;"),
    make_host_source('cudaFuncSetCacheConfig([["k"|k]], c);', "__global__ void k() {}"),
    "#define SET(s, v) cudaMemcpyToSymbol([[#|]]s, &v, sizeof v)\n",
    "#include <[[nvToolsExt.h|nvtx3/nvToolsExt.h]]>\n#include <[[texture_fetch_functions.h|cuda_runtime.h]]>\n",
    "#include <thrust/device_vector.h>\n[[|#include <thrust/host_vector.h>\n]]thrust::host_vector<int> v;",
    '#define _P_ "l"\n__device__ void f() { asm("" : "="[[| ]]_P_(p)); }',
    "[[|#if __CUDACC_VER_MAJOR__ < 8 || (defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 600)\n]]"
    "static __device__ double atomicAdd(double* a, double v) { atomicCAS(); }[[|\n#endif]]\n",
    "__global__ void k() { if (a) { k<<<1, 1>>>(); "
    "[[cudaDeviceSynchronize();|/* A kernel completes only after its child kernels do. */]] } __syncthreads(); }",
]

UNCHANGED = [
    "__device__ int f(int v) {\n#if defined(USE_ROCM) || __HIP_PLATFORM_AMD__\nv = __shfl(v, 0);\n#endif\nreturn v; }",
    "__device__ int f(int v) {\n#if AMD\nreturn __shfl_xor(v, 1);\n#else\nreturn __shfl_up_sync(~0u, v, 1);\n#endif\n}",
    "__device__ void f(volatile int* s) { Row r; for (int d = 4; d; d /= 2) r[i] = max(r[i], r[i + d]); }",
    "__global__ void f() { __shared__ int s[8]; int r[4]; r[i] += r[i + 2]; r[i] += r[i + 1]; }",
    "template <class T> struct texture {};\ntexture<int> mine;",
    make_host_source("if (texture < 5 && surface > limit) gl::texture<int> t;"),
    make_host_source("cudaThreadSynchronize();", "#define cudaThreadSynchronize cudaDeviceSynchronize"),
    make_host_source("getCudaDrvErrorString(e);", "inline const char* getCudaDrvErrorString(CUresult e) { return 0; }"),
    make_host_source("CUdevprop p; p.clockRate;"),
    make_host_source("object.cudaThreadExit(); saturate(1);"),
    make_host_source("cudaMemcpyToArray(a); cuTexRefSetArray(a); cudaMemcpyToSymbol(c, p);", "__constant__ char c[4];"),
    "#if 0\ntexture<int> t; isn't code\n#endif",
    'const char* s = R"x(texture<int> t; )" cudaThreadExit)x"; // \\\n cudaThreadExit',
    "__device__ float saturate(float x) { return x; }\n__device__ void f() { saturate(1); }",
    "#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 600\n"
    "#else\n__device__ double atomicAdd(double* a, double v) {}\n#endif",
    "namespace mine { __device__ double atomicAdd(double* a, double v) {} }",
    "__global__ void k() {\n#if __CUDACC_VER_MAJOR__ >= 9\n__any_sync(m, 1);\n#else\n__any(1);\n#endif\n}",
    "__global__ void k() {\n#if MY_NEW_CUDA\n__any_sync(m, 1);\n#else\n__any(1);\n#endif\n}",
    "#define __shfl_sync(mask, v, lane) __shfl(v, lane)\n",
    "__device__ bool any(int3 v);\n__global__ void k() { any(v); glm::all(v); }",
    "__device__ void f(volatile int* s) { s[t] += s[t + 2]; __syncwarp(); s[t] += s[t + 1]; }",
    "__global__ void k() { __shared__ int s[512]; s[t] += s[t + 256]; __syncthreads(); s[t] += s[t + 128]; }",
    make_host_source("int n = 0; cudaGetDeviceCount(&n); use(n);"),
    make_host_source("int n; if (cudaGetDeviceCount(&n)) return; use(n);"),
    make_host_source("int n; cudaGetDeviceCount(&n); CHECK_LAST_ERROR(); use(n);"),
    "#if CUDNN_MAJOR < 8\nvoid f() { cudnnGetConvolutionForwardAlgorithm(); }\n#endif",
    "__host__ __device__ void f() {\n#ifndef __CUDA_ARCH__\ncudaDeviceSynchronize();\n#endif\n}",
]

REPORTED = [
    ("removed-name", "cusparseSpMV", make_host_source("cusparseDcsrmv(h); cusparseDcsrmv(h);")),
    ("removed-name", "_v7", make_host_source("cudnnGetConvolutionForwardAlgorithm(h);")),
    ("removed-header", "cuda/std/optional", "\n#include <thrust/optional.h>"),
    ("device-property", "variable of your own", make_host_source("cudaDeviceProp p; p.clockRate = 1;")),
    (
        "symbol-string",
        "below the symbol",
        make_host_source('cudaMemcpyToSymbol("late", p, 4);') + "__device__ int late;",
    ),
    ("symbol-string", "symbol itself", "\nvoid set(const char* name) { cudaMemcpyToSymbol(name, p, 4); }"),
    ("double-atomic-add", "rename it", "\n__device__ void atomicAdd(double* a, double v) { *a += v; }"),
    ("device-side-call", "TailLaunch", "\n__global__ void k() { k<<<1, 1>>>(); cudaDeviceSynchronize(); *p = 1; }"),
    (
        "device-side-call",
        "TailLaunch",
        "\n__global__ void k() { while (a) { k<<<1, 1>>>(); cudaDeviceSynchronize(); } }",
    ),
    ("device-side-call", "from the host", "#define GPU __device__\nGPU void f() { cublasSgemm(h); }"),
    (
        "implicit-warp-synchrony",
        "__syncwarp",
        "\n__device__ void f(volatile int* s) { s[t] += s[t + 2]; s[t] += s[t + 1]; }",
    ),
    (
        "implicit-warp-synchrony",
        "__syncwarp",
        "\n__device__ void f(volatile int* s) { for (int d = 16; d; d /= 2) s[t] = max(s[t], s[t + d]); }",
    ),
    ("unchecked-output", "check the status", make_host_source("int m, n; cuDeviceGetCount(&n); use(n);")),
    (
        "unchecked-output",
        "check the status",
        make_host_source('int v; Get get = (Get)dlsym(l, "cudaDriverGetVersion"); (*get)(&v); printf("%d", v);'),
    ),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("marked", REWRITES)
def test_migrate_obsolete_construct_is_rewritten(tree, marked, line_end):
    old, new = split_old_and_new(("\n" + marked).replace("\n", line_end))
    assert tree.rewrite_file(old) == new
    assert tree.report.findings == []


@pytest.mark.parametrize("text", UNCHANGED)
def test_migrate_valid_construct_is_unchanged(tree, text):
    report = tree.write({"a.cu": text}).run_json()
    assert (report.results, report.findings, report.status) == ([], [], 0)


@pytest.mark.parametrize(("rule", "expected_fix", "text"), REPORTED)
def test_migrate_construct_without_automatic_fix_is_reported(tree, rule, expected_fix, text):
    report = tree.write({"a.cu": text}).run_json()
    (finding,) = report.findings
    assert (finding["rule"], finding["location"]) == (rule, {"path": "a.cu", "line": 2})
    assert expected_fix in report.summaries[0]
    assert (report.results, report.status) == ([], int(finding["severity"] == "error"))


def make_kernel_source(body, preamble=""):
    return f"{preamble}\n__global__ void k(int n, int* p) {{ int t = threadIdx.x, v = p[t]; {body} }}"


SUM = "__device__ int sum(int v, int from) { for (int d = from; d > 0; d /= 2) v += VOTE; return v; }"
CONVERGED_WARP = [
    make_kernel_source("VOTE;"),
    make_kernel_source("if (t >= n) return; VOTE;"),
    make_kernel_source("if (n > 3 && blockIdx.x) VOTE; else VOTE;"),
    make_kernel_source("if (t < WARP * 2) VOTE;", "#define WARP 32"),
    make_kernel_source("int w = t >> 5; if (w == 0) VOTE; if (t / warpSize < n) VOTE;"),
    make_kernel_source("for (int i = t; i < n; ++i) v += i; for (int i = 0; i < n; ++i) VOTE;"),
    make_kernel_source("while (n--) { if (v) p[t] = 1; VOTE; if (n == 3) break; }"),
    make_kernel_source("switch (n) { case 1: VOTE; break; default: do { VOTE; } while (--n); }"),
    make_kernel_source("v = n ? VOTE : 0; f(v && t, VOTE);"),
    make_kernel_source("if (v) { v = 2; } sum(v, 16);", SUM),
    make_kernel_source("ANY(v);", "#define ANY(v) VOTE"),
    'template <int Size> __global__ void k() { _Pragma("unroll") for (int i = 0; i < Size; ++i) VOTE; }',
]
DIVERGENT_WARP = [
    make_kernel_source("if (v) {} else VOTE;"),
    make_kernel_source("for (int i = t; i < n; i += blockDim.x) VOTE;"),
    make_kernel_source("for (int i = 0; i < n; ++i) { VOTE; if (v) break; }"),
    make_kernel_source("for (int i = 0; i < n; ++i) { if (v) continue; VOTE; }"),
    make_kernel_source("for (int i = 0; i < n; ++i) { VOTE; i += v; }"),
    make_kernel_source("int m = 4; if (v) m = 5; while (m--) VOTE;"),
    make_kernel_source("int m = 4; v && ++m; while (m--) VOTE;"),
    make_kernel_source("int m = 4; fill(&m); while (m--) VOTE;"),
    make_kernel_source("int m = 4; fill(m); while (m--) VOTE;", "__device__ void fill(int& m);"),
    make_kernel_source("int m = 4; int& r = m; r = t; while (m--) VOTE;"),
    make_kernel_source('int m; asm("mov.u32 %0, %%laneid;" : "=r"(m)); while (m--) VOTE;'),
    make_kernel_source("int m = 4; SET(m); while (m--) VOTE;", "#define SET(x) x = threadIdx.x"),
    make_kernel_source("for (int i = LANE; i < n; ++i) VOTE;", "#define LANE (threadIdx.x & 31)"),
    make_kernel_source("for (int i = lane(); i < n; ++i) VOTE;", "__device__ int lane();"),
    make_kernel_source("for (int i = atomicAdd(p, 1); i < n; ++i) VOTE;"),
    make_kernel_source("while (threadIdx.y < n) VOTE;"),
    make_kernel_source("switch (v) { case 1: VOTE; }"),
    make_kernel_source("do { VOTE; } while (v--);"),
    make_kernel_source("v = t ? VOTE : 0;"),
    make_kernel_source("v = t ? 0 : f(1, VOTE);"),
    make_kernel_source("if (t > 3 && VOTE) v = 1;"),
    make_kernel_source("if (v) goto end; VOTE; end:;"),
    make_kernel_source("EACH_ITEM(i, n) { VOTE; }"),
    make_kernel_source("WHEN(v, VOTE);", "#define WHEN(c, x) if (c) x"),
    make_kernel_source("auto later = [&] { VOTE; }; if (v) later();"),
    make_kernel_source("if (t < 16) sum(v, 16);", SUM),
    make_kernel_source("sum(v, 16); sum(v, t);", SUM),
    make_kernel_source("f(v);", "__device__ void f(int v) { if (v) return; VOTE; }"),
    make_kernel_source("if (v) ANY(v);", "#define ANY(v) VOTE"),
    make_kernel_source("f(1);", "__device__ void f(int v) { VOTE; }\n__device__ void (*pointer)(int) = f;"),
    make_kernel_source("sum(v, 16);", SUM) + "void f() { each([=] __device__(int v) { if (v) sum(v, 16); }); }",
    make_kernel_source("sum(v, 16); f(v);", SUM + "GPU_FUNCTION void f(int v) { if (v) sum(v, 16); }"),
    "struct S { __device__ void operator()() { VOTE; } };",
]


@pytest.mark.parametrize("text", CONVERGED_WARP)
def test_migrate_converged_warp_gets_full_mask(tree, text):
    assert tree.rewrite_file(text.replace("VOTE", "__any(v)")) == text.replace("VOTE", "__any_sync(0xffffffff, v)")


@pytest.mark.parametrize("text", DIVERGENT_WARP)
def test_migrate_possibly_divergent_warp_is_reported(tree, text):
    report = tree.write({"a.cu": text.replace("VOTE", "__any(v)")}).run_json()
    assert (report.results, report.rules, report.status) == ([], ["warp-mask"], 1)


@pytest.mark.parametrize("condition", ["t < 16", "t <= 32", "v", "blockIdx.x * blockDim.x + t < 64"])
def test_migrate_divergent_if_computes_active_mask(tree, condition):
    mask_declaration = f"const unsigned cuvet_lanes = cuvet_lanes_where(0xffffffff, {condition})"
    old = make_kernel_source(f"if ({condition}) v = __shfl(v, 0);")
    assert tree.rewrite_file(old) == make_kernel_source(f"if ({mask_declaration}) v = __shfl_sync(cuvet_lanes, v, 0);")


def test_migrate_mask_depends_on_callers_in_other_files(tree):
    tree.write({"inc/sum.cuh": "__device__ int sum(int v) { return __shfl(v, 0); }"})
    assert "no caller of sum" in tree.run_json().text
    tree.write({"src/a.cu": make_kernel_source("sum(v);", "#include <sum.cuh>")})
    assert tree.run_json().findings == []
    tree.write({"src/b.cu": make_kernel_source("if (v) sum(v);", "#include <sum.cuh>")})
    assert "from b.cu:2" in tree.run_json().text


@pytest.mark.parametrize(
    ("to", "rules"),
    [("11.8", []), ("cuda 12", ["texture-reference"]), ("v13.0.2", ["removed-name", "texture-reference"])],
)
def test_migrate_rewrites_depend_on_target_version(tree, to, rules):
    report = tree.write({"a.cu": make_host_source("cudaThreadExit();", "texture<int> t;")}).run_json(to=to)
    assert [rule for result in report.results for rule in result["rewrites"]] == rules


@pytest.mark.parametrize(
    "marked",
    [
        "\ufeff[[|@]]void f() { USE; }",
        "/* Copyright */\n[[|@]]// Does things.\nvoid f() { USE; }",
        "#ifndef A_H\n#define A_H\n[[|@]]void f() { USE; }\n#endif",
        "#ifdef GPU\n#include <cuda.h>\n#endif\n[[|@]]void f() {\n#ifdef GPU\nUSE;\n#endif\n}",
        '#ifdef GPU\nextern "C" {\n#include <cuda.h>\n[[|@]]void f() { USE; }\n}\n#endif',
        '#include <cuda.h>\n[[|@]]namespace n {\n#include "inner.h"\nvoid f() { USE; }\n}',
        '#include <cuda.h>\n[[|@]]int table[] = {\n#include "rows.h"\n};\nvoid f() { USE; }',
    ],
)
def test_migrate_support_header_is_included_at_valid_position(tree, marked):
    old, new = split_old_and_new(marked)
    tree.write({"a.cpp": old.replace("USE", "cuCtxCreate(a, b, c)")}).migrate()
    assert tree["a.cpp"] == new.replace("USE", "cuvet_cuCtxCreate(a, b, c)").replace("@", '#include "cuvet_driver.h"\n')


def test_migrate_support_header_in_common_directory_is_not_overwritten(tree):
    tree.write({"gpu/a/a.cu": "texture<int> t;", "gpu/b/b.cu": "texture<int> t;", "gpu/cuvet_texture.h": "mine"})
    tree.migrate()
    assert tree["gpu/a/a.cu"].startswith('#include "../cuvet_texture.h"')
    assert tree["gpu/cuvet_texture.h"] == "mine"


def test_migrate_texture_looked_up_by_driver_api_is_reported(tree):
    tree.write({"k.cu": "texture<int> t;", "main.cpp": make_host_source('cuModuleGetTexRef(&r, m, "t");')})
    report = tree.run_json()
    assert (report.results, report.rules) == ([], ["texture-reference"])


def test_migrate_file_freeing_bound_array_includes_support_header(tree):
    frees = make_host_source("cudaFreeArray(a);")
    tree.write(
        {"a.cu": make_host_source("cudaBindTextureToArray(t, a);"), "b.cpp": frees, "c.cu": "int surface;" + frees}
    ).migrate()
    assert ("cuvet_texture.h" in tree["b.cpp"], "cuvet_texture.h" in tree["c.cu"]) == (True, False)


def test_migrate_vendored_helper_is_rewritten_and_retained(tree):
    helper = make_host_source("cudaDeviceProp p; p.computeMode;", "#include <cuda_runtime.h>")
    tree.write({"common/inc/helper_cuda.h": helper, "app/a.cu": "#include <helper_cuda.h>\n"}).migrate()
    assert "CUVET_PROPERTY" in tree["common/inc/helper_cuda.h"]
    assert tree["app/a.cu"] == "#include <helper_cuda.h>\n"


def test_migrate_helper_on_external_include_path_is_retained(tree):
    makefile = "a: a.cu\n\tnvcc -I../samples a.cu\n"
    tree.write({"samples/helper_cuda.h": "", "app/a.cu": "#include <helper_cuda.h>\n", "app/Makefile": makefile})
    assert tree.run_json(paths=["app"]).results == []


@pytest.mark.parametrize(("call", "header"), [("CUDA_SAFE_CALL(x)", "cutil.h"), ("cutStartTimer(t)", "cuvet_cutil.h")])
def test_migrate_vendored_cutil_is_replaced_only_if_library_is_required(tree, call, header):
    copy = "#define CUDA_SAFE_CALL(x) x\nCUTBoolean cutStartTimer(unsigned);"
    tree.write({"cutil.h": copy, "a.cu": make_host_source(f"{call};", '#include "cutil.h"')}).migrate()
    assert tree["a.cu"].startswith(f'#include "{header}"')


def test_migrate_function_missing_from_cutil_shim_is_reported(tree):
    report = tree.write({"a.cu": make_host_source("cutStartTimer(t); cutLoadPGMs(f);", "#include <cutil.h>")}).migrate()
    assert report.rules == ["removed-header"]
    assert "cutLoadPGMs" in report.text
    assert tree.run_json().findings == report.findings


def test_migrate_toolkit_header_copy_is_ignored(tree):
    old = "#define CUDA_VERSION 4020\nCUresult cuCtxCreate(CUcontext*, unsigned, CUdevice);"
    report = tree.write(
        {"cuda.h": old, "a.c": make_host_source("cuCtxCreate(a, b, c);", '#include "cuda.h"')}
    ).migrate()
    assert (tree["cuda.h"], report.rules) == (old, ["passed-over"])
    assert "cuvet_cuCtxCreate" in tree["a.c"]


def test_migrate_line_numbers_refer_to_file_on_disk(tree):
    tree.write({"a.cu": make_host_source("cusparseScsrmv();", "texture<int> t;")})
    assert tree.run_json().findings[0]["location"]["line"] == 2
    assert tree.migrate().findings[0]["location"]["line"] == 3


def test_migrate_rewrites_are_counted_by_rule(tree):
    text = '#define _P_ "l"\n__global__ void k() { asm("="_P_); __any(1); __all(1); }'
    assert tree.write({"a.cu": text}).run_json().results[-1]["rewrites"] == {"literal-suffix": 1, "warp-mask": 2}
