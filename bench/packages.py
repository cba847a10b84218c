"""Measures wheels and images against tools that only read or extract them. Prints Markdown.

CUVET_WHEELS names a directory that contains torch's wheel. The image is built from the directory CUVET_IMAGE_CONTENT.
"""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from run import CUVET, TARGET, Command, format_duration, measure_command, measure_library_call


def print_comparison(name: str, path: Path, peer_name: str, peer_command: Command) -> None:
    command_seconds, _ = measure_command([CUVET, "check", "--target", TARGET, path], 3)
    library_seconds, heap_mb = measure_library_call("check", [path])
    peer_seconds, _ = measure_command(peer_command, 1)
    cells = [
        name,
        format_duration(command_seconds),
        format_duration(library_seconds),
        f"{heap_mb:.0f} MB",
        f"`{peer_name}`",
    ]
    print(
        "|",
        " | ".join([*cells, format_duration(peer_seconds), f"{peer_seconds / command_seconds:.1f}x"]),
        "|",
        flush=True,
    )


def make_image(content: Path, layout: Path) -> list[Path]:
    """Returns the layer paths. One gzip layer is the worst case, because layers are read in parallel."""
    image = f"{layout}:app"
    subprocess.run(["umoci", "init", "--layout", layout], check=True)
    subprocess.run(["umoci", "new", "--image", image], check=True)
    subprocess.run(["umoci", "insert", "--rootless", "--image", image, content, "/opt/app"], check=True)

    def get_blob_path(descriptor: dict[str, str]) -> Path:
        return layout / "blobs" / descriptor["digest"].replace(":", "/")

    manifest = get_blob_path(json.loads((layout / "index.json").read_text())["manifests"][0])
    return [get_blob_path(layer) for layer in json.loads(manifest.read_text())["layers"]]


def main() -> None:
    print("| Input | Command | Library | Heap | Peer | Time | Ratio |\n|---|---|---|---|---|---|---|")
    for wheel in sorted(Path(os.environ.get("CUVET_WHEELS", "/nonexistent")).glob("torch-*linux*.whl")):
        name = f"torch {wheel.name.split('-')[1]}, {wheel.stat().st_size / 1e6:.0f} MB"
        print_comparison(name, wheel, "unzip -tq", ["unzip", "-tq", wheel])
    if content := os.environ.get("CUVET_IMAGE_CONTENT"):
        size = sum(file.lstat().st_size for file in Path(content).rglob("*"))
        with tempfile.TemporaryDirectory() as scratch:
            (layer,) = make_image(Path(content), Path(scratch, "image"))
            output_directory = Path(scratch, "unpacked")
            extract_command: Command = ["tar", "-xzf", layer, f"--one-top-level={output_directory}"]
            print_comparison(f"An image of {size / 1e9:.1f} GB", Path(scratch, "image"), "tar -xzf", extract_command)
            shutil.rmtree(output_directory)


if __name__ == "__main__":
    main()
