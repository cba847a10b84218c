#pragma once

#include "facts/binary/binary_info.hpp"
#include "facts/binary/elf_dynamic.hpp"
#include "facts/binary/module_content.hpp"
#include "util/fs/file_system.hpp"
#include "util/memoize.hpp"

#include <map>
#include <string>

namespace cuvet {

/// Parses each file once, even if several paths lead to it. Thread-safe. Returned references live as long as the cache.
class BinaryCache {
public:
  explicit BinaryCache(const FileSystem& files) : m_file_system(files) {}

  const FileSystem& get_file_system() const { return m_file_system; }
  const std::optional<FileStatus>& get_status(const std::string& path);

  /// Sets `parse_error` in the result if `path` cannot be read.
  const Binary& read(const std::string& path);

  // The functions below read lazily. They require that `read(path)` has no `parse_error`.

  const ModuleContent& get_module_content(const std::string& path, const Module& module);
  /// Searches the whole file.
  bool contains_text(const std::string& path, std::string_view text) { return get_bytes(path).find(text).has_value(); }

  // The functions below throw Error for corruption in a part of the file that `read` does not parse.

  const DynamicSymbols& get_dynamic_symbols(const std::string& path);
  /// The source file name of `module`; empty if the file does not record it.
  std::string find_module_source(const std::string& path, const Module& module);
  /// The statically linked CUDA library that selects its kernels at run time, or null.
  const LibraryInfo* find_static_cuda_library(const std::string& path);
  std::optional<Version> find_toolkit_version(const std::string& path);

private:
  Bytes get_bytes(const std::string& path);
  bool contains_string_constant(const std::string& path, std::string_view text);

  const FileSystem& m_file_system;
  MemoizedMap<std::string, std::optional<FileStatus>> m_statuses;
  MemoizedMap<FileId, Binary> m_binaries;
  MemoizedMap<const Binary*, MappedFile> m_mappings;
  MemoizedMap<const Binary*, DynamicSymbols> m_symbols;
  MemoizedMap<const Binary*, std::map<uint64_t, std::string>> m_module_sources;
  MemoizedMap<const Binary*, const LibraryInfo*> m_static_cuda_libraries;
  MemoizedMap<const Module*, ModuleContent> m_module_contents;
};

} // namespace cuvet
