#pragma once

#include "util/fs/file_system.hpp"

#include <string>

namespace cuvet {

inline std::string get_repository_path(const std::string& relative_path) { return SOURCE_DIR "/" + relative_path; }
inline std::string get_oracle_module_path(const std::string& name) {
  return get_repository_path("tests/data/oracle/modules/" + name);
}
inline std::string read_test_file(const std::string& path) { return make_real_file_system()->read(path, SIZE_MAX); }

} // namespace cuvet
