#include "facts/toolkit/installation.hpp"

#include "cuda/cuda_version.hpp"
#include "cuda/toolkit.hpp"
#include "facts/toolkit/version_detection.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

#include <initializer_list>
#include <tuple>

namespace cuvet {
namespace {

using NameList = std::initializer_list<std::string_view>;

// Indexed by ToolkitLayout.
constexpr auto k_toolkit_layout_names =
    std::to_array<std::string_view>({"", "NVIDIA", "Debian", "conda", "pip", "HPC SDK", "Spack"});

std::string find_first_existing_file(const FileSystem& files, const std::string& directory, NameList names) {
  for (const std::string_view name : names) {
    if (std::string path = join_path(directory, name); files.exists(path)) {
      return path;
    }
  }
  return {};
}

ToolkitLayout detect_toolkit_layout(const FileSystem& files, const std::string& root) {
  if (contains(root, "/site-packages/")) {
    return ToolkitLayout::pip;
  }
  if (files.exists(root + "/conda-meta")) {
    return ToolkitLayout::conda;
  }
  if (contains(root, "/hpc_sdk/")) {
    return ToolkitLayout::hpc_sdk;
  }
  if (files.exists(root + "/.spack")) {
    return ToolkitLayout::spack;
  }
  return root == "/usr" ? ToolkitLayout::debian : ToolkitLayout::nvidia;
}

// The version in pip's or conda's record of the first installed one of `package_names`.
std::optional<Version> find_package_record_version(const FileSystem& files, const ToolkitInstallation& toolkit,
                                                   NameList package_names) {
  std::string record_directory;
  if (toolkit.layout == ToolkitLayout::pip) {
    record_directory = get_parent_directory(get_parent_directory(toolkit.path));
  } else if (toolkit.layout == ToolkitLayout::conda) {
    record_directory = toolkit.path + "/conda-meta";
  } else {
    return std::nullopt;
  }
  for (const std::string_view name : package_names) {
    for (const std::string& path : files.expand_glob(format("{}/{}-*", escape_glob(record_directory), name))) {
      if (const auto version = Version::parse_prefix(get_file_name(path).substr(name.size() + 1))) {
        return version;
      }
    }
  }
  return std::nullopt;
}

ToolkitComponent read_program_component(const FileSystem& files, const ToolkitInstallation& toolkit, ComponentKind kind,
                                        NameList relative_paths, NameList package_names) {
  ToolkitComponent component{kind, find_first_existing_file(files, toolkit.path, relative_paths)};
  if (!component.path.empty()) {
    component.version = read_banner_version(files, component.path);
    if (!component.version) {
      component.version = find_package_record_version(files, toolkit, package_names);
    }
  }
  return component;
}

ToolkitComponent read_nvcc_component(const FileSystem& files, const ToolkitInstallation& toolkit) {
  return read_program_component(files, toolkit, ComponentKind::nvcc,
                                {"lib/nvidia-cuda-toolkit/bin/nvcc", "bin/nvcc", "bin/nvcc.exe"},
                                {"nvidia_cuda_nvcc", "cuda-nvcc-tools", "cuda-nvcc"});
}

std::string find_toolkit_library_directory(const FileSystem& files, const std::string& root) {
  const NameList runtime_names = {"libcudart.so", "libcudart_static.a", "libcudart.so.12", "libcudart.so.13",
                                  "cudart.lib"};
  for (const char* name : {"lib64", "lib", "targets/x86_64-linux/lib", "targets/sbsa-linux/lib", "lib/x86_64-linux-gnu",
                           "lib/aarch64-linux-gnu", "lib/x64"}) {
    std::string directory = join_path(root, name);
    if (!find_first_existing_file(files, directory, runtime_names).empty()) {
      return directory;
    }
  }
  return {};
}

// In host_config.h, each #error follows a line such as "#if __GNUC__ > 13" or
// "#if _MSC_VER < 1910 || _MSC_VER >= 1950".
void parse_compiler_limits(std::string_view header, CompilerLimits& limits) {
  const auto lines = split_nonempty(header, "\r\n");
  for (size_t i = 1; i < lines.size(); ++i) {
    const auto parse_limit = [&](std::string_view comparison, int adjustment, std::optional<Version>& limit) {
      if (const auto number = Version::parse_prefix(trim_whitespace(get_text_after(lines[i - 1], comparison)))) {
        limit = Version(static_cast<uint16_t>(number->get_major() + adjustment));
      }
    };
    if (contains(lines[i], "unsupported GNU")) {
      parse_limit("__GNUC__ >=", -1, limits.max_gcc);
      parse_limit("__GNUC__ >", 0, limits.max_gcc);
    } else if (contains(lines[i], "unsupported clang")) {
      parse_limit("__clang_major__ >=", -1, limits.max_clang);
      parse_limit("__clang_major__ >", 0, limits.max_clang);
    } else if (contains(lines[i], "unsupported Microsoft")) {
      parse_limit("_MSC_VER <", 0, limits.min_msvc);
      parse_limit("_MSC_VER >=", -1, limits.max_msvc);
      parse_limit("_MSC_VER >", 0, limits.max_msvc);
    }
  }
}

CompilerLimits read_compiler_limits(const FileSystem& files, const std::string& include_directory, Version cuda) {
  const std::string path = find_first_existing_file(files, include_directory, {"crt/host_config.h", "host_config.h"});
  const std::string header = files.read_or_empty(path);
  if (!contains(header, "#error")) {
    return CompilerLimits::lookup(cuda);
  }
  // The header replaces the table entirely, because a distribution may have removed a check.
  CompilerLimits limits{.host_config_path = path};
  parse_compiler_limits(header, limits);
  return limits;
}

} // namespace

std::string_view to_string(ToolkitLayout layout) { return k_toolkit_layout_names.at(static_cast<size_t>(layout)); }

ToolkitLayout parse_toolkit_layout(std::string_view name) {
  for (size_t i = 0; i < k_toolkit_layout_names.size(); ++i) {
    if (k_toolkit_layout_names[i] == name) {
      return static_cast<ToolkitLayout>(i);
    }
  }
  return ToolkitLayout::unknown;
}

std::string_view to_string(ComponentKind kind) {
  constexpr auto k_names = std::to_array<std::string_view>({"nvcc", "cicc", "ptxas", "headers", "runtime"});
  return k_names.at(static_cast<size_t>(kind));
}

bool ToolkitComponent::has_version_mismatch(Version cuda) const {
  if (!version) {
    return false;
  }
  // The libcudart of any CUDA 11 release may be named libcudart.so.11.0.
  const bool is_minor_known = version->has_minor() && !(kind == ComponentKind::runtime && version == Version(11, 0));
  return version->get_major() != cuda.get_major() || (is_minor_known && version->get_minor() != cuda.get_minor());
}

CompilerLimits CompilerLimits::lookup(Version cuda) {
  if (is_cuda_newer_than_tables(cuda)) {
    return {};
  }
  const ToolkitInfo& info = get_nearest_toolkit(to_major_minor(cuda));
  return {info.max_gcc, info.max_clang, info.min_msvc, info.max_msvc};
}

bool ToolkitInstallation::is_referenced_by(std::string_view variable) const {
  return contains_value(referencing_variables, variable);
}

const ToolkitComponent& ToolkitInstallation::get_component(ComponentKind kind) const {
  return details.components.at(static_cast<size_t>(kind));
}

std::vector<ComponentKind> ToolkitInstallation::list_missing_components() const {
  std::vector<ComponentKind> missing_kinds;
  for (const ToolkitComponent& component : details.components) {
    if (component.path.empty()) {
      missing_kinds.push_back(component.kind);
    }
  }
  return missing_kinds;
}

std::vector<ToolkitComponent> ToolkitInstallation::list_mismatched_components() const {
  std::vector<ToolkitComponent> mismatched;
  for (const ToolkitComponent& component : details.components) {
    if (component.has_version_mismatch(version)) {
      mismatched.push_back(component);
    }
  }
  return mismatched;
}

std::string resolve_toolkit_root(const FileSystem& files, const std::string& directory) {
  const std::string path = files.resolve_real_path(directory).value_or(directory);
  // Debian installs the compiler in private directories, and conda under targets/.
  if (path.starts_with("/usr/lib/nvidia-cuda-toolkit") || path == "/usr/lib/cuda") {
    return "/usr";
  }
  return path.substr(0, path.find("/targets/"));
}

std::string resolve_nvcc_toolkit_root(const FileSystem& files, const std::string& nvcc_path) {
  const std::string real_path = files.resolve_real_path(nvcc_path).value_or(nvcc_path);
  return resolve_toolkit_root(files, get_parent_directory(get_parent_directory(real_path)));
}

std::optional<ToolkitInstallation> identify_toolkit(const FileSystem& files, const std::string& directory) {
  ToolkitInstallation toolkit{.path = resolve_toolkit_root(files, directory)};
  if (!files.exists(toolkit.path)) {
    return std::nullopt;
  }
  toolkit.layout = detect_toolkit_layout(files, toolkit.path);
  const ToolkitComponent nvcc = read_nvcc_component(files, toolkit);
  const auto version = nvcc.version ? nvcc.version : detect_version_without_nvcc(files, toolkit.path);
  if (!version) {
    return std::nullopt;
  }
  toolkit.version = to_major_minor(*version);
  toolkit.full_version = *version;
  toolkit.has_nvcc = !nvcc.path.empty();
  return toolkit;
}

void read_toolkit_details(const FileSystem& files, ToolkitInstallation& toolkit) {
  ToolkitDetails& details = toolkit.details;
  details.include_directory = find_toolkit_include_directory(files, toolkit.path);
  details.library_directory = find_toolkit_library_directory(files, toolkit.path);

  const ToolkitComponent nvcc = read_nvcc_component(files, toolkit);
  const ToolkitComponent cicc = read_program_component(
      files, toolkit, ComponentKind::cicc, {"lib/nvidia-cuda-toolkit/bin/cicc", "nvvm/bin/cicc", "nvvm/bin/cicc.exe"},
      {"nvidia_nvvm", "cuda-nvvm-tools"});
  const ToolkitComponent ptxas = read_program_component(
      files, toolkit, ComponentKind::ptxas, {"bin/ptxas", "bin/ptxas.exe"}, {"nvidia_cuda_nvcc", "cuda-nvcc-tools"});
  const auto headers_version = detect_headers_version(files, details.include_directory);
  const ToolkitComponent headers{ComponentKind::headers, headers_version ? details.include_directory : "",
                                 headers_version};
  ToolkitComponent runtime{ComponentKind::runtime, details.library_directory};
  if (!runtime.path.empty()) {
    runtime.version = detect_cudart_version(files, runtime.path);
  }

  details.components = {nvcc, cicc, ptxas, headers, runtime};
  details.has_elf_nvcc = nvcc.version && files.read_or_empty(nvcc.path, 4) == "\177ELF";
  details.compiler_limits = read_compiler_limits(files, details.include_directory, toolkit.version);
}

std::optional<ToolkitInstallation> read_toolkit_installation(const FileSystem& files, const std::string& directory) {
  auto toolkit = identify_toolkit(files, directory);
  if (toolkit) {
    read_toolkit_details(files, *toolkit);
  }
  return toolkit;
}

const ToolkitInstallation* select_toolkit_installation(const std::vector<ToolkitInstallation>& toolkits,
                                                       Version requested_version) {
  const auto compute_rank = [](const ToolkitInstallation& toolkit) {
    return std::tuple(toolkit.has_nvcc, toolkit.list_missing_components().empty(), toolkit.full_version,
                      toolkit.layout == ToolkitLayout::nvidia);
  };
  const ToolkitInstallation* best = nullptr;
  for (const ToolkitInstallation& toolkit : toolkits) {
    if (matches_version_prefix(toolkit.full_version, requested_version) &&
        (best == nullptr || compute_rank(toolkit) > compute_rank(*best))) {
      best = &toolkit;
    }
  }
  return best;
}

} // namespace cuvet
