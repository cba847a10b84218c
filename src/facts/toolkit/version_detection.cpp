#include "facts/toolkit/version_detection.hpp"

#include "cuda/library.hpp"
#include "cuda/toolkit.hpp"
#include "facts/binary/elf_file.hpp"
#include "util/error.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

// "Cuda compilation tools, release 12.4, V12.4.131"
std::optional<Version> find_banner_version(const std::vector<Bytes>& sections) {
  constexpr std::string_view k_banner = "Cuda compilation tools, release ";
  constexpr size_t k_max_version_text_size = 32;
  for (const Bytes section : sections) {
    if (const auto offset = section.find(k_banner)) {
      const std::string_view text =
          section.slice_from(*offset + k_banner.size()).to_string_view().substr(0, k_max_version_text_size);
      const auto full_version = Version::parse_prefix(get_text_after(text, ", V"));
      return full_version ? full_version : Version::parse_prefix(text);
    }
  }
  return std::nullopt;
}

std::optional<Version> read_version_file(const FileSystem& files, const std::string& root) {
  const std::string json = files.read_or_empty(root + "/version.json");
  const std::string_view json_value = get_text_after(get_text_after(json, "\"cuda\""), "\"version\"");
  if (const auto version = Version::parse_prefix(get_text_after(json_value, "\""))) {
    return version;
  }
  return Version::parse_prefix(get_text_after(files.read_or_empty(root + "/version.txt"), "Version "));
}

} // namespace

std::optional<Version> read_banner_version(const FileSystem& files, const std::string& program_path) {
  try {
    const MappedFile file = files.map(program_path, AccessPattern::sequential);
    if (read_elf_platform(file.bytes)) {
      return find_banner_version(ElfFile(file.bytes).get_data_sections());
    }
    return find_banner_version({file.bytes});
  } catch (const Error&) {
    return std::nullopt;
  }
}

// "#define CUDA_VERSION 12040"
std::optional<Version> read_header_cuda_version(const FileSystem& files, const std::string& path) {
  constexpr size_t k_max_read_size = 32768;
  const std::string text = files.read_or_empty(path, k_max_read_size);
  const char* definition = path.ends_with("_api.h") ? "#define CUDART_VERSION" : "#define CUDA_VERSION";
  const auto number = Version::parse_prefix(trim_whitespace(get_text_after(text, definition)));
  if (!number) {
    return std::nullopt;
  }
  return Version::decode_cuda_version(number->get_major());
}

std::optional<Version> detect_headers_version(const FileSystem& files, const std::string& include_directory) {
  const auto version = read_header_cuda_version(files, include_directory + "/cuda_runtime_api.h");
  return version ? version : read_header_cuda_version(files, include_directory + "/cuda.h");
}

std::optional<Version> detect_cudart_version(const FileSystem& files, const std::string& library_directory) {
  std::optional<Version> version;
  for (const std::string& path : files.expand_glob(escape_glob(library_directory) + "/libcudart.so.*")) {
    version = std::max(version, parse_library_version(path));
  }
  return version;
}

std::string find_toolkit_include_directory(const FileSystem& files, const std::string& root) {
  for (const char* suffix : {"/include", "/targets/x86_64-linux/include", "/targets/sbsa-linux/include"}) {
    if (files.exists(root + suffix + "/cuda_runtime_api.h") || files.exists(root + suffix + "/cuda.h")) {
      return root + suffix;
    }
  }
  return root + "/include";
}

std::optional<Version> detect_version_without_nvcc(const FileSystem& files, const std::string& root) {
  std::optional<Version> version = detect_headers_version(files, find_toolkit_include_directory(files, root));
  if (!version) {
    version = read_version_file(files, root);
  }
  // A container or a conda environment may have only the runtime. /usr/lib is too large to list.
  for (const char* suffix : {"/lib64", "/lib"}) {
    if (!version && root != "/usr") {
      version = detect_cudart_version(files, root + suffix);
    }
  }
  if (!version) {
    return std::nullopt;
  }
  return to_major_minor(*version);
}

} // namespace cuvet
