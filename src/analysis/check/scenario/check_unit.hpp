#pragma once

#include "facts/loader/library_search.hpp"
#include "facts/package/python_environment.hpp"

namespace cuvet {

/// The Python environment that contains a file, and an index of its shared libraries.
struct PythonPackages {
  std::unique_ptr<PythonEnvironment> environment;
  LibraryIndex libraries;
  /// `libraries` without those from NVIDIA's packages.
  LibraryIndex non_nvidia_libraries;
};

/// Which libraries a package's Python code loads before its extension modules.
enum class PreloadBehavior : uint8_t {
  /// Any library in the environment may be loaded.
  not_analyzed,
  /// The package loads no CUDA library from another package.
  none,
  /// The package, or one that it imports, loads libraries whose names are unknown.
  unknown_libraries,
  /// The package loads the libraries listed in data/distributions.csv.
  known_libraries,
};

/// A file that receives its own verdict.
struct CheckUnit {
  std::string path;
  /// The other libraries in the input directory; set only for a library.
  const LibraryIndex* sibling_libraries = nullptr;
  /// A plug-in that nothing in its directory loads, and that is assumed to be optional.
  bool is_optional = false;
  /// The unit is the metadata of a package, an environment or a container image, not a binary.
  bool is_metadata_only = false;
  /// Of the units with the same non-empty value, only one must run.
  std::string alternative_group;

  const PythonPackages* python_packages = nullptr;
  /// Null for a file that no package installed.
  const Distribution* distribution = nullptr;
  PreloadBehavior preload_behavior = PreloadBehavior::not_analyzed;
};

} // namespace cuvet
