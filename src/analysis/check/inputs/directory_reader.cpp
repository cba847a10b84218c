#include "analysis/check/inputs/dependency_summary.hpp"
#include "analysis/check/inputs/directory_walker.hpp"
#include "analysis/check/inputs/input_reader.hpp"
#include "util/algorithms.hpp"
#include "util/csv_table.hpp"
#include "util/fs/path.hpp"
#include "util/glob.hpp"
#include "util/parallel.hpp"
#include "util/strings.hpp"

namespace cuvet {

namespace {

bool is_program_unit(const DependencySummary& summary) { return summary.binary->kind == FileKind::program; }

// Programs ship plug-ins for software that may not be installed.
void mark_optional_plugins(std::vector<DependencySummary>& summaries) {
  const bool has_program = std::ranges::any_of(summaries, is_program_unit);
  for (DependencySummary& summary : summaries) {
    const Binary& binary = *summary.binary;
    const bool can_be_plugin = has_program || (binary.library != nullptr && binary.library->is_optional);
    summary.unit.is_optional = binary.kind == FileKind::library &&
                               (summary.only_probes_for_cuda || (summary.has_missing_library && can_be_plugin));
  }
}

/// A row of data/bundled_tools.csv: a product that NVIDIA's images include, and that applications do not run.
struct BundledTool {
  /// Files of which one identifies the product's directory.
  std::vector<std::string_view> marker_paths;
  /// Relative to that directory.
  std::vector<std::string_view> file_patterns;
};

bool is_bundled_tool_file(const FileSystem& files, const std::string& path) {
  static const auto k_tools = read_csv_table("bundled_tools", [](const CsvReader& row) {
    return BundledTool{split_nonempty(row.get_text("markers")), split_nonempty(row.get_text("files"))};
  });
  for (std::string directory = get_parent_directory(path); directory.size() > 1;
       directory = get_parent_directory(directory)) {
    const std::string_view relative_path = std::string_view(path).substr(directory.size() + 1);
    for (const BundledTool& tool : k_tools) {
      const auto matches_path = [&](std::string_view pattern) { return matches_glob(pattern, relative_path); };
      const auto is_present = [&](std::string_view marker_path) {
        return files.exists(join_path(directory, marker_path));
      };
      if (std::ranges::any_of(tool.file_patterns, matches_path) && std::ranges::any_of(tool.marker_paths, is_present)) {
        return true;
      }
    }
  }
  return false;
}

// An image contains a whole system, often with a toolkit, and most of that never runs.
void select_container_units(BinaryCache& binary_cache, const Input& input, const Container& container,
                            std::vector<DependencySummary>& summaries) {
  InputLedger& ledger = *input.ledger;
  const Binary* entry_point = &binary_cache.read(container.entry_point_path);
  std::vector<const Binary*> launched_binaries = {entry_point};
  for (const std::string& path : container.launched_program_paths) {
    launched_binaries.push_back(&binary_cache.read(path));
  }
  const auto skip_unless_launched = [&](const std::string& reason, const auto& predicate) {
    skip_summaries_if(summaries, ledger, reason, [&](const DependencySummary& summary) {
      return !contains_value(launched_binaries, summary.binary) && predicate(summary);
    });
  };
  std::erase_if(summaries, [&](const DependencySummary& summary) {
    return summary.is_irrelevant() && summary.binary != entry_point;
  });
  skip_unless_launched("it is a static library, an object file or standalone device code, which no loader runs",
                       [](const DependencySummary& summary) { return is_compiler_input(*summary.binary); });
  skip_unless_launched("it is for another operating system", [](const DependencySummary& summary) {
    return summary.binary->is_loadable() && !summary.binary->platform.is_elf();
  });
  skip_unless_launched("it is one of NVIDIA's developer tools", [&](const DependencySummary& summary) {
    return summary.binary->library == nullptr &&
           is_bundled_tool_file(binary_cache.get_file_system(), summary.unit.path);
  });
  remove_indirectly_loaded(summaries, ledger);
  mark_optional_plugins(summaries);

  const bool has_cuda_program = std::ranges::any_of(
      summaries, [](const DependencySummary& summary) { return is_program_unit(summary) && summary.uses_cuda; });
  if (input.nested_inputs.empty() && !has_cuda_program) {
    return;
  }
  skip_summaries_if(summaries, ledger, "it is one of NVIDIA's libraries, and no program here loads it",
                    [](const DependencySummary& summary) { return summary.binary->library != nullptr; });
  for (DependencySummary& summary : summaries) {
    summary.unit.is_optional = !contains_value(launched_binaries, summary.binary) && !is_program_unit(summary) &&
                               (summary.unit.is_optional || summary.has_missing_library);
  }
}

/// Any other directory. Its units are the files that use CUDA or cannot be parsed, except libraries that those load.
class DirectoryReader final : public InputReader {
public:
  bool try_read(AnalysisContext& context, const Environment& /*variables*/, Input& input) const override {
    if (!context.is_directory(input.path)) {
      return false;
    }
    walk_input_directories(context, {input.path}, input);
    return true;
  }

  bool is_collection() const override { return true; }

  std::vector<CheckUnit> select_units(AnalysisContext& context, const Input& input,
                                      const TargetConfig& target_config) const override {
    std::vector<DependencySummary> summaries(input.file_paths.size());
    run_in_parallel(summaries.size(), [&](size_t index) {
      const std::string& path = input.file_paths[index];
      const bool is_library = context.get_binary_cache().read(path).kind == FileKind::library;
      summaries[index] =
          summarize_dependencies(context, {path, is_library ? &input.libraries : nullptr}, target_config);
    });
    for (const DependencySummary& summary : summaries) {
      input.ledger->mark_irrelevant(summary);
    }
    if (target_config.container != nullptr) {
      select_container_units(context.get_binary_cache(), input, *target_config.container, summaries);
    } else {
      require_symlink_targets(input, summaries);
      std::erase_if(summaries, std::mem_fn(&DependencySummary::is_irrelevant));
      remove_indirectly_loaded(summaries, *input.ledger);
      mark_optional_plugins(summaries);
    }
    std::vector<CheckUnit> units;
    std::ranges::transform(summaries, std::back_inserter(units), &DependencySummary::unit);
    return units;
  }
};

} // namespace

const InputReader& get_directory_reader() {
  static const DirectoryReader k_reader;
  return k_reader;
}

} // namespace cuvet
