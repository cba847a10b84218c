"""Published wheels. CUVET_WHEELS names their directory; a test skips if its wheel is missing."""

import os
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

import toolkits
from cuvet import run_check, run_inspect

GPUS = ["GTX 1080", "T4", "H100", "RTX 5090"]

# The verdict for each of GPUS by the vendor's support list. ONNX Runtime's depends on the installed cuDNN.
SUPPORT = {
    "torch-2.6.0-*linux*": "runs runs runs fails",
    "torch-2.8.0-*linux*": "fails runs runs runs",
    "torch-2.11.0-*linux*": "fails runs runs runs",
    "cupy_cuda12x-13.6.0-*linux*": "runs runs runs runs",
    "cupy_cuda13x-14.2.0-*linux*": "fails runs runs runs",
    "onnxruntime_gpu-1.22.0-*linux*": "unknown runs runs runs",
    "vllm-0.8.5-*": "fails runs runs fails",
    "xformers-0.0.29.post3-*linux*": "runs runs runs fails",
    "nvidia_curand_cu12-10.3.9.90-*win_amd64": "runs runs runs runs",
    "nvidia_curand-10.4.0.35-*aarch64": "fails runs runs runs",
}


def require_wheel(pattern):
    found = list(Path(os.environ.get("CUVET_WHEELS", "/nonexistent")).glob(f"{pattern}.whl"))
    if not found:
        pytest.skip("needs published wheels in CUVET_WHEELS")
    return found[0]


@pytest.mark.parametrize("pattern", SUPPORT)
def test_check_published_wheel_matches_vendor_support_list(pattern):
    results = run_check(require_wheel(pattern), targets=GPUS).results
    assert [result["verdict"] for result in results] == SUPPORT[pattern].split()


@pytest.mark.parametrize("pattern", SUPPORT)
def test_inspect_published_wheel_matches_cuobjdump(pattern, tmp_path):
    wheel = require_wheel(pattern)
    tool = toolkits.require_fetched("cuobjdump-13.0") / "bin/cuobjdump"
    files = [result for result in run_inspect(wheel).results if result["architectures"]]
    assert files
    for result in files:
        file = Path(zipfile.ZipFile(wheel).extract(result["path"].removeprefix(f"{wheel}/"), tmp_path))
        if file.suffix == ".dll":
            # cuobjdump for Linux cannot read PE files, so copy the section into an ELF file.
            subprocess.run(["objcopy", "-Obinary", "-j.nv_fatb", file], check=True)
            subprocess.run(
                ["objcopy", "-Ibinary", "-Oelf64-x86-64", "--rename-section=.data=.nv_fatbin", file], check=True
            )
        listing = subprocess.run([tool, "--all-fatbin", "-lelf", "-lptx", file], capture_output=True, text=True).stdout
        file.unlink()
        # cuobjdump omits the suffix f from architecture names.
        actual = {(row["kind"], row["arch"].split("_")[1].rstrip("f")) for row in result["architectures"]}
        assert actual == {(kind, arch) for arch, kind in re.findall(r"sm_(\d+a?)f?\.(cubin|ptx)", listing)}, file
