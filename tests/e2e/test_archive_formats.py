"""Container formats and codecs. A container that is not read completely never passes."""

import bz2
import gzip
import io
import lzma
import os
import random
import shlex
import struct
import subprocess
import zipfile
import zlib

import pytest

import elf
from cuvet import run_check, run_inspect
from host_tools import require_tool
from packages import SM90_FATBIN, compress_zstd, create_venv, make_docker_archive, make_rpath_flags, make_tar

SM90_SOURCE = elf.make_fatbin_source(SM90_FATBIN)
COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE),
    "zst": compress_zstd,
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    """The content of a library that runs on an H100, and fails on a T4."""
    return elf.build_library(tmp_path_factory.mktemp("library") / "libsolver.so", SM90_SOURCE).read_bytes()


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def assert_evaluated(path):
    report = run_check(path, targets=["H100", "T4"])
    assert ([result["verdict"] for result in report.results], report.rules) == (["runs", "fails"], ["no-code-for-gpu"])


def assert_unknown(path, cause):
    report = run_check(path, targets="H100")
    assert (report.status, report.result["verdict"], report.rules) == (2, "unknown", ["unreadable-input"])
    assert cause in report.text
    return report


def get_skipped_names(report):
    return [os.path.basename(entry["path"]) for entry in report.document["skipped"]]


