"""Wheels, conda packages and plain archives, as a release gate."""

import json
import os
import pty
import re
import resource
import shutil
import struct
import subprocess
import zipfile
import zlib

import pytest

import cuvet
import elf
from cuvet import MODULES, run_check, run_inspect
from packages import (
    SM90_FATBIN,
    HardLink,
    SitePackages,
    Symlink,
    compress_zstd,
    create_venv,
    make_rpath_flags,
    make_tar,
)

PASCAL = "cuda12.0-sass61.fatbin"


@pytest.fixture
def wheel_site(tmp_path):
    return SitePackages(tmp_path / "content")


@pytest.fixture
def wheel(wheel_site, tmp_path):
    return wheel_site.add_extension(
        "solver",
        elf.make_fatbin_source(SM90_FATBIN),
        elf.build_mock_runtime(tmp_path / "elsewhere", "12"),
        requires=["nvidia-cuda-runtime-cu12"],
    ).write_wheel(tmp_path / "solver-1.0-py3-none-any.whl")


def get_verdicts_and_drivers(report):
    return [(result["verdict"], result["min_driver"]) for result in report.results]


def test_wheel_with_multiple_targets_has_verdict_for_each(wheel):
    report = run_check(wheel, targets=["T4", "H100"])
    assert (report.status, get_verdicts_and_drivers(report), report.rules) == (
        1,
        [("fails", None), ("runs", "525")],
        ["no-code-for-gpu"],
    )
    finding = report.findings[0]
    assert (finding["within"], finding["package"]) == (str(wheel), "solver 1.0")
    assert finding["location"]["path"] == f"{wheel}/solver/_C.so"
    assert report.results[1]["required_libraries"] == []
    assert [row["arch"] for row in run_inspect(wheel).result["architectures"]] == ["sm_90"]


def test_wheel_is_detected_by_content_and_inside_directories(wheel, tmp_path):
    (tmp_path / "dist").mkdir()
    shutil.copy(wheel, tmp_path / "dist")
    (tmp_path / "artifact.tgz").write_bytes(make_tar({"dist": tmp_path / "dist"}, "w:gz"))
    for path in [shutil.copy(wheel, tmp_path / "download"), tmp_path / "dist", tmp_path / "artifact.tgz"]:
        assert run_check(path, targets="T4").rules == ["no-code-for-gpu"]
    assert run_check(wheel.name, targets="H100", cwd=tmp_path).status == 0


def test_wheel_declared_dependencies_are_assumed_installed(h200_sysroot, wheel, wheel_site, tmp_path):
    shutil.copy(wheel, h200_sysroot / "/a.whl")
    assert h200_sysroot.run_check("/a.whl").findings == []
    wheel_site.add_extension("solver", "", tmp_path / "elsewhere/libcudart.so.12").write_wheel(h200_sysroot / "/b.whl")
    assert h200_sysroot.run_check("/b.whl").rules == ["library-missing"]


def test_wheel_absolute_build_rpath_is_ignored(wheel_site, tmp_path):
    cusparse = elf.build_library(tmp_path / "cuda/libcusparse.so.12", elf.make_fatbin_source("cuda13.0-sass120.fatbin"))
    wheel_site.add_extension(
        "solver", elf.make_fatbin_source(SM90_FATBIN), cusparse, *make_rpath_flags(cusparse.parent)
    )
    assert run_check(wheel_site.write_wheel(tmp_path / "a.whl"), targets="H100").result["required_libraries"] == [
        "libcusparse.so.12"
    ]


@pytest.mark.parametrize(
    ("requirement", "rules"),
    [
        ("nvidia-cudnn-cu12==9.1.0.70", []),
        ("nvidia_cudnn_cu12 (>=9.1,<9.11)", []),
        ("nvidia-cudnn-cu12==9.10.*", []),
        ("nvidia-cudnn-cu12~=9.10.0", []),
        ("nvidia-cudnn-cu12<9.11,~=9.1", []),
        ('nvidia-cudnn-cu12>=9.11; extra == "dnn"', []),
        ('NVIDIA-cuDNN-cu12 >= 9.11 ; platform_system == "Linux"', ["library-drops-gpu"]),
        ("nvidia-cudnn-cu13", ["library-drops-gpu"]),
        ("nvidia-cublas==13.1.0.3", ["library-drops-gpu"]),
        ("nvidia-cudnn-cu12~=9.0", ["dependency-may-drop-gpu"]),
        ("nvidia-cudnn-cu12<=9.11", ["dependency-may-drop-gpu"]),
    ],
)
def test_wheel_dependencies_are_evaluated_from_tables(wheel_site, tmp_path, requirement, rules):
    wheel_site.add_extension("solver", elf.make_fatbin_source(PASCAL), requires=[requirement])
    assert run_check(wheel_site.write_wheel(tmp_path / "a.whl"), targets="GTX 1080").rules == rules


