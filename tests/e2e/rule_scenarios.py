"""For each rule, a command line that reports it, and a function that sets up the sysroot in which the command runs."""

from collections.abc import Callable
from typing import NamedTuple

import elf
import test_python
from build_sysroot import VISUAL_STUDIO, make_vcxproj
from cuvet import MODULES
from host_tools import require_gcc_flag
from live import FakeDriver
from packages import (
    SM90_FATBIN,
    SitePackages,
    create_venv,
    make_docker_archive,
    make_references,
    make_rpath_flags,
    make_tar,
)
from sysroot import COMPAT_NOTE_580, LIB
from test_build_reports import EXTENSION as TORCH_SETUP_PY
from test_doctor import GEFORCE, SECURE_BOOT
from test_probe import build_probe_runtime
from test_support_cases import add_both_runtimes
from test_windows import build_mach_o


class Scenario(NamedTuple):
    """`command_line` runs in the sysroot's directory, `$PWD`. It may begin with NAME=VALUE assignments."""

    command_line: str
    set_up: Callable | None = None
    # If true, the snapshot holds only the rule's finding, since the other output depends on the host's GPU and driver.
    inspects_host: bool = False


DRIVER = "580.178.04"
SM61, SM80, PTX75 = "cuda12.0-sass61.fatbin", "cuda12.0-sass80.fatbin", "cuda12.0-ptx75.fatbin"


def add_h200(sysroot, driver_version=DRIVER):
    return sysroot.add_gpu().install_driver(driver_version)


def remove_file(sysroot, path):
    (sysroot / path).unlink()
    return sysroot


def check_module(module, options, byte_count=None):
    """Checks the first `byte_count` bytes of a recorded module, or all of it."""
    name = "kernels." + module.rsplit(".", 1)[1]
    content = (MODULES / module).read_bytes()[:byte_count]
    return Scenario(f"cuvet check {name} {options}", lambda sysroot: (sysroot / name).write_bytes(content))


def check_library(name, modules, target, soname=None):
    return Scenario(
        f"cuvet check /{name} --root . --target '{target}'",
        lambda sysroot: elf.build_library(sysroot / name, elf.make_fatbin_source(*modules), soname=soname),
    )


def check_program(set_up=add_h200, options="", **program_options):
    """`set_up` runs after the program is built, so it may replace or remove the program's files."""

    def add_program_and_set_up(sysroot):
        sysroot.add_program(**program_options)
        set_up(sysroot)

    return Scenario(f"cuvet check /app/solver --root . {options}", add_program_and_set_up)


def check_image(options, entrypoint="/app/solver", **environment):
    def write_image(sysroot):
        sysroot.add_program()
        layer = make_tar({".": sysroot.root})
        (sysroot / "app.tar").write_bytes(make_docker_archive([layer], environment, [entrypoint]))

    return Scenario(f"cuvet check app.tar {options}", write_image)


def check_wheel(module, requirement, target):
    def write_wheel(sysroot):
        site = SitePackages(sysroot / "site").add_extension(
            "solver", elf.make_fatbin_source(module), requires=[requirement]
        )
        site.write_wheel(sysroot / "solver-1.0.whl")

    return Scenario(f"cuvet check solver-1.0.whl --target '{target}'", write_wheel)


def check_environment(install_packages, options="", driver_version=DRIVER):
    return Scenario(
        f"cuvet check /env --root . {options}",
        lambda sysroot: install_packages(create_venv(add_h200(sysroot, driver_version) / "/env")),
    )


def install_shadowed_nccl(site):
    nccl = site.add_nvidia_package("nccl-cu12", "2.21.5", "libnccl.so.2", "void ncclMemFree(void) {}")
    site.add_extension(
        "solver", make_references("ncclMemFree"), nccl, *make_rpath_flags("$ORIGIN/../nvidia/nccl/lib", new=True)
    )
    elf.build_library(site.directory.parents[3] / "opt/nccl/libnccl.so.2")


