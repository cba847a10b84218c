#include "output/json.hpp"
#include "output/reports/reports.hpp"
#include "output/result_format.hpp"
#include "output/text.hpp"
#include "util/algorithms.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <map>
#include <span>

namespace cuvet {
namespace {

void add_library(Document& document, const LoadedLibrary& library) {
  const bool has_path = !library.path.empty();
  document.add_list_item({{"loads: " + (has_path ? library.path : library.name)},
                          {format(" ({}{})", has_path ? "from " : "", library.reason), SpanStyle::muted}});
  for (const std::string& shadowed_path : library.hides) {
    document.add_list_item({{"shadows " + shadowed_path}}, 2);
  }
}

void add_code_and_libraries(Document& document, const Result& result) {
  for (const ChosenCode& code : result.code) {
    document.add_list_item(
        {{format("code: {} for {} of {}", code.image, format_count(code.modules, "module"), code.path)}});
  }
  for (const LoadedLibrary& library : result.libraries) {
    add_library(document, library);
  }
}

// What --verbose adds for `result` and, recursively, for its parts.
void add_result_details(Document& document, const Result& result) {
  if (!result.libraries.empty() || !result.code.empty()) {
    document.add_separator();
    document.add_heading({{format("{} on {}", result.path, result.target), SpanStyle::strong}});
    add_code_and_libraries(document, result);
  }
  for (const Result& part : result.parts) {
    add_result_details(document, part);
  }
}

void add_assumptions(Document& document, std::span<const Result> results) {
  for (std::string& assumption : format_assumptions(results)) {
    document.add_list_item({{std::move(assumption), SpanStyle::muted}});
  }
}

// The results of one path are adjacent, one for each target.
std::vector<TableRow> build_matrix_rows(const Report& report) {
  std::vector<TableRow> rows;
  for (size_t index = 0; index < report.results.size(); index += report.target_count) {
    append_all(rows, build_verdict_rows(std::span(report.results).subspan(index, report.target_count)));
  }
  return rows;
}

// The text layout.

void add_single_target_result(Document& document, const Result& result, bool is_verbose) {
  Line heading = {{result.path + ": ", SpanStyle::strong}, format_verdict(result)};
  if (result.verdict != Verdict::no_cuda) {
    heading.push_back({" on " + result.target});
  }
  if (!result.min_driver.empty()) {
    heading.push_back({format("; needs driver {} or newer", result.min_driver)});
  }
  document.add_heading(std::move(heading));

  std::vector<TableRow> rows = build_verdict_rows({&result, 1});
  rows.erase(rows.begin()); // The heading has this verdict already.
  document.add_table({.rows = std::move(rows)});
  add_assumptions(document, {&result, 1});

  if (is_verbose) {
    add_code_and_libraries(document, result);
    for (const Result& part : result.parts) {
      add_result_details(document, part);
    }
  } else if (result.verdict >= Verdict::unknown) {
    // A CUDA library that shadows another may not be the one that the user expects.
    for (const LoadedLibrary& library : result.libraries) {
      if (library.is_cuda && !library.hides.empty()) {
        add_library(document, library);
      }
    }
  }
}

// One row for each path or part, and one column for each target. Two header rows keep the columns narrow.
Table make_text_matrix(const Report& report) {
  std::vector<Span> gpu_cells(1);
  std::vector<Span> driver_cells(1);
  for (const TargetName& name : report.target_names) {
    gpu_cells.push_back({name.gpus, SpanStyle::strong});
    driver_cells.push_back({name.details, SpanStyle::muted});
  }
  Table table;
  table.add_row(std::move(gpu_cells));
  table.add_row(std::move(driver_cells));
  for (TableRow& row : build_matrix_rows(report)) {
    if (row.depth == 0) {
      row.cells[0].style = SpanStyle::strong;
    }
    table.rows.push_back(std::move(row));
  }
  return table;
}

// For each path, one row for each target.
Table make_target_list(const Report& report) {
  Table table;
  for (size_t index = 0; index < report.results.size(); ++index) {
    const Result& result = report.results[index];
    if (index % report.target_count == 0) {
      table.add_row({{"target", SpanStyle::muted}, {result.path, SpanStyle::strong}});
    }
    table.add_row({{result.target}, format_verdict_with_driver(result)});
  }
  return table;
}

Table make_multiple_target_table(const Report& report, size_t max_width) {
  constexpr size_t k_max_matrix_targets = 5;
  const bool has_multiple_rows = report.results.size() > report.target_count || !report.results[0].parts.empty();
  if (has_multiple_rows && report.target_count <= k_max_matrix_targets && report.results[0].machines.empty()) {
    Table matrix = make_text_matrix(report);
    if (max_width == 0 || compute_text_width(matrix) <= max_width) {
      return matrix;
    }
  }
  return make_target_list(report);
}

void add_text_verdicts(Document& document, const Report& report, DocumentOptions options) {
  if (report.target_count > 1) {
    document.add_table(make_multiple_target_table(report, options.max_width));
    add_assumptions(document, report.results);
  }
  for (const Result& result : report.results) {
    if (report.target_count == 1) {
      add_single_target_result(document, result, options.is_verbose);
    } else if (options.is_verbose) {
      add_result_details(document, result);
    }
  }
  if (std::ranges::all_of(report.results, [](const Result& result) { return result.verdict == Verdict::no_cuda; })) {
    const bool has_source_file =
        std::ranges::any_of(report.results, [](const Result& result) { return result.path.ends_with(".cu"); });
    document.add_paragraph({{has_source_file ? "check reads binaries; for sources, see cuvet build and cuvet migrate"
                                             : "nothing here uses CUDA, so nothing was checked",
                             SpanStyle::warning}});
  }
}

Document make_check_text(const Report& report, DocumentOptions options) {
  Document document;
  std::span<const Finding> findings = report.findings;
  // For one file on one machine, the errors are the answer, so they precede the verdict.
  if (report.results.size() == 1 && report.results[0].parts.empty()) {
    while (!findings.empty() && findings.front().severity == Severity::error) {
      document.add_finding(findings.front());
      findings = findings.subspan(1);
    }
  }
  add_text_verdicts(document, report, options);

  constexpr size_t k_max_notes_per_rule = 3;
  std::map<std::string_view, size_t> note_counts;
  size_t omitted_count = 0;
  for (const Finding& finding : findings) {
    const bool may_be_omitted = finding.severity == Severity::note && !finding.accepted && !options.is_verbose;
    if (may_be_omitted && ++note_counts[finding.rule] > k_max_notes_per_rule) {
      ++omitted_count;
    } else {
      document.add_finding(finding, MachineList::shown);
    }
  }
  if (omitted_count != 0) {
    document.add_paragraph(
        {{format("{} like these; --verbose shows all", format_count(omitted_count, "more note")), SpanStyle::muted}});
  }
  return document;
}

// The page layout.

std::string_view describe_verdict(Verdict verdict) {
  switch (verdict) {
  case Verdict::fails: return "Fails";
  case Verdict::partial: return "Some kernels fail";
  case Verdict::unknown: return "Cannot tell";
  case Verdict::runs: return "Runs";
  case Verdict::no_cuda: break;
  }
  return "Nothing here uses CUDA";
}

Span format_check_title(const Report& report) {
  const Verdict worst_verdict = std::ranges::min_element(report.results, {}, &Result::verdict)->verdict;
  const auto worst_count = static_cast<size_t>(std::ranges::count(report.results, worst_verdict, &Result::verdict));
  Span title{std::string(describe_verdict(worst_verdict)), get_verdict_style(worst_verdict)};
  if (worst_count != report.results.size()) {
    title.text += format(" in {} of {} cases", worst_count, report.results.size());
  }
  return title;
}

void add_stack_diagrams(Document& document, const Report& report) {
  constexpr size_t k_max_diagrams = 12;
  std::vector<const Result*> results;
  for (const Result& result : report.results) {
    if (!result.chain.empty()) {
      results.push_back(&result);
    }
  }
  std::ranges::stable_sort(results, {}, &Result::verdict);
  results.resize(std::min(results.size(), k_max_diagrams));
  if (!results.empty()) {
    document.add_section_title("CUDA stack");
  }
  for (const Result* result : results) {
    document.add_heading({{result->path}, {" on " + result->target, SpanStyle::muted}}, 2);
    document.add_block(StackDiagram{result->chain});
  }
}

Document make_check_page(const Report& report, bool is_verbose) {
  Document document{.command = "check", .title = format_check_title(report)};
  Table matrix{.column_names = {""}, .rows = build_matrix_rows(report)};
  for (const Result& result : std::span(report.results).first(report.target_count)) {
    matrix.column_names.push_back(result.target);
  }
  document.add_table(std::move(matrix));
  add_assumptions(document, report.results);
  add_stack_diagrams(document, report);
  document.add_findings(report.findings, MachineList::shown);
  if (!report.sizes.empty()) {
    document.add_section_title("Device code by architecture");
  }
  for (const CodeSizes& sizes : report.sizes) {
    document.add_heading({{sizes.path}}, 2);
    document.add_block(SizeChart{&sizes});
  }
  if (is_verbose) {
    for (const Result& result : report.results) {
      add_result_details(document, result);
    }
  }
  return document;
}

// JSON.

Json serialize_chosen_code(const ChosenCode& code) {
  return {{"path", code.path}, {"image", code.image}, {"modules", code.modules}};
}

Json serialize_loaded_library(const LoadedLibrary& library) {
  return {{"name", library.name},
          {"path", to_json_or_null(library.path)},
          {"reason", library.reason},
          {"needed_by", library.needed_by},
          {"at_run_time", library.at_run_time},
          {"hides", library.hides},
          {"package", to_json_or_null(library.package)}};
}

Json serialize_check_result(const Result& result) {
  return {{"path", result.path},
          {"package", to_json_or_null(result.package)},
          {"target", result.target},
          {"machines", result.machines},
          {"verdict", name_of(result.verdict)},
          {"cuda_error", to_json_or_null(result.cuda_error)},
          {"min_driver", to_json_or_null(result.min_driver)},
          {"assumptions", result.assumptions},
          {"required_libraries", result.required_libraries},
          {"min_glibc", to_json_or_null(result.min_glibc)},
          {"code", to_json_array(result.code, serialize_chosen_code)},
          {"libraries", to_json_array(result.libraries, serialize_loaded_library)},
          {"parts", to_json_array(result.parts, serialize_check_result)}};
}

} // namespace

Document make_document(const Report& report, DocumentOptions options) {
  Document document = options.layout == DocumentLayout::page ? make_check_page(report, options.is_verbose)
                                                             : make_check_text(report, options);
  add_skipped_inputs(document, report.skipped, options.is_verbose);
  return document;
}

std::string to_json(const Report& report) {
  return render_json_report(to_json_array(report.results, serialize_check_result), report.findings,
                            serialize_skipped_inputs(report.skipped));
}

} // namespace cuvet
