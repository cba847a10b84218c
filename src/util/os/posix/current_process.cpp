#include "util/os/current_process.hpp"

#include "util/strings.hpp"

#include <link.h>

namespace cuvet {

std::vector<std::string> list_current_process_libraries() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* output_paths) {
        if (contains(object->dlpi_name, "/")) {
          static_cast<std::vector<std::string>*>(output_paths)->emplace_back(object->dlpi_name);
        }
        return 0;
      },
      &paths);
  return paths;
}

} // namespace cuvet
