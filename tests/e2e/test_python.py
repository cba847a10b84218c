"""Python and conda environments. A test whose docstring is a URL reproduces that failure report."""

import json
import re

import pytest

import cuvet
import elf
from packages import (
    EXTENSION,
    SM90_FATBIN,
    SitePackages,
    create_venv,
    make_definitions,
    make_references,
    make_rpath_flags,
)
from sysroot import HARMFUL_FIX_PATTERN, LIB

SITE = "/env/lib/python3.11/site-packages"
NEW_ABI = "_ZN3c105ErrorC2ENS_14SourceLocationENSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
OLD_ABI = "_ZN3c105ErrorC2ENS_14SourceLocationESs"


@pytest.fixture
def site(empty_sysroot):
    return create_venv(empty_sysroot / "/env")


def check_environment(sysroot, path="/env", **variables):
    report = sysroot.run_check(path, **variables)
    assert not re.search(HARMFUL_FIX_PATTERN, json.dumps([finding["fixes"] for finding in report.findings]), re.I)
    return report


def get_verdicts(report):
    return {part["package"]: part["verdict"] for part in report.result["parts"]}


def make_version_script_flag(tmp_path, *versions):
    script = tmp_path / f"{len(versions)}.map"
    script.write_text("".join(f"{version} {{ global: {symbol}; }};" for version, symbol in versions))
    return f"-Wl,--version-script={script}"


@pytest.mark.parametrize("path", ["/env", "/env/", "/env/bin/python", SITE])
def test_check_working_environment_has_no_findings(h200_sysroot, site, path):
    site.add_torch(linked_libraries=[site.add_runtime(12)]).add_extension("plain")
    site.add_extension(
        "kernels",
        elf.make_fatbin_source(SM90_FATBIN),
        site / "torch/lib/libc10.so",
        site / "nvidia/cuda_runtime/lib/libcudart.so.12",
    )
    report = check_environment(h200_sysroot, path)
    assert (report.status, report.findings) == (0, [])
    assert get_verdicts(report) == {"torch 2.6.0": "runs", "kernels 1.0": "runs"}
    assert report.result["parts"][0]["path"] == f"{SITE}/torch"
    libraries = report.result["parts"][0]["parts"][0]["libraries"]
    assert "nvidia-cuda-runtime-cu12 12.0.1" in [library["package"] for library in libraries]


def test_check_environment_executes_no_python_code(h200_sysroot, site):
    site.add_torch(linked_libraries=[site.add_runtime(12)]).write(
        "evil.pth", f"import os; os.mkdir('{site / 'ran'}')\n"
    )
    assert check_environment(h200_sysroot).status == 0
    assert not (site / "ran").exists()


def test_check_environment_inside_directory_is_nested_result(h200_sysroot, site):
    site.add_torch(linked_libraries=[site.add_runtime(12)])
    environment = check_environment(h200_sysroot, "/").result["parts"][-1]
    assert (environment["path"], [part["package"] for part in environment["parts"]]) == ("/env", ["torch 2.6.0"])


def test_check_torch_cuda_major_newer_than_driver_fails(empty_sysroot, site):
    """github.com/pytorch/pytorch/pull/162531"""
    site.add_torch("2.9.0", "13.0", ["cuda13.0-sass90.fatbin"], [site.add_runtime(13)])
    report = check_environment(empty_sysroot.add_gpu().install_driver("570.86.15"))
    assert (report.rules, report.outcome) == (["runtime-too-new"], ("fails", 35))
    assert report.text.startswith("torch 2.9.0 will fail")
    assert "belongs to nvidia-cuda-runtime-cu13" in report.text
    assert report.summaries[0] == "install driver 580 or newer"
    assert re.fullmatch(
        r"/env/bin/python -m pip install --force-reinstall .*/cu128 torch==2.9.0",
        report.fixes[1]["command"].replace("'", ""),
    )


def test_check_torch_without_sass_for_new_gpu_suggests_newer_build(empty_sysroot, site):
    """github.com/AUTOMATIC1111/stable-diffusion-webui/issues/17296"""
    site.add_torch(
        "2.1.2", "12.1", [SM90_FATBIN, SM90_FATBIN, "cuda12.0-ptx75.fatbin"], [site.add_runtime(12)], installer="uv"
    )
    report = check_environment(empty_sysroot.add_gpu("NVIDIA GeForce RTX 5090", 0x2B85).install_driver("570.86.15"))
    assert (report.rules, report.outcome) == (["no-code-for-gpu"], ("fails", 209))
    assert report.findings[0]["package"] == "torch 2.1.2"
    assert re.fullmatch(r"uv pip install --python /env/bin/python .*/cu128 torch", report.fixes[0]["command"])


