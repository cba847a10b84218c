#pragma once

#include "cuvet/machine.hpp"
#include "cuvet/report.hpp"

#include <tl/expected.hpp>

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cuvet {

struct ToolkitRequest {
  /// More directories that are toolkits, or contain some.
  std::vector<std::string> search;
  MachineRequest on;
  /// Also put the toolkit's libraries on LD_LIBRARY_PATH, where they shadow those of Python wheels.
  bool library_path = false;
};

struct ListedToolkit {
  std::string version;
  std::string path;
  /// "NVIDIA", "Debian", "conda", "pip", "HPC SDK" or "Spack".
  std::string origin;
  /// Its nvcc is the one on the PATH.
  bool active = false;
  /// What it lacks, or has from another release. Empty when it is complete.
  std::vector<std::string> faults;
  /// Whether what it builds runs on each GPU and driver; nothing when there is none.
  std::optional<bool> suits_driver;
  /// Whether it accepts the default host compiler; nothing when unknown.
  std::optional<bool> suits_compiler;
  /// Why not, and what would work.
  std::vector<std::string> remarks;
};

struct ToolkitReport {
  /// Oldest first.
  std::vector<ListedToolkit> toolkits;
  std::vector<Finding> findings;

  int exit_status() const { return exit_status_of(findings); }
};

tl::expected<ToolkitReport, std::string> list_toolkits(const ToolkitRequest& request);

struct ToolkitSwitch {
  /// The variables to set, or with no value to unset.
  std::map<std::string, std::optional<std::string>> changes;
  std::vector<std::string> warnings;
};

/// `toolkit` is a version or a directory. With none, the changes undo an earlier switch.
tl::expected<ToolkitSwitch, std::string> switch_toolkit(const ToolkitRequest& request,
                                                        const std::optional<std::string>& toolkit);
/// The changes as commands for "fish", or else for bash, zsh and other POSIX shells.
std::string shell_script(const ToolkitSwitch& change, const std::string& shell);

struct Modulefile {
  /// Under the directory of modulefiles, such as "cuda/12.4" or "cuda/12.4.lua".
  std::string path;
  std::string text;
};

/// Appears in each modulefile, to distinguish it from one written by hand.
constexpr std::string_view k_modulefile_mark =
    "Written by cuvet toolkit modulefiles, which replaces any file that has this line.";

/// For each toolkit with an nvcc, one in Tcl for Environment Modules and one in Lua for Lmod.
tl::expected<std::vector<Modulefile>, std::string> modulefiles(const ToolkitRequest& request);

} // namespace cuvet
