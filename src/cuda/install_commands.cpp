#include "cuda/install_commands.hpp"

#include "util/csv_table.hpp"
#include "util/strings.hpp"

namespace cuvet {

std::string find_install_command(const std::vector<std::string>& distributions, std::string_view component,
                                 Version branch) {
  for (const std::string& distribution : distributions) {
    for (CsvReader row(get_embedded_csv("packages")); row.read_next_row();) {
      if (row.get_text("distribution") == distribution && row.get_text("need") == component) {
        return replace_all(row.get_text("command"), "{branch}", branch.str());
      }
    }
  }
  return {};
}

} // namespace cuvet
