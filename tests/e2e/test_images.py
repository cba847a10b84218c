"""Container images. A Sysroot, which has a real glibc, is the base image."""

import gzip
import hashlib
import json
import os
import shutil
import subprocess

import pytest

import elf
from cuvet import run_check, run_inspect
from host_tools import require_tool
from packages import (
    SM90_FATBIN,
    HardLink,
    OciLayout,
    Symlink,
    compress_zstd,
    create_venv,
    make_docker_archive,
    make_image_config,
    make_tar,
)
from sysroot import COMPAT_NOTE_595

COMPAT = "/usr/local/cuda/compat"
REQUIRE = "cuda>=12.4 brand=tesla,driver>=535,driver<536 brand=nvidia,driver>=535,driver<536"
ENTRYPOINT = ["/app/solver"]


@pytest.fixture
def base_sysroot(empty_sysroot):
    shutil.rmtree(empty_sysroot / "/proc")
    empty_sysroot.write("/etc/ld.so.conf", "include /etc/ld.so.conf.d/*.conf\n")
    empty_sysroot.write("/etc/ld.so.conf.d/x86_64-linux-gnu.conf", "# Multiarch support\n/usr/lib/x86_64-linux-gnu\n")
    empty_sysroot.write("/etc/debian_version")
    return empty_sysroot


@pytest.fixture
def write_image(base_sysroot, tmp_path):
    """Returns a function that writes an OCI layout from the current base sysroot and further `layers`."""

    def write_layout(*layers, entrypoint=ENTRYPOINT, **env):
        shutil.rmtree(tmp_path / "image", ignore_errors=True)
        members = [{".": base_sysroot.root}, *layers]
        return OciLayout(tmp_path / "image").add([make_tar(layer) for layer in members], env, entrypoint)

    base_sysroot.add_program()
    return write_layout


def write_docker_save_archive(sysroot, path):
    """Writes an archive with the layer digest that skopeo requires."""
    layer = make_tar({".": sysroot.root})
    config = json.loads(make_image_config({}, ENTRYPOINT))
    config["rootfs"] = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    manifest = [{"Config": "config.json", "RepoTags": ["app:1"], "Layers": ["layer.tar"]}]
    path.write_bytes(
        make_tar({"layer.tar": layer, "config.json": json.dumps(config), "manifest.json": json.dumps(manifest)})
    )
    return path


def test_image_in_each_format_has_same_verdict(base_sysroot, tmp_path):
    base_sysroot.add_program()
    plain = make_tar({".": base_sysroot.root})
    (tmp_path / "saved.tar").write_bytes(make_docker_archive([plain], {}, ENTRYPOINT))
    (tmp_path / "saved.tgz").write_bytes(make_docker_archive([plain], {}, ENTRYPOINT, "w:gz"))
    (tmp_path / "exported.tar").write_bytes(plain)
    layout = OciLayout(tmp_path / "oci").add([compress_zstd(plain), make_tar({"empty": ""}, "w:gz")], {}, ENTRYPOINT)
    (tmp_path / "oci.tar").write_bytes(make_tar({".": layout}))
    shutil.copytree(base_sysroot.root, tmp_path / "bundle/rootfs")
    (tmp_path / "bundle/config.json").write_text(json.dumps({"process": {"args": ENTRYPOINT, "env": ["A=b"]}}))
    for name in ["saved.tar", "saved.tgz", "exported.tar", "oci", "oci.tar", "bundle", "root"]:
        report = run_check(tmp_path / name, targets=["H100", "T4"])
        assert [(result["path"], result["verdict"]) for result in report.results] == [
            (str(tmp_path / name), verdict) for verdict in ("runs", "fails")
        ]
        assert report.results[0]["required_libraries"] == []
        assert (report.rules, report.findings[0]["within"]) == (["no-code-for-gpu"], str(tmp_path / name))
    assert f"{layout}:/app/solver" in [result["path"] for result in run_inspect(layout).results]


def test_image_check_ignores_host_libraries_and_environment(write_image, base_sysroot, tmp_path):
    (base_sysroot / "/usr/lib/libcudart.so.12").rename(base_sysroot / "/tmp/libcudart.so.12")
    assert run_check(write_image(), targets="H100", env={"LD_LIBRARY_PATH": "/tmp"}).rules == ["library-missing"]
    assert run_check(write_image(), targets="H100", variables={"LD_LIBRARY_PATH": "/tmp"}).rules == []
    assert run_check(write_image(LD_LIBRARY_PATH="/tmp"), targets="H100").rules == []


