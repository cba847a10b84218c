#pragma once

#include "analysis/check/inputs/input_ledger.hpp"
#include "analysis/check/scenario/check_unit.hpp"

#include <memory>
#include <string>
#include <vector>

namespace cuvet {

class InputReader;

/// An archive, container image or environment that is mounted and evaluated separately.
struct NestedInput {
  std::string path;
  const InputReader* reader = nullptr;
};

/// One path argument, and the files that it contains.
struct Input {
  std::string path;
  const InputReader* reader = nullptr;
  /// Each file once. A file with several names has the one that is not a symlink, if there is one.
  std::vector<std::string> file_paths;
  /// Symlinks whose target does not exist. They are also in `ledger`, as skipped.
  std::vector<std::string> dangling_symlinks;
  /// The shared libraries in a directory, under all their names.
  LibraryIndex libraries;
  /// For an archive or an image, `path` itself.
  std::vector<NestedInput> nested_inputs;
  /// Set for an environment, a wheel or a conda package.
  std::unique_ptr<PythonPackages> python_packages;
  /// Each of `file_paths` starts as pending in it.
  std::unique_ptr<InputLedger> ledger = std::make_unique<InputLedger>();
};

} // namespace cuvet
