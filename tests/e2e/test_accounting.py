"""Each input is evaluated, irrelevant by content, or skipped. One that could change the verdict blocks a pass."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

import cuvet
import elf
from cuvet import MODULES, SOURCE, run_check, run_inspect
from packages import EXTENSION, SitePackages, create_venv, make_definitions, make_tar

PASSING_FATBIN = "cuda12.0-sass90.fatbin"
FAILING_FATBIN = "cuda12.0-sass61.fatbin"
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 985072\n"
LINKER_SCRIPT = "/* GNU ld script */\nGROUP ( /lib/libc.so.6 )\n"


def build_cuda_program(path, fatbin):
    return elf.compile_c(path, elf.make_fatbin_source(fatbin) + elf.MAIN)


def get_skipped(report):
    return {Path(entry["path"]).name: entry["reason"] for entry in report.document["skipped"]}


@pytest.fixture
def release(tmp_path):
    """A directory that passes."""
    build_cuda_program(tmp_path / "release/good", PASSING_FATBIN)
    return tmp_path / "release"


def test_complete_directory_skips_nothing(release):
    (release / "README").write_text("text\n")
    (release / "empty.txt").touch()
    (release / "libc.so").write_text(LINKER_SCRIPT)
    report = run_check(release, targets="H100")
    assert (report.status, report.document["skipped"]) == (0, [])


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("libsolver.so", LFS_POINTER, "Git LFS"),
        ("solver", LFS_POINTER, "Git LFS"),
        ("libsolver.so.1", "/annex/objects/SHA256E-s1--00\n", "git-annex"),
        ("_C.cpython-311.so", "", "empty"),
        ("solver", "", "empty"),
        ("solver", "\0" * 4096, "zero bytes"),
        ("solver", "\x7fEL", "truncated"),
        ("solver.dll", "<html>404</html>", "not the format"),
    ],
    ids=range(8),
)
def test_placeholder_in_directory_is_unknown(release, name, content, reason):
    (release / name).write_text(content)
    (release / name).chmod(0o755)
    for report in [run_check(release, targets="H100"), run_inspect(release)]:
        assert (report.status, report.rules) == (2, ["unreadable-input"])
        assert reason in get_skipped(report)[name]


def test_named_lfs_pointer_is_unknown(release, tmp_path):
    (tmp_path / "libsolver.so").write_text(LFS_POINTER)
    report = run_check(release, tmp_path / "libsolver.so", targets="H100")
    assert [result["verdict"] for result in report.results] == ["runs", "unknown"]


def test_lfs_pointer_to_data_is_listed_and_passes(release):
    (release / "weights.safetensors").write_text(LFS_POINTER)
    report = run_check(release, targets="H100")
    assert (report.status, [entry["may_contain_cuda"] for entry in report.document["skipped"]]) == (0, [False])


def test_compressed_tar_keeps_placeholders_and_linker_scripts_apart(release, tmp_path):
    members = {"good": release / "good", "lib/libc.so": LINKER_SCRIPT}
    (tmp_path / "a.tar.gz").write_bytes(make_tar(members, "w:gz"))
    assert run_check(tmp_path / "a.tar.gz", targets="H100").status == 0
    (tmp_path / "a.tar.gz").write_bytes(make_tar(members | {"lib/libsolver.so": LFS_POINTER}, "w:gz"))
    report = run_check(tmp_path / "a.tar.gz", targets="H100")
    assert (report.status, list(get_skipped(report))) == (2, ["libsolver.so"])


@pytest.mark.parametrize(("name", "status"), [("libsolver.so", 2), ("solver", 2), ("notes.txt", 0)])
def test_dangling_symlink_is_listed_and_blocks_if_it_names_code(release, name, status):
    (release / name).symlink_to("missing")
    report = run_check(release, targets="H100")
    assert report.status == status and "does not exist" in get_skipped(report)[name]


def test_symlink_to_outside_directory_is_followed_once(release, tmp_path):
    build_cuda_program(tmp_path / "elsewhere/solver", FAILING_FATBIN)
    (tmp_path / "elsewhere/back").symlink_to(release)
    for name in ["bin", "second"]:
        (release / name).symlink_to("../elsewhere")
    assert run_check(release, targets="H100").parts == {"good": "runs", "solver": "fails"}


@pytest.mark.parametrize(
    ("directory", "marker"), [("CMakeFiles/3.25.1", "CMakeSystem.cmake"), ("pkgs", "urls.txt")], ids=["cmake", "conda"]
)
def test_cache_directory_is_skipped_only_with_its_marker(release, directory, marker):
    build_cuda_program(release / directory / "solver", FAILING_FATBIN)
    assert run_check(release, targets="H100").status == 1
    (release / directory / marker).write_text("text\n")
    report = run_check(release, targets="H100")
    assert (report.status, list(get_skipped(report))) == (0, [Path(directory).name])


def test_text_report_counts_and_names_skipped_inputs(release):
    (release / "libsolver.so").write_text(LFS_POINTER)
    (release / "weights.npy").write_text(LFS_POINTER)
    for arguments in [["check", "--target=H100"], ["inspect"]]:
        last_line = cuvet.run_command(*arguments, "release", cwd=release.parent).stdout.splitlines()[-1]
        assert last_line == "skipped 2 inputs (--verbose says why); may contain CUDA code: release/libsolver.so"
        assert "weights.npy: it is a Git LFS" in cuvet.run_command(*arguments, "--verbose", release).stdout


def test_truncated_program_in_image_is_unknown(empty_sysroot):
    empty_sysroot.add_program()
    solver = build_cuda_program(empty_sysroot / "/app/other", FAILING_FATBIN)
    os.truncate(solver, solver.stat().st_size // 2)
    report = run_check(empty_sysroot.root, targets="H100")
    assert (report.outcome[0], list(get_skipped(report))) == ("unknown", ["other"])


def test_image_excludes_toolkit_programs_by_layout_not_by_prefix(empty_sysroot):
    empty_sysroot.add_program()
    build_cuda_program(empty_sysroot / "/usr/local/cuda-12.4/extras/demo_suite/nbody", FAILING_FATBIN)
    assert run_check(empty_sysroot.root, targets="H100").status == 1
    empty_sysroot.write("/usr/local/cuda-12.4/version.json", "{}")
    report = run_check(empty_sysroot.root, targets="H100")
    assert (report.status, list(get_skipped(report))) == (0, ["nbody"])
    build_cuda_program(empty_sysroot / "/usr/local/cuda-12.4/bin/my-solver", FAILING_FATBIN)
    assert run_check(empty_sysroot.root, targets="H100").status == 1


def test_file_missing_from_record_is_unknown(tmp_path):
    site = create_venv(tmp_path / "env").add_extension("good", elf.make_fatbin_source(PASSING_FATBIN))
    site.add_extension("solver", elf.make_fatbin_source(FAILING_FATBIN))
    (site / "solver/_C.so").unlink()
    for path in [tmp_path / "env", site.directory]:
        report = run_check(path, targets="H100")
        assert (report.status, report.summaries) == (2, ["reinstall solver"])


@pytest.mark.parametrize("path", ["solver/include/_D.so", "solver/kernels.dat"])
def test_environment_evaluates_code_under_any_name(tmp_path, path):
    site = create_venv(tmp_path / "env").add_extension("good", elf.make_fatbin_source(PASSING_FATBIN))
    site.write_metadata("solver", "1.0", [elf.build_library(site / path, elf.make_fatbin_source(FAILING_FATBIN))])
    assert run_check(tmp_path / "env", targets="H100").status == 1


def build_tagged_wheel(tmp_path, first_symbols, second_symbols, second_fatbin=FAILING_FATBIN):
    site = SitePackages(tmp_path / "site")
    builds = [("cuda118", PASSING_FATBIN, first_symbols), ("cuda124", second_fatbin, second_symbols)]
    files = [
        elf.build_library(site / f"a/liba_{tag}.so", elf.make_fatbin_source(fatbin) + make_definitions(*symbols))
        for tag, fatbin, symbols in builds
    ]
    return site.write_metadata("a", "1.0", files), files


def rename_kernel(tmp_path, name):
    """Writes sm_61 SASS that differs from the recorded fatbin only in the name of its kernel."""
    kernel = run_inspect("--kernels", MODULES / FAILING_FATBIN).result["modules"][0]["kernels"][0].partition("(")[0]
    content = (MODULES / FAILING_FATBIN).read_bytes().replace(kernel.encode(), b"z" * len(kernel))
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


def test_tagged_builds_of_the_same_code_are_alternatives(tmp_path):
    site, _ = build_tagged_wheel(tmp_path, ["f", "g"], ["f", "g", "h"], rename_kernel(tmp_path, "other.fatbin"))
    report = run_check(site.write_wheel(tmp_path / "a.whl"), targets="H100")
    assert report.status == 0
    assert "its package selects liba_cuda118.so from 2 alternative builds" in report.result["assumptions"]


def test_tagged_builds_of_different_code_are_both_required(tmp_path):
    site, _ = build_tagged_wheel(tmp_path, ["f"], ["g"], rename_kernel(tmp_path, "other.fatbin"))
    assert run_check(site.write_wheel(tmp_path / "a.whl"), targets="H100").status == 1


def test_truncated_build_is_not_excused_by_its_alternative(tmp_path):
    site, files = build_tagged_wheel(tmp_path, ["f"], ["f"])
    os.truncate(files[1], 1000)
    assert run_check(site.write_wheel(tmp_path / "a.whl"), targets="H100").status == 2


@pytest.mark.parametrize(("is_same_kernel", "status"), [(True, 0), (False, 1)])
def test_cubins_are_alternatives_only_with_the_same_kernels(tmp_path, is_same_kernel, status):
    site = SitePackages(tmp_path / "site")
    kernel = run_inspect("--kernels", MODULES / "cuda12.0-80.cubin").result["modules"][0]["kernels"][0]
    name = kernel.partition("(")[0].encode()
    files = [site.write(f"a/{arch}.cubin") for arch in [80, 90]]
    shutil.copy(MODULES / "cuda12.0-90.cubin", files[1])
    content = (MODULES / "cuda12.0-80.cubin").read_bytes()
    files[0].write_bytes(content if is_same_kernel else content.replace(name, b"z" * len(name)))
    wheel = site.write_metadata("a", "1.0", files).write_wheel(tmp_path / "a.whl")
    assert run_check(wheel, targets="H100").status == status


def test_unreadable_optional_file_is_a_note_and_listed(tmp_path):
    site = create_venv(tmp_path / "env").add_torch()
    extra = elf.build_library(site / "torch/lib/libextra.so", EXTENSION)
    os.truncate(extra, 1000)
    with (site / "torch-2.6.0.dist-info/RECORD").open("a") as record:
        record.write("torch/lib/libextra.so,,\n")
    report = run_check(tmp_path / "env", targets="H100")
    assert (report.status, report.notes, list(get_skipped(report))) == (0, ["unreadable-input"], ["libextra.so"])


def test_file_truncated_while_mapped_gives_a_message(tmp_path):
    log = tmp_path / "train.log"
    for _attempt in range(20):
        log.write_bytes(b"epoch 1 loss 0.25 accuracy 0.99\n" * 2_000_000)
        with subprocess.Popen(
            [cuvet.COMMAND, "explain", log], stdout=subprocess.PIPE, stderr=subprocess.PIPE
        ) as process:
            while process.poll() is None and log.name not in Path(f"/proc/{process.pid}/maps").read_text():
                time.sleep(0.001)
            process.send_signal(signal.SIGSTOP)
            os.truncate(log, 0)
            process.send_signal(signal.SIGCONT)
            errors = process.communicate(timeout=60)[1].decode()
        assert process.returncode == 2
        # Otherwise it had finished reading before the truncation.
        if errors:
            assert errors.startswith(f"cuvet: cannot read {log}: it was truncated")
            return
    pytest.skip("explain always finished before the file was truncated")


def test_deeply_dotted_config_key_is_refused(tmp_path):
    for depth, message in [(200_000, "limit of 10000 periods"), (9_999, "'a' is not a valid key")]:
        (tmp_path / "cuvet.toml").write_text("a." * depth + "a = 1\n")
        process = cuvet.run_command("check", MODULES / PASSING_FATBIN, "--target=H100", cwd=tmp_path)
        assert process.returncode == 2 and "cuvet.toml" in process.stderr and message in process.stderr


def test_sarif_result_about_the_machine_has_a_location(h200_sysroot):
    process = cuvet.run_command("doctor", "--root", h200_sysroot.root, "--expect-gpus=2", "--format=sarif")
    (result,) = json.loads(process.stdout)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "."


@pytest.mark.parametrize(
    ("name", "images"),
    [
        ("sass80_sass90_ptx80", ["compute_80", "sm_80", "sm_90"]),
        ("sass80_sass90_lz4", ["sm_80", "sm_90"]),
        ("ptx80_ptx90_options", ["compute_80", "compute_90"]),
    ],
)
def test_concatenated_fatbin_lists_its_members(name, images):
    fatbin = SOURCE / f"tests/data/concat/{name}.fatbin"
    (module,) = run_inspect("--kernels", fatbin).result["modules"]
    assert [image["arch"] for image in module["images"]] == images
    assert module["kernels"] == run_inspect("--kernels", MODULES / PASSING_FATBIN).result["modules"][0]["kernels"]
    assert run_check(fatbin, targets="H100, driver 620").outcome == ("runs", None)
    assert run_check(fatbin, targets="T4, driver 620").outcome == ("fails", 209)
    assert run_check(fatbin, targets="H100, driver 580").outcome == ("unknown", None)
