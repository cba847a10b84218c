#include "analysis/check/check_paths.hpp"

#include "analysis/check/evaluate_units.hpp"
#include "analysis/check/inputs/input_reader.hpp"
#include "analysis/check/result_summary.hpp"
#include "facts/package/driver_constraint.hpp"
#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <set>

namespace cuvet {

namespace {

/// What has been collected for one Input.
struct InputResults {
  std::vector<std::vector<Result>> parts_by_target;
  /// Those of nested inputs and unreadable files.
  std::vector<Finding> findings;
  std::vector<CodeSizes> code_sizes;
  std::vector<SkippedInput> skipped;

  void add_nested_report(Report report) {
    for (size_t index = 0; index < parts_by_target.size(); ++index) {
      parts_by_target[index].push_back(std::move(report.results[index]));
    }
    append_all(findings, std::move(report.findings));
    append_all(code_sizes, std::move(report.sizes));
    append_all(skipped, std::move(report.skipped));
  }

  void add_unreadable_file(const UnreadableFile& file, const TargetSet& targets) {
    for (size_t index = 0; index < parts_by_target.size(); ++index) {
      parts_by_target[index].push_back({file.path, targets.groups[index].format_name(), Verdict::unknown});
    }
    findings.push_back(make_unreadable_file_finding(file));
  }
};

void add_code_sizes(BinaryCache& binary_cache, const Input& input, const TargetConfig& target_config,
                    std::vector<CodeSizes>& all_sizes) {
  std::map<std::pair<ImageKind, Arch>, uint64_t> byte_counts;
  for (const std::string& path : input.file_paths) {
    for (const Module& module : binary_cache.read(path).modules) {
      for (const FatbinEntry& image : module.images) {
        byte_counts[{image.kind, image.arch}] += image.get_stored_size();
      }
    }
  }
  if (byte_counts.empty()) {
    return;
  }
  const bool is_image_root = target_config.container != nullptr && input.path == "/";
  CodeSizes sizes{is_image_root ? target_config.container->name : input.path};
  for (const auto& [kind_and_arch, byte_count] : byte_counts) {
    sizes.bytes.emplace_back(FatbinEntry{.kind = kind_and_arch.first, .arch = kind_and_arch.second}.get_arch_name(),
                             byte_count);
  }
  all_sizes.push_back(std::move(sizes));
}

// A container gets the host's GPU and driver, but none of its libraries or environment variables.
TargetSet make_container_targets(const Container& container, TargetSet targets) {
  Environment environment = container.config.environment;
  for (const auto& [name, value] : targets.environment_overrides) {
    environment[name] = value;
  }
  for (Target& target : targets.groups) {
    target.config.host.is_container = true;
    const bool include_details = target.config.include_details;
    target.config = TargetConfig::create(target.config.host, environment);
    target.config.include_details = include_details;
    target.config.container = &container;
  }
  return targets;
}

// Applies what the image's configuration requires to `result`, the result for its files.
void apply_image_config(const MountedInput& image, const TargetConfig& target_config, const Result& config_result,
                        Result& result) {
  const Container& container = *image.container;
  result.path = container.name;
  if (config_result.verdict <= std::min(result.verdict, Verdict::unknown)) {
    result.verdict = config_result.verdict;
    result.cuda_error = config_result.cuda_error;
  }
  const std::optional<Version> files_min_driver = Version::parse(result.min_driver);
  const std::vector<Gpu>& gpus = target_config.gpu_selection.gpus;
  if (files_min_driver && !gpus.empty()) {
    const auto min_driver = find_min_driver_for_constraints(collect_driver_constraints(target_config.environment),
                                                            gpus[0].model, *files_min_driver);
    result.min_driver = min_driver ? min_driver->str() : "";
  }
  if (image.context.get_binary_cache().read(container.entry_point_path).kind == FileKind::script) {
    result.assumptions.push_back(
        format("its entry point, the script {}, leaves the loader's paths alone", container.entry_point_path));
  }
}

// The files come first, because their verdict shows whether the image's driver constraint is necessary.
Report check_container_image(const MountedInput& image, const TargetSet& host_targets) {
  TargetSet targets = make_container_targets(*image.container, host_targets);
  Report report = check_paths(image.context, {image.root_path}, targets);
  const std::vector<Result> file_results = report.results;
  for (size_t index = 0; index < targets.groups.size(); ++index) {
    targets.groups[index].config.contents_result = &file_results[index];
  }
  const CheckUnit config_unit{.path = image.container->name, .is_metadata_only = true};
  std::vector<Finding> findings =
      evaluate_units(image.context, {{config_unit}}, targets.groups,
                     [&](size_t /*group_index*/, size_t index, const std::vector<Result>& results) {
                       apply_image_config(image, targets.groups[index].config, results.at(0), report.results[index]);
                     });
  append_all(findings, std::move(report.findings));
  report.findings = std::move(findings);
  return report;
}

Report check_mounted_input(const MountedInput& mounted, const std::string& path, const TargetSet& targets) {
  const bool is_image = mounted.container != nullptr;
  Report report =
      is_image ? check_container_image(mounted, targets) : check_paths(mounted.context, {mounted.root_path}, targets);
  for (const UnreadableFile& member : mounted.rejected_members) {
    report.findings.push_back(make_unreadable_file_finding(member));
    for (Result& result : report.results) {
      result.verdict = std::min(result.verdict, Verdict::unknown);
    }
  }
  if (is_image || mounted.context.get_mount_context().archive_path == path) {
    for (Finding& finding : report.findings) {
      finding.within = path;
    }
    for (SkippedInput& input : report.skipped) {
      input.within = path;
    }
  }
  return report;
}

void check_nested_inputs(AnalysisContext& context, const Input& input, const TargetSet& targets,
                         InputResults& results) {
  for (const NestedInput& nested_input : input.nested_inputs) {
    try {
      mount_nested_input(context, nested_input, [&](const MountedInput& mounted) {
        results.add_nested_report(check_mounted_input(mounted, nested_input.path, targets));
      });
    } catch (const Error& error) {
      results.add_unreadable_file({nested_input.path, error.what()}, targets);
    }
  }
}

Result make_input_result(const Input& input, const Target& target, std::vector<Result> parts) {
  Result result;
  if (parts.size() == 1 && !input.reader->is_collection()) {
    result = std::move(parts[0]);
  } else {
    if (!input.nested_inputs.empty()) {
      std::erase_if(parts, [](const Result& part) { return part.verdict == Verdict::no_cuda; });
    }
    result = combine_results(input.path, target.format_name(), std::move(parts));
  }
  result.machines = target.machine_names;
  if (input.python_packages && !input.python_packages->environment->is_installed) {
    result.package = input.python_packages->environment->distributions[0].format_label();
  }
  return result;
}

// Each nested input repeats the findings about the machine, and a package's files repeat a missing library.
void deduplicate_findings(std::vector<Finding>& findings) {
  std::set<std::tuple<std::string, std::string, std::string, std::string>> keys;
  std::erase_if(findings, [&](const Finding& finding) {
    const bool is_per_file = finding.package.empty() || finding.cuda_error;
    const std::string path = is_per_file ? finding.path : "";
    const std::string archive_path = finding.path.empty() ? "" : finding.within;
    return !keys.emplace(finding.message, finding.target, path, archive_path).second;
  });
}

} // namespace

Report check_paths(AnalysisContext& context, const std::vector<std::string>& paths, const TargetSet& targets) {
  const size_t target_count = targets.groups.size();
  const TargetConfig& first_config = targets.groups[0].config;
  const std::vector<Input> inputs = read_inputs(context, paths, first_config.environment);
  std::vector<std::vector<CheckUnit>> units_by_input;
  for (const Input& input : inputs) {
    units_by_input.push_back(input.reader->select_units(context, input, first_config));
    for (const CheckUnit& unit : units_by_input.back()) {
      input.ledger->mark_evaluated(unit.path);
    }
  }

  Report report{.target_count = target_count};
  std::vector<InputResults> results_by_input(inputs.size());
  report.findings = evaluate_units(context, units_by_input, targets.groups,
                                   [&](size_t input_index, size_t /*target_index*/, std::vector<Result> parts) {
                                     results_by_input[input_index].parts_by_target.push_back(std::move(parts));
                                   });

  for (size_t input_index = 0; input_index < inputs.size(); ++input_index) {
    const Input& input = inputs[input_index];
    InputResults results = std::move(results_by_input[input_index]);
    check_nested_inputs(context, input, targets, results);
    for (const UnreadableFile& file : input.ledger->list_unreadable(context.get_binary_cache())) {
      results.add_unreadable_file(file, targets);
    }
    for (size_t index = 0; index < target_count; ++index) {
      report.results.push_back(
          make_input_result(input, targets.groups[index], std::move(results.parts_by_target[index])));
    }
    append_all(report.findings, std::move(results.findings));
    append_all(report.skipped, input.ledger->list_skipped());
    append_all(report.skipped, std::move(results.skipped));
    if (first_config.include_details) {
      add_code_sizes(context.get_binary_cache(), input, first_config, report.sizes);
      append_all(report.sizes, std::move(results.code_sizes));
    }
  }
  deduplicate_findings(report.findings);
  std::ranges::stable_sort(report.findings, {}, &Finding::severity);
  return report;
}

} // namespace cuvet
