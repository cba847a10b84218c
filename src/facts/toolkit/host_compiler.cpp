#include "facts/toolkit/host_compiler.hpp"

#include "facts/toolkit/tool_discovery.hpp"
#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

// A conda compiler has a sysroot with its own glibc.
std::optional<Version> detect_compiler_glibc_version(const FileSystem& files, const std::string& compiler_path) {
  const std::string_view name = get_file_name(compiler_path);
  const std::string sysroot_header =
      format("{}/{}/sysroot/usr/include/features.h", get_parent_directory(get_parent_directory(compiler_path)),
             name.substr(0, name.rfind('-')));
  const std::string header =
      files.read_or_empty(files.exists(sysroot_header) ? sysroot_header : "/usr/include/features.h");
  for (const std::string_view line : split_nonempty(header, "\n")) {
    const auto tokens = split_nonempty(line, "# \t");
    if (tokens.size() > 2 && tokens[0] == "define" && tokens[1] == "__GLIBC_MINOR__") {
      return Version::parse(format("2.{}", tokens[2]));
    }
  }
  return std::nullopt;
}

// "19.40" for the _MSC_VER 1940.
std::string format_msvc_version(Version msc_ver) {
  return format("{}.{:02}", msc_ver.get_major() / 100, msc_ver.get_major() % 100);
}

std::optional<Version> get_max_compiler_version(CompilerKind kind, const CompilerLimits& limits) {
  switch (kind) {
  case CompilerKind::gcc: return limits.max_gcc;
  case CompilerKind::clang: return limits.max_clang;
  case CompilerKind::msvc: return limits.max_msvc;
  }
  return std::nullopt;
}

bool is_within_compiler_limits(CompilerKind kind, Version version, const CompilerLimits& limits) {
  if (kind == CompilerKind::msvc && version < limits.min_msvc) {
    return false;
  }
  const auto max_version = get_max_compiler_version(kind, limits);
  if (!max_version) {
    return true;
  }
  if (max_version->has_minor()) {
    return Version(version.get_major(), version.get_minor()) <= max_version;
  }
  return version.get_major() <= max_version->get_major();
}

std::vector<std::string> list_compiler_paths(const FileSystem& files, const std::string& search_path) {
  std::vector<std::string> paths = files.expand_glob("/opt/rh/*/root/usr/bin/g++");
  std::vector<FileId> visited_ids;
  const std::string directories = search_path + ":/usr/bin";
  for (const std::string_view directory : split_nonempty(directories, ":")) {
    const auto status = files.get_status(std::string(directory));
    if (!status || contains_value(visited_ids, status->id) || contains(directory, "ccache")) {
      continue;
    }
    visited_ids.push_back(status->id);
    for (const DirectoryEntry& entry : files.list_or_empty(std::string(directory))) {
      // This also matches clang++.
      if (contains(entry.name, "g++")) {
        paths.push_back(join_path(directory, entry.name));
      }
    }
  }
  return paths;
}

} // namespace

std::string_view to_string(CompilerKind kind) {
  constexpr auto k_names = std::to_array<std::string_view>({"gcc", "clang", "MSVC"});
  return k_names.at(static_cast<size_t>(kind));
}

std::string HostCompiler::format_name() const {
  if (kind != CompilerKind::msvc) {
    return format("{} {}", to_string(kind), version.str());
  }
  if (version == max_version) {
    return "MSVC " + format_msvc_version(version);
  }
  return format("MSVC {} to {}", format_msvc_version(version), format_msvc_version(max_version));
}

bool HostIncompatibility::applies_to(const HostCompiler& compiler, Version cuda) const {
  std::optional<Version> version;
  if (component == HostComponent::glibc) {
    version = compiler.glibc_version;
  } else if (compiler.kind == CompilerKind::gcc) {
    version = compiler.version;
  }
  if (!version || cuda < first_affected_toolkit || cuda >= first_fixed_toolkit) {
    return false;
  }
  // Debian's file names have only the major version, and Debian ships a late minor release of each.
  const bool reaches_min_version =
      version->has_minor() ? *version >= min_version : version->get_major() >= min_version.get_major();
  return reaches_min_version && (!max_version_exclusive || *version < *max_version_exclusive);
}

const std::vector<HostIncompatibility>& get_host_incompatibilities() {
  static const auto k_incompatibilities = read_csv_table("host_clashes", [](const CsvReader& row) {
    return HostIncompatibility{row.get_text("with") == "glibc" ? HostComponent::glibc : HostComponent::gcc,
                               row.get_version("from"),
                               row.get_optional_version("before"),
                               row.get_optional_version("first_toolkit"),
                               row.get_version("fixed_in"),
                               row.get_text("function")};
  });
  return k_incompatibilities;
}

std::optional<Version> detect_compiler_version(const FileSystem& files, const std::string& path) {
  const std::string real_path = files.resolve_real_path(path).value_or(path);
  // As in x86_64-linux-gnu-gcc-12.
  std::optional<Version> version = Version::parse(real_path.substr(real_path.rfind('-') + 1));
  if (version) {
    return version;
  }
  const std::string prefix = get_parent_directory(get_parent_directory(real_path));
  const char* pattern = contains(get_file_name(real_path), "clang") ? "/lib/clang/*" : "/lib/gcc/*/*";
  for (const std::string& directory : files.expand_glob(escape_glob(prefix) + pattern)) {
    version = std::max(version, Version::parse(get_file_name(directory)));
  }
  return version;
}

