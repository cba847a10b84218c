#include "analysis/migrate/build_usage.hpp"

#include "analysis/migrate/findings.hpp"
#include "facts/buildfile/project.hpp"
#include "facts/toolkit/tool_discovery.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/fs/windows_path.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

#include <mutex>
#include <tuple>

namespace cuvet::migration {
namespace {

using project::CompileCommand;
using project::Flag;
using project::FlagKind;

enum class BuildProblemKind : uint8_t { target_32_bit, unsupported_arch, parse_error };

/// A line of a build file gets one finding for each distinct problem, however many commands use the line.
struct BuildProblem {
  BuildProblemKind kind;
  /// For `unsupported_arch`: the name of the architecture to use instead.
  std::string replacement_arch;

  auto operator<=>(const BuildProblem&) const = default;
};

/// Records, for each build file, which parts of its text the compile commands use.
class BuildUsageCollector {
public:
  BuildUsageCollector(const FileSystem& files, Version toolkit) : m_files(files), m_toolkit(toolkit) {}

  std::map<std::string, BuildFileUsage> usage_by_path;
  std::set<IncludeDirectory> include_directories;
  std::map<std::tuple<std::string, int, BuildProblem>, Finding> findings_by_location;

  void add_project(const project::Project& project, const std::string& build_directory) {
    m_sources = &project.sources;
    m_real_paths.clear();
    m_has_reported_32_bit = false;
    for (const CompileCommand& command : project.commands) {
      record_unconditional_offsets(command.program);
      ArchReference* last_code_reference = nullptr;
      for (const Flag& flag : command.flags) {
        record_unconditional_offsets(flag.value);
        if (flag.is_architecture()) {
          ArchReference* reference = record_arch_flag(flag);
          if (is_code_flag(flag)) {
            last_code_reference = reference;
          }
        } else {
          record_non_arch_flag(command, flag, build_directory);
        }
      }
      if (last_code_reference != nullptr && needs_ptx_fallback(command)) {
        last_code_reference->needs_ptx = true;
      }
    }
    for (const project::ParseDiagnostic& diagnostic : project.diagnostics) {
      if (diagnostic.is_error && !is_template_without_archs(diagnostic.origin)) {
        report({BuildProblemKind::parse_error}, diagnostic.origin, Severity::warning, diagnostic.message,
               "fix this error and run migrate again, because build settings may have been missed");
      }
    }
  }

private:
  struct FileSpan {
    std::string path;
    ByteSpan span;
    std::string_view file_text;
  };

  static bool is_code_flag(const Flag& flag) {
    return flag.kind == FlagKind::code || flag.kind == FlagKind::gencode_code;
  }

  // Extends `digits` to the enclosing list element, such as "sm_35" or "3.5+PTX".
  static ByteSpan extend_to_list_item(ByteSpan digits, std::string_view text) {
    const auto is_item_char = [&](size_t offset) {
      return offset < text.size() && (is_letter(text[offset]) || contains("_+-", text.substr(offset, 1)));
    };
    ByteSpan item = digits;
    while (is_item_char(item.begin - 1)) {
      --item.begin;
    }
    while (is_item_char(item.end)) {
      ++item.end;
    }
    return item;
  }

  static std::optional<Arch> parse_flag_arch(const Flag& flag) {
    return Arch::parse(get_text_after(flag.value.str(), "_"));
  }

  // An Autotools input is not yet a valid makefile, and usually leaves the architectures to configure.
  bool is_template_without_archs(project::SourceOffset origin) const {
    const project::SourceBuffer* source = m_sources->find_source(origin);
    return source != nullptr && (source->name.ends_with(".in") || source->name.ends_with(".am")) &&
           !contains(source->get_text(), "sm_") && !contains(source->get_text(), "compute_");
  }

  const std::string& resolve_source_path(const project::SourceBuffer& source) {
    const auto [entry, is_new] = m_real_paths.try_emplace(&source);
    if (is_new) {
      entry->second = m_files.resolve_real_path(source.name).value_or(source.name);
    }
    return entry->second;
  }

