#include "facts/buildfile/command_parser.hpp"
#include "facts/buildfile/shell/shell.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet::project {
namespace {

enum class BuildFileKind : uint8_t { none, database, cmake_cache, cmake, make, python, solution, msbuild };

BuildFileKind classify_build_file(std::string_view path) {
  const std::string name = to_lowercase(get_file_name(path));
  if (name.ends_with(".json") && contains(name, "command")) {
    return BuildFileKind::database;
  }
  if (name.starts_with("cmakecache")) {
    return BuildFileKind::cmake_cache;
  }
  if (name.starts_with("cmakelists") || name.ends_with(".cmake")) {
    return BuildFileKind::cmake;
  }
  if (name.starts_with("setup") && name.ends_with(".py")) {
    return BuildFileKind::python;
  }
  if (name.ends_with(".sln") || name.ends_with(".slnx")) {
    return BuildFileKind::solution;
  }
  if (name.ends_with(".vcxproj") || name.ends_with(".props")) {
    return BuildFileKind::msbuild;
  }
  if (contains(name, "makefile") || name.ends_with(".mk") || name.ends_with(".mak") || name.ends_with(".make") ||
      name.starts_with("make.")) {
    return BuildFileKind::make;
  }
  return BuildFileKind::none;
}

// When the user names a .json or .py file, the extension is sufficient.
BuildFileKind classify_explicit_build_file(std::string_view path) {
  const std::string lowercase_path = to_lowercase(path);
  if (lowercase_path.ends_with(".json")) {
    return BuildFileKind::database;
  }
  return lowercase_path.ends_with(".py") ? BuildFileKind::python : classify_build_file(path);
}

void read_build_file(ReaderContext& context, const std::string& path, BuildFileKind kind,
                     const std::string& cache_path = "") {
  context.project.build_files.push_back(path);
  context.run_catching_errors(path, [&] {
    switch (kind) {
    case BuildFileKind::database: read_compilation_database(context, path); break;
    case BuildFileKind::cmake_cache: read_cmake(context, "", path); break;
    case BuildFileKind::cmake: read_cmake(context, path, cache_path); break;
    case BuildFileKind::python: read_setup_py(context, path); break;
    case BuildFileKind::solution: read_solution(context, path); break;
    case BuildFileKind::msbuild: read_msbuild(context, path); break;
    default: read_makefile(context, path);
    }
  });
}

// Replaces the compile commands predicted from the CMake files with those of the database, which CMake generated. Flags
// keep their locations in the CMake files, because that is where the user edits them.
void merge_database_commands(Project& project, size_t first_cmake_index, size_t first_database_index) {
  const auto cmake_begin = project.commands.begin() + static_cast<ptrdiff_t>(first_cmake_index);
  const auto database_begin = project.commands.begin() + static_cast<ptrdiff_t>(first_database_index);
  std::map<std::pair<FlagKind, std::string>, const Flag*> cmake_flags;
  for (auto command = cmake_begin; command != database_begin; ++command) {
    for (const Flag& flag : command->flags) {
      const Flag*& cmake_flag = cmake_flags[{flag.kind, flag.value.str()}];
      if (flag.get_origin().position != 0 && (cmake_flag == nullptr || cmake_flag->full_text.is_conditional())) {
        cmake_flag = &flag;
      }
    }
  }
  for (auto command = database_begin; command != project.commands.end(); ++command) {
    command->build_system = BuildSystem::cmake;
    for (Flag& flag : command->flags) {
      if (const auto entry = cmake_flags.find({flag.kind, flag.value.str()});
          entry != cmake_flags.end() && entry->second != nullptr) {
        flag = {flag.kind, entry->second->value.make_unconditional(), entry->second->full_text.make_unconditional()};
      }
    }
  }
  if (database_begin != project.commands.end()) {
    project.commands.erase(
        std::remove_if(cmake_begin, database_begin, [](const CompileCommand& command) { return command.compiles; }),
        database_begin);
    std::erase_if(project.diagnostics, [](const ParseDiagnostic& diagnostic) { return !diagnostic.is_error; });
  }
}

// The path of the first of `names` that exists in `directory`, or an empty string.
std::string find_first_existing(const FileSystem& files, const std::string& directory,
                                std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (std::string path = resolve_path_from(directory, name); files.exists(path)) {
      return path;
    }
  }
  return "";
}