def test_image_layers_and_whiteouts_apply_in_order(write_image, tmp_path):
    old = elf.compile_c(tmp_path / "old", elf.make_fatbin_source("cuda12.0-sass61.fatbin") + elf.MAIN)
    for layers, rules in [
        ([{"opt/tools/old": old}], ["no-code-for-gpu"]),
        ([{"opt/tools/old": old}, {"opt/tools/.wh.old": ""}], []),
        ([{"opt/tools/old": old}, {"opt/.wh.tools": ""}], []),
        ([{"opt/tools/old": old}, {"opt/tools/.wh..wh..opq": ""}], []),
        ([{"opt/tools/old": old, "opt/tools/.wh..wh..opq": ""}], ["no-code-for-gpu"]),
        ([{"opt/tools/old": old}, {"opt/tools": "now a file"}], []),
        ([{"opt/old": old, "opt/twin": HardLink("opt/old")}, {"opt/.wh.old": ""}], ["no-code-for-gpu"]),
        ([{"current": Symlink("/app")}, {"current/solver": old}], ["no-code-for-gpu"]),
        ([{"usr/lib/.wh.libcudart.so.12": ""}], ["library-missing"]),
    ]:
        assert run_check(write_image(*layers), targets="H100").rules == rules, layers


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("last", ["notes.txt", "start.py", "libpadded.so"])
def test_image_layer_without_trailing_padding_is_accepted(base_sysroot, tmp_path, compress, last):
    """umoci writes such layers."""
    base_sysroot.add_program()
    content = elf.build_library(tmp_path / "a.so", "char large[3 << 20] = {1};").read_bytes() if ".so" in last else b"#"
    layer = make_tar({".": base_sysroot.root, last: content + b"!"}).rstrip(b"\0")
    assert run_check(OciLayout(tmp_path / "whole").add([compress(layer)], {}, ENTRYPOINT), targets="H100").status == 0
    assert (
        run_check(OciLayout(tmp_path / "cut").add([compress(layer[:-1])], {}, ENTRYPOINT), targets="H100").status == 2
    )


def test_image_entrypoint_is_resolved_on_image_path(write_image, base_sysroot):
    assert run_check(write_image(entrypoint=["solver"], PATH="/bin:/app"), targets="H100").status == 0
    assert run_check(write_image(entrypoint=["solver"]), targets="H100").rules == ["entry-point-missing"]
    base_sysroot.write("/start.sh", '#!/bin/sh\nexec "$@"\n')
    (base_sysroot / "/start.sh").chmod(0o755)
    elf.compile_c(base_sysroot / "/bin/sh")
    report = run_check(write_image(entrypoint=["/start.sh"]), targets="H100")
    assert report.status == 0 and "/start.sh" in report.result["assumptions"][-1]


def test_image_toolkit_tools_and_libraries_are_excluded(write_image, base_sysroot):
    old = elf.make_fatbin_source("cuda12.0-sass61.fatbin")
    base_sysroot.add_toolkit("/usr/local/cuda-12.4", "12.4")
    elf.compile_c(base_sysroot / "/usr/local/cuda-12.4/extras/demo_suite/nbody", old + elf.MAIN)
    elf.build_library(base_sysroot / "/usr/lib/libnppig.so.12", old)
    elf.compile_c(base_sysroot / "/usr/lib/kernels.o", old, "-c")
    assert run_check(write_image(), targets="H100").parts == {"solver": "runs"}


def test_image_python_environment_is_checked(write_image, base_sysroot):
    site = create_venv(base_sysroot / "/opt/venv")
    site.add_torch("2.9.0", "13.0", [SM90_FATBIN], [site.add_runtime(13)])
    report = run_check(write_image(), targets="H100, driver 550")
    assert (report.rules, report.parts) == (["runtime-too-new"], {"solver": "runs", "venv": "fails"})


def test_image_without_compute_capability_reports_libcuda_missing(write_image):
    assert run_check(write_image(NVIDIA_DRIVER_CAPABILITIES="compute,utility"), targets="H100").status == 0
    report = run_check(write_image(NVIDIA_DRIVER_CAPABILITIES="utility"), targets="H100")
    assert report.rules == ["libcuda-missing"] and "compute" in report.summaries[0]


def test_image_empty_libcuda_is_replaced_by_mount(write_image, base_sysroot):
    base_sysroot.write("/usr/lib/x86_64-linux-gnu/libcuda.so.1")
    assert run_check(write_image(), targets="H100").status == 0


