"""Invalid input causes no crash, no hang and no exit status 0."""

import os
import shutil
import socket
import struct
import subprocess
import tempfile
import zipfile
import zlib
from pathlib import Path

import pytest

import cuvet
import elf
from cuvet import MODULES, run_check, run_inspect
from host_tools import require_llvm_tool

VALID_FATBIN = MODULES / "cuda12.0-sass90.fatbin"


def assert_unreadable(path, *other_paths):
    for report in [run_check(*other_paths, path, targets="H100"), run_inspect(*other_paths, path)]:
        assert (report.status, report.rules) == (2, ["unreadable-input"])
        assert str(path) in report.text


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("samples")
    code = elf.make_fatbin_source(VALID_FATBIN)
    elf.compile_c(directory / "program", code + elf.MAIN)
    elf.build_library(directory / "library", code)
    elf.compile_c(directory / "object", code, "-c")
    subprocess.run(["ar", "rc", "archive", "object"], cwd=directory, check=True)
    for kind in ["cubin", "ptx"]:
        shutil.copy(MODULES / f"cuda12.0-90.{kind}", directory / kind)
    shutil.copy(VALID_FATBIN, directory / "fatbin")
    return directory


@pytest.mark.parametrize("kind", ["program", "library", "object", "archive", "cubin", "ptx", "fatbin"])
def test_check_truncated_file_is_unreadable(samples, tmp_path, kind):
    content = (samples / kind).read_bytes()
    assert run_check(samples / kind, targets="H100").status == 0
    for size in [0, 40, 100, len(content) // 2, len(content) - 9]:
        (tmp_path / "cut").write_bytes(content[:size])
        assert_unreadable(tmp_path / "cut", VALID_FATBIN)


def test_check_archive_truncated_between_members_is_unreadable(tmp_path):
    for name in "ab":
        elf.compile_c(tmp_path / f"{name}.o", elf.make_fatbin_source(VALID_FATBIN) + f"int {name};", "-c")
    subprocess.run(["ar", "rcs", "lib.a", "a.o", "b.o"], cwd=tmp_path, check=True)
    content = (tmp_path / "lib.a").read_bytes()
    (tmp_path / "lib.a").write_bytes(content[: content.rindex(b"b.o/ ")])
    assert_unreadable(tmp_path / "lib.a")


@pytest.mark.parametrize("archive_format", ["gnu", "bsd", "darwin", "coff"])
def test_check_ar_format_reports_member_names(samples, tmp_path, archive_format):
    names = ["short.o", "a_name_longer_than_the_header_field.o"]
    for name in names:
        shutil.copy(samples / "object", tmp_path / name)
    (tmp_path / "odd.txt").write_text("odd")
    command = [require_llvm_tool("llvm-ar"), f"--format={archive_format}", "rcs", "lib.a", "odd.txt", *names]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert run_check(tmp_path / "lib.a", targets="H100").status == 0
    listing = cuvet.run_command("inspect", "--kernels", "--format=json", tmp_path / "lib.a").stdout
    assert all(f'"{name}"' in listing for name in names)

    content = (tmp_path / "lib.a").read_bytes()
    for corrupt_content in [content[:-100], content.replace(b"`\n", b"??", 1), content[:56] + b"x" + content[57:]]:
        (tmp_path / "lib.a").write_bytes(corrupt_content)
        assert_unreadable(tmp_path / "lib.a")


def make_zip64(content, overflowed_fields, has_zip64_end_record):
    """Returns a zip archive of one deflated member, whose `overflowed_fields` are in the zip64 extra field."""
    name, padding = b"kernel.fatbin", b"PK\3\4" + bytes(60)
    data = zlib.compress(content, wbits=-15)
    values = {"size": len(content), "compressed_size": len(data), "offset": len(padding)}
    zip64_values = b"".join(struct.pack("<Q", values[field]) for field in values if field in overflowed_fields)
    extra = struct.pack("<HH2sHH", 0xCAFE, 2, b"", 1, len(zip64_values)) + zip64_values
    size, compressed_size, offset = (2**32 - 1 if field in overflowed_fields else values[field] for field in values)
    fields = struct.pack("<5H3I2H", 45, 0, 8, 0, 33, zlib.crc32(content), compressed_size, size, len(name), len(extra))
    body = padding + b"PK\3\4" + fields + name + extra + data
    directory = b"PK\1\2" + struct.pack("<H", 45) + fields + struct.pack("<3H2I", 0, 0, 0, 0, offset) + name + extra
    if not has_zip64_end_record:
        return body + directory + b"PK\5\6" + struct.pack("<4H2IH", 0, 0, 1, 1, len(directory), len(body), 0)
    zip64_end = b"PK\6\6" + struct.pack("<Q2H2I4Q", 44, 45, 45, 0, 0, 1, 1, len(directory), len(body))
    locator = b"PK\6\7" + struct.pack("<IQI", 0, len(body) + len(directory), 1)
    return body + directory + zip64_end + locator + b"PK\5\6" + bytes(4) + b"\xff" * 12 + bytes(2)


@pytest.mark.parametrize("has_zip64_end_record", [True, False], ids=["zip64-end", "plain-end"])
@pytest.mark.parametrize("overflowed_fields", [["size"], ["size", "compressed_size"], ["offset"]], ids="+".join)
def test_check_zip64_archive_reads_member(tmp_path, overflowed_fields, has_zip64_end_record):
    path = tmp_path / "archive.zip"
    path.write_bytes(make_zip64(VALID_FATBIN.read_bytes(), overflowed_fields, has_zip64_end_record))
    assert zipfile.ZipFile(path).read("kernel.fatbin") == VALID_FATBIN.read_bytes()
    report = run_check(path, targets="H100")
    assert (report.parts, report.status) == ({"kernel.fatbin": "runs"}, 0)


@pytest.mark.parametrize(
    ("signature", "field_offset"),
    [(b"PK\6\6", 32), (b"PK\6\6", 40), (b"PK\6\6", 48), (b"PK\6\7", 8), (b"PK\1\2", 69)],
    ids=["entry-count", "directory-size", "directory-offset", "end-record-offset", "member-offset"],
)
def test_check_zip64_field_out_of_range_is_unreadable(tmp_path, signature, field_offset):
    content = bytearray(make_zip64(VALID_FATBIN.read_bytes(), ["offset"], has_zip64_end_record=True))
    struct.pack_into("<Q", content, content.rindex(signature) + field_offset, 2**64 - 2)
    (tmp_path / "archive.zip").write_bytes(content)
    assert_unreadable(tmp_path / "archive.zip")


def test_check_corrupt_fatbin_payload_is_unreadable(tmp_path):
    content = bytearray(VALID_FATBIN.read_bytes())
    content[80:] = bytes(len(content) - 80)
    (tmp_path / "zeroed").write_bytes(content)
    assert_unreadable(tmp_path / "zeroed")


def test_check_truncated_dependency_reports_its_path(tmp_path):
    library = elf.build_library(tmp_path / "libsolve.so", elf.make_fatbin_source(VALID_FATBIN))
    program = elf.compile_c(tmp_path / "solver", elf.MAIN, library, "-Wl,-rpath,$ORIGIN")
    library.write_bytes(library.read_bytes()[:5000])
    report = run_check(program, targets="H100")
    assert (report.status, report.findings[0]["location"]["path"]) == (2, str(library))


def test_check_special_or_missing_file_is_unreadable(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    (tmp_path / "loop").symlink_to("loop")
    for path in [tmp_path / "fifo", tmp_path / "loop", tmp_path / "absent", "/dev/zero"]:
        assert_unreadable(path, VALID_FATBIN)


def test_check_unsupported_format_is_unknown(tmp_path):
    (tmp_path / "train").write_text("#!/usr/bin/env python3\n")
    (tmp_path / "a.whl").write_bytes(b"PK\3\4" + bytes(99))
    (tmp_path / "a.dll").write_bytes(b"MZ\0\0" + VALID_FATBIN.read_bytes())
    report = run_check(*sorted(tmp_path.iterdir()), targets="H100")
    assert ([result["verdict"] for result in report.results], report.status) == (["unknown"] * 3, 2)


def test_check_error_with_unreadable_input_exits_1(tmp_path):
    assert run_check(VALID_FATBIN, tmp_path / "absent", targets="T4").status == 1


def test_check_without_cuda_input_exits_2(tmp_path):
    assert run_check(tmp_path, targets="H100").status == 2
    assert run_check("/bin/true", targets="H100").status == 2
    assert run_check("/bin/true", __file__, VALID_FATBIN, targets="H100").status == 0


def test_check_directory_with_special_files_continues_scan(tmp_path):
    os.mkfifo(tmp_path / "libpipe.so")
    (tmp_path / "loop.txt").symlink_to("loop.txt")
    (tmp_path / "up").symlink_to("..")
    (tmp_path / "libzero.so").symlink_to("/dev/zero")
    (tmp_path / "notes.txt").write_text("MZ is how this text begins")
    (tmp_path / "CMakeFiles/3.25.1").mkdir(parents=True)
    (tmp_path / "CMakeFiles/3.25.1/CMakeSystem.cmake").touch()
    shutil.copy(MODULES / "cuda12.0-sass61.fatbin", tmp_path / "CMakeFiles/3.25.1/trial.fatbin")
    shutil.copy(VALID_FATBIN, tmp_path / "z.fatbin")
    (tmp_path / "alias").symlink_to("z.fatbin")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "socket"))
    report = run_check(tmp_path, targets="H100")
    assert (report.parts, report.status) == ({"z.fatbin": "runs"}, 0)

    (tmp_path / "cut.fatbin").write_bytes(VALID_FATBIN.read_bytes()[:99])
    report = run_check(tmp_path, targets="H100")
    assert (report.parts, report.status) == ({"cut.fatbin": "unknown", "z.fatbin": "runs"}, 2)