std::optional<HostCompiler> detect_host_compiler(const FileSystem& files, const std::string& path) {
  const std::string real_path = files.resolve_real_path(path).value_or(path);
  const std::string_view name = get_file_name(real_path);
  const bool is_clang = contains(name, "clang");
  const bool is_gcc = contains(name, "gcc") || contains(name, "g++") || name == "c++" || name == "cc" ||
                      name.ends_with("-c++") || name.ends_with("-cc");
  if (!is_clang && !is_gcc) {
    return std::nullopt;
  }
  const auto version = detect_compiler_version(files, real_path);
  if (!version) {
    return std::nullopt;
  }
  return HostCompiler{is_clang ? CompilerKind::clang : CompilerKind::gcc, path, *version, *version,
                      detect_compiler_glibc_version(files, real_path)};
}

std::optional<HostCompiler> detect_msvc_compiler(std::string_view name) {
  const std::string path = replace_all(to_lowercase(name), "\\", "/");
  if (const auto tools_version = Version::parse_prefix(get_text_after(path, "msvc/"))) {
    // The build tools 14.40 contain the compiler 19.40.
    const Version msc_ver(static_cast<uint16_t>((tools_version->get_major() + 5) * 100 + tools_version->get_minor()));
    return HostCompiler{CompilerKind::msvc, std::string(name), msc_ver, msc_ver};
  }
  for (CsvReader row(get_embedded_csv("msvc_toolsets")); row.read_next_row();) {
    if (path.starts_with(row.get_text("toolset"))) {
      return HostCompiler{CompilerKind::msvc, std::string(name), row.get_version("msc_ver_first"),
                          row.get_version("msc_ver_last")};
    }
  }
  return std::nullopt;
}

std::string find_default_host_compiler(const FileSystem& files, const ToolkitInstallation* toolkit,
                                       const std::string& search_path) {
  // nvcc searches its own directory first. On Debian, that has a g++ script that lists the compilers to try.
  std::string nvcc_directory;
  if (toolkit != nullptr && toolkit->has_nvcc) {
    nvcc_directory = get_parent_directory(toolkit->get_component(ComponentKind::nvcc).path);
  }
  const std::string script =
      contains(nvcc_directory, "nvidia-cuda-toolkit") ? files.read_or_empty(nvcc_directory + "/g++") : "";
  for (const std::string_view token : split_nonempty(script, " \t\n\"';()=")) {
    if (token.starts_with("g++-") || token.starts_with("clang++-")) {
      if (std::string path = find_program(files, search_path, token); !path.empty()) {
        return path;
      }
    }
  }
  if (script.empty() && nvcc_directory != "/usr/bin") {
    return find_program(files, nvcc_directory + ":" + search_path, "gcc");
  }
  return find_program(files, search_path, "gcc");
}

std::vector<HostCompiler> find_host_compilers(const FileSystem& files, const std::string& search_path) {
  std::vector<HostCompiler> compilers;
  for (const std::string& path : list_compiler_paths(files, search_path)) {
    const std::string_view name = get_file_name(path);
    const bool is_native = name.starts_with("g++") || name.starts_with("clang++") || contains(name, "-conda-");
    if (!is_native) {
      continue;
    }
    if (auto compiler = detect_host_compiler(files, path)) {
      compilers.push_back(std::move(*compiler));
    }
  }
  std::ranges::stable_sort(compilers, std::greater(), [](const HostCompiler& compiler) {
    return std::pair(compiler.kind == CompilerKind::gcc, compiler.version.get_major());
  });
  return compilers;
}

Tristate evaluate_compiler_support(const HostCompiler& compiler, const CompilerLimits& limits) {
  const bool is_oldest_supported = is_within_compiler_limits(compiler.kind, compiler.version, limits);
  const bool is_newest_supported = is_within_compiler_limits(compiler.kind, compiler.max_version, limits);
  if (is_oldest_supported != is_newest_supported) {
    return Tristate::unknown;
  }
  return is_oldest_supported ? Tristate::yes : Tristate::no;
}

bool is_compiler_compatible(const HostCompiler& compiler, const CompilerLimits& limits, Version cuda) {
  return evaluate_compiler_support(compiler, limits) == Tristate::yes &&
         std::ranges::none_of(get_host_incompatibilities(), [&](const HostIncompatibility& incompatibility) {
           return incompatibility.component == HostComponent::gcc && incompatibility.applies_to(compiler, cuda);
         });
}

const HostCompiler* find_compatible_compiler(std::span<const HostCompiler> compilers, const CompilerLimits& limits,
                                             Version cuda) {
  return find_first(compilers,
                    [&](const HostCompiler& compiler) { return is_compiler_compatible(compiler, limits, cuda); });
}

bool has_unpatched_incompatibility(const FileSystem& files, const HostIncompatibility& incompatibility,
                                   const HostCompiler& compiler, Version cuda, const ToolkitInstallation* toolkit) {
  constexpr size_t k_max_header_size = size_t{4} << 20;
  if (!incompatibility.applies_to(compiler, cuda)) {
    return false;
  }
  if (incompatibility.component != HostComponent::glibc || toolkit == nullptr) {
    return true;
  }
  // Distributions patch the declaration by adding noexcept before its semicolon.
  const std::string header =
      files.read_or_empty(toolkit->details.include_directory + "/crt/math_functions.h", k_max_header_size);
  const std::string_view declaration_end =
      trim_whitespace(get_text_after(header, format(" {}(double x)", incompatibility.function_name)));
  return declaration_end.empty() || declaration_end.starts_with(';');
}

} // namespace cuvet