def test_check_torch_without_sass_for_old_gpu_suggests_older_build(empty_sysroot, site):
    site.add_torch(
        "2.9.0",
        "13.0",
        ["cuda13.0-sass90.fatbin"],
        [site.add_runtime(13), site.add_nvidia_package("cublas-cu13", "13.0", "libcublas.so.13")],
    )
    report = check_environment(
        empty_sysroot.add_gpu("GeForce GTX 1080").load_module("580.65.06", "").add_libcuda("580.65.06").run_ldconfig()
    )
    assert report.rules == ["no-code-for-gpu"]
    assert "/cu126" in report.fixes[0]["command"]


def test_check_unloadable_module_is_exempt_only_in_framework(h200_sysroot, site):
    site.add_torch(
        modules=[SM90_FATBIN, SM90_FATBIN, "cuda13.0-sass120.fatbin"], linked_libraries=[site.add_runtime(12)]
    )
    assert check_environment(h200_sysroot).findings == []
    site.add_extension("own", elf.make_fatbin_source(SM90_FATBIN, SM90_FATBIN, "cuda13.0-sass120.fatbin"))
    assert get_verdicts(check_environment(h200_sysroot)) == {"torch 2.6.0": "runs", "own 1.0": "partial"}


def test_check_extension_with_new_ptx_reports_ptx_too_new(empty_sysroot, site):
    """github.com/MadryLab/trak/issues/68, with CUDA versions two majors later."""
    site.add_torch(linked_libraries=[site.add_runtime(12)]).add_extension(
        "fast_jl", elf.make_fatbin_source("cuda13.0-ptx75.fatbin"), site / "torch/lib/libc10.so"
    )
    report = check_environment(empty_sysroot.add_gpu().install_driver("550.54.15"))
    assert (report.rules, get_verdicts(report)["torch 2.6.0"]) == (["ptx-too-new"], "runs")
    assert report.findings[0]["package"] == "fast-jl 1.0"


def test_check_cpu_only_torch_with_gpu_fails(h200_sysroot, site):
    """github.com/xxyzz/WordDumb/issues/91"""
    site.add_torch(cuda=None)
    elf.build_library(site / "torch/lib/libprofiler.so", elf.make_dlopen_source("libcuda.so.1"))
    report = check_environment(h200_sysroot)
    assert (report.status, report.rules, get_verdicts(report)) == (1, ["cpu-only-torch"], {"torch 2.6.0": "fails"})
    assert ["/cu126" in fix["command"] and "driver" not in fix["summary"] for fix in report.fixes] == [True]


def test_check_cpu_only_torch_without_gpu_has_no_findings(empty_sysroot, site):
    site.add_torch(cuda=None)
    assert check_environment(empty_sysroot).findings == []


def test_check_pythonpath_takes_precedence_over_site_packages(h200_sysroot, site):
    site.add_torch(linked_libraries=[site.add_runtime(12)])
    SitePackages(h200_sysroot / "/overlay").add_torch(cuda=None)
    report = check_environment(h200_sysroot, PYTHONPATH="/overlay:/src")
    assert (report.rules, report.fixes[0]["command"]) == (["cpu-only-torch"], "export PYTHONPATH=/src")


def install_numba(site):
    site.add_extension("numba", elf.make_dlopen_source("libcuda.so"))


def test_check_stub_on_library_path_reports_libcuda_stub(h200_sysroot, site):
    """github.com/numba/numba/issues/8985"""
    install_numba(site)
    elf.build_library(h200_sysroot / "/cuda/lib64/stubs/libcuda.so", make_definitions("cuInit"), soname="libcuda.so.1")
    (h200_sysroot / LIB / "libcuda.so").symlink_to("libcuda.so.1")
    assert check_environment(h200_sysroot).rules == []
    report = check_environment(h200_sysroot, LD_LIBRARY_PATH="/cuda/lib64:/cuda/lib64/stubs")
    assert (report.rules, report.fixes[0]["command"]) == (["libcuda-stub"], "export LD_LIBRARY_PATH=/cuda/lib64")


