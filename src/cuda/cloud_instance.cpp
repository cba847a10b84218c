#include "cuda/cloud_instance.hpp"

#include "util/csv_table.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

// The "*" in `pattern` stands for the instance size, which is one alphanumeric word.
bool matches_instance_pattern(std::string_view name, std::string_view pattern) {
  const std::string_view prefix = pattern.substr(0, pattern.find('*'));
  const std::string_view suffix = get_text_after(pattern, "*");
  if (name.size() <= prefix.size() + suffix.size() || !name.starts_with(prefix) || !name.ends_with(suffix)) {
    return false;
  }
  const std::string_view size = name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
  return size.find_first_of(" ._") == std::string_view::npos;
}

} // namespace

std::optional<CloudInstance> find_cloud_instance(std::string_view instance_type) {
  const std::string lowercase_type = to_lowercase(instance_type);
  std::string_view name = lowercase_type;
  // SageMaker's and Azure's prefixes.
  for (const std::string_view prefix : {"ml.", "standard_"}) {
    if (name.starts_with(prefix)) {
      name.remove_prefix(prefix.size());
    }
  }
  for (CsvReader row(get_embedded_csv("cloud_instances")); row.read_next_row();) {
    if (matches_instance_pattern(name, row.get_text("pattern"))) {
      return CloudInstance{row.get_text("gpu"), parse_cpu_arch(row.get_text("cpu"))};
    }
  }
  return std::nullopt;
}

} // namespace cuvet
