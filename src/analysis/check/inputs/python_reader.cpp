#include "analysis/check/inputs/directory_walker.hpp"
#include "analysis/check/inputs/input_reader.hpp"
#include "analysis/check/inputs/python_check_units.hpp"
#include "facts/binary/file_classification.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/strings.hpp"

namespace cuvet {

namespace {

std::unique_ptr<PythonEnvironment> read_python_environment(const AnalysisContext& context, const std::string& path,
                                                           const Environment& variables) {
  const FileSystem& files = context.get_file_system();
  if (path == context.get_mount_context().archive_path) {
    if (auto package = PythonEnvironment::read_package(files, path)) {
      return package;
    }
  }
  std::optional<PythonLayout> layout = find_python_layout(files, path, variables);
  return layout ? PythonEnvironment::read(files, std::move(*layout)) : nullptr;
}

void index_package_libraries(AnalysisContext& context, const Environment& variables, PythonPackages& packages) {
  for (const auto& [name, path] : packages.libraries) {
    const Distribution* owner = packages.environment->find_owner(path, context.get_binary_cache().get_status(path));
    if (owner == nullptr || !owner->is_nvidia()) {
      packages.non_nvidia_libraries.emplace(name, path);
    }
  }
  // Packages that load libraries themselves try the toolkit last.
  for (const char* variable_name : {"CUDA_HOME", "CUDA_PATH"}) {
    const std::string* toolkit_directory = find_env_variable(variables, variable_name);
    if (toolkit_directory == nullptr) {
      continue;
    }
    for (const std::string& path :
         context.get_file_system().expand_glob(escape_glob(*toolkit_directory) + "/lib64/lib*")) {
      packages.libraries.emplace(get_file_name(path), path);
    }
  }
}

void record_missing_files(AnalysisContext& context, const Input& input) {
  const PythonEnvironment& environment = *input.python_packages->environment;
  for (const Distribution& distribution : environment.distributions) {
    for (const DistributionFile& file : distribution.files) {
      // A wheel's NAME.data/platlib/ is mounted where it would be installed, not at the recorded path.
      if (distribution.is_shadowed || !has_loadable_code_name(get_file_name(file.path)) ||
          contains(file.path, ".data/p") || context.get_binary_cache().get_status(file.path)) {
        continue;
      }
      const std::string reason = format("{} lists it as installed, but it does not exist", distribution.format_label());
      // Images are slimmed by deleting NVIDIA's unused libraries. If one is needed, `library-missing` reports it.
      if (environment.is_installed && (distribution.is_nvidia() || distribution.name.starts_with("nvidia-"))) {
        input.ledger->skip(file.path, reason);
      } else {
        input.ledger->add_unreadable(
            {file.path, reason,
             environment.is_installed ? "reinstall " + distribution.name : "build the package again"});
      }
    }
  }
}

/// An environment, its interpreter, a site-packages directory, or a mounted wheel or conda package.
class PythonReader final : public InputReader {
public:
  bool try_read(AnalysisContext& context, const Environment& variables, Input& input) const override {
    auto environment = read_python_environment(context, input.path, variables);
    if (!environment) {
      return false;
    }
    std::vector<std::string> root_directories = environment->layout.site_directories;
    if (!environment->layout.prefix.empty()) {
      root_directories.push_back(environment->layout.prefix);
    }
    input.python_packages = std::make_unique<PythonPackages>(PythonPackages{std::move(environment)});
    walk_input_directories(context, root_directories, input);
    // An interpreter selects one environment, not the others that are stored under its prefix.
    if (!context.is_directory(input.path)) {
      for (const NestedInput& nested_input : input.nested_inputs) {
        input.ledger->skip(nested_input.path, "it is not part of this interpreter's environment");
      }
      input.nested_inputs.clear();
    }
    record_missing_files(context, input);
    input.python_packages->libraries = std::move(input.libraries);
    index_package_libraries(context, variables, *input.python_packages);
    return true;
  }

  bool is_collection() const override { return true; }

  std::vector<CheckUnit> select_units(AnalysisContext& context, const Input& input,
                                      const TargetConfig& target_config) const override {
    return select_python_check_units(context, input, target_config);
  }

  // Packages vendor other packages with their metadata, so inside an environment only a whole environment is nested.
  bool is_nested_directory(const WalkState& state, const std::string& /*directory*/,
                           const std::vector<DirectoryEntry>& entries) const override {
    return is_environment_prefix(entries) || (!state.parent.python_packages && is_site_directory(entries));
  }
};

} // namespace

const InputReader& get_python_reader() {
  static const PythonReader k_reader;
  return k_reader;
}

} // namespace cuvet
