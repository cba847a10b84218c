"""The findings of `cuvet build` for a single command, and the conditions under which each rule is not reported."""

import re

import pytest

import cuvet
from build_sysroot import BuildSysroot, get_locations

SASS80 = "-gencode arch=compute_80,code=sm_80"


@pytest.fixture
def sysroot(tmp_path):
    return BuildSysroot(tmp_path).add_cuda("12.4").add_gcc(12)


def test_build_valid_command_has_no_findings(sysroot):
    report = sysroot.check_nvcc_flags(
        "-arch=sm_90 -I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lcudart", targets="H100"
    )
    assert (report.status, report.findings) == (0, [])
    assert (report.result["cuda"], report.result["host_compiler"]) == ("12.4", "gcc 12")


@pytest.mark.parametrize(
    ("flags", "variables", "rules"),
    [
        ("-I/old/include", {}, ["header-shadowed"]),
        ("-I/usr/local/cuda/include,/old/include", {}, []),
        ("-isystem /old/include", {}, []),
        ("-O2", {"CPATH": "/old/include"}, []),
        # gcc ignores an -I directory that is also a system include directory, including nvcc's own.
        ("-isystem /usr/local/cuda/include", {"CPATH": "/old/include"}, ["header-shadowed"]),
        ("-I/same -I/own", {}, []),
        ("-L/old/lib", {}, ["link-library-shadowed"]),
        ("-L/old/lib -c", {}, []),
        ("-L/usr/local/cuda/lib64 -L/old/lib -lcudart", {}, []),
        ("-lcutil_x86_64", {}, ["link-library-removed"]),
        ("-Xlinker -rpath,/usr/local/cuda/lib64/stubs", {}, ["stubs-in-rpath"]),
        ("-Xlinker -rpath -Xlinker /usr/local/cuda/lib64/stubs/", {}, ["stubs-in-rpath"]),
        ("-Xcompiler -Wl\\,-rpath\\,/usr/local/cuda/lib64/stubs", {}, ["stubs-in-rpath"]),
        ("-L/usr/local/cuda/lib64/stubs -Xlinker -rpath-link,/usr/local/cuda/lib64/stubs", {}, []),
        ("-ccbin g++-9", {}, ["host-compiler-rejected"]),
        ("-arch=native", {}, ["native-without-gpu"]),
    ],
)
def test_build_search_paths_report_expected_rules(sysroot, flags, variables, rules):
    sysroot.add_headers("/old/include", "10.1").add_runtime("/old/lib", "10.1").add_headers("/same", "12.4")
    sysroot.write("/own/cuda.h", "void cuda_set_device(int);\n")
    assert sysroot.check_nvcc_flags(flags, **variables).rules == rules


def test_build_unversioned_header_copy_reports_shadowing(sysroot):
    sysroot.write("/usr/local/cuda-12.4/include/vector_types.h", "/* Copyright 1993-2024 NVIDIA Corporation */ new")
    sysroot.write("/copy/vector_types.h", "/* Copyright 1993-2010 NVIDIA Corporation. NOTICE TO LICENSEE */")
    sysroot.write("/own/vector_types.h", "/* Copyright 2025 NVIDIA Corporation. See LICENSE.txt */")
    assert sysroot.check_nvcc_flags("-I/own").rules == []
    assert sysroot.check_nvcc_flags("-I/copy").rules == ["header-shadowed"]


def test_build_host_link_with_distribution_runtime_reports_shadowing(sysroot):
    sysroot.add_runtime("/usr/lib/x86_64-linux-gnu", "11.5")
    report = sysroot.add_project({"Makefile": "k: k.o\n\tg++ k.o -lcudart\nk.o:\n\tnvcc -c k.cu\n"}).run_build()
    assert get_locations(report) == [("link-library-shadowed", "Makefile", 2)]


def test_build_include_directory_from_variable_reports_both_lines(sysroot):
    sysroot.add_headers("/old/include", "9.2").add_project(
        {"Makefile": "OLD = /old\n\nk:\n\tnvcc -I$(OLD)/include k.cu\n"}
    )
    report = sysroot.run_build()
    assert get_locations(report) == [("header-shadowed", "Makefile", 4)]
    assert "the value comes from /src/Makefile:1" in report.text


def test_build_flag_from_environment_reports_variable_name(sysroot):
    assert "the variable NVCC_PREPEND_FLAGS" in sysroot.check_nvcc_flags("", NVCC_PREPEND_FLAGS="-arch=sm_35").text


