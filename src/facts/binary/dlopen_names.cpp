#include "facts/binary/dlopen_names.hpp"

#include "util/algorithms.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

constexpr size_t k_max_library_name_length = 512;
constexpr size_t k_max_dlopen_name_count = 256;

bool is_path_character(char c) { return is_letter(c) || is_digit(c) || contains("/._-+${}", {&c, 1}); }

// Returns the library name whose ".so" is at `offset`, or an empty view. A name in the middle of a sentence is part of
// a message. One at the end may also be a dlopen argument, because the linker merges a string into another's suffix.
std::string_view extract_library_name(Bytes data, uint64_t offset) {
  const std::string_view text = data.to_string_view();
  size_t begin = offset;
  while (begin > 0 && offset - begin < k_max_library_name_length && is_path_character(text[begin - 1])) {
    --begin;
  }
  size_t end = offset + 3;
  while (end < text.size() && end - offset < k_max_library_name_length &&
         (is_digit(text[end]) || (text[end] == '.' && end + 1 < text.size() && is_digit(text[end + 1])))) {
    ++end;
  }
  constexpr std::string_view k_prose_characters = " ()'\"`:,";
  const auto is_prose_character = [&](size_t index) {
    return index < text.size() && contains(k_prose_characters, text.substr(index, 1));
  };
  const bool ends_string = end == text.size() || text[end] == '\0';
  if (!ends_string && (is_prose_character(begin - 1) || is_prose_character(end) || text[end] == '.')) {
    return {};
  }

  const std::string_view name = text.substr(begin, end - begin);
  const size_t stem_index = name.substr(0, offset - begin).rfind("lib");
  if (stem_index == std::string_view::npos || name.find('/', stem_index) != std::string_view::npos) {
    return {};
  }
  // Rust and Go strings have no NUL terminator, so the preceding text counts as a directory only if it starts like one.
  const bool is_path = stem_index > 0 && name[stem_index - 1] == '/' && contains("/.$", name.substr(0, 1));
  const bool is_fragment = stem_index == 1 || (begin > 0 && text[begin - 1] == '%');
  return is_path && !is_fragment ? name : name.substr(stem_index);
}

} // namespace

std::vector<std::string> find_cuda_library_names(const ElfFile& elf) {
  std::vector<std::string> names;
  for (const Bytes data : elf.get_data_sections()) {
    for (auto offset = data.find(".so"); offset && names.size() < k_max_dlopen_name_count;
         offset = data.find(".so", *offset + 1)) {
      const std::string_view name = extract_library_name(data, *offset);
      const LibraryInfo* library = name.empty() ? nullptr : find_library(name);
      if (library != nullptr && library->role != LibraryRole::driver_component && !library->is_optional) {
        append_unique(names, std::string(name));
        // Only WSL and Jetson have a libcuda.so.1.1, so a file that names it falls back to libcuda.so.1.
        const bool is_platform_specific = is_libcuda(name) && parse_library_version(name) > Version(1);
        append_unique(names, std::string(is_platform_specific ? k_libcuda_soname : get_file_name(name)));
      }
    }
  }
  return names;
}

std::vector<std::string> find_cuda_dll_names(Bytes data) {
  constexpr std::string_view k_suffix = {".dll\0", 5};
  std::vector<std::string> names;
  for (auto offset = data.find(k_suffix); offset && names.size() < k_max_dlopen_name_count;
       offset = data.find(k_suffix, *offset + 1)) {
    const uint64_t lookbehind_size = std::min<uint64_t>(*offset, k_max_library_name_length);
    const std::string_view text = data.to_string_view().substr(*offset - lookbehind_size, lookbehind_size + 4);
    const std::string name = to_lowercase(text.substr(text.rfind('\0') + 1));
    if (const LibraryInfo* library = find_library(name);
        library != nullptr && !library->is_optional && std::ranges::all_of(name, is_path_character)) {
      append_unique(names, name);
    }
  }
  return names;
}

std::vector<std::string> find_sublibrary_names(const ElfFile& elf, std::string_view prefix) {
  // The names are close together, so the search stops soon after a match and skips megabytes of tables.
  constexpr uint64_t k_max_name_distance = uint64_t{1} << 19;
  std::vector<std::string> names;
  for (Bytes data : elf.get_data_sections()) {
    for (auto offset = data.find(prefix); offset && names.size() < k_max_dlopen_name_count;
         offset = data.find(prefix, *offset + 1)) {
      const size_t suffix_index = data.to_string_view().substr(*offset, k_max_library_name_length).find(".so");
      const std::string_view name =
          suffix_index == std::string_view::npos ? "" : extract_library_name(data, *offset + suffix_index);
      if (name.starts_with(prefix)) {
        append_unique(names, std::string(name));
        data = data.slice(0, std::min(data.size(), *offset + k_max_name_distance));
      }
    }
  }
  return names;
}

} // namespace cuvet