@pytest.fixture
def wsl_sysroot(empty_sysroot):
    empty_sysroot.write("/proc/sys/kernel/osrelease", "5.15.90.1-microsoft-standard-WSL2\n")
    empty_sysroot.write("/dev/dxg")
    empty_sysroot.write("/etc/ld.so.conf", f"/usr/lib/wsl/lib\n{LIB}\n")
    source = elf.make_dlopen_source() + "void* opener = dlopen;" + make_definitions("cuInit")
    elf.build_library(empty_sysroot / "/usr/lib/wsl/lib/libcuda.so.1", source)
    return empty_sysroot.run_ldconfig()


def test_check_linux_driver_in_wsl_reports_mismatch(wsl_sysroot, site):
    """github.com/numba/numba/issues/9032"""
    install_numba(site)
    (wsl_sysroot.add_libcuda("510.108.03") / LIB / "libcuda.so").symlink_to("libcuda.so.1")
    assert check_environment(wsl_sysroot).rules[0] == "libcuda-mismatch"


def test_check_unversioned_libcuda_in_wsl_suggests_library_path(wsl_sysroot, site):
    """github.com/NVIDIA/cuda-python/issues/17"""
    install_numba(site)
    elf.build_library(
        wsl_sysroot / "/usr/lib/wsl/lib/libcuda.so",
        elf.make_dlopen_source() + "void* opener = dlopen;",
        soname="libcuda.so.1",
    )
    report = check_environment(wsl_sysroot)
    assert (report.rules[0], report.fixes[0]["command"]) == (
        "libcuda-missing",
        "export LD_LIBRARY_PATH=/usr/lib/wsl/lib",
    )


def test_check_system_nvjitlink_shadowing_wheel_fails(h200_sysroot, site, tmp_path):
    """github.com/jax-ml/jax/issues/28929"""
    old, new = [("libnvJitLink.so.12", f"__nvJitLinkCreate_12_{minor}") for minor in (1, 9)]
    linker = site.add_nvidia_package(
        "nvjitlink-cu12",
        "12.9.41",
        "libnvJitLink.so.12",
        make_definitions(new[1]),
        make_version_script_flag(tmp_path, new),
    )
    site.add_nvidia_package(
        "cusparse-cu12",
        "12.5.9.5",
        "libcusparse.so.12",
        make_references(new[1]),
        linker,
        *make_rpath_flags("$ORIGIN/../../nvjitlink/lib", new=True),
    )
    site.add_runtime(12)
    site.add_nvidia_package("cublas-cu12", "12.9.0", "libcublas.so.12")
    plugin = elf.build_library(site / "jax_plugins/xla_cuda12/xla_cuda_plugin.so", elf.make_fatbin_source(SM90_FATBIN))
    site.write_metadata("jax-cuda12-pjrt", "0.6.1", [plugin])
    elf.build_library(
        h200_sysroot / "/cuda-12.1/lib64/libnvJitLink.so.12",
        make_definitions(old[1]),
        make_version_script_flag(tmp_path, old),
    )
    assert check_environment(h200_sysroot).findings == []

    report = check_environment(h200_sysroot, LD_LIBRARY_PATH="/opt/lib:/cuda-12.1/lib64")
    assert (report.rules, get_verdicts(report)) == (["package-library-hidden"], {"jax-cuda12-pjrt 0.6.1": "fails"})
    assert "shadows the nvJitLink of nvidia-nvjitlink-cu12 12.9.41" in report.findings[0]["message"]
    assert (report.fixes[0]["command"], report.fixes[0]["basis"]) == ("export LD_LIBRARY_PATH=/opt/lib", "verified")


