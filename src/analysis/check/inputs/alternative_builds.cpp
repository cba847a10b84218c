#include "analysis/check/inputs/alternative_builds.hpp"

#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <array>
#include <re2/re2.h>
#include <set>

namespace cuvet {

namespace {

using SymbolSet = std::set<std::string>;

// libbitsandbytes_cuda124.so, or cuda/core/cu13/.
const RE2& get_cuda_tag_regex() {
  static const RE2 k_regex("cu(?:da)?_?(1\\d)\\d?");
  return k_regex;
}

std::string get_package_relative_path(const Distribution* distribution, const std::string& path) {
  return distribution != nullptr ? path.substr(std::min(distribution->base_directory.size(), path.size())) : "";
}

// Builds of one source can have their CUDA version or architecture in the name of a symbol.
std::string remove_build_tags(std::string symbol) {
  static const RE2 k_arch_tag("(?i)sm_?\\d+[af]?");
  RE2::GlobalReplace(&symbol, get_cuda_tag_regex(), "");
  RE2::GlobalReplace(&symbol, k_arch_tag, "");
  return symbol;
}

SymbolSet collect_kernel_names(BinaryCache& binary_cache, const DependencySummary& summary) {
  SymbolSet names;
  for (const Module& module : summary.binary->modules) {
    for (const std::string& kernel : binary_cache.get_module_content(summary.unit.path, module).kernels) {
      names.insert(remove_build_tags(kernel));
    }
  }
  return names;
}

SymbolSet collect_export_names(BinaryCache& binary_cache, const DependencySummary& summary) {
  constexpr std::array k_linker_symbols = {"_init", "_fini", "_end", "_edata", "__bss_start"};
  SymbolSet names;
  if (summary.binary->is_loadable() && summary.binary->platform.is_elf()) {
    const MappedFile file = binary_cache.get_file_system().map(summary.unit.path, AccessPattern::random);
    const ElfSymbolTable symbols = ElfFile(file.bytes).get_symbol_table(k_sht_dynsym);
    for (uint64_t index = 1; index < symbols.size(); ++index) {
      const ElfSymbol symbol = symbols.at(index);
      // Weak definitions are mostly instantiations of the standard library's templates.
      const bool is_export = symbol.section_index != k_shn_undef && symbol.binding == k_stb_global;
      if (is_export && !contains_value(k_linker_symbols, symbols.get_name(symbol))) {
        names.insert(remove_build_tags(std::string(symbols.get_name(symbol))));
      }
    }
  }
  return names;
}

// Builds for different CUDA versions differ in a few symbols.
bool has_mostly_common_symbols(const SymbolSet& first, const SymbolSet& second) {
  const auto common_count =
      std::ranges::count_if(first, [&](const std::string& name) { return second.contains(name); });
  return 2 * static_cast<size_t>(common_count) > std::max(first.size(), second.size());
}

// Exports come first because they are read without decompressing any device code.
bool provides_same_code(BinaryCache& binary_cache, const DependencySummary& first, const DependencySummary& second) {
  try {
    const SymbolSet first_exports = collect_export_names(binary_cache, first);
    if (has_mostly_common_symbols(first_exports, collect_export_names(binary_cache, second))) {
      return true;
    }
    // Neither has kernels of its own if, for example, they are wrappers of two releases of a library.
    const SymbolSet first_kernels = collect_kernel_names(binary_cache, first);
    const SymbolSet second_kernels = collect_kernel_names(binary_cache, second);
    return has_mostly_common_symbols(first_kernels, second_kernels) ||
           (first_exports.empty() && first_kernels.empty() && second_kernels.empty());
  } catch (const Error&) {
    return false;
  }
}

void assign_alternative_groups(BinaryCache& binary_cache, const Distribution* distribution,
                               std::vector<DependencySummary>& summaries) {
  std::map<std::string, const DependencySummary*> first_by_pattern;
  for (DependencySummary& summary : summaries) {
    const Binary& binary = *summary.binary;
    std::string pattern = get_package_relative_path(distribution, summary.unit.path);
    if (!binary.parse_error.empty()) {
      continue;
    }
    if (RE2::GlobalReplace(&pattern, get_cuda_tag_regex(), "*") != 0) {
      const auto [first, is_first] = first_by_pattern.emplace(pattern, &summary);
      if (is_first || provides_same_code(binary_cache, *first->second, summary)) {
        summary.unit.alternative_group = pattern;
      }
    } else if (binary.kind == FileKind::cubin || binary.kind == FileKind::ptx) {
      const SymbolSet kernels = collect_kernel_names(binary_cache, summary);
      summary.unit.alternative_group = "kernels " + join_strings({kernels.begin(), kernels.end()}, " ");
    }
  }
}

} // namespace

void mark_alternative_builds(BinaryCache& binary_cache, const Distribution* distribution, const Distribution* torch,
                             std::vector<DependencySummary>& summaries, InputLedger& ledger) {
  assign_alternative_groups(binary_cache, distribution, summaries);
  if (torch == nullptr || !torch->cuda_version) {
    return;
  }
  const auto is_for_torch = [&](const DependencySummary& summary) {
    int major = 0;
    return RE2::PartialMatch(get_package_relative_path(distribution, summary.unit.path), get_cuda_tag_regex(),
                             &major) &&
           torch->cuda_version->get_major() == major;
  };
  std::set<std::string> groups_with_torch_build;
  for (const DependencySummary& summary : summaries) {
    if (!summary.unit.alternative_group.empty() && is_for_torch(summary)) {
      groups_with_torch_build.insert(summary.unit.alternative_group);
    }
  }
  skip_summaries_if(
      summaries, ledger,
      format("its package also has a build for CUDA {}, which torch uses", torch->cuda_version->get_major()),
      [&](const DependencySummary& summary) {
        return groups_with_torch_build.contains(summary.unit.alternative_group) && !is_for_torch(summary);
      });
}

void skip_other_torch_builds(const Distribution& distribution, const Distribution& torch,
                             std::vector<DependencySummary>& summaries, InputLedger& ledger) {
  const std::optional<Version> release = Version::parse_prefix(torch.version);
  const auto get_torch_tag = [&](const DependencySummary& summary) {
    static const RE2 k_torch_tag("torch_?(\\d_?\\d\\d?)(?:\\D|$)");
    std::string tag;
    RE2::PartialMatch(get_package_relative_path(&distribution, summary.unit.path), k_torch_tag, &tag);
    return replace_all(tag, "_", "");
  };
  std::set<std::string> tags;
  std::ranges::transform(summaries, std::inserter(tags, tags.end()), get_torch_tag);
  tags.erase("");
  if (!release || tags.size() < 2) {
    return;
  }
  tags.erase(format("{}{}", release->get_major(), release->get_minor()));
  skip_summaries_if(summaries, ledger, format("it is named for another release than {}", torch.format_label()),
                    [&](const DependencySummary& summary) { return tags.contains(get_torch_tag(summary)); });
}

} // namespace cuvet
