#pragma once

// Reads the CUDA version of a toolkit's files.

#include "util/fs/file_system.hpp"
#include "util/version.hpp"

#include <optional>
#include <string>

namespace cuvet {

/// The version in the --version text that is embedded in nvcc, cicc or ptxas.
std::optional<Version> read_banner_version(const FileSystem& files, const std::string& program_path);
/// `path` is a cuda.h or a cuda_runtime_api.h.
std::optional<Version> read_header_cuda_version(const FileSystem& files, const std::string& path);
std::optional<Version> detect_headers_version(const FileSystem& files, const std::string& include_directory);
/// The version in the file name of libcudart, which may have only the major.
std::optional<Version> detect_cudart_version(const FileSystem& files, const std::string& library_directory);

std::string find_toolkit_include_directory(const FileSystem& files, const std::string& root);
/// The major and minor version of the headers, the version file or the runtime under `root`, in that order.
std::optional<Version> detect_version_without_nvcc(const FileSystem& files, const std::string& root);

} // namespace cuvet
