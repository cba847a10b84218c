#include "analysis/build/build_scenario.hpp"

#include "cuda/toolkit.hpp"

namespace cuvet::project {

CompilerLimits ToolkitSelection::get_compiler_limits() const {
  return installation != nullptr ? installation->details.compiler_limits : CompilerLimits::lookup(*version);
}

std::string ToolkitSelection::format_name() const { return "CUDA " + to_major_minor(*version).str(); }

} // namespace cuvet::project