def install_extension_for_other_abi(site):
    site.add_torch(linked_libraries=[site.add_runtime(12)], symbols=[test_python.OLD_ABI])
    site.add_extension("flash_attn", make_references(test_python.NEW_ABI), site / "torch/lib/libc10.so")


def install_new_nvrtc(site):
    nvrtc = site.add_nvidia_package("cuda-nvrtc-cu12", "12.9.86", "libnvrtc.so.12", "void nvrtcGetPTX(void) {}")
    site.add_extension(
        "jit", make_references("nvrtcGetPTX"), nvrtc, *make_rpath_flags("$ORIGIN/../nvidia/cuda_nvrtc/lib")
    )


def install_both_cuda_majors(site):
    site.add_torch(linked_libraries=[site.add_runtime(12)]).add_runtime(13)


def replace_program(sysroot, source):
    """Replaces the H200 sysroot's program with one that has `source` and links the same runtime."""
    elf.compile_c(add_h200(sysroot) / "/app/solver", source + elf.MAIN, sysroot / LIB / "libcudart.so.12")


def patch_program_to_aarch64(sysroot):
    path = add_h200(sysroot) / "/app/solver"
    content = bytearray(path.read_bytes().replace(b"/lib64/ld-linux-x86-64.so.2", b"/lib/ld-linux-aarch64.so.1\0"))
    content[18] = 183  # e_machine = EM_AARCH64
    path.write_bytes(content)


def add_runtime_12_9(sysroot):
    """cuvet reads the minor version from these instructions of cudaRuntimeGetVersion."""
    version_getter = '__asm__(".text; test %rdi, %rdi; movl $12090, (%rdi); ret");'
    elf.build_library(sysroot / LIB / "libcudart.so.12", elf.make_dlopen_source("libcuda.so.1") + version_getter)
    return sysroot


def add_unknown_fatbin(sysroot):
    (sysroot / "fatbin").write_bytes(b"\x01\x5a\xe5\x1e" + b"\1" * 60)
    elf.compile_c(sysroot / "solver", elf.make_fatbin_source(sysroot / "fatbin") + elf.MAIN)


def add_32_bit_stack(sysroot):
    add_h200(add_both_runtimes(sysroot)).add_libcuda(DRIVER, "/usr/lib32", flags=["-m32"]).run_ldconfig()


def add_nvswitch(sysroot):
    for name, value in {"vendor": "0x10de", "device": "0x22a3", "class": "0x068000"}.items():
        sysroot.write(f"/sys/bus/pci/devices/0000:80:00.0/{name}", value)


def add_unbound_gpu(sysroot, bound_driver=None):
    return sysroot.add_gpu(GEFORCE, bound_driver=bound_driver).add_libcuda(DRIVER)


