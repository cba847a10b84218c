"""SquashFS images, alone and in SIF files and AppImages."""

import random
import shutil
import struct
import subprocess
import zipfile

import pytest

import elf
from cuvet import run_check, run_inspect
from host_tools import require_tool
from packages import make_tar

SM61_SOURCE = elf.make_fatbin_source("cuda12.0-sass61.fatbin") + elf.MAIN
SM90_SOURCE = elf.make_fatbin_source("cuda12.0-sass90.fatbin") + elf.MAIN
COMPAT_DIRECTORY = "/usr/local/cuda/compat"
UNCOMPRESSED_TABLES = ("-noI", "-no-xattrs", "-nopad")
SIF_SQUASHFS, SIF_EXT3, SIF_ENCRYPTED = 1, 2, 5
SIF_PRIMARY, SIF_DATA, SIF_OVERLAY = 2, 3, 4


def create_squashfs(directory, path, *options):
    command = [require_tool("mksquashfs"), directory, path, "-noappend", "-processors", "1", *options]
    subprocess.run(command, check=True, capture_output=True)
    return path


def make_sif(*partitions):
    """Each partition is (content, file system type, partition type). The layout is that of github.com/apptainer/sif."""
    table_offset, data_offset, descriptor_count = 4096, 32768, 48
    descriptors = data = b""
    for index, (content, file_system, partition_type) in enumerate(partitions):
        location = (data_offset + len(data), len(content), len(content))
        descriptors += struct.pack("<i?III3q32x128x", 0x4004, True, index + 1, 0xF0000001, 0, *location)
        descriptors += struct.pack("<ii3s373x", file_system, partition_type, b"02")
        data += content
    header = struct.pack("<32s10s3s3s32x", b"#!/usr/bin/env run-singularity\n", b"SIF_MAGIC", b"01", b"02")
    free_count = descriptor_count - len(partitions)
    header += struct.pack("<6q", free_count, descriptor_count, table_offset, 28080, data_offset, len(data))
    return (header.ljust(table_offset, b"\0") + descriptors).ljust(data_offset, b"\0") + data


def make_appimage(tmp_path, payload, image_type=2):
    runtime = elf.compile_c(tmp_path / "runtime").read_bytes()
    return runtime[:8] + b"AI" + bytes([image_type]) + runtime[11:] + payload


def assert_unknown(path, expected_text):
    report = run_check(path, targets="H100")
    assert (report.status, report.result["verdict"]) == (2, "unknown")
    assert expected_text in repr(report)


@pytest.fixture
def program_directory(tmp_path):
    """Has one program that runs on an H100, and one that fails."""
    directory = tmp_path / "programs"
    elf.compile_c(directory / "bin/current", SM90_SOURCE + "char padding[300000] = {1};")
    elf.compile_c(directory / "bin/outdated", SM61_SOURCE)
    (directory / "bin/symlink").symlink_to("current")
    (directory / "bin/same-inode").hardlink_to(directory / "bin/current")
    (directory / "empty").mkdir()
    return directory


@pytest.fixture
def root_sysroot(empty_sysroot):
    shutil.rmtree(empty_sysroot / "/proc")
    empty_sysroot.add_program()
    return empty_sysroot


@pytest.fixture
def write_sif(root_sysroot, tmp_path):
    """Returns a function that writes a SIF file from the current root and an %environment section."""

    def write_image(environment=""):
        root_sysroot.write("/.singularity.d/env/90-environment.sh", f"#!/bin/sh\n{environment}\n")
        payload = create_squashfs(root_sysroot.root, tmp_path / "payload", "-comp", "lz4").read_bytes()
        (tmp_path / "image").write_bytes(make_sif((b"", SIF_EXT3, SIF_DATA), (payload, SIF_SQUASHFS, SIF_PRIMARY)))
        return tmp_path / "image"

    return write_image


@pytest.mark.parametrize(
    "options",
    [
        "-comp gzip",
        "-comp xz -b 1M",
        "-comp zstd -b 4K",
        "-comp lz4 -always-use-fragments",
        "-no-fragments -no-sparse",
        "-noI -noD -noF",
    ],
)
def test_squashfs_has_verdicts_of_its_directory(program_directory, tmp_path, options):
    image = create_squashfs(program_directory, tmp_path / "image", *options.split())
    report = run_check(image, targets="H100", env={"TMPDIR": str(tmp_path / "absent")})
    assert report.parts == run_check(program_directory, targets="H100").parts
    assert report.parts == {"current": "runs", "outdated": "fails"}
    assert report.findings[0]["within"] == str(image)
    assert f"{image}/bin/current" in [result["path"] for result in run_inspect(image).results]


