#pragma once

#include "facts/package/container.hpp"

namespace cuvet {

/// The container that a root file system in a SquashFS image starts.
struct SquashfsContainer {
  Container container;
  /// As StartupScriptEvaluator::get_unknown_variables.
  std::map<std::string, std::string> unknown_variables;
};

bool is_apptainer_root(const FileSystem& files);

// These functions throw Error.

/// As `apptainer run --nv` starts it.
SquashfsContainer read_apptainer_container(BinaryCache& binaries, std::string name);
/// As `enroot start` starts it, with the NVIDIA hook.
SquashfsContainer read_enroot_container(BinaryCache& binaries, std::string name);

} // namespace cuvet
