#include "facts/binary/file_classification.hpp"

#include "facts/binary/binary_reader.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {

namespace {

std::string get_lowercase_extension(std::string_view name) {
  const size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? "" : to_lowercase(name.substr(dot));
}

// glibc's libc.so, for one. Its commands can follow a comment that is longer than `head`.
bool is_linker_script(std::string_view head) {
  constexpr std::array k_prefixes = {"/*", "GROUP", "INPUT", "OUTPUT_FORMAT", "SEARCH_DIR", "EXTERN", "ASSERT"};
  const std::string_view text = trim_whitespace(head);
  return std::ranges::any_of(k_prefixes, [&](const char* prefix) { return text.starts_with(prefix); });
}

bool is_large_file_pointer(std::string_view head) {
  return head.starts_with("version https://git-lfs.github.com/spec/") || head.starts_with("/annex/objects/");
}

bool has_program_or_archive_name(std::string_view name) {
  constexpr std::array k_extensions = {"",     ".exe", ".bin", ".out", ".run",   ".a",   ".o",   ".zip",  ".whl",
                                       ".jar", ".tar", ".tgz", ".deb", ".conda", ".rpm", ".sif", ".sqsh", ".appimage"};
  return contains_value(k_extensions, get_lowercase_extension(name)) || contains(name, ".tar.");
}

} // namespace

bool has_loadable_code_name(std::string_view name) {
  constexpr std::array k_extensions = {".so", ".pyd", ".dll", ".dylib", ".cubin", ".fatbin", ".ptx"};
  const std::string_view version = get_text_after(name, ".so.");
  const bool is_versioned_library =
      name.starts_with("lib") && !version.empty() && version.find_first_not_of("0123456789.") == std::string_view::npos;
  return is_versioned_library || contains_value(k_extensions, get_lowercase_extension(name));
}

bool has_source_file_name(std::string_view name) {
  constexpr std::array<std::string_view, 26> k_extensions = {
      ".py", ".pyc", ".pyi", ".h",     ".hpp", ".cuh", ".json", ".txt", ".inl", ".inc",  ".c",    ".cc",    ".cpp",
      ".cu", ".pyx", ".pxd", ".cmake", ".md",  ".rst", ".html", ".js",  ".css", ".yaml", ".toml", ".proto", ".typed"};
  const size_t dot = name.rfind('.');
  return dot != std::string_view::npos && contains_value(k_extensions, name.substr(dot));
}

FileClassification classify_file(std::string_view head, std::string_view name, bool is_executable) {
  if (is_large_file_pointer(head)) {
    const bool is_code = has_loadable_code_name(name) || has_program_or_archive_name(name);
    return {is_code ? FileClass::placeholder : FileClass::data_placeholder,
            "it is a Git LFS or git-annex pointer, not the file itself"};
  }
  if (is_unsupported_linker_input(head)) {
    return {FileClass::linker_input, "it is LTO IR or a thin archive, which only a linker reads"};
  }
  if (can_contain_cuda(head, name)) {
    return {FileClass::binary};
  }
  const bool is_blank = head.find_first_not_of('\0') == std::string_view::npos;
  if (is_blank && (has_loadable_code_name(name) || (is_executable && !contains(name, ".")))) {
    return {FileClass::placeholder, head.empty() ? "it is empty" : "it starts with zero bytes instead of a header"};
  }
  // A file that was truncated inside its magic number or its DOS header.
  const bool is_magic_prefix = !head.empty() && (std::string_view("\177ELF").starts_with(head) ||
                                                 (head.starts_with("MZ") && get_lowercase_extension(name) == ".exe"));
  if (is_magic_prefix || (has_loadable_code_name(name) && !is_linker_script(head))) {
    return {FileClass::placeholder, "it is truncated, or its content is not the format that its name indicates"};
  }
  return {};
}

} // namespace cuvet
