#pragma once

#include "analysis/migrate/file_listing.hpp"
#include "analysis/migrate/source/tokenized_source.hpp"
#include "util/memoize.hpp"

#include <deque>
#include <memory>
#include <unordered_map>

namespace cuvet::migration {

struct SourceFile {
  SourceFile(size_t file_index, std::string file_path, std::string root)
      : index(file_index), path(std::move(file_path)), root_directory(std::move(root)) {}

  /// The position in CodeBase::get_files(). Lists of files and of definitions are sorted by it.
  size_t index;
  std::string path;
  /// Empty for a file outside the input paths, which is read only because an input includes it.
  std::string root_directory;
  std::string content;
  std::unique_ptr<const TokenizedSource> source;
  /// For each element of `source->get_includes()`: the file that it most likely refers to, or null.
  std::vector<const SourceFile*> included_files;
  std::vector<const SourceFile*> including_files;
  /// nvcc compiles it, directly or through an #include.
  bool is_cuda = false;
  mutable Lazy<std::vector<const SourceFile*>> translation_unit_files;

  bool is_c() const { return path.ends_with(".c"); }
};

/// A declaration outside any function, or a macro definition.
struct Definition {
  const SourceFile* file = nullptr;
  size_t name_index = 0;
  const MacroDefinition* macro = nullptr;
  bool is_member = false;
  /// True for a macro and for a function definition.
  bool has_body = false;

  /// Empty if `name_index` is not a declarator.
  std::string_view get_type_name() const { return (*file->source)[file->source->find_declared_type(name_index)]; }
};

/// A directory on the include path of a build.
struct IncludeDirectory {
  /// The directory of that build's top-level file.
  std::string build_directory;
  std::string path;

  auto operator<=>(const IncludeDirectory&) const = default;
};

enum class ExecutionSpace : uint8_t { host, device, host_device, kernel };

/// The source files of a project and their include graph. Thread-safe.
class CodeBase {
public:
  CodeBase(const FileSystem& files, const FileListing& listing, std::vector<IncludeDirectory> include_directories,
           Version toolkit);

  Version get_toolkit_version() const { return m_toolkit; }
  const std::deque<SourceFile>& get_files() const { return m_files; }
  /// The include directories of every build whose directory contains `file`.
  std::vector<std::string> collect_include_directories(const SourceFile& file) const;
  /// One finding for each unreadable file.
  const std::vector<Finding>& get_findings() const { return m_findings; }

  /// The files of every translation unit that contains `file`, including `file`.
  const std::vector<const SourceFile*>& get_translation_unit_files(const SourceFile& file) const;
  /// The subset of get_translation_unit_files(file) with a token spelled `name`.
  std::vector<const SourceFile*> find_unit_files_with_token(const SourceFile& file, std::string_view name) const;
  bool has_token_in_unit(const SourceFile& file, std::string_view name) const {
    return !find_unit_files_with_token(file, name).empty();
  }
  /// The definitions of `name` in all files.
  const std::vector<Definition>& get_definitions(std::string_view name) const;
  /// The definitions of `name` in get_translation_unit_files(file).
  std::vector<Definition> find_visible_definitions(const SourceFile& file, std::string_view name) const;
  /// Whether `name` has a visible definition that is not a class member.
  bool defines_non_member(const SourceFile& file, std::string_view name) const;
  /// All files with a token spelled `name`.
  const std::vector<const SourceFile*>& find_files_with_token(std::string_view name) const;

  /// Whether `range` contains one of `spellings`, directly or after macro expansion.
  bool can_expand_to(const SourceFile& file, TokenRange range, SpellingList spellings) const;
  ExecutionSpace infer_execution_space(const SourceFile& file, const FunctionDefinition& function) const;
  /// Whether the token is in a device-only function, or is active only in device passes.
  bool is_device_only(const SourceFile& file, size_t index) const;
  /// The declaration of the variable at `index`: the nearest preceding one in its function, or else a non-local one.
  std::optional<Definition> find_declaration(const SourceFile& file, size_t index) const;

private:
  void read_sources(const FileSystem& files, size_t first_index);
  void resolve_includes(const FileSystem& files, const FileListing& listing, SourceFile& file);
  const SourceFile* find_or_add_file(const FileSystem& files, const FileListing& listing, const std::string& path);
  const SourceFile* find_nearest_header(const SourceFile& file, const std::string& name) const;
  bool can_expand_to(const SourceFile& file, TokenRange range, SpellingList spellings,
                     std::vector<std::string_view>& visited_macros) const;

  Version m_toolkit;
  /// Sorted by `build_directory`.
  std::vector<IncludeDirectory> m_include_directories;
  std::deque<SourceFile> m_files;
  std::vector<Finding> m_findings;
  std::unordered_map<std::string_view, SourceFile*> m_files_by_path;
  std::unordered_multimap<std::string_view, SourceFile*> m_files_by_name;
  std::unordered_map<std::string_view, std::vector<Definition>> m_definitions;
  mutable MemoizedMap<std::string, std::vector<const SourceFile*>> m_files_by_token;
};

/// `files` and all files reachable from them through `edges` (`included_files` or `including_files`).
std::vector<const SourceFile*> collect_reachable_files(std::vector<const SourceFile*> files,
                                                       std::vector<const SourceFile*> SourceFile::* edges);

} // namespace cuvet::migration
