#include "analysis/build/registry.hpp"

namespace cuvet::project {
namespace {

BuildRuleViolations find_link_library_shadowed(const BuildScenario& scenario) {
  BuildRuleViolations violations;
  for (const ShadowingFile& shadowing_file : scenario.shadowing_libraries) {
    violations.push_back(
        {.severity = shadowing_file.version->get_major() != scenario.get_cuda_version().get_major() ? Severity::error
                                                                                                    : Severity::warning,
         .flag = shadowing_file.flag,
         .message = format("it links {}, from CUDA {}, with code from {}", shadowing_file.path,
                           shadowing_file.version->str(), scenario.toolkit.format_name()),
         .fix_candidates = {{shadowing_file.shadows_toolkit_file
                                 ? format("remove {} from the library path, or put the toolkit's directory before it",
                                          shadowing_file.flag->value.str())
                                 : "add the toolkit's library directory with -L"}}});
  }
  if (const auto& empty_libcuda = scenario.empty_libcuda) {
    violations.push_back(
        {.flag = empty_libcuda->flag,
         .message = format("it links {}, which is an empty file", empty_libcuda->path),
         .evidence = {"a container runtime leaves such files in an image"},
         .fix_candidates = {{"delete the empty file, or link from the toolkit's stubs directory with -L"}}});
  }
  return violations;
}

} // namespace

BuildRule make_link_library_shadowed_rule() {
  return {RuleId::link_library_shadowed,
          "A runtime or other toolkit library from a different release shadows the toolkit's on the linker's search "
          "path, or the linker finds an empty file for `libcuda.so`. A different major version is an error.",
          find_link_library_shadowed};
}

} // namespace cuvet::project