@pytest.mark.parametrize(("requirement", "rules"), [("torch==2.6.0", ["torch-predates-gpu"]), ("torch>=2.6", [])])
def test_wheel_pinned_torch_without_gpu_support_is_reported(wheel_site, tmp_path, requirement, rules):
    wheel_site.add_extension("solver", elf.make_fatbin_source("cuda12.0-ptx75.fatbin"), requires=[requirement])
    assert run_check(wheel_site.write_wheel(tmp_path / "a.whl"), targets="RTX 5090").rules == rules


def test_wheel_platlib_uses_installed_layout(wheel_site, tmp_path):
    kernels = elf.build_library(wheel_site / "solver.libs/libkernels.so", elf.make_fatbin_source(SM90_FATBIN))
    module = elf.build_library(
        wheel_site / "solver-1.0.data/platlib/solver/_C.so", "", kernels, *make_rpath_flags("$ORIGIN/../solver.libs")
    )
    wheel_site.write_metadata("solver", "1.0", [kernels, module])
    assert run_check(wheel_site.write_wheel(tmp_path / "a.whl"), targets="H100").parts == {"_C.so": "runs"}


def test_wheel_standalone_cubins_are_alternatives(wheel_site, tmp_path):
    files = [shutil.copy(MODULES / f"cuda12.0-{arch}.cubin", wheel_site / f"{arch}.cubin") for arch in (80, 90)]
    path = wheel_site.write_metadata("kernels", "1.0", files).write_wheel(tmp_path / "a.whl")
    assert [verdict for verdict, _ in get_verdicts_and_drivers(run_check(path, targets=["T4", "A100", "H100"]))] == [
        "fails",
        "runs",
        "runs",
    ]


@pytest.mark.parametrize("kind", ["conda", "tar.bz2"])
def test_conda_package_dependencies_are_evaluated(tmp_path, kind):
    index = {
        "info/index.json": json.dumps({"name": "solver", "version": "2.0", "depends": ["cudnn >=9.12.0.46,<10.0a0"]})
    }
    files = {
        "lib/libsolver.so.2": elf.build_library(tmp_path / "libsolver.so.2", elf.make_fatbin_source(PASCAL)),
        "lib/libsolver.so": Symlink("libsolver.so.2"),
    }
    path = tmp_path / f"solver-2.0-0.{kind}"
    path.write_bytes(make_tar(index | files, "w:bz2"))
    if kind == "conda":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("info-solver.tar.zst", compress_zstd(make_tar(index)))
            archive.writestr("pkg-solver.tar.zst", compress_zstd(make_tar(files)))
    report = run_check(path, targets="GTX 1080")
    assert (report.rules, report.result["package"], list(report.parts)) == (
        ["library-drops-gpu"],
        "solver 2.0",
        ["libsolver.so.2"],
    )


@pytest.mark.parametrize("kind", ["tar", "gztar", "bztar", "xztar", "zip"])
def test_archive_results_equal_directory_results(h200_sysroot, kind):
    kernels = elf.build_library(
        h200_sysroot / "/app/lib/libkérnels.so", elf.make_fatbin_source("cuda12.0-sass80.fatbin")
    )
    elf.compile_c(h200_sysroot / f"/app/bin/{'long' * 40}", elf.MAIN, kernels, *make_rpath_flags("$ORIGIN/../lib"))
    expected = json.dumps(h200_sysroot.run_check("/app").document["results"])
    name = shutil.make_archive(h200_sysroot / "/packed", kind, h200_sysroot / "/app").removeprefix(
        str(h200_sysroot.root)
    )
    assert json.dumps(h200_sysroot.run_check(name).document["results"]) == expected.replace("/app", name)


def test_archive_link_outside_root_is_not_followed(tmp_path):
    outside = elf.build_library(tmp_path / "liboutside.so", elf.make_fatbin_source(SM90_FATBIN))
    members = {
        "a.so": Symlink(outside),
        "b.so": Symlink("../liboutside.so"),
        "up": Symlink("/"),
        "c.so": HardLink(outside),
        "d.so": Symlink("d.so"),
    }
    (tmp_path / "links.tar").write_bytes(make_tar(members | {f"up{tmp_path}/written": "x"}))
    report = run_check(tmp_path / "links.tar", targets="T4")
    assert (report.outcome, set(report.rules)) == (("unknown", None), {"unreadable-input"})
    assert not (tmp_path / "written").exists()