def test_build_host_config_header_overrides_compiler_table(sysroot):
    header = "/usr/local/cuda-12.4/include/crt/host_config.h"
    sysroot.add_gcc(14).write(header, "#if __GNUC__ > 14\n\n#error -- unsupported GNU version!\n#endif\n")
    assert sysroot.check_nvcc_flags("").status == 0
    sysroot.write(header, "#if __GNUC__ > 12\n\n#error -- unsupported GNU version!\n#endif\n")
    assert "/usr/bin/g++-12" in sysroot.check_nvcc_flags("").summaries[0]
    assert sysroot.check_nvcc_flags("-allow-unsupported-compiler").findings[0]["severity"] == "warning"


@pytest.mark.parametrize(("parts", "status"), [({"cicc": "12.9"}, 1), ({"ptxas": "12.9"}, 0), ({"headers": "11.8"}, 1)])
def test_build_mixed_component_versions_are_reported(tmp_path, parts, status):
    report = BuildSysroot(tmp_path).add_cuda("12.4", **parts).add_gcc(11).check_nvcc_flags("")
    assert (report.status, report.rules) == (status, ["toolkit-parts-mixed"])


def test_build_cuda_option_selects_toolkit_version(sysroot):
    sysroot.add_cuda("13.0")
    assert sysroot.check_nvcc_flags("-arch=sm_70 -I/usr/local/cuda/include", "--cuda", "13").rules == ["arch-dropped"]
    assert sysroot.check_nvcc_flags("-arch=sm_120").fixes[0]["command"] == 'eval "$(cuvet toolkit env 13.0)"'
    assert sysroot.check_nvcc_flags("-arch=sm_200 -std=c++29", "--cuda", "CUDA 20.0").status == 0


def test_build_without_toolkit_reports_not_found(tmp_path):
    assert BuildSysroot(tmp_path).check_nvcc_flags("").rules == ["toolkit-not-found"]


def test_build_clang_command_reports_dropped_architecture(sysroot):
    assert sysroot.run_build("--", "clang++", "--cuda-gpu-arch=sm_35", "-std=c++23", "k.cu").rules == ["arch-dropped"]


@pytest.mark.parametrize(
    ("cuda", "flags", "module"),
    [
        ("12.0", SASS80, "sass80"),
        ("12.0", "-arch=sm_90a", "arch90a"),
        ("12.0", "", "default"),
        ("13.0", "", "default"),
        ("13.2", "", "default"),
        ("13.2", "-arch=compute_90", "ptx90"),
        ("13.0", "-gencode arch=compute_120,code=sm_120", "sass120"),
    ],
)
def test_build_target_verdict_matches_check_of_real_output(sysroot, cuda, flags, module):
    for gpu in ["T4", "RTX 4090", "H100", "RTX 5090"]:
        for target in [f"{gpu}, driver 580", f"{gpu}, driver 595"]:
            expected = cuvet.run_check(cuvet.MODULES / f"cuda{cuda}-{module}.fatbin", targets=target)
            report = sysroot.check_nvcc_flags(flags, "--cuda", cuda, targets=target)
            codes = [finding["cuda_error"] for finding in report.findings]
            assert (report.status, codes) == (expected.status, [expected.result["cuda_error"]] * expected.status), (
                target
            )


def test_build_driver_older_than_runtime_reports_error_35(sysroot):
    report = sysroot.check_nvcc_flags("-arch=sm_80", targets="A100, driver 470")
    assert report.findings[0]["cuda_error"] == 35
    assert report.summaries == ["use CUDA 11.4", "install driver 525 or newer"]


def test_build_architecture_specific_object_passes_only_with_generic_object(sysroot):
    specific_command = "\tnvcc -gencode arch=compute_90a,code=sm_90a -c hopper.cu\n"
    assert sysroot.add_project({"Makefile": "k:\n" + specific_command}).run_build(targets="A100").rules == [
        "build-will-not-run"
    ]
    assert (
        sysroot.add_project({"Makefile": f"k:\n\tnvcc {SASS80} -c k.cu\n{specific_command}"})
        .run_build(targets="A100")
        .status
        == 0
    )


@pytest.mark.parametrize(
    ("flag", "valid_flag", "rule"),
    [
        ("-arch=90", "-arch=sm_90", "arch-malformed"),
        ("-std=c++23", "-std=c++20", "standard-rejected"),
        ("--compress-mode=size", "-O2", "option-rejected"),
    ],
)
def test_build_unsupported_nvcc_flag_is_reported(flag, valid_flag, rule):
    assert cuvet.run_json_command("build", "--cuda=12.4", "--", "nvcc", flag, "a.cu").rules == [rule]
    assert cuvet.run_json_command("build", "--cuda=12.4", "--", "nvcc", valid_flag, "a.cu").rules == []


