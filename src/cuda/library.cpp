#include "cuda/library.hpp"

#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

LibraryRole parse_library_role(std::string_view name) {
  if (name == "driver") {
    return LibraryRole::driver;
  }
  if (name == "driver-part") {
    return LibraryRole::driver_component;
  }
  if (name == "runtime") {
    return LibraryRole::runtime;
  }
  if (name == "chooses-kernels") {
    return LibraryRole::kernel_dispatcher;
  }
  return name == "uses-driver" ? LibraryRole::driver_client : LibraryRole::host_only;
}

// The value of the last of `pairs` ("9.0=5.0 9.11=7.5") whose key satisfies `predicate`.
template <typename Predicate>
std::optional<Version> find_last_mapped_version(std::string_view pairs, Predicate predicate) {
  std::optional<Version> value;
  for (const std::string_view pair : split_nonempty(pairs)) {
    if (const auto key = Version::parse_prefix(pair); key && predicate(*key)) {
      value = Version::parse(get_text_after(pair, "="));
    }
  }
  return value;
}

// DLL names before CUDA 12, and NVRTC's, omit the dot: 92 is 9.2 and 110 is 11.0.
std::string format_dll_version(std::string_view digits) {
  const bool has_minor = digits.size() == 3 || (digits.size() == 2 && digits[0] > '2');
  return has_minor ? format("{}.{}", digits.substr(0, digits.size() - 1), digits.back()) : std::string(digits);
}

std::string convert_dll_stem_to_soname(std::string_view stem) {
  if (stem == "nvcuda" || stem == "nvcuda64") {
    return std::string(k_libcuda_soname);
  }
  const size_t suffix_index = std::min({stem.find("64_"), stem.find("32_"), stem.find("_1")});
  if (suffix_index == std::string_view::npos) {
    return format("lib{}.so", stem);
  }
  const std::string_view digits = get_text_after(stem.substr(suffix_index), "_");
  return format("lib{}.so.{}", stem.substr(0, suffix_index),
                format_dll_version(digits.substr(0, digits.find_first_of("_-."))));
}

bool is_equal_ignoring_case(std::string_view first, std::string_view second) {
  return first.size() == second.size() && to_lowercase(first) == to_lowercase(second);
}

} // namespace

std::string to_unix_library_name(std::string_view path) {
  const std::string_view name = get_file_name(path);
  if (name.size() > 4 && is_equal_ignoring_case(name.substr(name.size() - 4), ".dll")) {
    return convert_dll_stem_to_soname(to_lowercase(name.substr(0, name.size() - 4)));
  }
  if (name.ends_with(".dylib")) {
    const std::string_view version = get_text_after(name.substr(0, name.rfind('.')), ".");
    return format("{}.so{}{}", name.substr(0, name.find('.')), version.empty() ? "" : ".", version);
  }
  return std::string(name);
}

std::optional<Version> LibraryInfo::find_min_cuda(std::string_view name) const {
  const auto version = parse_library_version(name);
  if (version && cuda_by_soname == "same") {
    return Version(version->get_major(), version->get_minor());
  }
  return find_last_mapped_version(cuda_by_soname, [&](Version soname) { return soname == version; });
}

std::optional<Arch> LibraryInfo::find_min_arch(Version library_version) const {
  const auto capability = find_last_mapped_version(
      min_cc_by_version, [&](Version first_version) { return first_version <= library_version; });
  return capability ? std::optional(Arch::convert_capability(*capability)) : std::nullopt;
}

std::optional<Version> LibraryInfo::find_first_release_dropping(Arch gpu) const {
  for (const std::string_view pair : split_nonempty(min_cc_by_version)) {
    if (const auto release = Version::parse_prefix(pair); release && find_min_arch(*release) > gpu) {
      return release;
    }
  }
  return std::nullopt;
}

std::string_view get_library_stem(std::string_view path) {
  constexpr size_t k_hash_length = 8;
  std::string_view stem = get_file_name(path);
  stem = stem.substr(0, stem.find(".so"));
  const size_t separator_index = stem.find_last_of("-.");
  if (separator_index != std::string_view::npos && stem.size() - separator_index - 1 == k_hash_length &&
      parse_number(stem.substr(separator_index + 1), 16)) {
    stem = stem.substr(0, separator_index);
  }
  return stem;
}

std::optional<Version> parse_library_version(std::string_view path) {
  return Version::parse(get_text_after(to_unix_library_name(path), ".so."));
}

const std::vector<LibraryInfo>& get_known_libraries() {
  static const auto k_libraries = read_csv_table("libraries", [](const CsvReader& row) {
    return LibraryInfo{.name_pattern = row.get_text("name"),
                       .display_name = row.get_text("title"),
                       .role = parse_library_role(row.get_text("role")),
                       .cuda_by_soname = row.get_text("cuda_of_soname"),
                       .dlopen_prefix = row.get_text("opens"),
                       .version_symbol = row.get_text("version_symbol"),
                       .min_cc_by_version = row.get_text("min_cc_from_version"),
                       .static_link_marker = row.get_text("marker"),
                       .is_optional = contains(row.get_text("traits"), "optional"),
                       .has_opaque_kernels = contains(row.get_text("traits"), "hides-kernels"),
                       .appends_dlopen_version = contains(row.get_text("traits"), "completes-names")};
  });
  return k_libraries;
}

const LibraryInfo* find_library(std::string_view path) {
  const std::string name = to_unix_library_name(path);
  std::string_view stem = get_library_stem(name);
  if (stem.ends_with("_static.a")) {
    stem = stem.substr(0, stem.rfind('_'));
  }
  return find_first(get_known_libraries(), [&](const LibraryInfo& library) {
    const std::string_view pattern = library.name_pattern;
    return pattern.ends_with('*') ? stem.starts_with(pattern.substr(0, pattern.size() - 1))
                                  : is_equal_ignoring_case(stem, pattern);
  });
}

bool is_libcuda(std::string_view path) {
  return get_library_stem(to_unix_library_name(path)) == get_library_stem(k_libcuda_soname);
}

} // namespace cuvet