void read_cmake_and_database(ReaderContext& context, const std::string& directory) {
  const FileSystem& files = context.files;
  const std::string cmakelists_path = find_first_existing(files, directory, {"CMakeLists.txt"});
  const std::string cache_path =
      cmakelists_path.empty() ? find_first_existing(files, directory, {"CMakeCache.txt"})
                              : find_first_existing(files, directory, {"CMakeCache.txt", "build/CMakeCache.txt"});
  const std::string database_path =
      cache_path.empty()
          ? find_first_existing(files, directory, {"compile_commands.json", "build/compile_commands.json"})
          : find_first_existing(files, get_parent_directory(cache_path), {"compile_commands.json"});

  const size_t first_cmake_index = context.project.commands.size();
  if (!cmakelists_path.empty()) {
    read_build_file(context, cmakelists_path, BuildFileKind::cmake, cache_path);
  } else if (!cache_path.empty()) {
    read_build_file(context, cache_path, BuildFileKind::cmake_cache);
  }
  if (database_path.empty()) {
    return;
  }
  const size_t first_database_index = context.project.commands.size();
  read_build_file(context, database_path, BuildFileKind::database);
  if (first_database_index > first_cmake_index) {
    merge_database_commands(context.project, first_cmake_index, first_database_index);
  }
}

// Returns whether `directory` contains a build file.
bool read_build_directory(ReaderContext& context, const std::string& directory) {
  const FileSystem& files = context.files;
  const size_t initial_file_count = context.project.build_files.size();
  read_cmake_and_database(context, directory);
  // Makefiles and solutions next to a CMake cache are generated, so skip them.
  if (files.exists(resolve_path_from(directory, "CMakeCache.txt"))) {
    return true;
  }
  for (const std::string& path : {find_first_existing(files, directory, {"GNUmakefile", "makefile", "Makefile"}),
                                  find_first_existing(files, directory, {"setup.py"})}) {
    if (!path.empty()) {
      read_build_file(context, path, classify_build_file(path));
    }
  }
  const auto entries = files.list_or_empty(directory);
  const auto is_solution = [](const DirectoryEntry& entry) {
    return classify_build_file(entry.name) == BuildFileKind::solution;
  };
  const bool has_solution = std::ranges::any_of(entries, is_solution);
  for (const DirectoryEntry& entry : entries) {
    if (has_solution ? is_solution(entry) : to_lowercase(entry.name).ends_with(".vcxproj")) {
      read_build_file(context, resolve_path_from(directory, entry.name), classify_build_file(entry.name));
    }
  }
  return context.project.build_files.size() > initial_file_count;
}

void read_build_tree(ReaderContext& context, const std::string& directory, int remaining_depth) {
  if (read_build_directory(context, directory) || remaining_depth == 0) {
    return;
  }
  for (const DirectoryEntry& entry : context.files.list_or_empty(directory)) {
    if (entry.type == FileType::directory && !entry.name.starts_with('.')) {
      read_build_tree(context, resolve_path_from(directory, entry.name), remaining_depth - 1);
    }
  }
}

} // namespace

bool is_build_file(std::string_view path) { return classify_build_file(path) != BuildFileKind::none; }

Project read_project(const FileSystem& files, const std::string& path, const ReadOptions& options) {
  constexpr int k_max_search_depth = 3;
  ReaderContext context(files, options);
  if (!files.exists(path)) {
    throw Error("{}: no such file or directory", path);
  }
  if (files.is_directory(path)) {
    read_build_tree(context, path, k_max_search_depth);
  } else if (const BuildFileKind kind = classify_explicit_build_file(path); kind != BuildFileKind::none) {
    read_build_file(context, path, kind);
  }
  if (context.project.build_files.empty()) {
    throw Error("{}: found no compile_commands.json, CMakeLists.txt, CMakeCache.txt, makefile, setup.py, .sln, "
                ".vcxproj or .props",
                path);
  }
  return std::move(context.project);
}

Project read_command_line(const FileSystem& files, const std::vector<std::string>& command,
                          const ReadOptions& options) {
  ReaderContext context(files, options);
  const TrackedString line = context.project.sources.add_in_memory("the command line", join_strings(command, " "));
  TrackedStrings arguments;
  size_t offset = 0;
  for (const std::string& word : command) {
    arguments.push_back(line.slice(offset, word.size()));
    offset += word.size() + 1;
  }
  // A single argument is a whole command in quotes.
  if (!add_command_line(context, {.origin = line.get_origin(), .directory = "."},
                        command.size() == 1 ? split_shell_words(line) : arguments)) {
    throw Error("not a compiler command: it must start with nvcc, clang or a host compiler");
  }
  return std::move(context.project);
}

} // namespace cuvet::project
