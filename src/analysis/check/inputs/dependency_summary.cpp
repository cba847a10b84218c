#include "analysis/check/inputs/dependency_summary.hpp"

#include "analysis/check/scenario/python_host.hpp"

#include <algorithm>
#include <set>

namespace cuvet {

DependencySummary summarize_dependencies(AnalysisContext& context, CheckUnit unit, const TargetConfig& target_config) {
  const Binary& binary = context.get_binary_cache().read(unit.path);
  const Process process = context.resolve_dependencies(unit, target_config);
  DependencySummary summary{.unit = std::move(unit), .binary = &binary, .uses_cuda = process.uses_cuda};
  if (!process.uses_cuda) {
    return summary;
  }
  const std::vector<LibraryLookup>& lookups = process.link_map.lookups;
  std::ranges::transform(process.link_map.objects, std::back_inserter(summary.loaded_binaries), &LoadedObject::binary);
  // A missing torch library means a build for another torch release, not an optional dependency.
  const auto is_torch_library = [&](const std::string& name) {
    return summary.unit.python_packages != nullptr && depends_on_torch(binary) &&
           find_provider("torch")->provides(name);
  };
  summary.has_missing_library = std::ranges::any_of(lookups, [&](const LibraryLookup& lookup) {
    return lookup.dependency_kind == DependencyKind::linked && lookup.outcome == LookupOutcome::missing &&
           !is_libcuda(lookup.name) && !is_torch_library(lookup.name);
  });
  summary.only_probes_for_cuda =
      binary.modules.empty() && !binary.contains_runtime && binary.library == nullptr &&
      std::ranges::all_of(lookups,
                          [](const LibraryLookup& lookup) {
                            return find_library(lookup.name) == nullptr ||
                                   (lookup.dependency_kind == DependencyKind::probable_dlopen &&
                                    lookup.outcome == LookupOutcome::missing);
                          }) &&
      std::ranges::all_of(summary.loaded_binaries, [](const Binary* loaded) { return loaded->modules.empty(); });
  summary.depends_on_host_program = std::ranges::any_of(lookups, [](const LibraryLookup& lookup) {
    return lookup.candidate.path_kind == SearchPathKind::sibling_library && find_library(lookup.name) != nullptr;
  });
  return summary;
}

void remove_indirectly_loaded(std::vector<DependencySummary>& summaries, InputLedger& ledger) {
  // A file loads a superset of what its libraries load, so this order puts it before them.
  std::ranges::stable_sort(summaries, std::greater(), [](const DependencySummary& summary) {
    return std::tuple(!summary.unit.is_optional, summary.binary->kind == FileKind::program,
                      summary.loaded_binaries.size());
  });
  std::set<const Binary*> loaded_binaries;
  std::erase_if(summaries, [&](const DependencySummary& summary) {
    const bool is_loaded = loaded_binaries.contains(summary.binary);
    if (is_loaded) {
      ledger.mark_evaluated(summary.unit.path);
    } else {
      loaded_binaries.insert(summary.loaded_binaries.begin(), summary.loaded_binaries.end());
    }
    return is_loaded;
  });
  std::ranges::sort(summaries, {},
                    [](const DependencySummary& summary) -> const std::string& { return summary.unit.path; });
}

bool is_compiler_input(const Binary& binary) {
  if (!binary.parse_error.empty()) {
    return binary.kind == FileKind::archive;
  }
  return !binary.is_loadable() && binary.kind != FileKind::unsupported;
}

} // namespace cuvet
