#pragma once

#include "cuvet/machine.hpp"
#include "cuvet/report.hpp"

#include <tl/expected.hpp>

#include <map>
#include <string>
#include <vector>

namespace cuvet {

struct BuildRequest {
  /// A build file, or a directory that contains one.
  std::string path = ".";
  /// One compiler command, to evaluate instead of `path`.
  std::vector<std::string> command;
  /// A version such as "12.4", to use instead of the project's toolkit. It need not be installed.
  std::string cuda;
  /// As on the build's own command line: make's variables, CMake's cache entries, MSBuild's properties.
  std::map<std::string, std::string> definitions;
  /// The targets are where the result must run. The process's variables count even with targets.
  MachineRequest on;
};

/// The compiler commands that have one toolkit, host compiler and output in common.
struct BuildResult {
  /// Targets, files or configurations.
  std::vector<std::string> scopes;
  size_t commands = 0;
  /// `runs` when nothing is known to prevent building, or running on the targets.
  Verdict verdict = Verdict::runs;
  /// These are empty when unknown.
  std::string cuda;
  std::string toolkit_path;
  std::string toolkit_reason;
  std::string host_compiler;
  /// What the output will contain: "sm_90", "compute_90" and so on.
  std::vector<std::string> architectures;
};

struct BuildReport {
  std::string path;
  /// The top-level build files.
  std::vector<std::string> files;
  Verdict verdict = Verdict::no_cuda;
  std::vector<std::string> targets;
  std::vector<BuildResult> results;
  /// Errors first, and root causes ahead of the rest.
  std::vector<Finding> findings;

  /// 1 after an error, 2 when the verdict is unknown or found no CUDA, else 0.
  int exit_status() const;
};

/// Will this build configuration work? It reads the build files, and runs none of them.
tl::expected<BuildReport, std::string> build(const BuildRequest& request);

} // namespace cuvet
