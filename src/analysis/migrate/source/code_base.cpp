#include "analysis/migrate/source/code_base.hpp"

#include "analysis/migrate/findings.hpp"
#include "analysis/migrate/removals.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"
#include "util/text_encoding.hpp"

#include <unordered_set>

namespace cuvet::migration {
namespace {

std::string read_source_content(const FileSystem& files, const std::string& path) {
  constexpr size_t k_max_file_size = size_t{64} << 20;
  if (files.get_status(path).value_or(FileStatus()).size > k_max_file_size) {
    throw Error("it is larger than the limit of 64 MB");
  }
  std::string content = files.read(path, k_max_file_size);
  if (has_utf16_bom(content)) {
    // Visual Studio saves resource.h in UTF-16. Only a file with CUDA code is worth a finding.
    if (contains(to_lowercase(replace_all(content, {"\0", 1}, "")), "cuda") || path.ends_with(".cu")) {
      throw Error("it is encoded in UTF-16, which nvcc does not read either; save it as UTF-8");
    }
    return {};
  }
  return is_toolkit_header(path, content) ? "" : content;
}

// The `items` that belong to one of `unit_files`. Both lists are sorted by file index, and either may be much longer
// than the other, so the shorter one is iterated.
template <typename Item, typename GetFileIndex>
std::vector<Item> filter_by_files(const std::vector<const SourceFile*>& unit_files, const std::vector<Item>& items,
                                  GetFileIndex get_file_index) {
  std::vector<Item> filtered_items;
  if (items.size() < unit_files.size()) {
    std::ranges::copy_if(items, std::back_inserter(filtered_items), [&](const Item& item) {
      return std::ranges::binary_search(unit_files, get_file_index(item), {}, &SourceFile::index);
    });
  } else {
    for (const SourceFile* file : unit_files) {
      std::ranges::copy(std::ranges::equal_range(items, file->index, {}, get_file_index),
                        std::back_inserter(filtered_items));
    }
  }
  return filtered_items;
}

} // namespace

CodeBase::CodeBase(const FileSystem& files, const FileListing& listing,
                   std::vector<IncludeDirectory> include_directories, Version toolkit)
    : m_toolkit(toolkit), m_include_directories(std::move(include_directories)) {
  std::ranges::stable_sort(m_include_directories, {}, &IncludeDirectory::build_directory);
  for (const ListedFile& listed_file : listing.files) {
    if (is_source_file(listed_file.path)) {
      SourceFile& file = m_files.emplace_back(m_files.size(), listed_file.path, listed_file.root_directory);
      m_files_by_path.emplace(file.path, &file);
      m_files_by_name.emplace(get_file_name(file.path), &file);
    }
  }
  // Resolving the includes of a file can append more files.
  for (size_t resolved_count = 0; resolved_count < m_files.size();) {
    read_sources(files, resolved_count);
    for (const size_t end = m_files.size(); resolved_count < end; ++resolved_count) {
      resolve_includes(files, listing, m_files[resolved_count]);
    }
  }
  std::vector<const SourceFile*> cuda_files;
  for (const SourceFile& file : m_files) {
    if (const std::string path = to_lowercase(file.path); path.ends_with(".cu") || path.ends_with(".cuh")) {
      cuda_files.push_back(&file);
    }
    for (const MacroDefinition& macro : file.source->get_macros()) {
      m_definitions[(*file.source)[macro.name_index]].push_back(
          {.file = &file, .name_index = macro.name_index, .macro = &macro, .has_body = true});
    }
    for (const Declaration& declaration : file.source->get_declarations()) {
      const FunctionDefinition* function = file.source->find_enclosing_function(declaration.name_index);
      m_definitions[(*file.source)[declaration.name_index]].push_back(
          {.file = &file,
           .name_index = declaration.name_index,
           .is_member = declaration.is_member,
           .has_body = function != nullptr && function->name_index == declaration.name_index});
    }
  }
  for (const SourceFile* file : collect_reachable_files(cuda_files, &SourceFile::included_files)) {
    m_files_by_path.at(file->path)->is_cuda = true;
  }
}

void CodeBase::read_sources(const FileSystem& files, size_t first_index) {
  std::vector<std::string> errors(m_files.size() - first_index);
  run_in_parallel(errors.size(), [&](size_t index) {
    SourceFile& file = m_files[first_index + index];
    try {
      // Support headers are not read: the names that they declare would count as defined by the project.
      if (!is_support_header(get_file_name(file.path))) {
        file.content = read_source_content(files, file.path);
      }
      file.source = std::make_unique<TokenizedSource>(file.content, m_toolkit);
    } catch (const Error& error) {
      errors[index] = error.what();
      file.source = std::make_unique<TokenizedSource>("", m_toolkit);
    }
  });
  for (size_t index = 0; index < errors.size(); ++index) {
    if (!errors[index].empty() && !m_files[first_index + index].root_directory.empty()) {
      m_findings.push_back(make_unreadable_file_finding(m_files[first_index + index].path, errors[index]));
    }
  }
}

std::vector<std::string> CodeBase::collect_include_directories(const SourceFile& file) const {
  std::vector<std::string> directories;
  for (std::string ancestor = file.path; ancestor.size() > 1;) {
    ancestor = get_parent_directory(ancestor);
    for (const IncludeDirectory& directory :
         std::ranges::equal_range(m_include_directories, ancestor, {}, &IncludeDirectory::build_directory)) {
      append_unique(directories, directory.path);
    }
  }
  return directories;
}

const SourceFile* CodeBase::find_or_add_file(const FileSystem& files, const FileListing& listing,
                                             const std::string& path) {
  if (const auto existing = m_files_by_path.find(path); existing != m_files_by_path.end()) {
    return existing->second;
  }
  if (const auto status = files.get_status(path); !status || status->type != FileType::regular) {
    return nullptr;
  }
  const std::string real_path = files.resolve_real_path(path).value_or(path);
  if (!m_files_by_path.contains(real_path)) {
    const auto listed_file = std::ranges::lower_bound(listing.files, real_path, {}, &ListedFile::path);
    SourceFile& new_file = m_files.emplace_back(
        m_files.size(), real_path,
        listed_file != listing.files.end() && listed_file->path == real_path ? listed_file->root_directory : "");
    m_files_by_path.emplace(new_file.path, &new_file);
  }
  return m_files_by_path.at(real_path);
}

void CodeBase::resolve_includes(const FileSystem& files, const FileListing& listing, SourceFile& file) {
  const std::vector<std::string> directories = collect_include_directories(file);
  for (const IncludeDirective& include : file.source->get_includes()) {
    const std::string name = replace_all(include.name, "\\", "/");
    const SourceFile* header = find_or_add_file(files, listing, join_path(get_parent_directory(file.path), name));
    // The include path is searched only for project and SDK headers. An old toolkit's headers would make every removed
    // name appear to be defined.
    const Removal* removal = find_header_removal(name);
    const bool should_search =
        m_files_by_name.contains(get_file_name(name)) || (removal != nullptr && removal->action == RemovalAction::sdk);
    for (size_t index = 0; header == nullptr && should_search && index < directories.size(); ++index) {
      header = find_or_add_file(files, listing, join_path(directories[index], name));
    }
    if (header == nullptr) {
      header = find_nearest_header(file, name);
    }
    file.included_files.push_back(header);
    if (header != nullptr) {
      m_files_by_path.at(header->path)->including_files.push_back(&file);
    }
  }
}

// The fallback for an unknown include path: of the files whose path ends in `name`, the one that shares the deepest
// directory with `file`.
const SourceFile* CodeBase::find_nearest_header(const SourceFile& file, const std::string& name) const {
  const size_t parent_offset = name.rfind("../");
  const std::string suffix = "/" + name.substr(parent_offset == std::string::npos ? 0 : parent_offset + 3);
  const auto compute_rank = [&](const SourceFile& candidate) {
    const auto common_length = std::ranges::mismatch(candidate.path, file.path).in1 - candidate.path.begin();
    return std::tuple(candidate.path.rfind('/', static_cast<size_t>(common_length) - 1),
                      std::string_view(candidate.path));
  };
  const SourceFile* nearest = nullptr;
  for (auto [entry, end] = m_files_by_name.equal_range(get_file_name(name)); entry != end; ++entry) {
    const SourceFile& candidate = *entry->second;
    if (candidate.path.ends_with(suffix) && (nearest == nullptr || compute_rank(candidate) > compute_rank(*nearest))) {
      nearest = &candidate;
    }
  }
  return nearest;
}

std::vector<const SourceFile*> collect_reachable_files(std::vector<const SourceFile*> files,
                                                       std::vector<const SourceFile*> SourceFile::* edges) {
  std::unordered_set<const SourceFile*> visited(files.begin(), files.end());
  for (size_t index = 0; index < files.size(); ++index) {
    for (const SourceFile* next : files[index]->*edges) {
      if (next != nullptr && visited.insert(next).second) {
        files.push_back(next);
      }
    }
  }
  return files;
}

const std::vector<const SourceFile*>& CodeBase::get_translation_unit_files(const SourceFile& file) const {
  return file.translation_unit_files.get([&] {
    std::vector<const SourceFile*> unit_files = collect_reachable_files(
        collect_reachable_files({&file}, &SourceFile::including_files), &SourceFile::included_files);
    std::ranges::sort(unit_files, {}, &SourceFile::index);
    return unit_files;
  });
}

std::vector<const SourceFile*> CodeBase::find_unit_files_with_token(const SourceFile& file,
                                                                    std::string_view name) const {
  return filter_by_files(get_translation_unit_files(file), find_files_with_token(name),
                         [](const SourceFile* unit_file) { return unit_file->index; });
}

const std::vector<Definition>& CodeBase::get_definitions(std::string_view name) const {
  static const std::vector<Definition> k_no_definitions;
  const auto entry = m_definitions.find(name);
  return entry != m_definitions.end() ? entry->second : k_no_definitions;
}

std::vector<Definition> CodeBase::find_visible_definitions(const SourceFile& file, std::string_view name) const {
  const std::vector<Definition>& definitions = get_definitions(name);
  if (definitions.empty()) {
    return {};
  }
  return filter_by_files(get_translation_unit_files(file), definitions,
                         [](const Definition& definition) { return definition.file->index; });
}

bool CodeBase::defines_non_member(const SourceFile& file, std::string_view name) const {
  return std::ranges::any_of(find_visible_definitions(file, name),
                             [](const Definition& definition) { return !definition.is_member; });
}

const std::vector<const SourceFile*>& CodeBase::find_files_with_token(std::string_view name) const {
  return m_files_by_token.get(std::string(name), [&] {
    std::vector<const SourceFile*> matching_files;
    for (const SourceFile& file : m_files) {
      if (!file.source->find_tokens(name).empty()) {
        matching_files.push_back(&file);
      }
    }
    return matching_files;
  });
}

bool CodeBase::can_expand_to(const SourceFile& file, TokenRange range, SpellingList spellings) const {
  std::vector<std::string_view> visited_macros;
  return can_expand_to(file, range, spellings, visited_macros);
}

bool CodeBase::can_expand_to(const SourceFile& file, TokenRange range, SpellingList spellings,
                             std::vector<std::string_view>& visited_macros) const {
  constexpr size_t k_max_macro_count = 200;
  const TokenizedSource& source = *file.source;
  if (source.contains_any(range, spellings)) {
    return true;
  }
  for (size_t index = range.begin; index < range.end && visited_macros.size() < k_max_macro_count; ++index) {
    const auto is_macro = [](const Definition& definition) { return definition.macro != nullptr; };
    if (!source.is_identifier(index) || contains_value(visited_macros, source[index]) ||
        std::ranges::none_of(get_definitions(source[index]), is_macro)) {
      continue;
    }
    visited_macros.push_back(source[index]);
    for (const Definition& definition : find_visible_definitions(file, source[index])) {
      if (is_macro(definition) && can_expand_to(*definition.file, definition.macro->body, spellings, visited_macros)) {
        return true;
      }
    }
  }
  return false;
}

ExecutionSpace CodeBase::infer_execution_space(const SourceFile& file, const FunctionDefinition& function) const {
  const TokenRange head{function.head_index,
                        function.name_index != 0 ? function.name_index : function.parameters.begin};
  if (!can_expand_to(file, head, {"__global__", "__device__"})) {
    return ExecutionSpace::host;
  }
  if (can_expand_to(file, head, {"__global__"})) {
    return ExecutionSpace::kernel;
  }
  return can_expand_to(file, head, {"__host__"}) ? ExecutionSpace::host_device : ExecutionSpace::device;
}

bool CodeBase::is_device_only(const SourceFile& file, size_t index) const {
  const FunctionDefinition* function = file.source->find_enclosing_function(index);
  const ExecutionSpace space = function != nullptr ? infer_execution_space(file, *function) : ExecutionSpace::host;
  return space == ExecutionSpace::device || space == ExecutionSpace::kernel ||
         (file.source->get_branch(index).passes & k_host_pass) == 0;
}

std::optional<Definition> CodeBase::find_declaration(const SourceFile& file, size_t index) const {
  const TokenizedSource& source = *file.source;
  const FunctionDefinition* function = source.find_enclosing_function(index);
  if (function != nullptr && !source.is_member_access(index)) {
    for (size_t candidate = index - 1; candidate > function->head_index; --candidate) {
      if (source[candidate] == "}" && source.get_token(candidate).matching_bracket != 0) {
        // The declarations of a closed block are out of scope.
        candidate = source.get_token(candidate).matching_bracket;
      } else if (source[candidate] == source[index] && source.find_declared_type(candidate) != 0) {
        return Definition{&file, candidate};
      }
    }
  }
  const std::vector<Definition> definitions = find_visible_definitions(file, source[index]);
  if (definitions.empty()) {
    return std::nullopt;
  }
  const bool is_member = source.is_member_access(index) || (function != nullptr && function->is_member);
  const auto* match =
      find_first(definitions, [&](const Definition& definition) { return definition.is_member == is_member; });
  return match != nullptr ? *match : definitions.front();
}

} // namespace cuvet::migration
