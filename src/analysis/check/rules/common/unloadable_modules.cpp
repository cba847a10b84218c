#include "analysis/check/rules/common/unloadable_modules.hpp"

#include "facts/binary/module_content.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

constexpr size_t k_max_listed_sources = 8;
constexpr size_t k_max_listed_kernels = 5;

std::vector<std::string> collect_fatbin_entry_names(const std::vector<const UnloadableModule*>& modules,
                                                    ImageKind kind) {
  std::map<Arch, std::string> names;
  for (const UnloadableModule* module : modules) {
    for (const FatbinEntry& image : module->images) {
      if (image.kind == kind && !names.contains(image.arch)) {
        names[image.arch] = image.get_arch_name();
      }
    }
  }
  std::vector<std::string> sorted_names;
  std::ranges::transform(names, std::back_inserter(sorted_names), [](const auto& entry) { return entry.second; });
  return sorted_names;
}

// A module often contains hundreds of template instantiations of one kernel, so list each name once.
std::vector<std::string> format_short_kernel_names(const std::vector<std::string>& symbols) {
  constexpr size_t k_max_demangled_symbols = 64;
  std::vector<std::string> names;
  size_t index = 0;
  for (; index < std::min(symbols.size(), k_max_demangled_symbols) && names.size() < k_max_listed_kernels; ++index) {
    append_unique(names, truncate_function_name(demangle_symbol(symbols[index])));
  }
  if (index < symbols.size()) {
    names.push_back(format("{} more", symbols.size() - index));
  }
  return names;
}

} // namespace

std::string UnloadableModuleGroup::describe_owner() const {
  return format("{}{}", coverage.has_runnable_kernels ? "part of " : "", get_object().path);
}

std::string UnloadableModuleGroup::describe_device_code() const {
  std::vector<std::string> parts;
  for (const auto& [kind, kind_name] :
       {std::pair(ImageKind::cubin, "SASS (cubin)"), {ImageKind::ptx, "PTX"}, {ImageKind::lto, "LTO IR"}}) {
    if (const auto names = collect_fatbin_entry_names(modules, kind); !names.empty()) {
      parts.push_back(format("{} for {}", kind_name, format_list(names)));
    }
  }
  return parts.empty() ? "no device code" : join_strings(parts, ", and ");
}

std::string UnloadableModuleGroup::describe_jit_reason(const Scenario& scenario) const {
  if (!scenario.jit.force_variable.empty()) {
    return format("{} is set, so the driver JIT-compiles the PTX in {}", scenario.jit.force_variable,
                  get_object().path);
  }
  const auto names = collect_fatbin_entry_names(modules, ImageKind::cubin);
  return format("{} has {}, so the driver must JIT-compile its PTX for {}", describe_owner(),
                names.empty() ? "no SASS (cubin)" : format("SASS (cubin) for {} only", format_list(names)),
                scenario.get_arch().value_or(Arch()).to_string());
}

std::vector<std::string> UnloadableModuleGroup::format_kernel_lines(size_t max_module_count) const {
  std::vector<std::string> lines;
  for (size_t i = 0; i < std::min(modules.size(), max_module_count); ++i) {
    std::vector<std::string> kernels = modules[i]->kernel_names;
    // CUB defines EmptyKernel in every translation unit that includes it.
    std::erase_if(kernels, [](const std::string& symbol) { return contains(symbol, "11EmptyKernel"); });
    const std::string location = modules[i]->source_path.empty() ? "" : " in " + modules[i]->source_path;
    if (!kernels.empty()) {
      append_unique(lines, format("{}{}: {}", kernels.size() == 1 ? "kernel" : "kernels", location,
                                  format_list(format_short_kernel_names(kernels))));
    } else if (!location.empty()) {
      lines.push_back("device code" + location);
    }
  }
  if (const size_t omitted_count =
          modules.size() - std::min(modules.size(), max_module_count) + coverage.uninspected_module_count;
      omitted_count != 0) {
    lines.push_back(format("and {}; cuvet inspect --kernels lists them", format_count(omitted_count, "more module")));
  }
  return lines;
}

std::vector<UnloadableModuleGroup> collect_unloadable_modules_if(
    const Scenario& scenario,
    const std::function<bool(const DeviceCodeCoverage&, const UnloadableModule&)>& predicate) {
  std::vector<UnloadableModuleGroup> groups;
  for (const DeviceCodeCoverage& coverage : scenario.coverages) {
    UnloadableModuleGroup group{coverage};
    for (const UnloadableModule& module : coverage.unloadable_modules) {
      if (coverage.parse_error.empty() && predicate(coverage, module)) {
        group.modules.push_back(&module);
      }
    }
    if (!group.modules.empty()) {
      groups.push_back(std::move(group));
    }
  }
  return groups;
}

std::vector<UnloadableModuleGroup> collect_unloadable_modules(const Scenario& scenario, LoadError load_error) {
  return collect_unloadable_modules_if(scenario, [&](const DeviceCodeCoverage&, const UnloadableModule& module) {
    return module.load_error == load_error;
  });
}

RuleViolation make_module_load_failure(const Scenario& scenario, const UnloadableModuleGroup& group,
                                       std::vector<std::string> evidence, FixCandidates candidates) {
  const bool is_partial = group.get_object().binary->library == nullptr &&
                          std::ranges::any_of(scenario.coverages, &DeviceCodeCoverage::has_runnable_kernels);
  const std::string& path = group.get_object().path;
  RuleViolation violation = make_failure_violation(
      scenario, group.get_first_module().status,
      path == scenario.get_display_name() ? "" : format("the cause is in {}", get_file_name(path)),
      is_partial ? Verdict::partial : Verdict::fails);
  violation.path = path;
  violation.evidence = std::move(evidence);
  append_all(violation.evidence, group.format_kernel_lines(k_max_listed_sources));
  violation.fix_candidates = std::move(candidates);
  return violation;
}

} // namespace cuvet
