"""Reproduces public reports of build failures. The first finding must be the reported cause."""

import pytest

from build_sysroot import VISUAL_STUDIO, WINDOWS_CUDA, BuildSysroot, get_locations, make_vcxproj

EXTENSION = """
    from setuptools import setup
    from torch.utils.cpp_extension import BuildExtension, CUDAExtension

    setup(ext_modules=[CUDAExtension("ops", ["ops.cu"])], cmdclass={"build_ext": BuildExtension})
"""
CMAKE = """
    cmake_minimum_required(VERSION 3.24)
    project(app LANGUAGES CXX CUDA)
    add_library(app app.cu)
"""
MAKEFILE = "app: app.cu\n\tnvcc -o $@ $<\n"


@pytest.fixture
def sysroot(tmp_path):
    return BuildSysroot(tmp_path)


def test_build_pip_nvcc_13_2_with_headers_13_0_reports_mixed_parts(sysroot):
    """https://github.com/ls1intum/edutelligence/pull/687"""
    directory = "/venv/lib/python3.12/site-packages/nvidia/cu13"
    report = sysroot.add_cuda("13.2", directory, headers="13.0").add_gcc(13).check_nvcc_flags("-arch=sm_120f")
    assert (report.status, report.rules) == (1, ["toolkit-parts-mixed"])
    assert report.fixes[0]["command"] == (
        "pip install 'nvidia-cuda-nvcc==13.0.*' 'nvidia-cuda-crt==13.0.*' 'nvidia-nvvm==13.0.*'"
    )


def test_build_cuda_12_2_with_torch_for_11_3_reports_mismatch(sysroot):
    """https://github.com/PKUHaoWang/EmbodiedOcc2/issues/6"""
    sysroot.add_cuda("12.2").add_gcc(11).add_project({"setup.py": EXTENSION}).add_torch("1.12.1+cu113", "11.3")
    report = sysroot.run_build(PATH="/venv/bin:/usr/bin", TORCH_CUDA_ARCH_LIST="8.6")
    assert get_locations(report) == [("toolkit-differs-from-torch", "setup.py", 4)]
    assert "replace torch with its build for CUDA 12" in report.summaries


def test_build_cuda_12_6_with_gcc_14_rejects_compiler(sysroot):
    """https://github.com/ggml-org/llama.cpp/issues/9205"""
    sysroot.add_cuda("12.6").add_gcc(14).add_gcc(13, default=False).add_project({"CMakeLists.txt": CMAKE})
    report = sysroot.run_build(CC="gcc-13", CXX="g++-13")
    assert report.rules == ["host-compiler-rejected"]
    assert "-DCMAKE_CUDA_HOST_COMPILER=/usr/bin/g++-13" in report.summaries[0]
    assert sysroot.run_build(CUDAHOSTCXX="/usr/bin/g++-13").status == 0


def test_build_cuda_11_5_with_gcc_11_rejects_compiler(sysroot):
    """https://github.com/kitsudaiki/ainari/issues/210"""
    sysroot.add_cuda("11.5", "/usr").add_gcc(11).add_gcc(10, default=False).add_project({"Makefile": MAKEFILE})
    report = sysroot.run_build()
    assert report.rules == ["host-compiler-rejected"]
    assert "std::function" in report.text
    assert "-ccbin /usr/bin/g++-10" in report.summaries[0]


def test_build_cuda_12_8_with_glibc_2_41_reports_glibc_too_new(sysroot):
    """https://github.com/opencv/opencv/issues/27111"""
    sysroot.add_cuda("12.8").add_gcc(13).add_project({"CMakeLists.txt": CMAKE})
    sysroot.write("/usr/include/features.h", "#define\t__GLIBC__\t2\n#define\t__GLIBC_MINOR__\t41\n")
    header = "/usr/local/cuda-12.8/include/crt/math_functions.h"
    sysroot.write(header, "extern double sinpi(double x);\n")
    report = sysroot.run_build()
    assert get_locations(report) == [("glibc-too-new", header, None)]
    assert not [fix for fix in report.summaries if "gcc" in fix or "g++" in fix]
    sysroot.write(header, "extern double sinpi(double x) noexcept (true);\n")
    assert sysroot.run_build().status == 0