def test_archive_path_traversal_member_is_rejected_and_skipped(tmp_path):
    (tmp_path / "a.tar").write_bytes(make_tar({"../written": "x", "kernel": MODULES / SM90_FATBIN}))
    report = run_check(tmp_path / "a.tar", targets="H100", cwd=tmp_path)
    assert (report.status, report.rules, report.parts) == (2, ["unreadable-input"], {"kernel": "runs"})
    assert "../written" in report.text


def test_archive_truncated_or_corrupt_is_unreadable(wheel, wheel_site, tmp_path):
    for data, cause in [
        (wheel.read_bytes(), "truncated or corrupt"),
        (make_tar({"a": wheel_site.directory}, "w:gz"), "truncated"),
        (make_tar({"a": wheel_site / "solver/_C.so"}), "truncated"),
    ]:
        (tmp_path / "half").write_bytes(data[: len(data) // 2])
        report = run_check(tmp_path / "half", MODULES / SM90_FATBIN, targets="H100")
        assert (report.status, get_verdicts_and_drivers(report)[1][0]) == (2, "runs") and cause in report.text
    corrupt = bytearray(wheel.read_bytes())
    corrupt[corrupt.index(b"solver/_C.so") + 1500] ^= 0xFF
    wheel.write_bytes(corrupt)
    assert run_check(wheel, targets="H100").rules == ["unreadable-input"]


def assert_rejected(path, cause, **options):
    for report in [run_check(path, targets="H100", **options), run_inspect(path, **options)]:
        assert report.status == 2 and cause in report.text and str(path) in report.text


def test_archive_exceeding_extraction_limits_is_rejected(tmp_path, wheel):
    header = bytearray(make_tar({"libbig.so": ""})[:512])
    header[124:136] = b"%011o\0" % (7 << 30)
    header[148:156] = b" " * 8
    header[148:156] = b"%06o\0 " % sum(header)
    (tmp_path / "big.tgz").write_bytes(zlib.compress(header + bytes(1 << 20), wbits=31))
    assert_rejected(tmp_path / "big.tgz", "the limit of 200 times the archive size")

    forged = bytearray(wheel.read_bytes())
    struct.pack_into("<I", forged, forged.rindex(b"PK\1\2") + 24, 0xF0000000)
    (tmp_path / "big.zip").write_bytes(forged)
    assert_rejected(tmp_path / "big.zip", "the limit of 200 times the archive size")

    (tmp_path / "many.tgz").write_bytes(zlib.compress(make_tar({"a": ""})[:512] * 10_000, wbits=31) * 101)
    assert_rejected(tmp_path / "many.tgz", "more entries than the limit")

    nested = wheel.read_bytes()
    for _ in range(4):
        nested = make_tar({"inner.whl": nested})
    (tmp_path / "deep.tar").write_bytes(nested)
    assert_rejected(tmp_path / "deep.tar", "nest deeper")


def test_archive_extraction_cleans_tmpdir_and_reports_write_errors(wheel, wheel_site, tmp_path):
    (tmp_path / "scratch").mkdir()
    assert run_check(wheel, targets="H100", env={"TMPDIR": tmp_path / "scratch"}).status == 0
    assert os.listdir(tmp_path / "scratch") == []
    (tmp_path / "a.tgz").write_bytes(make_tar({"a": wheel_site.directory}, "w:gz"))
    for path in [wheel, tmp_path / "a.tgz"]:
        assert_rejected(path, "set TMPDIR", env={"TMPDIR": tmp_path / "absent"})
        assert_rejected(path, "set TMPDIR", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)))


def test_archive_extraction_on_terminal_shows_progress(tmp_path):
    (tmp_path / "slow.tgz").write_bytes(zlib.compress(make_tar({"a": ""})[:512] * 10_000, wbits=31) * 101)
    screen, terminal = pty.openpty()
    subprocess.run(
        [cuvet.COMMAND, "check", "--target=T4", tmp_path / "slow.tgz"], stdout=subprocess.DEVNULL, stderr=terminal
    )
    os.close(terminal)
    assert re.fullmatch(r"(\rreading: \d+ of \d+ MB, \d+ s)+\r +\r", os.read(screen, 65536).decode())


