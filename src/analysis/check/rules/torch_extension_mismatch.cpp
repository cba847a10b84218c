#include "analysis/check/rules/common/messages.hpp"
#include "analysis/check/rules/common/package_fixes.hpp"
#include "analysis/check/rules/registry.hpp"
#include "analysis/check/scenario/python_host.hpp"
#include "facts/binary/module_content.hpp"
#include "util/fs/path.hpp"

namespace cuvet {
namespace {

struct TorchMismatch {
  size_t extension_index = 0;
  std::string built_for;
  std::string evidence;
  bool is_fatal = true;
};

// libstdc++ has two std::string ABIs, and torch switched from the old one to the C++11 one between 2.6 and 2.7.
// Returns the torch build that `unresolved` refers to.
std::string describe_required_torch(const UnresolvedSymbols& unresolved, bool torch_has_cxx11_abi) {
  const std::string_view other_abi_marker = torch_has_cxx11_abi ? "std::string" : "cxx11";
  const bool has_abi_mismatch = std::ranges::any_of(unresolved.symbols, [&](const std::string& symbol) {
    return contains(demangle_symbol(symbol), other_abi_marker);
  });
  if (!has_abi_mismatch) {
    return "another version of torch";
  }
  return torch_has_cxx11_abi ? "a torch with the old C++ ABI (_GLIBCXX_USE_CXX11_ABI=0)"
                             : "a torch with the new C++ ABI (_GLIBCXX_USE_CXX11_ABI=1)";
}

std::optional<TorchMismatch> find_torch_symbol_mismatch(const Process& process, const Distribution& torch) {
  const UnresolvedSymbols* unresolved = find_first(process.unresolved_symbols, [&](const UnresolvedSymbols& symbols) {
    return symbols.provider_index && is_torch_library(process.link_map.objects[*symbols.provider_index].path) &&
           process.python->object_owners[symbols.requester_index] != &torch;
  });
  if (unresolved == nullptr) {
    return std::nullopt;
  }
  return TorchMismatch{
      unresolved->requester_index, describe_required_torch(*unresolved, process.python->has_torch_cxx11_abi),
      format("it needs {}, which {} lacks", format_unresolved_symbols(*unresolved, 2), torch.format_label())};
}

std::optional<TorchMismatch> find_torch_library_mismatch(const Process& process, const Distribution& torch) {
  for (const LibraryLookup& lookup : process.link_map.lookups) {
    if (lookup.dependency_kind != DependencyKind::linked ||
        process.python->object_owners[lookup.requester_index] == &torch ||
        !depends_on_torch(*process.link_map.objects[lookup.requester_index].binary)) {
      continue;
    }
    if (lookup.outcome != LookupOutcome::found && is_torch_library(lookup.name)) {
      return TorchMismatch{lookup.requester_index,
                           torch.cuda_version ? "another version of torch" : "a torch with CUDA",
                           format("it needs {}, which {} lacks", lookup.name, torch.format_label())};
    }
    const LibraryInfo* library = find_library(lookup.name);
    const auto cuda_version = library != nullptr && library->role == LibraryRole::runtime
                                  ? library->find_min_cuda(lookup.name)
                                  : std::nullopt;
    if (cuda_version && torch.cuda_version && cuda_version->get_major() != torch.cuda_version->get_major()) {
      return TorchMismatch{
          lookup.requester_index, format("a torch for CUDA {}", cuda_version->get_major()),
          format("it needs {}, and {} is for CUDA {}", lookup.name, torch.format_label(), torch.cuda_version->str()),
          lookup.has_failed()};
    }
  }
  return std::nullopt;
}

RuleViolations find_torch_extension_mismatch(const Scenario& scenario) {
  const PythonEnvironment* environment = find_installed_environment(scenario);
  const Distribution* torch = environment != nullptr ? environment->find_by_name("torch") : nullptr;
  if (torch == nullptr) {
    return {};
  }
  const Process& process = scenario.process;
  auto mismatch = find_torch_library_mismatch(process, *torch);
  if (const auto symbol_mismatch = find_torch_symbol_mismatch(process, *torch);
      symbol_mismatch && !(mismatch && mismatch->is_fatal)) {
    mismatch = symbol_mismatch;
  }
  if (!mismatch) {
    return {};
  }
  const std::string& path = process.link_map.objects[mismatch->extension_index].path;
  const Distribution* owner = process.python->object_owners[mismatch->extension_index];
  const std::string name = owner != nullptr ? owner->name : std::string(get_file_name(path));
  FixCandidates candidates = torch->cuda_version ? FixCandidates() : propose_torch_build(scenario, *torch);
  candidates.push_back(
      {format("install the build of {} for {}{}, or build it from source against that", name, torch->format_label(),
              torch->cuda_version ? " and CUDA " + torch->cuda_version->str() : "")});
  RuleViolation violation{.path = path,
                          .evidence = {mismatch->evidence},
                          .is_target_independent = true,
                          .fix_candidates = std::move(candidates)};
  if (mismatch->is_fatal) {
    violation.verdict = Verdict::fails;
    set_failure_message(violation, path + " will fail to load", "it was built for " + mismatch->built_for);
  } else {
    violation.is_warning = true;
    violation.message = format("{} was built for {}", path, mismatch->built_for);
  }
  return {violation};
}

} // namespace

Rule make_torch_extension_mismatch_rule() {
  return {
      .id = RuleId::torch_extension_mismatch,
      .description =
          "An extension needs symbols or libraries that the installed torch lacks, because it was built for another "
          "torch version, C++ ABI or CUDA major version. The rule uses the extension's symbols, because the tags in a "
          "wheel's name can be wrong. Another CUDA major version is only a warning if its runtime is installed.",
      .find_violations = find_torch_extension_mismatch,
      .subsumed_rules = {RuleId::library_not_on_path, RuleId::library_missing, RuleId::symbol_missing}};
}

} // namespace cuvet