def test_build_cuda_12_1_with_msvc_19_40_rejects_compiler(sysroot):
    """https://github.com/kokkos/kokkos/pull/7064"""
    sysroot.add_headers(f"{WINDOWS_CUDA}/v12.1/include", "12.1").write(f"{WINDOWS_CUDA}/v12.1/bin/nvcc.exe")
    cache = """
        CMAKE_CUDA_COMPILER:FILEPATH=C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v12.1/bin/nvcc.exe
        CMAKE_CXX_COMPILER:FILEPATH=C:/VS/2022/Enterprise/VC/Tools/MSVC/14.40.33807/bin/Hostx64/x64/cl.exe
    """
    report = sysroot.add_project({"CMakeLists.txt": CMAKE, "build/CMakeCache.txt": cache}).run_build()
    assert get_locations(report) == [("host-compiler-rejected", "build/CMakeCache.txt", 2)]
    assert "use CUDA 12.4 or newer" in report.summaries

    sysroot.write(f"{VISUAL_STUDIO}/VC/Tools/MSVC/14.40.33807/bin/cl.exe")
    for kind in ["props", "targets"]:
        sysroot.write(f"{VISUAL_STUDIO}/MSBuild/Microsoft/VC/v170/BuildCustomizations/CUDA 12.1.{kind}")
    sysroot.add_project(
        {"app.vcxproj": make_vcxproj('<ItemGroup><CudaCompile Include="a.cu" /></ItemGroup>', "12.1", "v143")}
    )
    report = sysroot.run_build("/src/app.vcxproj")
    assert get_locations(report) == [("host-compiler-rejected", "app.vcxproj", 5)]
    assert "MSVC 19.40" in report.text


def test_build_cuda_12_with_kepler_in_setup_py_reports_dropped_architecture(sysroot):
    """https://github.com/lisa-analysis-tools/GBGPU/issues/7"""
    script = """
        from setuptools import Extension, setup
        ext = Extension("gb", sources=["gb.cu"], libraries=["cudart"], extra_compile_args={
            "gcc": ["-std=c99"],
            "nvcc": [
                # "-gencode=arch=compute_30,code=sm_30",
                "-gencode=arch=compute_35,code=sm_35",
                "-gencode=arch=compute_50,code=sm_50",
                "-gencode=arch=compute_70,code=sm_70",
                "--compiler-options", "'-fPIC'",
            ],
        })
        setup(ext_modules=[ext])
    """
    report = sysroot.add_cuda("12.2").add_gcc(11).add_project({"setup.py": script}).run_build()
    assert get_locations(report) == [("arch-dropped", "setup.py", 6)]
    assert report.summaries[0] == "remove it from the list"


def test_build_native_gpu_newer_than_toolkit_reports_unknown_architecture(sysroot):
    """https://github.com/ggml-org/llama.cpp/issues/13271"""
    cmakelists = """
        cmake_minimum_required(VERSION 3.24)
        project(app CXX)
        if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
          set(CMAKE_CUDA_ARCHITECTURES "native")
        endif()
        enable_language(CUDA)
        add_library(app app.cu)
    """
    sysroot.add_cuda("12.6").add_gcc(13).add_gpu("NVIDIA GeForce RTX 5070", 0x2F04).load_module("575.57.08")
    report = sysroot.add_project({"CMakeLists.txt": cmakelists}).run_build()
    assert get_locations(report) == [("arch-unknown-to-toolkit", "CMakeLists.txt", 4)]
    assert report.summaries[0] == "use CUDA 12.8 to 12.9"
    assert sysroot.run_build("/src", "-D", "CMAKE_CUDA_ARCHITECTURES=86").status == 0


def test_build_torch_extension_without_gpu_reports_native_without_gpu(sysroot):
    """https://github.com/pytorch/ort/pull/95"""
    sysroot.add_cuda("11.1").add_gcc(9).add_project({"setup.py": EXTENSION}).add_torch("1.9.0+cu111", "11.1")
    report = sysroot.run_build(VIRTUAL_ENV="/venv")
    assert (report.status, get_locations(report)) == (1, [("native-without-gpu", "setup.py", 4)])
    assert sysroot.run_build(VIRTUAL_ENV="/venv", TORCH_CUDA_ARCH_LIST="7.0 8.0+PTX").status == 0


