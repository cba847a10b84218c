#pragma once

#include "util/fs/file_system.hpp"
#include "util/fs/path.hpp"

#include <algorithm>
#include <array>

namespace cuvet::project {

/// Lists the commonly vendored toolkit headers that `directory` contains. The first two define the CUDA version.
inline std::vector<std::string_view> list_toolkit_headers(const FileSystem& files, const std::string& directory) {
  constexpr std::array<std::string_view, 10> k_headers = {
      "cuda.h",         "cuda_runtime_api.h", "cuda_runtime.h", "driver_types.h", "vector_types.h",
      "host_defines.h", "builtin_types.h",    "cuda_fp16.h",    "cublas_api.h",   "cufft.h"};
  std::vector<std::string_view> headers;
  if (files.is_directory(directory)) {
    std::ranges::copy_if(k_headers, std::back_inserter(headers),
                         [&](std::string_view name) { return files.exists(join_path(directory, name)); });
  }
  return headers;
}

} // namespace cuvet::project
