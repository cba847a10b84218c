#include "analysis/migrate/warp/warp_divergence.hpp"

#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/fs/path.hpp"

namespace cuvet::migration {
namespace {

std::optional<Callable> find_enclosing_callable(const CodeBase& code, const SourceFile& file, size_t index) {
  if (const MacroDefinition* macro = file.source->find_enclosing_macro(index)) {
    return Callable{.file = &file,
                    .function = {macro->name_index, macro->name_index, macro->parameters, macro->body},
                    .is_macro = true};
  }
  const FunctionDefinition* function = file.source->find_enclosing_function(index);
  if (function == nullptr || !function->body.contains(index)) {
    return std::nullopt;
  }
  return Callable{.file = &file,
                  .function = *function,
                  .is_kernel = code.infer_execution_space(file, *function) == ExecutionSpace::kernel};
}

// False if an unknown macro in the declaration may expand to __device__, or if the body has a lambda, which may run on
// the device.
bool is_definitely_host_function(const CodeBase& code, const SourceFile& file, const FunctionDefinition& function) {
  const TokenizedSource& source = *file.source;
  for (size_t index = function.head_index; index < function.body.end; ++index) {
    const std::string_view text = source[index];
    if (index < function.name_index) {
      const bool looks_like_macro =
          source.is_identifier(index) && text.size() > 1 && (text.starts_with("__") || has_no_lowercase(text));
      if (looks_like_macro && text != "__host__") {
        return false;
      }
    } else if (text == "[" && source.is_one_of(index - 1, {"(", ",", "="})) {
      return false;
    }
  }
  return code.infer_execution_space(file, function) == ExecutionSpace::host;
}

// Every token that may refer to `callable`, in the files where one of its declarations is visible.
std::vector<std::pair<const SourceFile*, size_t>> find_callable_references(const CodeBase& code,
                                                                           const Callable& callable) {
  const std::string_view name = (*callable.file->source)[callable.function.name_index];
  std::vector<const SourceFile*> files = code.get_translation_unit_files(*callable.file);
  for (const Definition& declaration : code.get_definitions(name)) {
    if (!callable.is_macro && !declaration.has_body) {
      append_all(files, code.get_translation_unit_files(*declaration.file));
    }
  }
  std::ranges::sort(files, {}, &SourceFile::path);
  files.erase(std::unique(files.begin(), files.end()), files.end());

  std::vector<std::pair<const SourceFile*, size_t>> references;
  for (const SourceFile* file : files) {
    const TokenizedSource& source = *file->source;
    for (const size_t index : source.find_tokens(name)) {
      const auto caller = find_enclosing_callable(code, *file, index);
      const bool is_in_host_function =
          caller && !caller->is_macro && is_definitely_host_function(code, *file, caller->function);
      const bool is_address_taken = !source.is_in_directive(index) &&
                                    source.is_one_of(index - 1, {"=", "&", "{", ","}) && source[index + 1] != "(";
      if ((caller ? !is_in_host_function : is_address_taken) &&
          (source.get_branch(index).passes & k_current_gpu_passes) != 0) {
        references.emplace_back(file, index);
      }
    }
  }
  return references;
}

} // namespace

CallSite DivergenceAnalysis::resolve_call_site(const SourceFile& file, size_t call_index) {
  constexpr int k_max_call_depth = 30;
  const auto callable = find_enclosing_callable(m_code, file, call_index);
  if (!callable || m_call_depth > k_max_call_depth) {
    return {{.unknown_reason = "its callers cannot be analyzed"}};
  }
  // Only a recursive call sees this placeholder, which analyze_callable's result replaces.
  const auto [entry, is_new] = m_summaries.try_emplace({&file, callable->function.body.begin}, "it is recursive");
  if (is_new) {
    ++m_call_depth;
    entry->second = analyze_callable(*callable);
    --m_call_depth;
  }
  const CallableSummary& summary = entry->second;
  if (!summary.unknown_reason.empty()) {
    return {{.unknown_reason = summary.unknown_reason}};
  }
  const auto call_site = summary.call_sites.find(call_index);
  if (call_site == summary.call_sites.end()) {
    return {{.unknown_reason = "the enclosing control flow cannot be analyzed"}};
  }
  return call_site->second;
}

DivergenceAnalysis::CallableSummary DivergenceAnalysis::analyze_callable(const Callable& callable) {
  std::vector<Uniformity> parameters;
  if (callable.is_kernel) {
    parameters.resize(callable.file->source->split(callable.function.parameters).size());
  } else if (std::string unknown_reason = merge_caller_arguments(callable, parameters); !unknown_reason.empty()) {
    return {std::move(unknown_reason)};
  }
  return {.call_sites = analyze_call_sites(m_code, callable, parameters)};
}

std::string DivergenceAnalysis::merge_caller_arguments(const Callable& callable, std::vector<Uniformity>& parameters) {
  const SourceFile& defining_file = *callable.file;
  if (callable.function.name_index == 0) {
    return "it is in an operator, whose callers cannot be found";
  }
  const std::string_view name = (*defining_file.source)[callable.function.name_index];
  const auto references = find_callable_references(m_code, callable);
  // A function that is local to one translation unit and has no caller never runs. A header may have callers outside
  // the input paths.
  const bool is_local_to_unit = defining_file.path.ends_with(".cu") && defining_file.including_files.empty() &&
                                !callable.function.is_member &&
                                m_code.find_visible_definitions(defining_file, name).size() == 1;
  if (references.empty() && !is_local_to_unit) {
    return format("no caller of {} was found", name);
  }
  bool is_first_caller = true;
  for (const auto& [file, index] : references) {
    const CallSite call_site = resolve_call_site(*file, index);
    if (!call_site.active_mask.unknown_reason.empty() || !call_site.active_mask.divergent_ifs.empty()) {
      return format("only some threads may reach {} from {}:{}", name, get_file_name(file->path),
                    file->source->get_line_number(index));
    }
    if (std::exchange(is_first_caller, false)) {
      parameters = call_site.arguments;
    }
    // Default arguments are not analyzed, so the parameters that use them count as divergent.
    parameters.resize(std::min(parameters.size(), call_site.arguments.size()));
    std::ranges::transform(parameters, call_site.arguments, parameters.begin(), &Uniformity::merge);
  }
  return "";
}

} // namespace cuvet::migration