def test_image_compat_libcuda_applies_forward_compatibility(write_image, base_sysroot):
    base_sysroot.add_libcuda("595.45.04", COMPAT, COMPAT_NOTE_595).add_program(
        modules=["cuda13.0-sass80_ptx80.fatbin"], runtime="13"
    )
    targets = ["H100, driver 535", "H100, driver 550", "RTX 4090, driver 535", "H100, driver 610"]
    report = run_check(write_image(), targets=targets)
    assert [result["cuda_error"] for result in report.results] == [None, 35, 804, None]
    assert "forward compatibility" in report.results[0]["assumptions"][0]


def test_image_old_compat_libcuda_in_ld_so_conf_reports_error_803(write_image, base_sysroot):
    """github.com/gpustack/gpustack/issues/4678"""
    base_sysroot.add_libcuda("575.57.08", COMPAT)
    base_sysroot.write("/etc/ld.so.conf.d/zz-compat.conf", COMPAT)
    assert run_check(write_image(), targets="H100, driver 580").status == 0
    base_sysroot.write("/etc/ld.so.conf.d/cuda-compat.conf", COMPAT)
    report = run_check(write_image(), targets="H100, driver 580")
    assert report.outcome == ("fails", 803) and "cuda-compat.conf" in report.text
    assert report.fixes[0]["command"] == "export LD_LIBRARY_PATH=/usr/lib/x86_64-linux-gnu"


@pytest.mark.parametrize(
    ("target", "verdict", "min_driver"),
    [
        ("H100, driver 550", "runs", "535"),
        ("H100, driver 535.104.05", "runs", "535"),
        ("H100, driver 525", "fails", "535"),
    ],
)
def test_image_require_cuda_sets_minimum_driver(write_image, target, verdict, min_driver):
    result = run_check(write_image(NVIDIA_REQUIRE_CUDA=REQUIRE), targets=target).result
    assert (result["verdict"], result["min_driver"]) == (verdict, min_driver)


def test_image_unnecessary_requirement_suggests_disabling_it(write_image, base_sysroot):
    base_sysroot.add_program(modules=["cuda12.0-sass89.fatbin"])
    path = write_image(NVIDIA_REQUIRE_CUDA=REQUIRE)
    report = run_check(path, targets="RTX 4090, driver 535")
    assert report.rules == ["image-demands-driver"] and "the requirement is unnecessary" in report.text
    assert "NVIDIA_DISABLE_REQUIRE=1" in report.summaries[0] and report.summaries[1].startswith("install driver 550")
    assert run_check(path, targets="RTX 4090, driver 535", variables={"NVIDIA_DISABLE_REQUIRE": "1"}).status == 0


def test_image_necessary_requirement_suggests_driver_upgrade(write_image, base_sysroot):
    base_sysroot.add_program(runtime="13")
    report = run_check(write_image(CUDA_VERSION="13.0.1"), targets="H100, driver 550")
    assert (
        report.rules == ["image-demands-driver", "runtime-too-new"]
        and "the requirement may be necessary" in report.text
    )
    assert report.summaries == ["install driver 580 or newer on the host"]


def test_image_requirement_on_unknown_brand_is_unknown(write_image):
    assert run_check(write_image(NVIDIA_REQUIRE_CUDA="cuda>=99 brand=tesla"), targets="H100").outcome == (
        "unknown",
        None,
    )


def test_image_index_checks_each_tag_of_supported_platform(base_sysroot, tmp_path):
    base_sysroot.add_program()
    layout = OciLayout(tmp_path / "oci")
    layout.add([make_tar({"a": ""})], {}, ENTRYPOINT, "s390x")
    assert run_check(layout.add([make_tar({".": base_sysroot.root})], {}, ENTRYPOINT), targets="H100").status == 0
    assert run_check(layout.add([make_tar({"b": ""})], {}, ENTRYPOINT, tag="thin"), targets="H100").parts == {
        "oci:latest": "runs",
        "oci:thin": "fails",
    }


def test_image_corrupt_layer_or_index_exits_2(write_image, tmp_path):
    path = write_image()
    layer = max((path / "blobs/sha256").iterdir(), key=lambda blob: blob.stat().st_size)
    layer.write_bytes(layer.read_bytes()[:100_000])
    assert "layer 1 of 1: truncated" in run_check(path, targets="H100").text
    for index, cause in [
        ("{", "index.json"),
        ("[" * 9999, "nests too deeply"),
        ('{"manifests": [{"digest": 1}]}', "configuration is corrupt"),
        ('{"manifests": [{"digest": "../../x"}]}', "outside"),
    ]:
        (path / "index.json").write_text(index)
        report = run_check(path, targets="H100")
        assert report.status == 2 and cause in report.text


