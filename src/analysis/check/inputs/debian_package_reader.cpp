#include "analysis/check/inputs/debian_package_reader.hpp"

#include "analysis/check/inputs/directory_walker.hpp"
#include "analysis/check/inputs/python_check_units.hpp"
#include "facts/package/debian_package.hpp"
#include "util/fs/path.hpp"

namespace cuvet {

namespace {

/// As with a conda package, the libraries of the declared dependencies are assumed to be installed.
class DebianPackageReader final : public InputReader {
public:
  bool try_read(AnalysisContext& context, const Environment& /*variables*/, Input& input) const override {
    constexpr size_t k_max_control_size = size_t{256} << 10;
    if (input.path != context.get_mount_context().archive_path) {
      return false;
    }
    const std::string control_path = join_path(input.path, k_debian_control_path);
    Distribution package =
        parse_debian_control(context.get_file_system().read_or_empty(control_path, k_max_control_size));
    if (package.name.empty()) {
      return false;
    }
    package.record_path = control_path;
    package.base_directory = input.path;
    input.python_packages = std::make_unique<PythonPackages>(PythonPackages{std::make_unique<PythonEnvironment>(
        PythonEnvironment{.is_installed = false, .distributions = {std::move(package)}})});
    walk_input_directories(context, {input.path}, input);
    input.python_packages->libraries = input.libraries;
    input.python_packages->non_nvidia_libraries = std::move(input.libraries);
    return true;
  }

  bool is_collection() const override { return true; }

  std::vector<CheckUnit> select_units(AnalysisContext& context, const Input& input,
                                      const TargetConfig& target_config) const override {
    std::vector<CheckUnit> units = select_python_check_units(context, input, target_config);
    // Only a library can be a plug-in: a program that lacks a library shows that Depends is incomplete.
    for (CheckUnit& unit : units) {
      if (!unit.is_metadata_only && context.get_binary_cache().read(unit.path).kind == FileKind::program) {
        unit.is_optional = false;
      }
    }
    return units;
  }
};

} // namespace

const InputReader& get_debian_package_reader() {
  static const DebianPackageReader k_reader;
  return k_reader;
}

} // namespace cuvet
