"""Findings about the libraries that a program loads. Where it can, a test also runs the program."""

import subprocess

import elf
from cuvet import run_check

SM90 = "cuda12.0-sass90.fatbin"


def can_start(program, **environment):
    return subprocess.run([program], env=environment, capture_output=True).returncode == 0


def test_check_missing_library_reports_search_paths_and_verified_fix(tmp_path):
    library = elf.build_library(tmp_path / "lib/libsolve.so")
    program = elf.compile_c(tmp_path / "bin/solver", elf.MAIN, library, "-Wl,-rpath,/no/where")
    report = run_check(program, env={"LD_LIBRARY_PATH": "/my place"})
    assert (report.outcome, report.rules) == (("fails", None), ["library-missing"])
    assert not can_start(program)
    assert all(
        search_path in report.text
        for search_path in ["LD_LIBRARY_PATH: /my place", "RUNPATH", "/no/where", "ld.so.cache"]
    )
    (fix,) = report.fixes
    assert fix["basis"] == "verified"
    assert subprocess.run(f"{fix['command']} && {program}", shell=True, env={}).returncode == 0


def test_check_with_target_uses_only_program_search_paths(tmp_path):
    library = elf.build_library(tmp_path / "lib/libsolve.so", elf.make_fatbin_source(SM90))
    bundled = elf.compile_c(tmp_path / "bundled", elf.MAIN, library, "-Wl,-rpath,$ORIGIN/lib")
    assert run_check(bundled, targets="T4").findings[0]["location"]["path"] == str(library)
    unbundled = elf.compile_c(tmp_path / "loose", elf.make_fatbin_source(SM90) + elf.MAIN, library)
    report = run_check(unbundled, targets="H100", env={"LD_LIBRARY_PATH": library.parent})
    assert (report.outcome, report.result["required_libraries"]) == (("runs", None), ["libsolve.so"])


def test_check_older_shadowing_library_reports_missing_symbol_version(tmp_path):
    def build_versioned_library(directory, script):
        (tmp_path / "versions").write_text(script)
        source = "void old(){} void new(){}"
        return elf.build_library(
            tmp_path / directory / "libsolve.so.1", source, f"-Wl,--version-script={tmp_path}/versions"
        )

    old = build_versioned_library("old", "V1 { global: old; local: *; };")
    new = build_versioned_library("new", "V1 { global: old; local: *; }; V2 { global: new; };")
    program = elf.compile_c(tmp_path / "solver", "int main(){ new(); return 0; }", new, f"-Wl,-rpath,{new.parent}")
    assert run_check(program).findings == []

    report = run_check(program, variables={"LD_LIBRARY_PATH": f"/kept:{old.parent}"})
    assert not can_start(program, LD_LIBRARY_PATH=old.parent)
    assert report.rules == ["symbol-missing"]
    assert "version V2" in report.text
    assert report.get_library("libsolve.so.1")["hides"] == [str(new)]
    assert report.get_library("libsolve.so.1")["reason"] == "LD_LIBRARY_PATH"
    assert (report.fixes[0]["command"], report.fixes[0]["basis"]) == ("export LD_LIBRARY_PATH=/kept", "verified")


def test_check_unversioned_symbol_resolves_in_global_scope(tmp_path):
    library = elf.build_library(tmp_path / "libuser.so", "void work(){ helper(); }", "-Wl,--hash-style=sysv")
    source = "int main(){ work(); return 0; }"
    without_helper = elf.compile_c(tmp_path / "without", source, library, "-Wl,-rpath,$ORIGIN")
    with_helper = elf.compile_c(tmp_path / "with", source + "void helper(){}", library, "-Wl,-rpath,$ORIGIN")
    assert (can_start(without_helper), can_start(with_helper)) == (False, True)
    assert run_check(without_helper).rules == ["symbol-missing"]
    assert run_check(with_helper).findings == []
    assert run_check(library).findings == []


def test_check_empty_library_file_reports_library_broken(tmp_path):
    library = elf.build_library(tmp_path / "good/libsolve.so")
    program = elf.compile_c(tmp_path / "solver", elf.MAIN, library, f"-Wl,-rpath,{library.parent}")
    (tmp_path / "libsolve.so").touch()
    report = run_check(program, variables={"LD_LIBRARY_PATH": tmp_path})
    assert not can_start(program, LD_LIBRARY_PATH=tmp_path)
    assert (report.rules, report.fixes[0]["command"]) == (["library-broken"], "unset LD_LIBRARY_PATH")


def test_check_missing_preload_is_note(tmp_path):
    program = elf.compile_c(tmp_path / "solver")
    assert can_start(program, LD_PRELOAD="libabsent.so")
    assert run_check(program, variables={"LD_PRELOAD": "libabsent.so"}).notes == ["preload-ignored"]


def test_check_foreign_architecture_reports_loader_missing(h200_sysroot):
    content = bytearray((h200_sysroot / h200_sysroot.add_program()).read_bytes().replace(b"ld-linux", b"ld-other"))
    content[18] = 183
    (h200_sysroot / "/app/solver").write_bytes(content)
    report = h200_sysroot.run_check("/app/solver")
    assert (report.outcome, report.rules) == (("fails", None), ["loader-missing"])
    assert "64-bit Arm" in report.text


def test_check_dlopen_by_path_evaluates_library(h200_sysroot):
    elf.build_library(h200_sysroot / "/opt/cuda/lib64/libnccl.so.2", elf.make_fatbin_source("cuda12.0-sass80.fatbin"))
    elf.compile_c(h200_sysroot / "/app/by-path", elf.make_dlopen_source("/opt/cuda/lib64/libnccl.so.2") + elf.MAIN)
    assert h200_sysroot.run_check("/app/by-path").outcome == ("fails", 209)


