#pragma once

#include "facts/buildfile/project.hpp"
#include "util/fs/file_system.hpp"

namespace cuvet::project {

/// Converts a `path` in the arguments of `command` to a path on this machine. Empty if it is not accessible.
std::string resolve_command_path(const FileSystem& files, const CompileCommand& command, const std::string& path);
/// 10.1 for "...\CUDA\v10.1\bin" and "/usr/local/cuda-10.1".
std::optional<Version> infer_cuda_version_from_path(std::string_view path);

} // namespace cuvet::project