CHECK_SCENARIOS = {
    "unreadable-input": check_module(SM90_FATBIN, "--target H100", byte_count=100),
    "no-driver-for-macos": Scenario(
        "cuvet check solver --target 'GTX 1080'", lambda sysroot: build_mach_o(sysroot / "solver")
    ),
    "entry-point-missing": check_image("--target H100", entrypoint="solver"),
    "image-demands-driver": check_image("--target 'H100, driver 535'", NVIDIA_REQUIRE_CUDA="cuda>=12.4"),
    "cpu-only-torch": check_environment(lambda site: site.add_torch(cuda=None)),
    "loader-missing": check_program(patch_program_to_aarch64),
    "packages-overwrite": check_environment(
        lambda site: site.add_torch(
            linked_libraries=[site.add_runtime(12), test_python.install_nccl_wheels(site, "cu12", "cu11")],
            undefined_symbols=["ncclMemFree"],
        )
    ),
    "package-library-hidden": check_environment(install_shadowed_nccl, "--env LD_LIBRARY_PATH=/opt/nccl"),
    "torch-extension-mismatch": check_environment(install_extension_for_other_abi),
    "library-not-on-path": check_environment(
        lambda site: site.add_extension("solver", "", site.add_nvidia_package("cublas-cu12", "12.4", "libcublas.so.12"))
    ),
    "library-missing": check_program(lambda sysroot: add_h200(remove_file(sysroot, f"{LIB}/libcudart.so.12"))),
    "library-broken": check_program(
        lambda sysroot: add_h200(sysroot).write("/opt/lib/libcudart.so.12"), "--env LD_LIBRARY_PATH=/opt/lib"
    ),
    "symbol-missing": check_program(
        lambda sysroot: elf.compile_c(
            add_h200(sysroot) / "/app/solver",
            make_references("cudaGraphLaunch") + elf.MAIN,
            elf.build_library(sysroot / "/build/libcudart.so.12", "void cudaGraphLaunch(void) {}"),
        )
    ),
    "optional-library-missing": check_program(
        lambda sysroot: replace_program(sysroot, elf.make_dlopen_source("libcudart.so.12", "libnccl.so.2"))
    ),
    "no-gpu": check_program(lambda sysroot: None),
    "gpu-not-in-container": check_program(
        lambda sysroot: remove_file(add_h200(sysroot), "/dev/nvidiactl").write("/.dockerenv")
    ),
    "driver-lacks-gpu": check_module("cuda12.0-ptx50.fatbin", "--target 'GTX 1080, driver 590'"),
    "libcuda-missing": check_program(lambda sysroot: sysroot.add_gpu().load_module(DRIVER).write("/.dockerenv")),
    "libcuda-stub": check_program(
        lambda sysroot: elf.build_library(add_h200(sysroot) / "/usr/local/cuda/lib64/stubs/libcuda.so.1"),
        "--env LD_LIBRARY_PATH=/usr/local/cuda/lib64/stubs",
        runtime="13",
    ),
    "libcuda-mismatch": check_program(
        lambda sysroot: add_h200(sysroot).add_libcuda("575.57.08", "/usr/local/cuda/compat", COMPAT_NOTE_580),
        "--env LD_LIBRARY_PATH=/usr/local/cuda/compat",
    ),
    "runtime-too-new": check_program(lambda sysroot: add_h200(sysroot, "575.57.08"), runtime="13"),
    "gpus-hidden": check_program(options="--env CUDA_VISIBLE_DEVICES=all"),
    "library-drops-gpu": check_library("libcudnn.so.9.11.0", [SM61], "GTX 1080", soname="libcudnn.so.9"),
    "torch-predates-gpu": check_wheel(PTX75, "torch==2.6.0", "RTX 5090"),
    "no-code-for-gpu": check_module(SM80, "--target H100"),
    "jit-forced": check_module(SM90_FATBIN, "--target H100 --env CUDA_FORCE_PTX_JIT=1"),
    "jit-disabled": check_module(PTX75, "--target H100 --env CUDA_DISABLE_PTX_JIT=1"),
    "ptx-compiler-missing": check_program(
        lambda sysroot: remove_file(add_h200(sysroot), f"{LIB}/libnvidia-ptxjitcompiler.so.1"), modules=[PTX75]
    ),
    "ptx-too-new": check_module("cuda13.2-default.fatbin", "--target 'H200, driver 580'"),
    "zstd-needs-newer-driver": check_module("cuda13.0-sass90_size.fatbin", "--target 'H100, driver 535'"),
    "cubin-too-new": check_module("cuda13.2-90.cubin", "--target 'H100, driver 570'"),
    "unreadable-device-code": Scenario("cuvet check /solver --root . --target H100", add_unknown_fatbin),
    "version-unknown": check_program(
        lambda sysroot: sysroot.add_gpu("NVIDIA X9000", 0x7777).install_driver("700.10.01")
    ),
    "library-predates-gpu": check_library("libcublas.so.11", [SM80, "cuda12.0-ptx90.fatbin"], "RTX 5090"),
    "dependency-may-drop-gpu": check_wheel(SM61, "nvidia-cudnn-cu12~=9.0", "GTX 1080"),
    "nvrtc-newer-than-driver": check_environment(install_new_nvrtc, driver_version="535.104.05"),
    "gpu-without-32bit": Scenario("cuvet check /app/version32 --root .", add_32_bit_stack),
    "preload-ignored": check_program(options="--env LD_PRELOAD=libabsent.so"),
    "specialised-kernels": check_library("libsolver.so", [SM80, "cuda12.0-arch90a.fatbin"], "A100"),
    "runs-from-ptx": check_module(PTX75, "--target H100"),
    "minor-version-compatibility": check_program(lambda sysroot: add_h200(add_runtime_12_9(sysroot), "535.104.05")),
    "cuda-majors-mixed": check_environment(install_both_cuda_majors),
}


