# Fails a pull request whose wheel would not run on the project's GPUs. It needs no GPU.
# The targets can also be set in cuvet.toml, or under [tool.cuvet] in pyproject.toml.
name: wheel
on: [push, pull_request]

permissions:
  contents: read
  security-events: write

jobs:
  gate:
    runs-on: ubuntu-latest
    container: nvidia/cuda:12.9.1-devel-ubuntu24.04
    env:
      # The location of cuvet's wheel: a URL, or a path in the repository.
      CUVET_WHEEL: ${{ vars.CUVET_WHEEL }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install "$CUVET_WHEEL" && pip wheel --no-deps --wheel-dir dist .
      - name: Check the wheel
        run: |
          check() { cuvet check dist/*.whl --target T4 --target H100 --target "RTX 5090" "$@"; }
          check --format sarif > cuvet.sarif || true
          check --format markdown >> "$GITHUB_STEP_SUMMARY" || true
          check
      - uses: github/codeql-action/upload-sarif@v3
        if: always()
        with:
          sarif_file: cuvet.sarif
