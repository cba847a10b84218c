#include "facts/binary/binary_cache.hpp"

#include "facts/binary/binary_reader.hpp"
#include "facts/binary/device_code.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/fs/path.hpp"

namespace cuvet {

const std::optional<FileStatus>& BinaryCache::get_status(const std::string& path) {
  return m_statuses.get(path, [&] { return m_file_system.get_status(path); });
}

const Binary& BinaryCache::read(const std::string& path) {
  static const Binary k_missing_file{.parse_error = "no such file"};
  static const Binary k_dangling_symlink{.parse_error = "it is a link that leads nowhere"};
  static const Binary k_special_file{.parse_error = "it is not a regular file"};

  const auto& status = get_status(path);
  if (!status) {
    return m_file_system.read_symlink(path) ? k_dangling_symlink : k_missing_file;
  }
  if (status->type != FileType::regular) {
    return k_special_file;
  }
  return m_binaries.get(status->id, [&] {
    try {
      const std::string real_path =
          m_file_system.read_symlink(path) ? m_file_system.resolve_real_path(path).value_or(path) : path;
      return read_binary(m_file_system.map(path, AccessPattern::random), get_file_name(real_path));
    } catch (const Error& error) {
      return Binary{.parse_error = error.what()};
    }
  });
}

Bytes BinaryCache::get_bytes(const std::string& path) {
  return m_mappings.get(&read(path), [&] { return m_file_system.map_or_empty(path); }).bytes;
}

const DynamicSymbols& BinaryCache::get_dynamic_symbols(const std::string& path) {
  return m_symbols.get(&read(path), [&] { return DynamicSymbols(ElfFile(get_bytes(path))); });
}

const ModuleContent& BinaryCache::get_module_content(const std::string& path, const Module& module) {
  return m_module_contents.get(&module, [&] { return read_module_content(get_bytes(path), module); });
}

std::string BinaryCache::find_module_source(const std::string& path, const Module& module) {
  const Binary& binary = read(path);
  if (!module.source_name.empty() || !binary.platform.is_elf() ||
      !(binary.is_loadable() || binary.kind == FileKind::object)) {
    return module.source_name;
  }
  const auto& sources = m_module_sources.get(&binary, [&] { return read_module_sources(ElfFile(get_bytes(path))); });
  const auto source = sources.find(module.offset);
  return source != sources.end() ? source->second : "";
}

bool BinaryCache::contains_string_constant(const std::string& path, std::string_view text) {
  return read(path).platform.is_elf() ? ElfFile(get_bytes(path)).contains_string_constant(text)
                                      : contains_text(path, text);
}

const LibraryInfo* BinaryCache::find_static_cuda_library(const std::string& path) {
  return m_static_cuda_libraries.get(&read(path), [&] {
    return find_first(get_known_libraries(), [&](const LibraryInfo& library) {
      return !library.static_link_marker.empty() && contains_string_constant(path, library.static_link_marker);
    });
  });
}

std::optional<Version> BinaryCache::find_toolkit_version(const std::string& path) {
  const Binary& binary = read(path);
  if (binary.toolkit_version || binary.modules.empty()) {
    return binary.toolkit_version;
  }
  return read_module_toolkit(get_bytes(path), binary.modules[0]);
}

} // namespace cuvet