def test_check_torch_preload_takes_precedence_over_library_path(h200_sysroot, site):
    linker = site.add_nvidia_package(
        "nvjitlink-cu12", "12.4.1", "libnvJitLink.so.12", make_definitions("__nvJitLinkCreate_12_4")
    )
    flags = [linker, *make_rpath_flags("$ORIGIN/../../nvjitlink/lib", new=True)]
    site.add_torch(
        linked_libraries=[
            site.add_runtime(12),
            site.add_nvidia_package(
                "cusparse-cu12", "12.3", "libcusparse.so.12", make_references("__nvJitLinkCreate_12_4"), *flags
            ),
        ]
    )
    elf.build_library(h200_sysroot / "/old/libnvJitLink.so.12")
    assert check_environment(h200_sysroot, LD_LIBRARY_PATH="/old").findings == []

    # torch up to 2.6 loads cuSPARSE first, so LD_LIBRARY_PATH takes precedence.
    elf.build_library(
        site / "torch/lib/libtorch_global_deps.so",
        "",
        site / "nvidia/cusparse/lib/libcusparse.so.12",
        *make_rpath_flags("$ORIGIN/../../nvidia/cusparse/lib"),
    )
    assert check_environment(h200_sysroot, LD_LIBRARY_PATH="/old").rules == ["package-library-hidden"]


def test_check_cudnn_from_two_installations_reports_shadowing(h200_sysroot, site):
    """github.com/pytorch/pytorch/issues/119989"""
    parts = ["libcudnn_cnn_infer.so.8", "libcudnn_cnn_train.so.8"]
    dispatcher = site.add_nvidia_package(
        "cudnn-cu12",
        "8.9.2.26",
        "libcudnn.so.8",
        elf.make_dlopen_source(*parts),
        *make_rpath_flags("$ORIGIN", new=True),
    )
    site.write_metadata(
        "nvidia-cudnn-cu12",
        "8.9.2.26",
        [dispatcher, *(elf.build_library(dispatcher.with_name(part)) for part in parts)],
    )
    site.add_torch("2.2.0", "12.1", linked_libraries=[site.add_runtime(12), dispatcher])
    elf.build_library(h200_sysroot / "/usr/local/cuda-12.3/lib64" / parts[1])
    assert check_environment(h200_sysroot).findings == []
    report = check_environment(h200_sysroot, LD_LIBRARY_PATH="/usr/local/cuda-12.3/lib64")
    assert (report.rules, report.fixes[0]["command"]) == (["package-library-hidden"], "unset LD_LIBRARY_PATH")


def test_check_shadowing_library_severity_depends_on_version(h200_sysroot, site):
    nccl = site.add_nvidia_package("nccl-cu12", "2.21.5", "libnccl.so.2")
    site.add_extension("own", "", nccl, *make_rpath_flags("$ORIGIN/../nvidia/nccl/lib", new=True))
    for release, severity in [("2.27.3", "note"), ("2.18.3", "warning")]:
        file = elf.build_library(h200_sysroot / release / f"libnccl.so.{release}", soname="libnccl.so.2")
        file.with_name("libnccl.so.2").symlink_to(file.name)
        findings = check_environment(h200_sysroot, LD_LIBRARY_PATH=f"/{release}").findings
        assert [(finding["rule"], finding["severity"]) for finding in findings] == [
            ("package-library-hidden", severity)
        ]


def test_check_cudnn_outside_search_path_reports_not_on_path(h200_sysroot, site):
    """github.com/OpenNMT/CTranslate2/issues/1826"""
    site.add_nvidia_package("cudnn-cu12", "9.1.0.70", "libcudnn_cnn.so.9")
    dispatcher = elf.build_library(
        site / "ctranslate2.libs/libcudnn-74a4c495.so.9.1.0", elf.make_dlopen_source("libcudnn_cnn.so")
    )
    site.add_extension(
        "ctranslate2", "", dispatcher, *make_rpath_flags("$ORIGIN/../ctranslate2.libs"), init="import torch"
    )
    report = check_environment(h200_sysroot)
    assert (report.rules, report.outcome[0]) == (["library-not-on-path"], "fails")
    assert (report.fixes[0]["command"], report.fixes[0]["basis"]) == (
        f"export LD_LIBRARY_PATH={SITE}/nvidia/cudnn/lib",
        "verified",
    )
    assert check_environment(h200_sysroot, LD_LIBRARY_PATH=f"{SITE}/nvidia/cudnn/lib").findings == []


@pytest.mark.parametrize(("init", "rules"), [("", ["library-not-on-path"]), ("ctypes.CDLL(path)", [])])
def test_check_package_source_determines_preloading(h200_sysroot, site, init, rules):
    site.add_extension("own", "", site.add_nvidia_package("cublas-cu12", "12.4", "libcublas.so.12"), init=init)
    assert check_environment(h200_sysroot).rules == rules


