"""A directory tree for --root, with the host's glibc and an ld.so.cache from the real ldconfig."""

import re
import shutil
import subprocess
from pathlib import Path

import cuvet
import elf

LIB = "/usr/lib"
KERNEL = "6.8.0-45-generic"
COMPAT_NOTE_580 = (
    '{"format":1,"CUDA version":"13.0","driver":[535,550,565,570,575,580],"device":[1,2,7,8,9,10,11,12,13,14]}'
)
COMPAT_NOTE_595 = (
    '{"format":1,"CUDA version":"13.2","driver":[535,570,580,590,595],"device":[1,2,7,8,9,10,11,12,13,14]}'
)
GPUS = {"NVIDIA H200": 0x2335, "NVIDIA GeForce RTX 4090": 0x2684, "GeForce GTX 1080": 0x1B80, "Quadro RTX 6000": 0x1E30}
DRIVER_API = "cuInit cuDevicePrimaryCtxRetain cuCtxSetCurrent cuModuleLoadData cuModuleGetFunction"

# Matches fixes that public threads recommend, and that are harmful or ineffective.
HARMFUL_FIX_PATTERN = (
    r"latest driver|update the driver|(disable|turn off) secure boot|disable-validation|allow-unsupported-compiler"
    r"|force-modversion|\bln -s|clear the cache|LD_LIBRARY_PATH=\S*(compat|stubs)|add \S*(compat|stubs)"
)


class Sysroot:
    def __init__(self, root):
        self.root = Path(root)
        self.gpu_count = 0
        self.write("/etc/os-release", 'ID=ubuntu\nID_LIKE="debian"\n')
        self.write("/proc/sys/kernel/osrelease", f"{KERNEL}\n")
        self.write("/etc/ld.so.conf", f"{LIB}\n")
        self.add_system_libraries()

    def __truediv__(self, path):
        return self.root / str(path).lstrip("/")

    def write(self, path, text=""):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_text(text)

    def add_system_libraries(self, *flags, names=("stdc++", "m", ":libdl.so.2", ":librt.so.1", ":libpthread.so.0")):
        sample_program = elf.compile_c(self / "/tmp/sample", elf.MAIN, *flags, *(f"-l{name}" for name in names))
        for path in re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", sample_program], text=True, env={})):
            (self / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, self / path)
        sample_program.unlink()

    def add_gpu(self, name="NVIDIA H200", pci_id=None, bound_driver="nvidia"):
        self.gpu_count += 1
        address = f"0000:0{self.gpu_count}:00.0"
        device = f"/sys/bus/pci/devices/{address}"
        for file, value in {"vendor": 0x10DE, "device": pci_id or GPUS[name], "class": 0x030200}.items():
            self.write(f"{device}/{file}", f"{value:#06x}\n")
        if bound_driver:
            (self / device / "driver").symlink_to(f"../../../bus/pci/drivers/{bound_driver}")
        if bound_driver == "nvidia":
            uuid = f"GPU-{self.gpu_count}1b2c3d4-0eb4-27f3-82ce-0a30a2dbcc63"
            information = f"Model: \t\t {name}\nGPU UUID: \t {uuid}\nDevice Minor: \t {self.gpu_count - 1}\n"
            self.write(f"/dev/nvidia{self.gpu_count - 1}")
            self.write(f"/proc/driver/nvidia/gpus/{address}/information", information)
        return self

    def load_module(self, version, flavor="Open "):
        banner = f"NVRM version: NVIDIA UNIX {flavor}Kernel Module for x86_64  {version}  Release Build\n"
        self.write("/proc/driver/nvidia/version", banner)
        self.write("/dev/nvidiactl")
        self.write("/dev/nvidia-uvm")
        return self

    def add_libcuda(self, version, directory=LIB, note=None, flags=(), compiler=True):
        """Adds a mock libcuda with the soname, ELF note and imports of the real one."""
        source = (
            elf.make_dlopen_source()
            + "void* opener = dlopen;"
            + "".join(f"void {name}(){{}}" for name in DRIVER_API.split())
        )
        if note:
            escaped = note.replace('"', '\\"')
            source += f'__attribute__((section(".note.cuda.fwd_compatibility"))) const char note[] = "{escaped}";'
        for stem in ["libcuda"] + ["libnvidia-ptxjitcompiler"] * compiler:
            file = elf.build_library(
                self / directory / f"{stem}.so.{version}", source, "-Wa,-W", *flags, soname=f"{stem}.so.1"
            )
            link = file.with_name(f"{stem}.so.1")
            link.unlink(missing_ok=True)
            link.symlink_to(file.name)
        return self

    def install_driver(self, version, note=None):
        return self.load_module(version).add_libcuda(version, note=note).run_ldconfig()

    def add_module_file(self, version, license_name="Dual MIT/GPL", kernel=KERNEL, name="nvidia.ko"):
        source = (
            f'__attribute__((section(".modinfo"))) const char info[] = "version={version}\\0license={license_name}";'
        )
        elf.compile_c(self / f"/lib/modules/{kernel}/updates/dkms/{name}", source, "-c")
        return self

    def add_toolkit(self, directory, version):
        major, minor = map(int, version.split("."))
        self.write(f"{directory}/include/cuda.h", f"#define CUDA_VERSION {major * 1000 + minor * 10}\n")
        self.write(f"{directory}/bin/nvcc")
        return self

    def add_package(self, name, version="1"):
        (self / "/var/lib/dpkg").mkdir(parents=True, exist_ok=True)
        with open(self / "/var/lib/dpkg/status", "a") as status:
            status.write(f"Package: {name}\nStatus: install ok installed\nVersion: {version}\n\n")
        return self

    def run_doctor(self, *arguments, **variables):
        report = cuvet.run_doctor("--root", self.root, *arguments, variables=variables)
        fixes = [fix for finding in report.findings for fix in finding["fixes"]]
        assert not [fix for fix in fixes if re.search(HARMFUL_FIX_PATTERN, f"{fix['summary']} {fix['command']}", re.I)]
        return report

    def save_snapshot(self, path, *arguments, **variables):
        assignments = [f"--env={name}={value}" for name, value in variables.items()]
        process = cuvet.run_command("snapshot", "--root", self.root, "-o", path, *assignments, *arguments)
        assert (process.returncode, process.stderr) == (0, "")
        return path

    def run_ldconfig(self, *flags):
        subprocess.run(["/sbin/ldconfig", "-X", "-r", self.root, *flags], check=True, capture_output=True)
        return self

    def add_program(self, path="/app/solver", modules=("cuda12.0-sass90.fatbin",), runtime="12"):
        cudart = elf.build_mock_runtime(self / LIB, runtime)
        elf.compile_c(self / path, elf.make_fatbin_source(*modules) + elf.MAIN, cudart)
        return path

    def run_check(self, *arguments, **variables):
        return cuvet.run_check("--root", self.root, *arguments, variables=variables)