def make_zip(members, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def make_raw_zip(content, data, method, flags=0):
    """Returns a zip whose one member has the encoded `data`, which decodes to `content`."""
    name = b"solver"
    fields = struct.pack(
        "<5H3I2H", 63, flags, method, 0, 33, zlib.crc32(content), len(data), len(content), len(name), 0
    )
    local_entry = b"PK\3\4" + fields + name + data
    central_entry = b"PK\1\2\x3f\0" + fields + bytes(14) + name
    return (
        local_entry
        + central_entry
        + b"PK\5\6"
        + struct.pack("<4H2IH", 0, 0, 1, 1, len(central_entry), len(local_entry), 0)
    )


def build_debian_package(directory, depends="libc6", codec="gzip"):
    control = f"Package: solver\nVersion: 1.0-1\nArchitecture: amd64\nDepends: {depends}\nDescription: example\n"
    write_file(directory / "DEBIAN/control", control.encode())
    path = directory.with_suffix(".deb")
    subprocess.run([require_tool("dpkg-deb"), f"-Z{codec}", "-b", directory, path], check=True, capture_output=True)
    return path


def make_pyinstaller_archive(members, entry_type=b"b"):
    data, toc = b"", b""
    for name, content in members.items():
        compressed, encoded_name = zlib.compress(content), name.encode() + b"\0"
        toc += struct.pack("!4IBc", 18 + len(encoded_name), len(data), len(compressed), len(content), 1, entry_type)
        toc += encoded_name
        data += compressed
    sizes = len(data) + len(toc) + 88, len(data), len(toc)
    return data + toc + struct.pack("!8s4I64s", b"MEI\014\013\012\013\016", *sizes, 311, b"libpython3.11.so.1.0")


def make_pe_program(section=b""):
    """Returns a PE32+ program with one section and no imports."""
    section = section.ljust(512, b"\0")
    coff_header = struct.pack("<2H3I2H", 0x8664, 1, 0, 0, 0, 240, 0x22)
    optional_header = b"\x0b\x02".ljust(108, b"\0") + struct.pack("<I", 16) + bytes(128)
    section_header = struct.pack("<8s4I16x", b".rdata", len(section), 0x1000, len(section), 1024)
    headers = (
        b"MZ".ljust(60, b"\0") + struct.pack("<I", 64) + b"PE\0\0" + coff_header + optional_header + section_header
    )
    return headers.ljust(1024, b"\0") + section


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_compressed_tar_and_single_file_are_evaluated(tmp_path, library, extension):
    compress = COMPRESSORS[extension]
    assert_evaluated(write_file(tmp_path / "archive/download", compress(make_tar({"libsolver.so": library}))).parent)
    assert_evaluated(write_file(tmp_path / f"file/libsolver.so.{extension}", compress(library)).parent)
    assert_unknown(write_file(tmp_path / "truncated", compress(library)[:-5]), "truncated")


@pytest.mark.parametrize("extension", ["gz", "bz2", "xz", "zst"])
def test_concatenated_streams_are_read_as_one(tmp_path, library, extension):
    archive = make_tar({"README": "text", "libsolver.so": library})
    assert_evaluated(
        write_file(tmp_path / "a", b"".join(map(COMPRESSORS[extension], [archive[:1024], archive[1024:]])))
    )


@pytest.mark.parametrize("command", [["pzstd"], ["zstd", "--long=31"]])
def test_zstd_skippable_frame_and_long_window_are_read(tmp_path, library, command):
    arguments = [require_tool(command[0]), *command[1:], "-qc"]
    process = subprocess.run(arguments, input=make_tar({"libsolver.so": library}), capture_output=True, check=True)
    assert_evaluated(write_file(tmp_path / "a.tar.zst", process.stdout))


def test_zstd_window_above_limit_is_unknown(tmp_path):
    window_descriptor = (32 - 10) << 3
    frame = b"\x28\xb5\x2f\xfd\0" + bytes([window_descriptor]) + b"\x09\0\0x"
    assert_unknown(write_file(tmp_path / "a.zst", frame), "limit of 2048 MiB")


def test_gzip_crc_mismatch_is_unknown(tmp_path, library):
    archive = bytearray(gzip.compress(make_tar({"libsolver.so": library}) + bytes(1 << 20)))
    archive[-8] ^= 1
    assert_unknown(write_file(tmp_path / "a.tgz", archive), "corrupt")


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_tar_without_end_marker_is_truncated(tmp_path, library, compress):
    archive = make_tar({"README": "text", "libsolver.so": library})
    for size in [512 + len("text"), 1024]:
        assert_unknown(write_file(tmp_path / "a", compress(archive[:size])), "truncated")


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_zip_member_codecs_are_decoded(tmp_path, library, compression):
    members = {"libsolver.so.bz2": bz2.compress(library), "README": "text"}
    assert_evaluated(write_file(tmp_path / "a.zip", make_zip(members, compression)))


@pytest.mark.parametrize(("method", "extension"), [(93, "zst"), (95, "xz")])
def test_zip_zstd_and_xz_members_are_decoded(tmp_path, library, method, extension):
    assert_evaluated(write_file(tmp_path / "a.zip", make_raw_zip(library, COMPRESSORS[extension](library), method)))


def test_zip_member_that_cannot_be_decoded_is_unknown(tmp_path, library):
    for archive, cause in [
        (make_raw_zip(library, library, 0, flags=1), "encrypted"),
        (make_raw_zip(library, library, 98), "method is 98"),
        (make_raw_zip(library, library[:-1] + b"\1", 0), "CRC"),
        (make_raw_zip(library, bz2.compress(library[:100]), 12), "declared size"),
    ]:
        assert_unknown(write_file(tmp_path / "a.zip", archive), cause)


def test_zip_member_mode_identifies_empty_program(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for name, mode in [("marker", 0o100644), ("solver", 0o100755)]:
            info = zipfile.ZipInfo(name)
            info.external_attr = mode << 16
            archive.writestr(info, "")
    assert get_skipped_names(assert_unknown(tmp_path / "a.zip", "empty")) == ["solver"]


@pytest.mark.parametrize("launcher", [b"", b"#!/bin/sh\n" + b"# launch script\n" * 100])
def test_jar_in_directory_is_evaluated(tmp_path, library, launcher):
    members = {"META-INF/MANIFEST.MF": "Manifest-Version: 1.0\n", "linux-x86_64/libsolver.so": library}
    assert_evaluated(write_file(tmp_path / "dist/solver.jar", launcher + make_zip(members)).parent)


@pytest.mark.parametrize("codec", ["none", "gzip", "xz", "zstd"])
def test_debian_package_is_evaluated(tmp_path, library, codec):
    write_file(tmp_path / "package/usr/lib/libsolver.so", library)
    package = build_debian_package(tmp_path / "package", codec=codec)
    assert_evaluated(package)
    assert run_check(package, targets="H100").result["package"] == "solver 1.0-1"
    assert [row["arch"] for row in run_inspect(package).result["architectures"]] == ["sm_90"]
    for size in [8, 72, package.stat().st_size - 10]:
        assert_unknown(write_file(tmp_path / "truncated.deb", package.read_bytes()[:size]), "truncated")


@pytest.mark.parametrize(
    ("depends", "rules"),
    [
        ("libcudart12 (>= 12.0),\n libmesh-io3:amd64 | libother1", []),
        ("cuda-cudart-12-4, libmesh-io3 (<< 1:4.0-1)", []),
        ("libc6, libcuda1, libmesh-io3", ["library-missing"]),
    ],
)
def test_debian_package_is_evaluated_as_installed(h200_sysroot, tmp_path, depends, rules):
    libraries = [
        elf.build_mock_runtime(tmp_path / "elsewhere", "12"),
        elf.build_library(tmp_path / "elsewhere/libmesh_io.so.3"),
        elf.build_library(tmp_path / "package/opt/solver/lib/libkernels.so", SM90_SOURCE),
    ]
    elf.compile_c(tmp_path / "package/usr/bin/solver", elf.MAIN, *libraries, *make_rpath_flags("/opt/solver/lib"))
    build_debian_package(tmp_path / "package", depends).rename(h200_sysroot / "/solver.deb")
    assert h200_sysroot.run_check("/solver.deb").rules == rules


@pytest.mark.parametrize("platform", ["elf", "pe"])
def test_pyinstaller_program_is_evaluated(tmp_path, library, platform):
    bootloader = elf.compile_c(tmp_path / "bootloader").read_bytes() if platform == "elf" else make_pe_program()
    signature = bytes(10_000)
    program = bootloader + make_pyinstaller_archive({"libsolver.so": library}) + signature
    assert_evaluated(write_file(tmp_path / "app", program))
    corrupt_program = bytearray(program)
    corrupt_program[len(bootloader) + 500] ^= 0xFF
    assert_unknown(write_file(tmp_path / "corrupt", corrupt_program), "corrupt")
    launcher = write_file(tmp_path / "launcher", bootloader + make_pyinstaller_archive({"main": b"code"}, b"s"))
    assert run_check(launcher, targets="T4").result["verdict"] == "no-cuda"


def test_pyinstaller_windows_program_without_archive_is_truncated(tmp_path):
    assert_unknown(write_file(tmp_path / "app.exe", make_pe_program(b"pyi-runtime-tmpdir")), "truncated")


def test_pyinstaller_extension_resolves_bundled_library(h200_sysroot, tmp_path):
    runtime = elf.build_mock_runtime(tmp_path, "12")
    extension = elf.build_library(tmp_path / "_C.so", SM90_SOURCE + "void PyInit__C(void) {}", runtime)
    bootloader = elf.compile_c(tmp_path / "bootloader").read_bytes()
    members = {"solver/_C.so": extension.read_bytes()}
    for bundled, rules in [({runtime.name: runtime.read_bytes()}, []), ({}, ["library-missing"])]:
        write_file(h200_sysroot / "/app", bootloader + make_pyinstaller_archive(members | bundled))
        assert h200_sysroot.run_check("/app").rules == rules


def test_pyinstaller_bundled_library_shadows_the_system_one(h200_sysroot, tmp_path):
    """The bootloader prepends its directory to LD_LIBRARY_PATH."""
    runtime = elf.build_mock_runtime(tmp_path, "12")
    h200_sysroot.add_program()
    extension = elf.build_library(tmp_path / "_C.so", SM90_SOURCE, runtime)
    members = {"solver/_C.so": extension.read_bytes(), runtime.name: runtime.read_bytes()}
    bootloader = elf.compile_c(tmp_path / "bootloader").read_bytes()
    write_file(h200_sysroot / "/program", bootloader + make_pyinstaller_archive(members))
    (part,) = h200_sysroot.run_check("/program").result["parts"]
    assert f"/program/{runtime.name}" in [library.get("path") for library in part["libraries"]]


def test_zip64_archive_after_a_launch_line_is_evaluated(tmp_path, library, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 0)
    content = make_zip({"libsolver.so": library})
    assert b"PK\6\6" in content
    assert_evaluated(write_file(tmp_path / "app", b"#!/bin/sh\n" + content))


def test_pyinstaller_real_one_file_program_is_evaluated(tmp_path, library):
    command = [require_tool("pyinstaller"), "--onefile", "--noupx", "--add-binary=libsolver.so:solver", "app.py"]
    write_file(tmp_path / "libsolver.so", library)
    write_file(tmp_path / "app.py", b"")
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert_evaluated(tmp_path / "dist/app")
    assert_unknown(write_file(tmp_path / "truncated", (tmp_path / "dist/app").read_bytes()[:1_000_000]), "")


@pytest.mark.parametrize(
    ("name", "content", "description"),
    [
        ("file", b"\xed\xab\xee\xdb\3\0", "RPM"),
        ("file", b"7z\xbc\xaf\x27\x1c", "7z"),
        ("file", b"Rar!\x1a\7\1\0", "RAR"),
        ("file", b"070701" + b"0" * 104 + b"a\0", "cpio"),
        ("file", b"\x04\x22\x4d\x18", "LZ4"),
        ("file", b"MSCF\0\0\0\0", "CAB"),
        ("a.msi", b"\xd0\xcf\x11\xe0", "MSI"),
        ("file", bytes(32768) + b"\1CD001", "ISO 9660"),
        ("file", b"#!/bin/sh\n# This script was generated using Makeself 2.4.5\n", "makeself"),
        ("file", b"\177ELF\2\1\1".ljust(236, b"\0") + b"UPX!", "UPX"),
        ("file", make_pe_program() + b"\0\0\0\0\xef\xbe\xad\xdeNullsoftInst", "NSIS"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_format_is_named_with_unpack_command(tmp_path, name, content, description):
    path = write_file(tmp_path / "a $(b)" / name, content + bytes(600))
    archive = write_file(tmp_path / "a.tgz", make_tar({name: path}, "w:gz"))
    for input_path in [path, path.parent, archive]:
        assert "corrupt" not in assert_unknown(input_path, description).text
    assert shlex.quote(str(path)) in run_check(path, targets="H100").text


@pytest.mark.parametrize("name", ["a-1.whl", "a-1.conda", "a_1.deb", "a.jar", "a.tar.gz"])
@pytest.mark.parametrize("content", [b"", b"PK", b"<html>\n404\n</html>\n"])
def test_placeholder_with_archive_name_is_unknown(tmp_path, name, content):
    assert_unknown(write_file(tmp_path / "dist" / name, content).parent, name)


def test_irrelevant_files_are_neither_listed_nor_mounted(tmp_path):
    text = random.Random(0).randbytes(20_000).hex().encode()
    files = {f"manual.1.{extension}": compress(text) for extension, compress in COMPRESSORS.items()}
    files |= {f"empty.{extension}": compress(b"") for extension, compress in COMPRESSORS.items()}
    files["libnss.so.2.8.gz"] = gzip.compress(b'.TH "NSS" "8"\n')
    files |= {"Dockerfile.conda": b"FROM debian\n", "report.doc": b"\xd0\xcf\x11\xe0" + bytes(600)}
    for name, content in files.items():
        write_file(tmp_path / "share" / name, content)
    image = write_file(tmp_path / "image.tar", make_docker_archive([make_tar(files, "w:gz")]))
    for path in [tmp_path / "share", image]:
        report = run_check(path, targets="T4")
        assert (report.result["verdict"], get_skipped_names(report)) == ("no-cuda", [])


def test_installation_lists_archives_and_mounts_programs(tmp_path, library):
    padding = random.Random(0).randbytes(5000)
    archives = {
        "a.tgz": make_tar({"libsolver.so": library}, "w:gz"),
        "b.jar": make_zip({"libsolver.so": library, "padding": padding}),
        "c.rpm": b"\xed\xab\xee\xdb" + padding,
    }
    program = elf.compile_c(tmp_path / "bootloader").read_bytes() + make_pyinstaller_archive({"libsolver.so": library})
    create_venv(tmp_path / "env")
    for files, verdict in [(archives, "no-cuda"), (archives | {"app": program}, "fails")]:
        for name, content in files.items():
            write_file(tmp_path / "env/share" / name, content)
        image = write_file(tmp_path / "image.tar", make_docker_archive([make_tar(files, "w:gz")]))
        for path in [tmp_path / "env", image]:
            report = run_check(path, targets="T4")
            assert (report.result["verdict"], get_skipped_names(report)) == (verdict, list(archives))