def install_cupy(site, source, major=12):
    module = elf.build_library(site / "cupy/cuda/cub.cpython-311.so", elf.make_fatbin_source(SM90_FATBIN))
    site.write_metadata(f"cupy-cuda{major}x", "14.0", [module, site.write("cupy/_environment.py", source)])


@pytest.mark.parametrize(
    ("source", "rules"), [("ctypes.CDLL(path)", ["library-not-on-path"]), ("from cuda import pathfinder", [])]
)
def test_check_cupy_finds_wheels_only_with_pathfinder(h200_sysroot, site, source, rules):
    site.add_nvidia_package("cuda-nvrtc-cu12", "12.4.127", "libnvrtc.so.12")
    install_cupy(site, source)
    assert check_environment(h200_sysroot).rules == rules


def test_check_missing_library_suggests_its_wheel(h200_sysroot, site):
    install_cupy(site, "pathfinder")
    report = check_environment(h200_sysroot)
    assert (report.rules, report.fixes[0]["command"]) == (
        ["library-missing"],
        "/env/bin/python -m pip install nvidia-cuda-nvrtc-cu12",
    )


def test_check_cupy_cuda_major_newer_than_driver_suggests_older_package(empty_sysroot, site):
    site.add_nvidia_package("cuda-nvrtc-cu13", "13.0.88", "libnvrtc.so.13")
    install_cupy(site, "pathfinder", 13)
    report = check_environment(empty_sysroot.add_gpu().install_driver("550.54.15"))
    assert report.rules[0] == "runtime-too-new"
    assert report.fixes[1]["command"].endswith(
        "uninstall -y cupy-cuda13x && /env/bin/python -m pip install cupy-cuda12x"
    )


def test_check_nvrtc_newer_than_driver_warns_only_for_ptx(empty_sysroot, site):
    sysroot = empty_sysroot.add_gpu().install_driver("535.104.05")
    nvrtc = site.add_nvidia_package(
        "cuda-nvrtc-cu12", "12.9.86", "libnvrtc.so.12", make_definitions("nvrtcGetPTX", "nvrtcGetCUBIN")
    )
    flags = [nvrtc, *make_rpath_flags("$ORIGIN/../nvidia/cuda_nvrtc/lib")]
    site.add_extension("jit", make_references("nvrtcGetPTX", "nvrtcGetCUBIN"), *flags)
    assert (check_environment(sysroot).rules, check_environment(sysroot).notes) == ([], ["nvrtc-newer-than-driver"])
    site.add_extension("jit", make_references("nvrtcGetPTX"), *flags)
    report = check_environment(sysroot)
    assert (report.rules, report.fixes[0]["command"].split()[-1]) == (
        ["nvrtc-newer-than-driver"],
        "'nvidia-cuda-nvrtc-cu12==12.2.*'",
    )


def install_nccl_wheels(site, *order):
    sources = {
        "cu11": ("2.14.3", ""),
        "cu12": ("2.27.3", make_definitions("ncclMemFree") + "char padding[9999] = {1};"),
    }
    return [
        site.add_nvidia_package(f"nccl-{major}", sources[major][0], "libnccl.so.2", sources[major][1])
        for major in order
    ][-1]


def test_check_cu11_wheel_overwriting_cu12_fails(h200_sysroot, site):
    """github.com/rwth-i6/returnn/issues/1802"""
    site.add_torch(
        linked_libraries=[site.add_runtime(12), install_nccl_wheels(site, "cu12", "cu11")],
        undefined_symbols=["ncclMemFree"],
    )
    report = check_environment(h200_sysroot)
    assert (report.rules, report.notes) == (["packages-overwrite"], ["cuda-majors-mixed"])
    assert "is currently the copy from nvidia-nccl-cu11 2.14.3" in report.text and "ncclMemFree" in report.text
    assert re.search(
        r"uninstall -y nvidia-nccl-cu11 && .* --force-reinstall --no-deps '?nvidia-nccl-cu12==2.27.3",
        report.fixes[0]["command"],
    )


def test_check_cu12_wheel_overwriting_cu11_is_note(h200_sysroot, site):
    site.add_torch(
        linked_libraries=[site.add_runtime(12), install_nccl_wheels(site, "cu11", "cu12")],
        undefined_symbols=["ncclMemFree"],
    )
    report = check_environment(h200_sysroot)
    assert (report.status, report.rules, sorted(report.notes)) == (0, [], ["cuda-majors-mixed", "packages-overwrite"])


