"""Builds Python environments, wheels, conda packages and images out of real ELF files and real device code."""

import base64
import hashlib
import io
import json
import os
import subprocess
import tarfile
import zipfile
from pathlib import Path

import elf
from host_tools import require_tool

SM90_FATBIN = "cuda12.0-sass90.fatbin"
EXTENSION = "void* PyModule_Create2(); void* PyInit_x(void) { return PyModule_Create2(); }\n"


def make_definitions(*names):
    return "".join(f"void {name}(void) {{}}\n" for name in names)


def make_references(*names):
    return "".join(f"void {name}(void); void* use_{name} = {name};\n" for name in names)


def make_rpath_flags(*directories, new=False):
    return [
        f"-Wl,--{'enable' if new else 'disable'}-new-dtags",
        *(f"-Wl,-rpath,{directory}" for directory in directories),
    ]


class SitePackages:
    """A site-packages directory."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.directory.mkdir(parents=True, exist_ok=True)

    def __truediv__(self, path):
        return self.directory / path

    def write(self, path, text=""):
        (self / path).parent.mkdir(parents=True, exist_ok=True)
        (self / path).write_text(text)
        return self / path

    def write_metadata(self, name, version, files, requires=(), installer="pip"):
        info = f"{name.replace('-', '_')}-{version}.dist-info"
        lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {line}" for line in requires)]
        self.write(f"{info}/METADATA", "\n".join(lines) + "\n\nRequires-Dist: not-a-header\n")
        self.write(f"{info}/INSTALLER", f"{installer}\n")
        rows = []
        for file in files:
            digest = base64.urlsafe_b64encode(hashlib.sha256(file.read_bytes()).digest()).decode().rstrip("=")
            rows.append(f"{file.relative_to(self.directory)},sha256={digest},{file.stat().st_size}")
        self.write(f"{info}/RECORD", "\r\n".join([*rows, f"{info}/RECORD,,"]) + "\r\n")
        return self

    def add_nvidia_package(self, name, version, soname, source="", *flags):
        """Installs an NVIDIA wheel that has one library, and returns the library's path."""
        directory = name.rsplit("-", 1)[0].replace("-", "_")
        file = elf.build_library(self / f"nvidia/{directory}/lib/{soname}", source, *flags)
        self.write_metadata(f"nvidia-{name}", version, [file])
        return file

    def add_runtime(self, major):
        return self.add_nvidia_package(f"cuda-runtime-cu{major}", f"{major}.0.1", f"libcudart.so.{major}")

    def add_torch(
        self,
        version="2.6.0",
        cuda="12.4",
        modules=(SM90_FATBIN,),
        linked_libraries=(),
        undefined_symbols=(),
        symbols=(),
        **record,
    ):
        """Installs a mock torch, which finds NVIDIA's wheels through its RPATH as the real one does."""
        paths = make_rpath_flags(
            "$ORIGIN", *(f"$ORIGIN/../../{file.parent.relative_to(self.directory)}" for file in linked_libraries)
        )
        files = [
            self.write("torch/version.py", f"__version__ = '{version}'\ncuda: Optional[str] = {cuda!r}\nhip = None\n"),
            elf.build_library(self / "torch/lib/libc10.so", make_definitions(*symbols)),
        ]
        if cuda:
            source = elf.make_fatbin_source(*modules) + make_references(*undefined_symbols)
            files.append(
                elf.build_library(self / "torch/lib/libtorch_cuda.so", source, files[1], *linked_libraries, *paths)
            )
        files.append(elf.build_library(self / "torch/lib/libtorch_python.so", "", *files[1:], *paths))
        files.append(
            elf.build_library(self / "torch/_C.cpython-311.so", EXTENSION, files[-1], *make_rpath_flags("$ORIGIN/lib"))
        )
        return self.write_metadata("torch", version, files, **record)

    def add_extension(self, name, source="", *flags, init="", requires=()):
        files = [
            self.write(f"{name}/__init__.py", init),
            elf.build_library(self / name / "_C.so", EXTENSION + source, *flags),
        ]
        return self.write_metadata(name, "1.0", files, requires)

    def write_wheel(self, path, method=zipfile.ZIP_DEFLATED):
        with zipfile.ZipFile(path, "w", method) as archive:
            for file in sorted(self.directory.rglob("*")):
                archive.write(file, file.relative_to(self.directory))
        return path


def create_venv(prefix):
    site = SitePackages(Path(prefix) / "lib/python3.11/site-packages")
    (prefix / "pyvenv.cfg").write_text("home = /usr/bin\ninclude-system-site-packages = false\n")
    elf.compile_c(prefix / "bin/python")
    return site


class Symlink(str):
    pass


class HardLink(str):
    pass


def make_tar(members, mode="w"):
    """Returns a tar archive. Each value of `members` is text, bytes, a Path to copy, a Symlink or a HardLink."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, Path):
                archive.add(content, name)
            elif isinstance(content, Symlink | HardLink):
                info.type, info.linkname = tarfile.SYMTYPE if isinstance(content, Symlink) else tarfile.LNKTYPE, content
                archive.addfile(info)
            else:
                data = content.encode() if isinstance(content, str) else content
                info.size = len(data)
                archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def compress_zstd(data):
    return subprocess.run([require_tool("zstd"), "-q"], input=data, capture_output=True, check=True).stdout


def make_image_config(env, entrypoint, architecture="amd64"):
    settings = {
        "Env": [f"{name}={value}" for name, value in (env or {}).items()],
        "Entrypoint": entrypoint,
        "Cmd": None,
    }
    return json.dumps({"architecture": architecture, "os": "linux", "config": settings}).encode()


class OciLayout:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.manifests = []
        os.makedirs(self.directory / "blobs/sha256")
        (self.directory / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')

    def add_blob(self, data):
        digest = hashlib.sha256(data).hexdigest()
        (self.directory / "blobs/sha256" / digest).write_bytes(data)
        return {"digest": f"sha256:{digest}", "size": len(data)}

    def add(self, layers, env=None, entrypoint=None, architecture="amd64", tag="latest"):
        config = self.add_blob(make_image_config(env, entrypoint, architecture))
        manifest = json.dumps(
            {"schemaVersion": 2, "config": config, "layers": [self.add_blob(layer) for layer in layers]}
        )
        self.manifests.append(
            self.add_blob(manifest.encode()) | {"annotations": {"org.opencontainers.image.ref.name": tag}}
        )
        (self.directory / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": self.manifests}))
        return self.directory


def make_docker_archive(layers, env=None, entrypoint=None, mode="w"):
    members = {f"{index}/layer.tar": layer for index, layer in enumerate(layers)}
    manifest = json.dumps([{"Config": "config.json", "RepoTags": ["app:1"], "Layers": list(members)}])
    return make_tar(members | {"config.json": make_image_config(env, entrypoint), "manifest.json": manifest}, mode)