@pytest.mark.parametrize(
    ("setting", "fix"),
    [
        ("set(CMAKE_CUDA_ARCHITECTURES 30)", "set CMAKE_CUDA_ARCHITECTURES to 90"),
        ("set(CMAKE_CUDA_ARCHITECTURES OFF)\nadd_compile_options(-arch=sm_30)", "build with -gencode=arch=compute_90"),
    ],
)
def test_build_fix_uses_setting_of_project(sysroot, setting, fix):
    sysroot.add_project({"CMakeLists.txt": f"{setting}\nproject(k CUDA)\nadd_library(k k.cu)\n"})
    assert sysroot.run_build(targets="H100").summaries[0].startswith(fix)


@pytest.mark.parametrize(
    ("condition", "severities"), [("True", ["error"]), ("torch.something()", ["warning"]), ("False", [])]
)
def test_setup_py_aliased_extension_class_is_evaluated(sysroot, condition, severities):
    script = f"""extension = CppExtension
if {condition}:
    extension = cpp_extension.CUDAExtension
extension("k", ["k.cu"], extra_compile_args={{"nvcc": ["-O2"]}})
"""
    report = sysroot.add_project({"setup.py": script}).run_build(TORCH_CUDA_ARCH_LIST="3.5")
    assert [finding["severity"] for finding in report.findings if finding["rule"] == "arch-dropped"] == severities
    assert bool(report.results) == bool(severities)


def test_makefile_variable_from_missing_include_is_unknown(sysroot):
    report = sysroot.add_project(
        {"Makefile": "include Makefile.config\nk: k.cu\n\t$(CUDA_DIR)/bin/nvcc k.cu\n"}
    ).run_build()
    assert (report.rules, report.document["verdict"]) == ([], "unknown")


def get_fix_bases(report):
    return {fix["summary"]: fix["basis"] for fix in report.fixes}


@pytest.mark.parametrize("arch", ["sm_80", "sm_90"])
def test_build_modelled_compression_fix_passes_when_applied(sysroot, arch):
    """For sm_80, changing only the compression would replace error 200 with error 222."""
    target = "H100, driver 535"
    report = sysroot.check_nvcc_flags(f"-arch={arch} --compress-mode=size", "--cuda=12.9", targets=target)
    assert (report.findings[0]["cuda_error"], report.fixes[0]["basis"]) == (200, "modelled")
    fix_flags = re.findall(r"-gencode=[\w=,]+|--compress-mode=\w+", report.summaries[0])
    assert sysroot.check_nvcc_flags(" ".join([f"-arch={arch}", *fix_flags]), "--cuda=12.9", targets=target).status == 0


@pytest.mark.parametrize(("gcc_major", "basis"), [(12, "modelled"), (15, "suggested")])
def test_build_toolkit_fix_is_modelled_only_without_new_error(tmp_path, gcc_major, basis):
    """CUDA 12.9 supports sm_61, but not gcc 15."""
    report = BuildSysroot(tmp_path).add_cuda("13.0").add_gcc(gcc_major).check_nvcc_flags("-arch=sm_61")
    assert report.rules == ["arch-dropped"]
    assert get_fix_bases(report)["use CUDA 12.9"] == basis


def test_build_fix_that_turns_warning_into_error_is_omitted(tmp_path):
    """CUDA 12.9 fixes the optional target, but rejects gcc 15, so the default target would fail."""
    sysroot = BuildSysroot(tmp_path).add_cuda("13.0").add_gcc(15)
    makefile = "app:\n\tnvcc -arch=sm_80 app.cu\nlegacy:\n\tnvcc -arch=sm_61 app.cu\n"
    report = sysroot.add_project({"Makefile": makefile}).run_build()
    assert (report.status, report.rules) == (0, ["arch-dropped"])
    assert "use CUDA 12.9" not in report.summaries


@pytest.mark.parametrize(("flags", "basis"), [("-I/old", "verified"), ("-I/old -I/older", "suggested")])
def test_build_include_path_fix_is_verified_only_without_new_error(sysroot, flags, basis):
    sysroot.add_headers("/old", "10.1").add_headers("/older", "9.2")
    assert sysroot.check_nvcc_flags(flags).fixes[0]["basis"] == basis


def test_build_host_compiler_fix_is_verified(sysroot):
    assert sysroot.add_gcc(14).check_nvcc_flags("").fixes[0]["basis"] == "verified"


@pytest.mark.parametrize(
    ("flags", "rules"),
    [
        ("-rdc=true", []),
        ("-rdc=false", ["arch-malformed"]),
        ("--relocatable-device-code=false", ["arch-malformed"]),
    ],
)
def test_build_lto_architecture_requires_relocatable_device_code(sysroot, flags, rules):
    assert sysroot.check_nvcc_flags(f"-arch=lto_80 -c {flags}", "--cuda=12.0").rules == rules
