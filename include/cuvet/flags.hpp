#pragma once

#include "cuvet/machine.hpp"
#include "cuvet/report.hpp"

#include <tl/expected.hpp>

#include <string>
#include <vector>

namespace cuvet {

struct FlagsRequest {
  /// "nvcc", "cmake", "torch", "msbuild" or "clang".
  std::string syntax = "nvcc";
  /// The toolkit that will build, such as "12.4". By default, the one in use.
  std::string cuda;
  MachineRequest on;
};

/// Targets that one toolkit supports.
struct FlagGroup {
  std::vector<std::string> targets;
  /// The oldest and newest toolkits that support them; empty for a GPU newer than the tables.
  std::string oldest_cuda;
  std::string newest_cuda;
  /// Those that get SASS, such as "sm_90". The last also gets PTX.
  std::vector<std::string> architectures;
  std::string value;
};

struct FlagsReport {
  /// Empty after an error.
  std::string value;
  /// More than one when no toolkit covers all the targets.
  std::vector<FlagGroup> groups;
  std::vector<Finding> findings;

  int exit_status() const { return exit_status_of(findings); }
};

/// Which architecture flags do these GPUs need?
tl::expected<FlagsReport, std::string> flags(const FlagsRequest& request);

} // namespace cuvet