  std::optional<FileSpan> find_file_span(project::SourceOffset first, project::SourceOffset last) {
    const project::SourceBuffer* source = m_sources->find_source(first);
    if (source == nullptr || source->kind != project::SourceKind::file || source != m_sources->find_source(last) ||
        first.is_implied != 0 || last.is_implied != 0 || last.position < first.position) {
      return std::nullopt;
    }
    return FileSpan{resolve_source_path(*source),
                    {first.position - source->start_position, last.position + 1U - source->start_position},
                    source->get_text()};
  }

  std::optional<FileSpan> find_spelling_span(const project::TrackedString& text) {
    return m_sources->find_spelling_range(text) ? find_file_span(text.get_origin(), text.get_origin(text.size() - 1))
                                                : std::nullopt;
  }

  void record_unconditional_offsets(const project::TrackedString& text) {
    if (text.is_conditional()) {
      return;
    }
    for (size_t index = 0; index < text.size(); ++index) {
      const bool continues_previous_char = text.get_origin(index).position == text.get_origin(index - 1).position + 1U;
      if (continues_previous_char) {
        continue;
      }
      if (const auto file_span = find_file_span(text.get_origin(index), text.get_origin(index))) {
        usage_by_path[file_span->path].unconditional_offsets.insert(file_span->span.begin);
      }
    }
  }

  // Whether `command` embeds no PTX, and has SASS only for architectures that are being replaced.
  bool needs_ptx_fallback(const CompileCommand& command) const {
    return std::ranges::none_of(command.flags, [&](const Flag& flag) {
      if (is_code_flag(flag)) {
        return flag.value.starts_with("compute_") ||
               !find_replacement_arch(parse_flag_arch(flag).value_or(Arch()), m_toolkit);
      }
      // -arch without -code embeds PTX.
      return flag.kind == FlagKind::architecture && command.find_last_flag(FlagKind::code) == nullptr;
    });
  }

  ArchReference* record_arch_flag(const Flag& flag) {
    const auto arch = parse_flag_arch(flag);
    if (!arch) {
      return nullptr;
    }
    const std::string number = std::to_string(arch->number);
    const size_t digits_index = flag.value.str().find('_') + 1;
    const auto digits =
        find_file_span(flag.value.get_origin(digits_index), flag.value.get_origin(digits_index + number.size() - 1));
    if (!digits || replace_all(digits->file_text.substr(digits->span.begin, digits->span.end - digits->span.begin), ".",
                               "") != number) {
      if (const auto replacement = find_replacement_arch(*arch, m_toolkit)) {
        report({BuildProblemKind::unsupported_arch, replacement->to_string()}, flag.get_origin(),
               flag.value.is_conditional() ? Severity::warning : Severity::error,
               format("this setting targets {}, which CUDA {} no longer supports", arch->to_string(), m_toolkit.str()),
               format("change it to {} or later", replacement->to_string()));
      }
      return nullptr;
    }
    ByteSpan item = digits->span;
    if (const auto option_span = find_spelling_span(flag.full_text); option_span && option_span->path == digits->path &&
                                                                     option_span->span.begin <= item.begin &&
                                                                     option_span->span.end >= item.end) {
      item = option_span->span;
    } else {
      item = extend_to_list_item(digits->span, digits->file_text);
    }
    return &usage_by_path[digits->path]
                .arch_references.try_emplace(digits->span, ArchReference{*arch, item})
                .first->second;
  }

  void record_include_directory(const CompileCommand& command, const project::TrackedString& directory,
                                const std::string& build_directory) {
    if (directory.has_unknown()) {
      return;
    }
    const std::string path = command.is_windows ? resolve_windows_path(m_files, command.directory, directory.str())
                                                : resolve_path_from(command.directory, directory.str());
    if (!path.empty()) {
      include_directories.insert({build_directory, normalize_path(make_absolute_path(m_files, path))});
    }
  }

