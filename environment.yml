# The toolchain, libraries and test tools for `./dev` on a system other than Debian 12.
name: cuvet
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Build tools
  - binutils
  - c-compiler
  - cxx-compiler
  - ccache
  - cmake >=3.25
  - ninja
  - pkg-config
  # Libraries; cmake/Dependencies.cmake and cmake/CuvetLibraries.cmake have the minimum versions.
  - bzip2
  - cli11
  - cpp-expected
  - elfutils
  - fmt
  - libarchive
  - libdeflate
  - liblzma-devel
  - libmd
  - lz4-c
  - nlohmann_json
  - pugixml
  - re2
  - squashfuse
  - tomlplusplus
  - utfcpp
  - zlib
  - zstd
  # Tests
  - gtest
  - gmock
  - rapidcheck
  - markdown-it-py
  - pytest
  - pytest-regressions
  - pytest-xdist