def diagnose_sysroot(set_up, options=""):
    return Scenario(f"cuvet doctor --root . {options}", set_up)


def write_fleet_snapshots(sysroot):
    (sysroot / "fleet").mkdir()
    sysroot.add_gpu()
    for node, driver_version in enumerate([DRIVER, DRIVER, DRIVER, "595.45.04"], start=1):
        sysroot.install_driver(driver_version).save_snapshot(sysroot / f"fleet/node{node}.json")


DOCTOR_SCENARIOS = {
    "module-flavour": diagnose_sysroot(lambda sysroot: sysroot.add_gpu("GeForce GTX 1080").install_driver(DRIVER)),
    "module-not-built": diagnose_sysroot(
        lambda sysroot: add_unbound_gpu(sysroot).write(f"/var/lib/dkms/nvidia/{DRIVER}/source")
    ),
    "gpu-held": diagnose_sysroot(lambda sysroot: add_unbound_gpu(sysroot, "nouveau")),
    "secure-boot": diagnose_sysroot(
        lambda sysroot: add_unbound_gpu(sysroot).add_module_file(DRIVER).write(SECURE_BOOT, "\6\0\0\0\1")
    ),
    "kernel-module-missing": diagnose_sysroot(lambda sysroot: add_unbound_gpu(sysroot).add_module_file(DRIVER)),
    "device-node": diagnose_sysroot(lambda sysroot: remove_file(add_h200(sysroot), "/dev/nvidia-uvm")),
    "fabric-manager": diagnose_sysroot(lambda sysroot: add_nvswitch(add_h200(sysroot))),
    "gpus-missing": diagnose_sysroot(add_h200, "--expect-gpus 2"),
    "module-out-of-step": diagnose_sysroot(lambda sysroot: add_h200(sysroot).add_module_file("595.45.04")),
    "driver-file": diagnose_sysroot(
        lambda sysroot: remove_file(add_h200(sysroot), f"{LIB}/libnvidia-ptxjitcompiler.so.1")
    ),
    "two-installers": diagnose_sysroot(
        lambda sysroot: add_h200(sysroot).add_package("libnvidia-compute-580").write("/usr/bin/nvidia-uninstall")
    ),
    "driver-variable": diagnose_sysroot(add_h200, "--env CUDA_DISABLE_PTX_JIT=1"),
    "mixed-gpus": diagnose_sysroot(lambda sysroot: add_h200(sysroot).add_gpu(GEFORCE)),
    "toolkits-disagree": diagnose_sysroot(
        lambda sysroot: add_h200(sysroot).add_cuda("13.0").add_cuda("12.4"),
        "--env PATH=/usr/local/cuda-13.0/bin --env CUDA_HOME=/usr/local/cuda-12.4",
    ),
    "toolkit-unfit": diagnose_sysroot(
        lambda sysroot: add_h200(sysroot, "575.57.08").add_cuda("13.0"), "--env PATH=/usr/local/cuda/bin"
    ),
    "known-faulty-pair": diagnose_sysroot(
        lambda sysroot: sysroot.add_gpu("GeForce GTX 480", 0x06C0)
        .add_toolkit("/usr/local/cuda", "3.2")
        .install_driver("260.19.21")
        .load_module("260.19.21", "")
    ),
    "odd-machine": Scenario("cuvet doctor --target fleet", write_fleet_snapshots),
}


def add_toolchain(sysroot, **component_versions):
    return sysroot.add_cuda("12.4", **component_versions).add_gcc(12)


def check_nvcc_command(flags, set_up=add_toolchain, options=""):
    return Scenario(f"cuvet build --root . {options} -- nvcc {flags} solver.cu", set_up)