CONFIG = """targets = ["T4", "H100, driver 550"]

[[accept]]
rule = "no-code-for-gpu"
path = "solver/*.so"
target = "t4"
reason = "Turing uses the CPU path"
"""


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cuvet.toml", CONFIG),
        ("cuvet.toml", "\ufeff" + CONFIG.replace("\n", "\r\n")),
        ("pyproject.toml", "[project]\nname = 'a'\n[tool.cuvet]\n" + CONFIG.replace("[[", "[[tool.cuvet.")),
    ],
)
def test_config_file_applies_targets_and_suppressions(wheel, wheel_site, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    report = run_check(wheel, cwd=wheel_site.directory)
    assert (report.status, get_verdicts_and_drivers(report)) == (0, [("fails", None), ("runs", "525")])
    assert (report.notes, report.findings[0]["accepted"]) == (["no-code-for-gpu"], "Turing uses the CPU path")
    assert run_check(wheel, targets="T400", cwd=tmp_path).status == 1
    assert run_check("--no-config", wheel, targets="T4", cwd=tmp_path).status == 1
    assert run_check("--config", tmp_path / name, wheel).status == 0


@pytest.mark.parametrize(
    "text", ['\ntarget = "T4"', '\naccept = [{rule = "no-code"}]', "\ntargets = [8.6]", "\ntargets = [T4]"]
)
def test_config_file_error_reports_line(wheel, tmp_path, text):
    (tmp_path / "cuvet.toml").write_text(text)
    process = cuvet.run_command("check", wheel, cwd=tmp_path)
    assert (process.returncode, process.stdout) == (2, "") and "cuvet.toml: line 2:" in process.stderr


def test_sarif_report_has_rule_and_encoded_uri(wheel, tmp_path):
    wheel.rename(tmp_path / "a b.whl")
    process = cuvet.run_command("check", "--format=sarif", "--target=T4", "a b.whl", cwd=tmp_path)
    report = json.loads(process.stdout)
    (run,) = report["runs"]
    (result,) = run["results"]
    assert (process.returncode, report["version"], result["level"]) == (1, "2.1.0", "error")
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == [result["ruleId"]] == ["no-code-for-gpu"]
    assert result["locations"][0]["physicalLocation"] == {"artifactLocation": {"uri": "a%20b.whl"}}


def test_markdown_report_escapes_file_names(wheel, tmp_path):
    name = "<b>|[a](b)`*\n#.whl"
    wheel.rename(tmp_path / name)
    text = cuvet.run_command("check", "--format=markdown", "--target=T4", "--target=H100", name, cwd=tmp_path).stdout
    assert r"| &lt;b&gt;\|\[a\]\(b\)\`\*\\n\#.whl | **fails \(error 209\)** | runs, driver 525+ |" in text.replace(
        "x0a", "n"
    )
    assert "<b>" not in text and "### error: `no-code-for-gpu`" in text
    assert cuvet.run_command("explain", "--format=markdown", "209").stdout.startswith("## cuvet explain\n")


def build_wheel(directory, name, **modules):
    site = SitePackages(directory / name)
    files = [
        elf.build_library(site / f"{name}/{file}.so", elf.make_fatbin_source(module))
        for file, module in modules.items()
    ]
    return site.write_metadata(name, "1.0", files).write_wheel(directory / f"{name}.whl")


def test_wheel_architecture_specific_library_is_optional_with_generic_library(tmp_path):
    hopper, generic = "cuda12.0-sass90a.fatbin", "cuda12.0-sass80_ptx80.fatbin"
    report = run_check(build_wheel(tmp_path, "both", flash=hopper, core=generic), targets="A100")
    assert (report.status, report.notes) == (0, ["no-code-for-gpu"])
    assert run_check(build_wheel(tmp_path, "alone", flash=hopper), targets="A100").outcome == ("fails", 209)


def test_package_of_optional_libraries_requires_all_in_a_wheel_and_none_when_installed(tmp_path):
    wheel = build_wheel(tmp_path, "torchao", first="cuda12.0-sass80.fatbin", second=SM90_FATBIN)
    assert run_check(wheel, targets="H100").parts == {"first.so": "fails", "second.so": "runs"}
    shutil.unpack_archive(wheel, create_venv(tmp_path / "env").directory, "zip")
    assert run_check(tmp_path / "env", targets="T4").rules == []


def test_wheel_lto_ir_with_fatbin_extension_is_accepted(tmp_path):
    """NVSHMEM ships such a file."""
    site = SitePackages(tmp_path / "site").add_extension("solver", elf.make_fatbin_source(SM90_FATBIN))
    (site / "solver/device.ltoir.fatbin").write_bytes(b"\xedCN\x7f" + bytes(60))
    with (site / "solver-1.0.dist-info/RECORD").open("a") as record:
        record.write("solver/device.ltoir.fatbin,,\n")
    assert run_check(site.write_wheel(tmp_path / "a.whl"), site / "solver", targets="H100").status == 0
