#include "facts/buildfile/architecture_flags.hpp"

#include "util/csv_table.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet::project {
namespace {

// Expands a name such as "Ampere" to its compute capabilities. Any other `entry` is returned unchanged.
TrackedStrings expand_torch_architecture_name(const TrackedString& entry) {
  for (CsvReader row(get_embedded_csv("torch_archs")); row.read_next_row();) {
    if (row.get_text("name") == entry.str()) {
      return TrackedString(row.get_text("list"), entry.get_origin()).split_fields(" ");
    }
  }
  return {entry};
}

} // namespace

TrackedString make_gencode_flag(const TrackedString& number, std::string_view kind, SourceOffset cause) {
  return TrackedString("-gencode=arch=compute_", cause) + number + TrackedString(format(",code={}_", kind), cause) +
         number;
}

TrackedStrings make_torch_architecture_flags(const TrackedString* list, SourceOffset cause) {
  if (list == nullptr || list->empty()) {
    return {TrackedString("-arch=native", cause)};
  }
  if (list->str() == "native") {
    return {TrackedString("-arch=native", list->get_origin())};
  }
  TrackedStrings flags;
  for (const TrackedString& entry : list->split_fields("; ")) {
    for (const TrackedString& item : expand_torch_architecture_name(entry)) {
      const TrackedString version = item.replace_all("+PTX", "");
      // torch rejects "80", so append "?" to keep it from parsing as compute_80.
      const TrackedString number =
          contains(version.str(), ".") || version.has_unknown() ? version.replace_all(".", "") : version + "?";
      flags.push_back(make_gencode_flag(number, "sm", item.get_origin()));
      if (version.size() != item.size()) {
        flags.push_back(make_gencode_flag(number, "compute", item.get_origin()));
      }
    }
  }
  return flags;
}

} // namespace cuvet::project