def test_check_permission_denied_is_unknown(monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        directory.chmod(0o755)
        monkeypatch.setattr(cuvet, "COMMAND", shutil.copy(cuvet.COMMAND, directory))
        (directory / "scan/closed").mkdir(parents=True)
        for file in ["open", "secret"]:
            shutil.copy(VALID_FATBIN, directory / "scan" / file)
        for unreadable_name in ["closed", "secret"]:
            (directory / "scan" / unreadable_name).chmod(0)
        report = run_check(directory / "scan", targets="H100", user=65534 if os.geteuid() == 0 else None)
    assert (report.parts, report.status) == ({"open": "runs", "closed": "unknown", "secret": "unknown"}, 2)
    assert "Permission denied" in report.text


def test_check_symlink_outside_sysroot_is_not_followed(h200_sysroot):
    (h200_sysroot / "/absolute").symlink_to(VALID_FATBIN)
    (h200_sysroot / "/relative").symlink_to("../" * 20 + str(VALID_FATBIN))
    report = h200_sysroot.run_check("/absolute", "/relative", "../" * 20 + str(VALID_FATBIN))
    assert [result["verdict"] for result in report.results] == ["unknown"] * 3
    (h200_sysroot / "/inside").symlink_to(h200_sysroot.add_program())
    assert h200_sysroot.run_check("inside").outcome == ("runs", None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["check"], "nothing to check"),
        (["check", VALID_FATBIN, "--target", "RXT 4090"], "GeForce RTX 4090"),
        (["check", VALID_FATBIN, "--env", "NAME"], "NAME=VALUE"),
        (["check", VALID_FATBIN, "--root", "/no/such"], "/no/such"),
        (["check", VALID_FATBIN, "--format", "xml"], "xml"),
        (["check", VALID_FATBIN, "--tagret", "T4"], "--tagret"),
        (["chekc", VALID_FATBIN], "chekc"),
    ],
)
def test_cli_invalid_arguments_exit_2(arguments, message):
    process = cuvet.run_command(*arguments)
    assert (process.returncode, process.stdout) == (2, "")
    assert message in process.stderr


def test_check_corrupt_symbol_table_continues_with_next_input(samples, tmp_path):
    """The symbol table is parsed only to name the source file of an incompatible kernel."""
    content = bytearray((samples / "library").read_bytes())
    sections = subprocess.check_output(["readelf", "-SW", samples / "library"], text=True)
    offset, size = (int(word, 16) for word in sections.split(" SYMTAB ")[1].split()[1:3])
    for symbol in range(offset, offset + size, 24):
        content[symbol : symbol + 4] = b"\xff" * 4
    (tmp_path / "damaged").write_bytes(content)
    report = run_check(tmp_path / "damaged", VALID_FATBIN, targets="T4")
    assert [result["verdict"] for result in report.results] == ["unknown", "fails"]
    assert f"cannot read {tmp_path}/damaged" in report.findings[1]["message"]