def test_build_vcxproj_with_uninstalled_toolkit_reports_import(sysroot):
    """https://github.com/NVIDIA/cuda-samples/issues/281"""
    for kind in ["props", "targets", "xml"]:
        sysroot.write(f"{VISUAL_STUDIO}/MSBuild/Microsoft/VC/v170/BuildCustomizations/CUDA 12.5.{kind}")
    report = sysroot.add_project(
        {"app.vcxproj": make_vcxproj('<ItemGroup><CudaCompile Include="a.cu" /></ItemGroup>')}
    ).run_build()
    assert get_locations(report) == [("project-names-toolkit", "app.vcxproj", 8)]
    assert report.summaries[0].startswith("change 12.4 to 12.5")


def test_build_torch_cmake_with_nvtx_2_reports_removed_library(sysroot):
    """https://github.com/vllm-project/vllm/issues/20892"""
    torch = sysroot.add_cuda("12.9").add_gcc(13).add_torch("2.7.1+cu128", "12.8")
    sysroot.write(f"{torch}/share/cmake/Caffe2/public/cuda.cmake", "link_libraries(CUDA::nvToolsExt)\n")
    cmakelists = "project(ops CXX)\n{}\nfind_package(Torch REQUIRED)\nadd_library(ops ops.cu)\n"
    variables = {"VIRTUAL_ENV": "/venv", "TORCH_CUDA_ARCH_LIST": "12.0+PTX"}
    report = sysroot.add_project({"CMakeLists.txt": cmakelists.format("")}).run_build(**variables)
    assert get_locations(report) == [("link-library-removed", "CMakeLists.txt", 3)]
    fixed_text = cmakelists.format("add_library(CUDA::nvToolsExt INTERFACE IMPORTED)")
    assert sysroot.add_project({"CMakeLists.txt": fixed_text}).run_build(**variables).status == 0


def test_build_empty_libcuda_reports_shadowed_library(sysroot):
    """https://github.com/arborx/ArborX/pull/1316"""
    sysroot.add_cuda("12.4").add_gcc(12).write("/usr/lib/x86_64-linux-gnu/libcuda.so")
    sysroot.write("/usr/lib64/libcuda.so", "ELF")
    report = sysroot.check_nvcc_flags("-lcuda")
    assert report.rules == ["link-library-shadowed"]
    assert "/usr/lib/x86_64-linux-gnu/libcuda.so, which is an empty file" in report.text


def test_build_support_case_4_reports_old_header_and_architecture(sysroot):
    """A project moved from CUDA 4.2 to 10.1: an old cuda.h on the include path, and compute_13 for one file."""
    body = r"""
        <ItemDefinitionGroup Condition="'$(Configuration)|$(Platform)'=='Release|x64'">
          <ClCompile>
            <AdditionalIncludeDirectories>..\OldSDK\INC;%(AdditionalIncludeDirectories)</AdditionalIncludeDirectories>
          </ClCompile>
        </ItemDefinitionGroup>
        <ItemDefinitionGroup><CudaCompile><CodeGeneration>compute_35,sm_35</CodeGeneration></CudaCompile></ItemDefinitionGroup>
        <ItemGroup>
          <ClCompile Include="main.cpp" />
          <CudaCompile Include="other.cu" />
          <CudaCompile Include="kernel.cu">
            <CodeGeneration Condition="'$(Configuration)'=='Release'">compute_13,sm_13</CodeGeneration>
          </CudaCompile>
        </ItemGroup>
    """
    sysroot.add_headers("/mnt/d/cuda/include", "10.1").add_headers("/src/oldsdk/inc", "4.2")
    sysroot.add_project({"app/app.vcxproj": make_vcxproj(body, "10.1", "v141")})
    options = {"targets": "GTX 1060", "CUDA_PATH_V10_1": r"D:\CUDA"}
    report = sysroot.run_build("/src/app/app.vcxproj", **options)
    assert get_locations(report) == [
        ("header-shadowed", "app/app.vcxproj", 12),
        ("arch-dropped", "app/app.vcxproj", 20),
    ]
    assert "/src/oldsdk/inc/cuda.h is from CUDA 4.2" in report.text
    assert "this affects kernel.cu in Release|x64" in report.findings[1]["evidence"]

    value = sysroot.run_flags("--for=msbuild", "--cuda=10.1", "--target=GTX 1060").stdout.strip()
    assert [fix["summary"] for fix in report.findings[1]["fixes"]] == [f"set Code Generation to {value}"]
    fixed_text = body.replace("..\\OldSDK\\INC;", "").replace("compute_13,sm_13", value)
    assert (
        sysroot.add_project({"app/app.vcxproj": make_vcxproj(fixed_text, "10.1", "v141")})
        .run_build("/src/app", **options)
        .status
        == 0
    )