def update_index(layout, *descriptors):
    (layout.directory / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": list(descriptors)}))
    return layout.directory


def get_skipped_paths(report):
    return [entry["path"] for entry in report.document["skipped"]]


@pytest.fixture
def oci_layout(base_sysroot, tmp_path):
    base_sysroot.add_program()
    layout = OciLayout(tmp_path / "oci")
    layout.add([make_tar({".": base_sysroot.root})], {}, ENTRYPOINT)
    return layout


def test_image_index_ignores_unknown_media_types(oci_layout):
    document = oci_layout.add_blob(b"<a/>") | {"mediaType": "application/xml"}
    chart_config = oci_layout.add_blob(b"[") | {"mediaType": "application/vnd.cncf.helm.config.v1+json"}
    chart = oci_layout.add_blob(json.dumps({"config": chart_config, "layers": [document]}).encode())
    report = run_check(update_index(oci_layout, document, chart, *oci_layout.manifests), targets="H100")
    assert report.status == 0 and len(get_skipped_paths(report)) == 2
    for descriptors in [[], [document], [chart]]:
        report = run_check(update_index(oci_layout, *descriptors), targets="H100")
        assert report.outcome == ("unknown", None) and "no Linux image" in report.text


def test_image_for_other_platform_is_listed_as_skipped(oci_layout, tmp_path):
    oci_layout.add([make_tar({"a": ""})], {}, ENTRYPOINT, "s390x")
    unsaved = {"digest": f"sha256:{'0' * 64}", "platform": {"os": "linux", "architecture": "riscv64"}}
    path = update_index(oci_layout, *oci_layout.manifests, unsaved)
    (tmp_path / "dist").mkdir()
    path = path.rename(tmp_path / "dist/oci")
    for report in [run_check(path, targets="H100"), run_check(path.parent, targets="H100"), run_inspect(path)]:
        assert report.status == 0
        assert get_skipped_paths(report) == [f"{path} (latest linux/s390x)", f"{path} (linux/riscv64)"]


def test_image_tag_with_missing_manifest_is_unknown(oci_layout):
    unsaved = {"digest": f"sha256:{'0' * 64}", "platform": {"os": "linux", "architecture": "amd64"}}
    report = run_check(update_index(oci_layout, *oci_layout.manifests, unsaved), targets="H100")
    assert report.status == 2 and "linux/amd64 is missing" in report.text


def test_image_with_unreadable_layer_is_unknown(oci_layout):
    base_manifest = (oci_layout.directory / "blobs" / oci_layout.manifests[0]["digest"].replace(":", "/")).read_text()
    absent = {"digest": f"sha256:{'0' * 64}", "size": 9}
    for layer, cause in [
        (absent, "is missing"),
        (absent | {"urls": ["https://layers.invalid/a"]}, "foreign layer"),
        (oci_layout.add_blob(b"encrypted" * 99) | {"mediaType": "application/x-layer+encrypted"}, "not a tar"),
        (oci_layout.add_blob(make_tar({"a": ""})[:512]) | {"size": 10240}, "expected 10240"),
        (oci_layout.add_blob(b""), "it is empty"),
    ]:
        manifest = json.loads(base_manifest)
        manifest["layers"].append(layer)
        report = run_check(update_index(oci_layout, oci_layout.add_blob(json.dumps(manifest).encode())), targets="H100")
        assert report.status == 2 and "layer 2 of 2" in report.text and cause in report.text


def test_image_in_skopeo_directory_is_checked(base_sysroot, tmp_path):
    base_sysroot.add_program()
    archive = write_docker_save_archive(base_sysroot, tmp_path / "app.tar")
    path = tmp_path / "copy"
    command = [require_tool("skopeo"), "--insecure-policy", "copy", "--dest-compress"]
    subprocess.run([*command, f"docker-archive:{archive}", f"dir:{path}"], check=True, capture_output=True)
    assert [result["verdict"] for result in run_check(path, targets=["H100", "T4"]).results] == ["runs", "fails"]
    (path / "manifest.json").rename(path / "ab.manifest.json")
    assert run_check(path, targets="H100").outcome == ("unknown", None)
    (path / "manifest.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [{"digest": "sha256:ab"}]}))
    assert run_check(path, targets="H100").status == 0


def can_execute_in_chroot(root, path):
    try:
        process = subprocess.run([path], env={"PATH": "/bin"}, cwd=root, preexec_fn=lambda: os.chroot("."), timeout=60)
    except OSError:
        return False
    return process.returncode == 0


@pytest.fixture
def script_sysroot(base_sysroot):
    """/bin/levelN is a chain of N scripts."""
    base_sysroot.add_program()
    elf.compile_c(base_sysroot / "/bin/sh")
    shutil.copyfile(base_sysroot / "/bin/sh", base_sysroot / "/bin/unexecutable")
    shutil.copy(require_tool("env"), base_sysroot / "/bin/env")
    (base_sysroot / "/bin/level0").symlink_to("sh")
    for level in range(1, 6):
        base_sysroot.write(f"/bin/level{level}", f"#!/bin/level{level - 1}\n")
        (base_sysroot / f"/bin/level{level}").chmod(0o755)
    return base_sysroot


def test_image_entry_point_error_matches_kernel(script_sysroot, tmp_path):
    musl_program = elf.compile_c(tmp_path / "musl", elf.MAIN, "-Wl,--dynamic-linker=/lib/ld-musl.so.1").read_bytes()
    object_file = elf.compile_c(tmp_path / "a.o", elf.MAIN, "-c").read_bytes()
    base_layer = make_tar({".": script_sysroot.root})
    start = script_sysroot / "/start"
    cases = [
        (b"#!/bin/sh\n", 0o755, None),
        (b"#! \t/bin/sh -e \n", 0o700, None),
        (b"#!bin/sh", 0o755, None),
        (b"#!/bin/env sh\n", 0o755, None),
        (b"#!/bin/env -S A=b sh -e\r\n", 0o755, None),
        (b"#!/bin/env level5\n", 0o755, None),
        (b"#!/bin/level4\n", 0o755, None),
        (b"#!/bin/level5\n", 0o755, "nesting limit"),
        (b"#!/bin/sh\n", 0o644, "no execute permission"),
        (b"#!/bin/unexecutable\n", 0o755, "/bin/unexecutable, which has no execute permission"),
        (b"#!/bin/bash\n", 0o755, "/bin/bash, which is not in the image"),
        (b"#!/bin\n", 0o755, "not a regular file"),
        (b"#!/bin/env python3\n", 0o755, "python3, which is not on the image's PATH"),
        (b"#!/bin/env sh -e\n", 0o755, "one command name"),
        (b"#!/bin/sh\r\n", 0o755, "CRLF"),
        (b"#!/bin/env sh\r\n", 0o755, "CRLF"),
        (b"\xef\xbb\xbf#!/bin/sh\n", 0o755, "byte order mark"),
        (b"exec /app/solver\n", 0o755, "exec format error"),
        (b"#!\n", 0o755, "exec format error"),
        (b"#!" + b"/" * 300 + b"bin/sh\n", 0o755, "exec format error"),
        (b"", 0o755, "is empty"),
        (musl_program, 0o755, "ELF interpreter /lib/ld-musl.so.1"),
        (object_file, 0o755, "not an executable"),
        (musl_program[:100], 0o755, "cannot be parsed"),
    ]
    for index, (content, mode, cause) in enumerate(cases):
        start.write_bytes(content)
        start.chmod(mode)
        if os.geteuid() == 0:
            assert can_execute_in_chroot(script_sysroot.root, "/start") == (cause is None), content[:40]
        layers = [base_layer, make_tar({"start": start}, "w:gz")]
        path = OciLayout(tmp_path / "image").add(layers, {"PATH": "/bin"}, ["/start"])
        report = run_check(path, targets="H100")
        shutil.rmtree(path)
        findings = [finding for finding in report.findings if finding["rule"] == "entry-point-missing"]
        assert (report.status == 0) == (cause is None), (index, report)
        assert cause is None or cause in findings[0]["message"] + findings[0]["fixes"][0]["summary"], (index, report)


def test_image_entry_point_search_skips_file_without_execute_permission(write_image):
    path = write_image({"bin/solver": "notes"}, entrypoint=["solver"], PATH="/bin:/app")
    assert run_check(path, targets="H100").status == 0


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_image_linker_script_fails_only_if_ld_so_opens_it(base_sysroot, tmp_path, mode):
    base_sysroot.add_program()
    script = "/* GNU ld script */\nGROUP ( libcudart.so.12 )\n" * 3
    for index, (members, env, rules) in enumerate(
        [
            ({"usr/lib/libc.so": script, "usr/lib/libcudart.so": script}, {}, []),
            ({"opt/libcudart.so.12": script}, {"LD_LIBRARY_PATH": "/opt"}, ["library-broken"]),
            # ldconfig omits it from ld.so.cache.
            ({"opt/libcudart.so.12": script, "etc/ld.so.conf.d/a.conf": "/opt"}, {}, []),
        ]
    ):
        layers = [make_tar({".": base_sysroot.root}), make_tar(members, mode)]
        report = run_check(OciLayout(tmp_path / str(index)).add(layers, env, ENTRYPOINT), targets="H100")
        assert report.rules == rules, (index, report)