def test_squashfs_with_lzo_is_unknown(program_directory, tmp_path):
    image = create_squashfs(program_directory, tmp_path / "image")
    content = image.read_bytes()
    image.write_bytes(content[:20] + struct.pack("<H", 3) + content[22:])
    assert_unknown(image, "lzo compression")


def test_nested_squashfs_is_evaluated(program_directory, tmp_path):
    (tmp_path / "outer").mkdir()
    image = create_squashfs(program_directory, tmp_path / "outer/data", "-noD", "-no-sparse")
    with zipfile.ZipFile(tmp_path / "outer.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(image, "data")
    (tmp_path / "outer.tgz").write_bytes(make_tar({"app": make_appimage(tmp_path, image.read_bytes())}, "w:gz"))
    create_squashfs(tmp_path / "outer", tmp_path / "outer.sqsh")
    for name in ["outer", "outer.zip", "outer.tgz", "outer.sqsh"]:
        assert run_check(tmp_path / name, targets="H100").rules == ["no-code-for-gpu"], name


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_wheel_in_squashfs_is_evaluated(tmp_path, compression):
    library = elf.build_library(tmp_path / "libsolver.so", SM61_SOURCE)
    (tmp_path / "dist").mkdir()
    with zipfile.ZipFile(tmp_path / "dist/solver.whl", "w", compression) as archive:
        archive.writestr("padding", random.Random(0).randbytes(300000))
        archive.write(library, "solver/libsolver.so")
    image = create_squashfs(tmp_path / "dist", tmp_path / "image")
    assert run_check(image, targets="H100").rules == ["no-code-for-gpu"]


def test_corrupt_block_that_is_read_is_unknown(tmp_path):
    """cuvet scans the constants of a program that calls dlopen. Zeros instead of these constants would parse."""
    source = SM90_SOURCE + elf.make_dlopen_source("libcuda.so.1")
    source += "const char padding[1 << 20] = {[0 ... (1 << 20) - 1] = 65};"
    elf.compile_c(tmp_path / "programs/solver", source)
    image = create_squashfs(tmp_path / "programs", tmp_path / "image", "-comp", "gzip")
    assert run_check(image, targets="H100").status == 0
    content = bytearray(image.read_bytes())
    block_header = b"\x78\xda\xed\xc1"
    content[content.index(block_header) + 20] ^= 0xFF
    image.write_bytes(content)
    assert_unknown(image, "/solver cannot be read")


def test_file_larger_than_resident_limit_is_evaluated(tmp_path):
    source = SM90_SOURCE + elf.make_dlopen_source("libcuda.so.1") + "const char padding[110 << 20] = {1};"
    elf.compile_c(tmp_path / "programs/solver", source)
    image = create_squashfs(tmp_path / "programs", tmp_path / "image", "-comp", "lz4")
    assert run_check(image, targets="H100").parts == {"solver": "runs"}


def test_truncated_squashfs_is_unknown(program_directory, tmp_path):
    image = create_squashfs(program_directory, tmp_path / "image", "-nopad")
    image.write_bytes(image.read_bytes()[:-1])
    assert_unknown(image, "truncated")


def test_directory_cycle_is_unknown(tmp_path):
    (tmp_path / "tree/cycle").mkdir(parents=True)
    image = create_squashfs(tmp_path / "tree", tmp_path / "image", *UNCOMPRESSED_TABLES)
    content = bytearray(image.read_bytes())
    (root_inode_offset,) = struct.unpack_from("<H", content, 32)
    struct.pack_into("<H", content, content.index(b"cycle") - 8, root_inode_offset)
    image.write_bytes(content)
    assert_unknown(image, "directory cycle")


def test_corrupt_tables_do_not_crash(program_directory, tmp_path):
    content = create_squashfs(program_directory, tmp_path / "image", *UNCOMPRESSED_TABLES).read_bytes()
    (inode_table_offset,) = struct.unpack_from("<Q", content, 64)
    (tmp_path / "corrupt").mkdir()
    for offset in [*range(4, 96), *range(inode_table_offset, len(content))]:
        value = 0xFF if content[offset] == 0 else 0
        (tmp_path / f"corrupt/{offset}").write_bytes(content[:offset] + bytes([value]) + content[offset + 1 :])
    assert run_check(tmp_path / "corrupt", targets="H100").status in (1, 2)


def test_enroot_root_uses_etc_environment_and_rc(root_sysroot, tmp_path):
    def check_root():
        return run_check(create_squashfs(root_sysroot.root, tmp_path / "image", "-comp", "lz4"), targets="H100")

    (root_sysroot / "/usr/lib/libcudart.so.12").rename(root_sysroot / "/app/libcudart.so.12")
    assert check_root().rules == ["library-missing"]
    root_sysroot.write("/etc/environment", 'LD_LIBRARY_PATH="/app"\n')
    script = "cd \"/app\" || exit 1\nif [ $# -gt 0 ]; then\n  exec \"$@\"\nelse\n  exec '' '{}'\nfi\n"
    root_sysroot.write("/etc/rc", script.format("./solver"))
    assert check_root().status == 0
    root_sysroot.write("/etc/rc", script.format("./absent"))
    assert check_root().rules == ["entry-point-missing"]


@pytest.mark.parametrize(
    ("environment", "expected_status"),
    [
        ("", 1),
        ('export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:-"/opt/lib:/app"}"', 0),
        ("PREFIX=/app; LD_LIBRARY_PATH=$PREFIX${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} # comment", 0),
        ("if [ -f /app/setup.sh ]; then\n  . /app/setup.sh\nfi", 0),
        ("export LD_LIBRARY_PATH=/app\nunset LD_LIBRARY_PATH", 1),
        ("prepare() {\n  true\n}\nexport LD_LIBRARY_PATH='/app'", 0),
        ("export LD_LIBRARY_PATH=/app\nexport LD_LIBRARY_PATH=$(cat /paths):$LD_LIBRARY_PATH", 2),
        ("export LD_LIBRARY_PATH=/app\n[ -d /opt ] && LD_LIBRARY_PATH=/opt", 2),
    ],
)
def test_sif_environment_sets_library_path(write_sif, root_sysroot, environment, expected_status):
    (root_sysroot / "/usr/lib/libcudart.so.12").rename(root_sysroot / "/app/libcudart.so.12")
    root_sysroot.write("/app/setup.sh", "export LD_LIBRARY_PATH=/app\n")
    assert run_check(write_sif(environment), targets="H100").status == expected_status


def test_sif_ignores_container_toolkit_variables(write_sif):
    image = write_sif("export NVIDIA_REQUIRE_CUDA='cuda>=13.0' NVIDIA_DRIVER_CAPABILITIES=utility")
    assert run_check(image, targets="H100, driver 550").status == 0


def test_sif_uses_compat_libcuda_only_from_library_path(write_sif, root_sysroot):
    root_sysroot.add_libcuda("575.57.08", COMPAT_DIRECTORY)
    root_sysroot.write("/etc/ld.so.conf", f"{COMPAT_DIRECTORY}\n")
    assert run_check(write_sif(), targets="H100, driver 580").status == 0
    image = write_sif(f"export LD_LIBRARY_PATH={COMPAT_DIRECTORY}")
    assert run_check(image, targets="H100, driver 580").outcome == ("fails", 803)


def test_sif_does_not_enable_forward_compatibility(write_sif, root_sysroot):
    root_sysroot.add_libcuda("595.45.04", COMPAT_DIRECTORY)
    root_sysroot.add_program(modules=["cuda13.0-sass80_ptx80.fatbin"], runtime="13")
    assert run_check(write_sif(), targets="H100, driver 535").outcome == ("fails", 35)


@pytest.mark.parametrize(
    ("partitions", "expected_text"),
    [
        ([(SIF_EXT3, SIF_PRIMARY)], "ext3"),
        ([(SIF_ENCRYPTED, SIF_PRIMARY)], "encrypted"),
        ([(SIF_SQUASHFS, SIF_PRIMARY), (SIF_EXT3, SIF_OVERLAY)], "overlay"),
        ([(SIF_SQUASHFS, SIF_DATA)], "no primary system partition"),
    ],
)
def test_sif_with_unsupported_partition_is_unknown(tmp_path, partitions, expected_text):
    (tmp_path / "image").write_bytes(make_sif(*[(bytes(4096), *types) for types in partitions]))
    assert_unknown(tmp_path / "image", expected_text)


def test_appimage_is_evaluated_by_type(program_directory, tmp_path):
    payload = create_squashfs(program_directory, tmp_path / "payload").read_bytes()
    (tmp_path / "app").write_bytes(make_appimage(tmp_path, payload))
    assert run_check(tmp_path / "app", targets="H100").parts == {"current": "runs", "outdated": "fails"}
    (tmp_path / "app").write_bytes(make_appimage(tmp_path, payload, image_type=1))
    assert_unknown(tmp_path / "app", "AppImage of type 1")


def test_image_skips_squashfs_and_mounts_appimage(program_directory, root_sysroot, tmp_path):
    payload = create_squashfs(program_directory, root_sysroot / "/app/data").read_bytes()
    report = run_check(root_sysroot.root, targets="H100")
    assert report.status == 0 and "/app/data" in [skipped["path"] for skipped in report.document["skipped"]]
    (root_sysroot / "/app/tool").write_bytes(make_appimage(tmp_path, payload))
    assert run_check(root_sysroot.root, targets="H100").rules == ["no-code-for-gpu"]