def check_project(files, set_up=add_toolchain, options=""):
    return Scenario(f"cuvet build /src --root . {options}", lambda sysroot: set_up(sysroot.add_project(files)))


def add_glibc_2_41(sysroot):
    add_toolchain(sysroot).write("/usr/include/features.h", "#define __GLIBC__ 2\n#define __GLIBC_MINOR__ 41\n")
    sysroot.write("/usr/local/cuda-12.4/include/crt/math_functions.h", "extern double sinpi(double x);\n")


BUILD_SCENARIOS = {
    "toolkit-not-found": check_nvcc_command("", lambda sysroot: sysroot.add_gcc(12)),
    "project-names-toolkit": check_project(
        {"app.vcxproj": make_vcxproj('<ItemGroup><CudaCompile Include="a.cu" /></ItemGroup>')},
        lambda sysroot: sysroot.write(f"{VISUAL_STUDIO}/MSBuild/Microsoft/VC/v170/BuildCustomizations/CUDA 12.5.props"),
    ),
    "toolkit-parts-mixed": check_nvcc_command("", lambda sysroot: add_toolchain(sysroot, cicc="12.9")),
    "toolkit-differs-from-torch": check_project(
        {"setup.py": TORCH_SETUP_PY},
        lambda sysroot: add_toolchain(sysroot).add_torch("1.12.1+cu113", "11.3"),
        "--env VIRTUAL_ENV=/venv --env TORCH_CUDA_ARCH_LIST=8.6",
    ),
    "header-shadowed": check_nvcc_command(
        "-I/old/include", lambda sysroot: add_toolchain(sysroot).add_headers("/old/include", "10.1")
    ),
    "arch-dropped": check_project({"Makefile": "SM = 35\nsolver:\n\tnvcc -arch=sm_$(SM) solver.cu\n"}),
    "arch-unknown-to-toolkit": check_nvcc_command("-arch=sm_120"),
    "arch-malformed": check_nvcc_command("-arch=90"),
    "native-without-gpu": check_nvcc_command("-arch=native"),
    "build-32bit": check_nvcc_command("-m32"),
    "host-compiler-rejected": check_nvcc_command("", lambda sysroot: add_toolchain(sysroot).add_gcc(14)),
    "glibc-too-new": check_nvcc_command("", add_glibc_2_41),
    "standard-rejected": check_nvcc_command("-std=c++23"),
    "option-rejected": check_nvcc_command("--compress-mode=size"),
    "link-library-shadowed": check_nvcc_command(
        "-L/old/lib", lambda sysroot: add_toolchain(sysroot).add_runtime("/old/lib", "10.1")
    ),
    "link-library-removed": check_nvcc_command("-lcutil"),
    "stubs-in-rpath": check_nvcc_command("-Xlinker -rpath,/usr/local/cuda/lib64/stubs"),
    "build-will-not-run": check_nvcc_command("-arch=sm_90", options="--target A100"),
    "targets-need-other-toolkit": Scenario("cuvet flags --root . --cuda 13.0 --target 'GTX 1080'"),
    "not-evaluated": check_project({"Makefile": "SM := $(shell ./detect)\nsolver:\n\tnvcc -arch=sm_$(SM) solver.cu\n"}),
}


def add_fake_driver(sysroot):
    """Adds a libcudart as well, so that the host's is not loaded."""
    build_probe_runtime(sysroot / "driver", "12")
    return FakeDriver(sysroot / "driver")


def run_with_fake_driver(script, arguments, set_up=add_fake_driver):
    return Scenario(f"FAKE_CUDA={script} LD_LIBRARY_PATH=$PWD/driver cuvet {arguments}", set_up)


def check_live(script, path="kernels.fatbin"):
    def add_inputs(sysroot):
        add_fake_driver(sysroot)
        (sysroot / "kernels.fatbin").write_bytes((MODULES / SM90_FATBIN).read_bytes())
        (sysroot / "kernels.tar").write_bytes(make_tar({"kernels.fatbin": MODULES / SM90_FATBIN}))

    return run_with_fake_driver(script, f"check --live {path}", add_inputs)._replace(inspects_host=True)