  void record_non_arch_flag(const CompileCommand& command, const Flag& flag, const std::string& build_directory) {
    if (flag.kind == FlagKind::include_directory || flag.kind == FlagKind::system_include_directory) {
      record_include_directory(command, flag.value, build_directory);
    } else if (flag.kind == FlagKind::toolkit_version) {
      if (const auto file_span = find_spelling_span(flag.value)) {
        usage_by_path[file_span->path].version_spans.insert(file_span->span);
      }
    } else if (flag.kind == FlagKind::language_standard && command.compiler_driver == project::CompilerDriver::nvcc &&
               flag.value.starts_with("c++")) {
      if (const auto file_span = find_spelling_span(flag.value.slice(3))) {
        usage_by_path[file_span->path].standard_spans.insert(file_span->span);
      }
    } else if (flag.kind == FlagKind::pointer_width && flag.value.str() == "32" && !flag.value.is_conditional() &&
               m_toolkit >= Version(12)) {
      // A Visual Studio project usually has other platforms too, so it gets one warning for all its files.
      if (!command.is_windows || !std::exchange(m_has_reported_32_bit, true)) {
        report({BuildProblemKind::target_32_bit}, command.is_windows ? command.origin : flag.get_origin(),
               command.is_windows ? Severity::warning : Severity::error,
               "this setting targets 32-bit code, which is not supported since CUDA 12",
               "build the whole program as 64-bit");
      }
    }
  }

  void report(const BuildProblem& problem, project::SourceOffset origin, Severity severity, std::string message,
              std::string fix) {
    if (const project::SourceRange location = m_sources->locate(origin); location.is_in_file()) {
      const std::string& path = resolve_source_path(*location.source);
      findings_by_location.try_emplace({path, location.line, problem},
                                       make_file_finding(RuleId::dead_build_setting, severity, path, location.line,
                                                         std::move(message), std::move(fix)));
    }
  }

  const FileSystem& m_files;
  Version m_toolkit;
  const project::SourceManager* m_sources = nullptr;
  std::map<const project::SourceBuffer*, std::string> m_real_paths;
  bool m_has_reported_32_bit = false;
};

// False for a generated file, which would be overwritten.
bool is_handwritten_build_file(const FileSystem& files, const std::string& path) {
  const std::string name = to_lowercase(get_file_name(path));
  const bool is_script = name == "configure" || name == "configure.ac" || name == "configure.in";
  const bool is_generated =
      name.ends_with(".json") || name.starts_with("cmakecache") ||
      (name != "cmakelists.txt" && files.exists(join_path(get_parent_directory(path), "CMakeCache.txt")));
  return (project::is_build_file(path) || is_script) && !contains(name, ".orig") && !name.ends_with("~") &&
         !is_generated;
}

// Whether `file` is the top-level file of a build, as opposed to an included one.
bool is_build_entry_point(const FileListing& listing, const ListedFile& file) {
  const std::string name = to_lowercase(get_file_name(file.path));
  if (name == "cmakelists.txt") {
    for (std::string directory = get_parent_directory(file.path); directory != file.root_directory;) {
      directory = get_parent_directory(directory);
      if (std::ranges::binary_search(listing.files, join_path(directory, "CMakeLists.txt"), {}, &ListedFile::path)) {
        return false;
      }
    }
    return true;
  }
  return contains(name, "makefile") || name.ends_with(".py") || name.ends_with(".vcxproj");
}

} // namespace

BuildUsage collect_build_usage(const FileSystem& files, const FileListing& listing, Version toolkit) {
  BuildUsageCollector collector(files, toolkit);
  std::vector<std::string> entry_points;
  for (const ListedFile& file : listing.files) {
    if (!is_source_file(file.path) && is_handwritten_build_file(files, file.path)) {
      collector.usage_by_path.try_emplace(file.path);
      if (is_build_entry_point(listing, file)) {
        entry_points.push_back(file.path);
      }
    }
  }
  const project::ReadOptions options{
      .find_toolkit = [&](const std::string&) { return project::ToolkitLookupResult{toolkit}; }};
  std::mutex mutex;
  run_in_parallel(entry_points.size(), [&](size_t index) {
    const project::Project project = project::read_project(files, entry_points[index], options);
    const std::lock_guard lock(mutex);
    collector.add_project(project, get_parent_directory(entry_points[index]));
  });
  BuildUsage usage{std::move(collector.usage_by_path),
                   {collector.include_directories.begin(), collector.include_directories.end()}};
  for (auto& [key, finding] : collector.findings_by_location) {
    usage.findings.push_back(std::move(finding));
  }
  return usage;
}

} // namespace cuvet::migration
