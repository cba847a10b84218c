"""A sysroot with mock toolkits and compilers, and a project under /src."""

import re
import textwrap

import cuvet
from sysroot import HARMFUL_FIX_PATTERN, Sysroot

VISUAL_STUDIO = "/mnt/c/Program Files/Microsoft Visual Studio/2022/Community"
WINDOWS_CUDA = "/mnt/c/Program Files/NVIDIA GPU Computing Toolkit/CUDA"


def encode_cuda_version(version):
    major, minor = map(int, version.split(".")[:2])
    return major * 1000 + minor * 10


class BuildSysroot(Sysroot):
    def add_system_libraries(self):
        """Adds none, since `cuvet build` loads no programs."""

    def add_headers(self, directory, version):
        self.write(f"{directory}/cuda.h", f"#define CUDA_VERSION {encode_cuda_version(version)}\n")
        self.write(f"{directory}/cuda_runtime_api.h", f"#define CUDART_VERSION  {encode_cuda_version(version)}\n")
        return self

    def add_runtime(self, directory, version):
        self.write(f"{directory}/libcudart.so.{version}.1", "ELF")
        self.write(f"{directory}/libcudart_static.a", "!<arch>")
        return self.add_symlink(f"{directory}/libcudart.so", f"libcudart.so.{version}.1")

    def add_cuda(self, version, directory=None, **component_versions):
        """Each component prints its version in the real format. The first toolkit becomes /usr/local/cuda."""
        directory = directory or f"/usr/local/cuda-{version}"
        for component, path in {"nvcc": "bin/nvcc", "ptxas": "bin/ptxas", "cicc": "nvvm/bin/cicc"}.items():
            component_version = component_versions.get(component, version)
            self.write(
                f"{directory}/{path}",
                f"#!/bin/sh\necho 'Cuda compilation tools, release {component_version}, V{component_version}.1'\n",
            )
            (self / directory / path).chmod(0o755)
        self.add_headers(f"{directory}/include", component_versions.get("headers", version))
        self.add_runtime(f"{directory}/lib64", component_versions.get("headers", version))
        return self if (self / "/usr/local/cuda").is_symlink() else self.add_symlink("/usr/local/cuda", directory)

    def add_gcc(self, major, default=True):
        for name in ["gcc", "g++"]:
            self.write(f"/usr/bin/{name}-{major}")
            if default:
                self.add_symlink(f"/usr/bin/{name}", f"{name}-{major}")
        return self

    def add_torch(self, version, cuda):
        site = "/venv/lib/python3.11/site-packages"
        self.write("/venv/pyvenv.cfg", "home = /usr/bin\n")
        self.write("/venv/bin/python3")
        self.write(f"{site}/torch/version.py", f"__version__ = '{version}'\ncuda = {cuda!r}\n")
        self.write(f"{site}/torch-{version}.dist-info/METADATA", f"Name: torch\nVersion: {version}\n")
        return f"{site}/torch"

    def add_symlink(self, path, target):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).unlink(missing_ok=True)
        (self / path).symlink_to(target)
        return self

    def add_project(self, files):
        for name, text in files.items():
            self.write(f"/src/{name}", textwrap.dedent(text).removeprefix("\n"))
        return self

    def run_build(self, *arguments, targets=(), **variables):
        report = cuvet.run_json_command(
            "build", "--root", self.root, *(arguments or ["/src"]), targets=targets, variables=variables
        )
        fixes = [fix for finding in report.findings for fix in finding["fixes"]]
        assert not [fix for fix in fixes if re.search(HARMFUL_FIX_PATTERN, f"{fix['summary']} {fix['command']}", re.I)]
        return report

    def check_nvcc_flags(self, flags, *options, **variables):
        return self.run_build(*options, "--", "nvcc", *flags.split(), "k.cu", **variables)

    def run_flags(self, *arguments):
        return cuvet.run_command("flags", "--root", self.root, *arguments)


class LoadableSysroot(BuildSysroot):
    """A BuildSysroot that also has the system libraries, so that its programs load."""

    add_system_libraries = Sysroot.add_system_libraries


def get_locations(report):
    """Returns the rule, path and line number of each error and warning."""
    return [
        (finding["rule"], (finding["location"]["path"] or "").removeprefix("/src/"), finding["location"]["line"])
        for finding in report.findings
        if finding["severity"] != "note"
    ]


def get_architectures(report):
    return sorted({name for result in report.results for name in result["architectures"]})


def make_vcxproj(body, cuda="12.4", toolset="v142", platforms=("x64",)):
    """`body` begins on line 10."""
    configurations = "".join(
        f'<ProjectConfiguration Include="{name}|{platform}" />'
        for name in ["Debug", "Release"]
        for platform in platforms
    )
    return f"""<?xml version="1.0" encoding="utf-8"?>
<Project DefaultTargets="Build" xmlns="http://schemas.microsoft.com/developer/msbuild/2003">
  <ItemGroup Label="ProjectConfigurations">{configurations}</ItemGroup>
  <Import Project="$(VCTargetsPath)\\Microsoft.Cpp.Default.props" />
  <PropertyGroup><PlatformToolset>{toolset}</PlatformToolset></PropertyGroup>
  <Import Project="$(VCTargetsPath)\\Microsoft.Cpp.props" />
  <ImportGroup Label="ExtensionSettings">
    <Import Project="$(VCTargetsPath)\\BuildCustomizations\\CUDA {cuda}.props" />
  </ImportGroup>
{textwrap.dedent(body).strip()}
  <Import Project="$(VCTargetsPath)\\BuildCustomizations\\CUDA {cuda}.targets" />
</Project>
"""