def test_check_deleted_wheel_library_suggests_reinstall(h200_sysroot, site):
    site.add_torch(linked_libraries=[site.add_runtime(12), install_nccl_wheels(site, "cu12")])
    (site / "nvidia/nccl/lib/libnccl.so.2").unlink()
    report = check_environment(h200_sysroot)
    assert (report.rules, report.summaries) == (
        ["library-missing"],
        ["reinstall nvidia-nccl-cu12 2.27.3: its libnccl.so.2 was deleted"],
    )


@pytest.mark.parametrize(
    ("torch_has", "needed", "cause"),
    [
        (OLD_ABI, NEW_ABI, "the new C++ ABI"),
        (NEW_ABI, OLD_ABI, "the old C++ ABI"),
        (NEW_ABI, "_ZN2at4goneEv", "another version"),
    ],
)
def test_check_extension_for_other_torch_reports_mismatch(h200_sysroot, site, torch_has, needed, cause):
    """github.com/Dao-AILab/flash-attention/issues/1783"""
    site.add_torch(linked_libraries=[site.add_runtime(12)], symbols=[torch_has])
    site.add_extension("flash_attn", make_references(torch_has), site / "torch/lib/libc10.so")
    assert check_environment(h200_sysroot).findings == []
    site.add_extension("flash_attn", make_references(needed), site / "torch/lib/libc10.so")
    report = check_environment(h200_sysroot)
    assert (report.rules, get_verdicts(report)) == (
        ["torch-extension-mismatch"],
        {"torch 2.6.0": "runs", "flash-attn 1.0": "fails"},
    )
    assert cause in report.text


def test_check_extension_for_other_cuda_major_reports_mismatch(h200_sysroot, site, tmp_path):
    site.add_torch(linked_libraries=[site.add_runtime(12)]).add_extension(
        "own", "", site / "torch/lib/libc10.so", elf.build_mock_runtime(tmp_path, "11.0")
    )
    elf.build_library(site / "own/image.so", "", site / "torch/lib/libtorch_python.so")
    report = check_environment(h200_sysroot)
    assert report.rules == ["torch-extension-mismatch"] and "a torch for CUDA 11" in report.text


def test_check_library_variant_is_selected_by_torch_cuda_version(h200_sysroot, site, tmp_path):
    site.add_torch(linked_libraries=[site.add_runtime(12)])
    builds = [
        elf.build_library(
            site / f"bnb/libbnb_cuda{tag}.so", elf.make_fatbin_source(module), elf.build_mock_runtime(tmp_path, major)
        )
        for tag, major, module in [
            ("118", "11.0", SM90_FATBIN),
            ("120", "12", "cuda12.0-sass80.fatbin"),
            ("124", "12", SM90_FATBIN),
        ]
    ]
    site.write_metadata("bnb", "1.0", builds, ["torch"])
    report = check_environment(h200_sysroot)
    assert (report.findings, report.result["parts"][1]["parts"][0]["path"]) == ([], f"{SITE}/bnb/libbnb_cuda124.so")


def test_check_wheel_without_jetson_sass_fails(empty_sysroot, site, tmp_path):
    """github.com/wendylabsinc/WendyOS/pull/1379"""
    site.add_torch(modules=["cuda13.0-sass120.fatbin"], linked_libraries=[site.add_runtime(12)])
    assert cuvet.run_check("--root", empty_sysroot.root, "/env", targets="Jetson Orin Nano").rules == [
        "loader-missing",
        "no-code-for-gpu",
    ]


def test_check_conda_environment_suggests_conda_fix(empty_sysroot):
    prefix = SitePackages(empty_sysroot / "/conda")
    elf.compile_c(prefix / "bin/python", elf.MAIN, *make_rpath_flags("$ORIGIN/../lib"))
    cudart = elf.build_mock_runtime(prefix / "lib", "13")
    module = elf.build_library(
        prefix / "lib/python3.12/site-packages/solver/_core.so",
        elf.make_fatbin_source("cuda13.0-sass90.fatbin"),
        cudart,
    )
    prefix.write("pkgs/urls.txt")
    elf.compile_c(prefix / "pkgs/old/bin/tool", elf.make_fatbin_source("cuda12.0-sass61.fatbin") + elf.MAIN)
    for name, file in [("cuda-cudart-13.0.96-h1_0", cudart), ("solver-2.1-cuda_0", module)]:
        prefix.write(
            f"conda-meta/{name}.json", json.dumps({"files": [str(file.relative_to(prefix.directory))], "depends": []})
        )
    report = check_environment(empty_sysroot.add_gpu().install_driver("550.54.15"), "/conda")
    assert (report.rules, get_verdicts(report)) == (["runtime-too-new"], {"solver 2.1": "fails"})
    assert report.fixes[1]["command"] == "conda install -p /conda 'cuda-version=12.*'"


