#pragma once

#include "analysis/check/scenario/check_unit.hpp"
#include "analysis/check/scenario/process.hpp"

namespace cuvet {

bool depends_on_torch(const Binary& binary);
/// Adds to `context` the libraries and search paths that the interpreter and the package set up before loading `unit`.
void add_python_host(BinaryCache& binaries, const CheckUnit& unit, LoadContext& context);
/// Determines which package owns each file of `process`.
PythonPackageUsage collect_python_package_usage(BinaryCache& binaries, const CheckUnit& unit, const Process& process);

} // namespace cuvet
