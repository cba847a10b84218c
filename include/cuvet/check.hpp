#pragma once

#include "cuvet/machine.hpp"
#include "cuvet/report.hpp"

#include <tl/expected.hpp>

#include <string>
#include <vector>

namespace cuvet {

/// A suppression of matching findings.
struct Acceptance {
  std::string rule;
  /// A shell pattern for the file at fault, or for the end of its path. Empty for any.
  std::string path;
  /// Words that the target's name must have, as in "GTX 1080". Empty for any.
  std::string target;
  std::string reason;
};

struct ProjectConfig {
  /// Empty when none was found.
  std::string path;
  std::vector<std::string> targets;
  std::vector<Acceptance> accepted;
};

/// Reads a cuvet.toml, or [tool.cuvet] in a pyproject.toml. Given a directory, it searches that and its ancestors.
tl::expected<ProjectConfig, std::string> read_config(const std::string& path);

struct CheckRequest {
  std::vector<std::string> paths;
  MachineRequest on;
  std::vector<Acceptance> accepted = {};
  ProgressObserver on_progress = {};
  /// Also fill in each result's `chain` and the report's `sizes`.
  bool illustrated = false;
};

/// Will these run? A file that cannot be read is part of the report; only a bad request gives an error.
tl::expected<Report, std::string> check(const CheckRequest& request);

} // namespace cuvet