def test_doctor_active_environment_suggests_check(h200_sysroot, site):
    site.add_torch(linked_libraries=[site.add_runtime(12)])
    report = h200_sysroot.run_doctor(VIRTUAL_ENV="/env")
    assert report.findings == []
    assert report.result["facts"]["python"] == "torch 2.6.0 and 1 NVIDIA package; to evaluate them: cuvet check /env"
    assert "python" not in h200_sysroot.run_doctor().result["facts"]


@pytest.mark.parametrize(
    ("tags", "rules"),
    [("25 27", []), ("25 26", ["torch-extension-mismatch"]), ("25", ["torch-extension-mismatch"])],
)
def test_check_library_variant_is_selected_by_torch_version(h200_sysroot, site, tags, rules):
    """As in torch-c-dlpack-ext, which comes with vLLM."""
    site.add_torch("2.6.0", linked_libraries=[site.add_runtime(12)])
    source, core = make_references("_ZN3c104goneEv"), site / "torch/lib/libc10.so"
    site.write_metadata(
        "addon", "1.0", [elf.build_library(site / f"addon/lib_torch{tag}.so", source, core) for tag in tags.split()]
    )
    assert check_environment(h200_sysroot).rules == rules


@pytest.mark.parametrize(("library_with_runpath", "rules"), [("framework", []), ("cc", ["library-not-on-path"])])
def test_check_tensorflow_uses_runpath_of_framework_library(h200_sysroot, site, library_with_runpath, rules):
    """In TensorFlow 2.22, only libtensorflow_framework has NVIDIA's directories in its RUNPATH."""
    names = {"cuda-runtime": "cudart.so.12", "cublas": "cublas.so.12", "cufft": "cufft.so.11", "cudnn": "cudnn.so.9"}
    names |= {"cusolver": "cusolver.so.11", "cusparse": "cusparse.so.12"}
    directories = [site.add_nvidia_package(f"{name}-cu12", "12.0", f"lib{file}").parent for name, file in names.items()]
    paths = {library_with_runpath: [f"$ORIGIN/../{directory.relative_to(site.directory)}" for directory in directories]}
    files = []
    for part in ["framework", "cc"]:
        flags = [*files, *make_rpath_flags("$ORIGIN", *paths.get(part, []), new=True)]
        files.append(
            elf.build_library(
                site / f"tensorflow/libtensorflow_{part}.so.2", elf.make_fatbin_source(SM90_FATBIN), *flags
            )
        )
    site.write_metadata("tensorflow", "2.22.1", files, ["nvidia-cuda-runtime-cu12"])
    assert sorted(set(check_environment(h200_sysroot).rules)) == rules


def test_check_unversioned_dlopen_name_in_package_is_not_error(h200_sysroot, site):
    """As in TileLang, which comes with vLLM."""
    site.add_torch(linked_libraries=[site.add_runtime(12)])
    site.add_extension("tiles", elf.make_dlopen_source("libcudart.so"), init="import torch")
    assert check_environment(h200_sysroot).rules == []


@pytest.mark.parametrize(
    ("directories", "rules"), [(["$ORIGIN/../nvidia/cuda_runtime/lib"], []), ([], ["library-not-on-path"])]
)
def test_check_plugin_resolves_libraries_loaded_by_package_extension(h200_sysroot, site, directories, rules):
    """As in PennyLane's Lightning."""
    runtime = site.add_runtime(12)
    files = [
        elf.build_library(site / "sim/_C.so", EXTENSION, runtime, *make_rpath_flags(*directories)),
        elf.build_library(site / "sim/libjit.so", "", runtime),
    ]
    site.write_metadata("sim", "1.0", files)
    assert sorted(set(check_environment(h200_sysroot).rules)) == rules