def test_check_dlopen_of_alternative_sonames_requires_one(h200_sysroot):
    elf.build_mock_runtime(h200_sysroot / "/usr/lib", "12")
    elf.compile_c(
        h200_sysroot / "/app/either",
        elf.make_dlopen_source("libcudart.so.13", "libcudart.so.12", "libcudart.so") + elf.MAIN,
    )
    assert h200_sysroot.run_check("/app/either").findings == []
    elf.compile_c(h200_sysroot / "/app/only13", elf.make_dlopen_source("libcudart.so.13") + elf.MAIN)
    assert h200_sysroot.run_check("/app/only13").rules == ["library-missing"]


def test_check_second_dlopen_library_missing_is_unknown(h200_sysroot):
    elf.build_mock_runtime(h200_sysroot / "/usr/lib", "12")
    elf.compile_c(h200_sysroot / "/app/solver", elf.make_dlopen_source("libcudart.so.12", "libnccl.so.2") + elf.MAIN)
    report = h200_sysroot.run_check("/app/solver")
    assert (report.outcome, report.rules) == (("unknown", None), ["optional-library-missing"])


def test_check_soname_in_message_or_without_dlopen_is_ignored(h200_sysroot):
    elf.compile_c(
        h200_sysroot / "/app/talks",
        elf.make_dlopen_source("libz.so") + 'char* m = "no libcudart.so.12 here";' + elf.MAIN,
    )
    elf.compile_c(h200_sysroot / "/app/lists", 'char* name = "libcudart.so.12";' + elf.MAIN)
    assert [result["verdict"] for result in h200_sysroot.run_check("/app/talks", "/app/lists").results] == [
        "no-cuda"
    ] * 2


def test_check_soname_tail_merged_into_message_is_detected(h200_sysroot):
    source = elf.make_dlopen_source("libcudart.so.12") + 'char* m = "cannot open libcudart.so.12";' + elf.MAIN
    assert elf.compile_c(h200_sysroot / "/app/solver", source, "-O2").read_bytes().count(b"libcudart") == 1
    assert h200_sysroot.run_check("/app/solver").rules == ["library-missing"]


def test_check_directory_library_with_unresolved_dlopen_is_note(h200_sysroot):
    elf.build_library(h200_sysroot / "/site/libbackend.so", elf.make_dlopen_source("libcudart.so.13"))
    elf.build_library(h200_sysroot / "/site/libkernels.so", elf.make_fatbin_source(SM90))
    report = h200_sysroot.run_check("/site")
    assert (report.parts, report.status, report.notes) == ({"libkernels.so": "runs"}, 0, ["library-missing"])


def test_check_system_library_with_libcuda_dlopen_is_no_cuda(empty_sysroot):
    codec = elf.build_library(empty_sysroot / "/usr/lib/libcodec.so", elf.make_dlopen_source("libcuda.so.1"))
    elf.compile_c(empty_sysroot / "/app/player", elf.MAIN, codec)
    assert empty_sysroot.run_check("/app/player").outcome == ("no-cuda", None)


def test_check_sublibrary_dlopen_ignores_program_runpath(h200_sysroot):
    cudnn = elf.build_library(
        h200_sysroot / "/wheel/libcudnn.so.9", elf.make_dlopen_source("libcudnn_graph.so", "libcudnn_cnn.so")
    )
    for part in ["graph", "cnn"]:
        elf.build_library(h200_sysroot / f"/wheel/libcudnn_{part}.so.9")
    elf.compile_c(h200_sysroot / "/app/runpath", elf.MAIN, cudnn, "-Wl,-rpath,/wheel")
    elf.compile_c(h200_sysroot / "/app/rpath", elf.MAIN, cudnn, "-Wl,-rpath,/wheel,--disable-new-dtags")
    report = h200_sysroot.run_check("/app/runpath")
    assert report.rules == ["library-missing"]
    assert "RUNPATH of /app/runpath does not apply" in report.text
    assert report.fixes[0]["command"] == "export LD_LIBRARY_PATH=/wheel"
    assert h200_sysroot.run_check("/app/rpath").findings == []


def test_check_standalone_python_extension_with_missing_library_is_unknown(h200_sysroot):
    torch = elf.build_library(h200_sysroot / "/elsewhere/libc10.so")
    elf.build_library(
        h200_sysroot / "/app/ext.so", elf.make_fatbin_source(SM90) + "void PyInit_ext(){ PyModule_Create2(); }", torch
    )
    assert h200_sysroot.run_check("/app/ext.so").outcome == ("unknown", None)


def test_check_directory_lists_programs_and_unreferenced_libraries(h200_sysroot):
    used = elf.build_library(h200_sysroot / "/app/lib/libused.so", elf.make_fatbin_source(SM90))
    elf.compile_c(h200_sysroot / "/app/solver", elf.MAIN, used, "-Wl,-rpath,$ORIGIN/lib")
    elf.compile_c(h200_sysroot / "/app/helper")
    elf.build_library(h200_sysroot / "/app/lib/libold.so", elf.make_fatbin_source("cuda12.0-sass80.fatbin"))
    elf.build_library(
        h200_sysroot / "/app/lib/libplugin.so",
        elf.make_fatbin_source(SM90),
        elf.build_library(h200_sysroot / "/gone/libmpi.so"),
    )
    elf.build_library(h200_sysroot / "/app/lib/libaddon.so", "", used)
    report = h200_sysroot.run_check("/app")
    assert report.outcome == ("fails", 209)
    assert report.parts == {"solver": "runs", "libold.so": "fails", "libaddon.so": "runs"}
    assert (report.rules, report.notes) == (["no-code-for-gpu"], ["library-missing"])
