"""A property: an input that contains a required file that fails never exits 0, whichever single fault is injected."""

import gzip
import json
import os
import random
import resource
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path

import pytest

import cuvet
import elf
from host_tools import require_tool
from packages import OciLayout, SitePackages, compress_zstd, create_venv, make_docker_archive, make_tar
from sysroot import Sysroot

PASSING_FATBIN = "cuda12.0-sass90.fatbin"
FAILING_FATBIN = "cuda12.0-sass61.fatbin"
TRIAL_COUNT = 6


def create_programs(directory):
    good = elf.compile_c(directory / "bin/good", elf.make_fatbin_source(PASSING_FATBIN) + elf.MAIN)
    return good, elf.compile_c(directory / "bin/solver", elf.make_fatbin_source(FAILING_FATBIN) + elf.MAIN)


def create_directory(directory):
    return create_programs(directory)[1]


def create_root(directory):
    Sysroot(directory)
    shutil.rmtree(directory / "proc")
    return create_programs(directory / "opt")[1]


def add_extensions(site):
    good, solver = (
        elf.build_library(site / f"a/{name}.so", elf.make_fatbin_source(fatbin))
        for name, fatbin in [("_good", PASSING_FATBIN), ("_solver", FAILING_FATBIN)]
    )
    site.write_metadata("a", "1.0", [good])
    with (site / "a-1.0.dist-info/RECORD").open("a") as record:
        record.write("a/_solver.so,,\n")
    return solver


def create_environment(directory):
    return add_extensions(create_venv(directory))


def create_wheel_content(directory):
    return add_extensions(SitePackages(directory))


def create_conda_content(directory):
    (directory / "info").mkdir(parents=True)
    (directory / "info/index.json").write_text(json.dumps({"name": "a", "version": "1.0", "depends": []}))
    return create_programs(directory)[1]


def write_bytes(path, content):
    path.write_bytes(content)
    return path


def pack_nothing(directory, _output):
    return directory


def pack_zip(directory, output):
    return SitePackages(directory).write_wheel(output.with_suffix(".zip"))


def pack_wheel(directory, output):
    return SitePackages(directory).write_wheel(output.with_suffix(".whl"))


def pack_tar(directory, output):
    return write_bytes(output.with_suffix(".tar"), make_tar({".": directory}))


def pack_compressed_tar(directory, output):
    return write_bytes(output.with_suffix(".tgz"), gzip.compress(make_tar({".": directory}), 1))


def pack_conda(directory, output):
    with zipfile.ZipFile(output.with_suffix(".conda"), "w") as archive:
        for prefix, name in [("info", "info"), ("pkg", "bin")]:
            archive.writestr(f"{prefix}-a-1.0-0.tar.zst", compress_zstd(make_tar({name: directory / name})))
    return output.with_suffix(".conda")


def pack_oci_layout(directory, output):
    return OciLayout(output).add([gzip.compress(make_tar({".": directory}), 1)])


def pack_docker_archive(directory, output):
    return write_bytes(output.with_suffix(".tar"), make_docker_archive([make_tar({".": directory})]))


def pack_deb(directory, output):
    (directory / "DEBIAN").mkdir(mode=0o755, exist_ok=True)
    (directory / "DEBIAN/control").write_text("Package: aa\nVersion: 1\nArchitecture: amd64\nDescription: a\n")
    command = [require_tool("dpkg-deb"), "-Zgzip", "-b", directory, output.with_suffix(".deb")]
    subprocess.run(command, check=True, capture_output=True)
    return output.with_suffix(".deb")


def pack_squashfs(directory, output):
    command = [require_tool("mksquashfs"), directory, output.with_suffix(".sqsh"), "-noappend", "-processors", "1"]
    subprocess.run(command, check=True, capture_output=True)
    return output.with_suffix(".sqsh")


def pack_appimage(directory, output):
    launcher = elf.compile_c(output).read_bytes()
    return write_bytes(output, launcher[:8] + b"AI\2" + launcher[11:] + pack_squashfs(directory, output).read_bytes())


def pack_wheel_in_directory(directory, output):
    elf.compile_c(output / "good", elf.make_fatbin_source(PASSING_FATBIN) + elf.MAIN)
    pack_wheel(directory, output / "a")
    return output


