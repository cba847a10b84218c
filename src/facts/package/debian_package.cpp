// A Debian package (deb(5)) is an ar archive of debian-binary, control.tar and data.tar. Each tar may be compressed,
// and then has the codec's extension. An ar member has a 60-byte header, with its name at 0 and its decimal size at 48,
// and is padded to an even size.
//
// The control file (deb-control(5)) has "Field: value" lines, which continue on lines that start with whitespace.

#include "facts/package/debian_package.hpp"

#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <array>
#include <map>
#include <mutex>

namespace cuvet {
namespace {

MappedFile find_debian_member(const MappedFile& file, std::string_view name_prefix) {
  constexpr uint64_t k_magic_size = 8;
  constexpr uint64_t k_header_size = 60;
  uint64_t offset = k_magic_size;
  while (file.bytes.contains_range(offset, k_header_size)) {
    const std::string_view header = file.bytes.slice(offset, k_header_size).to_string_view();
    const std::optional<uint64_t> size = parse_number(trim_whitespace(header.substr(48, 10)));
    offset += k_header_size;
    if (!header.ends_with("`\n") || !size || !file.bytes.contains_range(offset, *size)) {
      break;
    }
    if (header.starts_with(name_prefix)) {
      return {file.bytes.slice(offset, *size), file.owner};
    }
    offset += *size + (*size % 2);
  }
  throw Error("truncated or corrupt: the Debian package has no complete {} member", name_prefix);
}

Extraction select_control_file(std::string_view path, std::string_view /*head*/) {
  return normalize_path(path) == "control" ? Extraction::all : Extraction::none;
}

std::string find_control_field(std::string_view control, std::string_view lowercase_name) {
  std::string value;
  bool is_in_field = false;
  for (const std::string_view line : split_nonempty(control, "\r\n")) {
    const bool is_continuation = line.starts_with(' ') || line.starts_with('\t');
    if (!is_continuation) {
      is_in_field = to_lowercase(line.substr(0, line.find(':'))) == lowercase_name;
    }
    if (is_in_field) {
      value += is_continuation ? line : get_text_after(line, ":");
    }
  }
  return std::string(trim_whitespace(value));
}

// "libcudart" for libcudart12, "libcudnn" for libcudnn9-cuda-12, and "cuda-cudart" for cuda-cudart-12-4.
std::string get_unversioned_package_name(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_first_of("0123456789"));
  return std::string(stem.substr(0, stem.find_last_not_of("-.") + 1));
}

// Debian Policy, section 8.1: a library package is named after its soname, with "-" for "_".
const ProviderInfo* get_soname_provider(const std::string& stem) {
  static std::mutex s_mutex;
  static std::map<std::string, ProviderInfo> s_providers_by_patterns;
  const std::lock_guard lock(s_mutex);
  const auto entry = s_providers_by_patterns.try_emplace(format("{0} {0}[0-9]*", replace_all(stem, "-", "[_-]"))).first;
  entry->second.library_patterns = entry->first;
  return &entry->second;
}

const ProviderInfo* find_debian_provider(const std::string& stem) {
  // The driver and the C and C++ runtimes are the target's own: installing a package does not replace them.
  constexpr std::array<std::string_view, 3> k_system_stems = {"libcuda", "libc", "libstdc++"};
  if (contains_value(k_system_stems, stem) || stem.starts_with("libnvidia") ||
      stem.find_first_of("*?[]\\") != std::string::npos) {
    return nullptr;
  }
  if (const ProviderInfo* provider = find_provider(stem)) {
    return provider;
  }
  if (!stem.starts_with("lib")) {
    return nullptr;
  }
  const ProviderInfo* provider = find_library_provider(stem + ".so");
  return provider != nullptr && provider->is_nvidia ? provider : get_soname_provider(stem);
}

// `text` is "name:architecture (>= 1:2.0-3)", of which only the name is required.
Requirement parse_debian_dependency(std::string_view text) {
  const std::string_view name = text.substr(0, text.find_first_of(" \t(:"));
  const std::string_view range = get_text_after(text, "(");
  const size_t version_index = std::min(range.find_first_of("0123456789"), range.size());
  std::string comparison(trim_whitespace(range.substr(0, version_index)));
  if (comparison == "<<" || comparison == ">>") {
    comparison.pop_back();
  }
  std::string_view version = range.substr(version_index);
  if (contains(version, ":")) {
    version = get_text_after(version, ":");
  }
  Requirement requirement = Requirement::parse(format("name {}{}", comparison, version));
  requirement.name = name;
  requirement.text = text;
  requirement.provider = find_debian_provider(get_unversioned_package_name(name));
  return requirement;
}

} // namespace

std::vector<ArchiveListing> read_debian_package(const MappedFile& file, ExtractionQuota& quota,
                                                ExtractionFilter select_extraction) {
  ArchiveListing control =
      read_tar(find_debian_member(file, "control.tar"), quota, select_control_file, TarTermination::end_marker);
  std::erase_if(control.members,
                [](const ArchiveEntry& member) { return select_control_file(member.path, "") == Extraction::none; });
  if (control.members.empty()) {
    throw Error("corrupt: the Debian package has no control file");
  }
  for (ArchiveEntry& member : control.members) {
    member.path = k_debian_control_path;
  }
  std::vector<ArchiveListing> listings;
  listings.push_back(
      read_tar(find_debian_member(file, "data.tar"), quota, select_extraction, TarTermination::end_marker));
  listings.push_back(std::move(control));
  return listings;
}

Distribution parse_debian_control(std::string_view control) {
  Distribution distribution{.name = find_control_field(control, "package"),
                            .version = find_control_field(control, "version"),
                            .installer = "dpkg"};
  for (const std::string_view field_name : {"pre-depends", "depends"}) {
    const std::string dependencies = find_control_field(control, field_name);
    for (const std::string_view alternatives : split_nonempty(dependencies, ",")) {
      // apt installs the first alternative.
      Requirement requirement =
          parse_debian_dependency(trim_whitespace(alternatives.substr(0, alternatives.find('|'))));
      if (requirement.provider != nullptr) {
        distribution.requirements.push_back(std::move(requirement));
      }
    }
  }
  return distribution;
}

} // namespace cuvet
