#include "facts/loader/unresolved_symbols.hpp"

#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

// A snapshot keeps only the newest version of each series.
bool can_provide_version(const std::vector<std::string>& newest_versions, std::string_view version) {
  const VersionSeries required = parse_version_series(version);
  return std::ranges::none_of(newest_versions, [&](const std::string& newest_version) {
    const VersionSeries available = parse_version_series(newest_version);
    return available.name == required.name && available.number < required.number;
  });
}

class SymbolChecker {
public:
  SymbolChecker(BinaryCache& binary_cache, const LinkMap& link_map, const std::optional<PythonHost>& python)
      : m_binary_cache(binary_cache), m_link_map(link_map), m_python(python) {
    // The executable that loads a checked library may define any symbol, and so may a library that was not found.
    m_is_link_map_complete =
        link_map.objects[0].binary->kind == FileKind::program &&
        std::ranges::none_of(link_map.objects, &LoadedObject::is_metadata_only) &&
        std::ranges::all_of(link_map.lookups, [](const LibraryLookup& lookup) {
          return lookup.outcome == LookupOutcome::found || (lookup.dependency_kind != DependencyKind::linked &&
                                                            lookup.dependency_kind != DependencyKind::interpreter);
        });
  }

  std::vector<UnresolvedSymbols> check_all_objects() && {
    try {
      for (m_current_object_index = 0; m_current_object_index < m_link_map.objects.size(); ++m_current_object_index) {
        const LoadedObject& object = m_link_map.objects[m_current_object_index];
        m_symbol_tables.push_back(object.is_metadata_only ? nullptr : &m_binary_cache.get_dynamic_symbols(object.path));
      }
      for (size_t object_index = 0; object_index < m_link_map.objects.size(); ++object_index) {
        check_versions(object_index);
        check_symbols(object_index);
      }
    } catch (const Error& error) {
      return {{.requester_index = m_current_object_index, .parse_error = error.what()}};
    }
    return std::move(m_unresolved);
  }

private:
  std::optional<size_t> find_object_index(std::string_view library) const {
    const LoadedObject* object = library.empty() ? nullptr : m_link_map.find_object(library);
    return object != nullptr ? std::optional(static_cast<size_t>(object - m_link_map.objects.data())) : std::nullopt;
  }

  UnresolvedSymbols& get_or_add_unresolved(size_t requester_index, std::optional<size_t> provider_index) {
    UnresolvedSymbols* existing = find_first(m_unresolved, [&](const UnresolvedSymbols& entry) {
      return entry.requester_index == requester_index && entry.provider_index == provider_index;
    });
    return existing != nullptr ? *existing
                               : m_unresolved.emplace_back(UnresolvedSymbols{requester_index, provider_index});
  }

  void check_versions(size_t object_index) {
    for (const VersionRequirement& requirement :
         m_link_map.objects[object_index].binary->linkage.version_requirements) {
      if (const auto provider_index = find_object_index(requirement.library)) {
        // ld.so only warns if the library defines no versions at all.
        const auto& defined_versions = m_link_map.objects[*provider_index].binary->linkage.version_definitions;
        if (!defined_versions.empty() && !contains_value(defined_versions, requirement.version) &&
            !(m_link_map.objects[*provider_index].is_metadata_only &&
              can_provide_version(defined_versions, requirement.version))) {
          get_or_add_unresolved(object_index, provider_index).versions.push_back(requirement.version);
        }
      }
    }
  }

  bool defines_symbol(size_t object_index, const ImportedSymbol& symbol) {
    m_current_object_index = object_index;
    return m_symbol_tables[object_index] != nullptr &&
           m_symbol_tables[object_index]->find_definition(symbol.name, symbol.version).has_value();
  }

  // Maps each symbol prefix to the linked library that defines it, or to nullopt if such a library is not loaded.
  std::map<std::string_view, std::optional<size_t>> map_providers_by_prefix(size_t object_index) const {
    std::map<std::string_view, std::optional<size_t>> providers;
    if (!m_python) {
      return providers;
    }
    const Linkage& linkage = m_link_map.objects[object_index].binary->linkage;
    for (const std::string& library : linkage.needed) {
      // The libraries of one product are built together, so references among them are not checked.
      const std::string_view prefixes = m_python->get_symbol_prefixes(library);
      if (prefixes.empty() || prefixes == m_python->get_symbol_prefixes(linkage.soname)) {
        continue;
      }
      const auto provider_index = find_object_index(library);
      for (const std::string_view prefix : split_nonempty(prefixes)) {
        const auto entry = providers.emplace(prefix, provider_index).first;
        if (!provider_index) {
          entry->second.reset();
        }
      }
    }
    return providers;
  }

  bool is_resolved(const ImportedSymbol& symbol, std::optional<size_t> provider_index) {
    if (symbol.is_weak || (!provider_index && !m_is_link_map_complete)) {
      return true;
    }
    if (provider_index && (m_symbol_tables[*provider_index] == nullptr || defines_symbol(*provider_index, symbol))) {
      return true;
    }
    for (size_t object_index = 0; object_index < m_symbol_tables.size(); ++object_index) {
      if (defines_symbol(object_index, symbol)) {
        return true;
      }
    }
    return false;
  }

  void check_symbols(size_t object_index) {
    if (m_symbol_tables[object_index] == nullptr) {
      return;
    }
    const auto providers_by_prefix = map_providers_by_prefix(object_index);
    m_current_object_index = object_index;
    for (const ImportedSymbol& symbol : m_symbol_tables[object_index]->collect_imports()) {
      const auto* prefix_match =
          find_last(providers_by_prefix, [&](const auto& entry) { return symbol.name.starts_with(entry.first); });
      const auto provider_index =
          symbol.library.empty() && prefix_match != nullptr ? prefix_match->second : find_object_index(symbol.library);
      if (!is_resolved(symbol, provider_index)) {
        get_or_add_unresolved(object_index, provider_index).symbols.emplace_back(symbol.name);
      }
    }
  }

  BinaryCache& m_binary_cache;
  const LinkMap& m_link_map;
  const std::optional<PythonHost>& m_python;
  bool m_is_link_map_complete;
  std::vector<const DynamicSymbols*> m_symbol_tables;
  size_t m_current_object_index = 0;
  std::vector<UnresolvedSymbols> m_unresolved;
};

} // namespace

VersionSeries parse_version_series(std::string_view version) {
  const size_t number_index = version.rfind('_') + 1;
  return {version.substr(0, number_index), Version::parse(version.substr(number_index))};
}

std::vector<UnresolvedSymbols> find_unresolved_symbols(BinaryCache& binary_cache, const LinkMap& link_map,
                                                       const std::optional<PythonHost>& python) {
  if (!link_map.objects[0].binary->linkage.is_dynamic) {
    return {};
  }
  return SymbolChecker(binary_cache, link_map, python).check_all_objects();
}

} // namespace cuvet