# For each kind: a function that creates its files and returns the one that fails, and a function that packs them.
INPUT_KINDS = {
    "directory": (create_directory, pack_nothing),
    "root": (create_root, pack_nothing),
    "environment": (create_environment, pack_nothing),
    "zip": (create_directory, pack_zip),
    "zipped-root": (create_root, pack_zip),
    "zipped-environment": (create_environment, pack_zip),
    "wheel": (create_wheel_content, pack_wheel),
    "wheel-in-directory": (create_wheel_content, pack_wheel_in_directory),
    "conda": (create_conda_content, pack_conda),
    "tar": (create_directory, pack_tar),
    "compressed-tar": (create_directory, pack_compressed_tar),
    "oci": (create_root, pack_oci_layout),
    "docker": (create_root, pack_docker_archive),
    "deb": (create_directory, pack_deb),
    "squashfs": (create_root, pack_squashfs),
    "appimage": (create_directory, pack_appimage),
}


class Trial:
    """A copy of the files of one kind, to which one fault is applied."""

    def __init__(self, template, failing_path, pack, directory, seed):
        self.files = Path(shutil.copytree(template, directory / "files", symlinks=True))
        self.failing_file = self.files / failing_path
        self.pack = lambda: pack(self.files, directory / "packed")
        self.random = random.Random(seed)
        self.options = {}

    def get_container(self, path):
        """Returns the file that contains the failing file, or that file itself."""
        if path == self.files:
            return self.failing_file
        if path.is_file():
            return path
        return max((file for file in path.rglob("*") if file.is_file() and file.name != "good"), key=os.path.getsize)

    def truncate(self, path):
        size = path.stat().st_size
        lengths = [self.random.randrange(size), self.random.randrange(size) // 512 * 512, self.random.randrange(1, 80)]
        os.truncate(path, max(1, self.random.choice(lengths)))


def truncate_file(trial):
    trial.truncate(trial.failing_file)
    return trial.pack()


def truncate_container(trial):
    path = trial.pack()
    trial.truncate(trial.get_container(path))
    return path


def inject_io_error(trial):
    """Reading /proc/self/mem at offset 0 fails with EIO."""
    path = trial.pack()
    container = trial.get_container(path)
    container.unlink()
    container.symlink_to("/proc/self/mem")
    return path


def fill_temporary_directory(trial):
    limit = trial.random.randrange(64 << 10)
    trial.options["preexec_fn"] = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    return trial.pack()


def inject_unsupported_codec(trial):
    path = trial.pack()
    container = trial.get_container(path)
    content = bytearray(container.read_bytes())
    if zipfile.is_zipfile(container):
        with zipfile.ZipFile(container) as archive:
            member = next(info for info in archive.infolist() if "solver" in info.filename or "pkg-" in info.filename)
        ppmd_method = struct.pack("<H", 98)
        central_offset = content.rindex(member.filename.encode()) - 46
        content[member.header_offset + 8 : member.header_offset + 10] = ppmd_method
        content[central_offset + 10 : central_offset + 12] = ppmd_method
    elif (offset := content.find(b"hsqs")) >= 0:
        content[offset + 20 : offset + 22] = struct.pack("<H", 99)
    else:
        content = trial.random.choice([b"7z\xbc\xaf\x27\x1c", b"Rar!\x1a\x07\x00"]) + content
    container.write_bytes(content)
    return path


FAULTS = [truncate_file, truncate_container, inject_io_error, fill_temporary_directory, inject_unsupported_codec]


def get_exit_status(path, **options):
    return cuvet.run_command("check", path, "--target=H100", **options).returncode


@pytest.mark.parametrize("kind", INPUT_KINDS)
def test_failing_input_with_one_fault_never_passes(tmp_path, kind):
    create_files, pack = INPUT_KINDS[kind]
    template = tmp_path / "template"
    failing_path = create_files(template).relative_to(template)

    def start_trial(name):
        return Trial(template, failing_path, pack, tmp_path / name, seed=f"{kind} {name}")

    passing = start_trial("passing")
    shutil.copy(next(passing.failing_file.parent.glob("*good*")), passing.failing_file)
    assert get_exit_status(passing.pack()) == 0
    assert get_exit_status(start_trial("failing").pack()) == 1

    # A symlink in an unpacked root resolves inside it, so it cannot cause an I/O error.
    for inject_fault in [fault for fault in FAULTS if (kind, fault) != ("root", inject_io_error)]:
        for index in range(1 if inject_fault is inject_io_error else TRIAL_COUNT):
            name = f"{inject_fault.__name__}-{index}"
            trial = start_trial(name)
            assert get_exit_status(inject_fault(trial), **trial.options) in (1, 2), name
            shutil.rmtree(tmp_path / name)