def add_static_program(sysroot):
    require_gcc_flag("-static")
    elf.compile_c(sysroot / "solver", elf.MAIN, "-static")


LIVE_SCENARIOS = {
    "call-failed": run_with_fake_driver(
        "cuCtxSynchronize=801",
        "run -- ./solver",
        lambda sysroot: add_fake_driver(sysroot).build_program(sysroot / "solver", "cuInit(0); cuCtxSynchronize()"),
    ),
    "not-traced": Scenario("cuvet run -- ./solver", add_static_program),
    "driver-hangs": run_with_fake_driver("cuInit=hang", "probe --timeout 2"),
    "driver-crashes": run_with_fake_driver("cuInit=crash", "probe"),
    "wrong-result": run_with_fake_driver("fill=wrong", "probe"),
    "driver-disagrees": check_live("cuModuleLoadData=200"),
    "driver-agrees": check_live(""),
    "driver-not-asked": check_live("", "kernels.tar"),
}


def migrate_file(text, name="solver.cu"):
    return Scenario("cuvet migrate --to 13.0 src", lambda sysroot: sysroot.add_project({name: f"{text}\n"}))


def verify_file(text, nvcc_error):
    """The mock nvcc reports `nvcc_error` on line 1 of its last argument, the source file."""

    def add_mock_nvcc(sysroot):
        sysroot.add_cuda("13.0").add_project({"solver.cu": f"{text}\n"})
        with (sysroot / "/usr/local/cuda-13.0/bin/nvcc").open("a") as script:
            script.write(f"for source; do :; done\necho \"$source\"'{nvcc_error}'\nexit 1\n")

    return Scenario("PATH=$PWD/usr/local/cuda-13.0/bin cuvet migrate --to 13.0 --verify src", add_mock_nvcc)


MIGRATE_SCENARIOS = {
    "removed-header": migrate_file("#include <thrust/optional.h>"),
    "texture-reference": migrate_file('texture<int> t;\nvoid find() { cuModuleGetTexRef(&reference, module, "t"); }'),
    "device-side-call": migrate_file("__global__ void k(int* p) { k<<<1, 1>>>(p); cudaDeviceSynchronize(); *p = 1; }"),
    "removed-name": migrate_file("void multiply() { cusparseDcsrmv(handle); }"),
    "device-property": migrate_file("void reset() { cudaDeviceProp properties; properties.clockRate = 1; }"),
    "symbol-string": migrate_file("void set(const char* name) { cudaMemcpyToSymbol(name, source, 4); }"),
    "double-atomic-add": migrate_file("__device__ void atomicAdd(double* sum, double value) { *sum += value; }"),
    "literal-suffix": migrate_file('#define _PTR_ "l"\n__device__ void f() { asm("" : "="_PTR_(p)); }'),
    "warp-mask": migrate_file("__global__ void k(int* p) { while (p[threadIdx.x]--) __any(1); }"),
    "implicit-warp-synchrony": migrate_file(
        "__device__ void sum(volatile int* s) { s[t] += s[t + 2]; s[t] += s[t + 1]; }"
    ),
    "unchecked-output": migrate_file("void list() { int count; cuDeviceGetCount(&count); print(count); }"),
    "dead-build-setting": migrate_file("solver:\n\tnvcc -m32 solver.cu", "Makefile"),
    "passed-over": migrate_file("#define CUDA_VERSION 4020", "cuda.h"),
    "cuda-error-remains": verify_file(
        "void f() { cudaNoSuchCall(); }", '(1): error: identifier "cudaNoSuchCall" is undefined'
    ),
    "unrelated-error": verify_file("#include <absent.h>", ":1:10: fatal error: absent.h: No such file or directory"),
}

SCENARIOS = {
    **CHECK_SCENARIOS,
    **DOCTOR_SCENARIOS,
    **BUILD_SCENARIOS,
    **LIVE_SCENARIOS,
    **MIGRATE_SCENARIOS,
    "error-code": Scenario("cuvet explain cudaErrorInvalidPitchValue"),
}
