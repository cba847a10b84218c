#include "output/result_format.hpp"

#include "util/format.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace cuvet {
namespace {

// One result for each target; null where a target has no such part.
using ResultsByTarget = std::vector<const Result*>;

// A part is one GPU of a machine, or a package or file of a directory.
std::string format_part_name(const Result& parent, const Result& part) {
  if (part.path == parent.path) {
    return part.target;
  }
  if (!part.package.empty() && !part.path.ends_with(".whl") && !part.path.ends_with(".conda")) {
    return part.package;
  }
  const std::string directory = join_path(parent.path, "");
  return part.path.starts_with(directory) ? part.path.substr(directory.size()) : part.path;
}

TableRow make_verdict_row(std::string name, const ResultsByTarget& results, size_t depth) {
  TableRow row{{{std::move(name)}}, depth};
  for (const Result* result : results) {
    row.cells.push_back(result != nullptr ? format_verdict_with_driver(*result) : Span());
  }
  return row;
}

// The first target's parts define the rows.
void append_part_rows(const ResultsByTarget& parents, size_t depth, std::vector<TableRow>& rows) {
  const Result& first_parent = *parents[0];
  for (size_t index = 0; index < first_parent.parts.size(); ++index) {
    const Result& part = first_parent.parts[index];
    const bool has_parent_path = part.path == first_parent.path;
    // The row would repeat its parent's, as for a directory that cannot be listed.
    if (has_parent_path && part.target == first_parent.target) {
      continue;
    }
    ResultsByTarget parts;
    for (const Result* parent : parents) {
      // A part with its parent's path is one GPU of the first target, which the other targets do not have.
      const bool has_part =
          parent != nullptr && index < parent->parts.size() && (!has_parent_path || parent == &first_parent);
      parts.push_back(has_part ? &parent->parts[index] : nullptr);
    }
    std::string name = format_part_name(first_parent, part);
    if (std::ranges::any_of(parts, [&](const Result* result) { return result && result->path != part.path; })) {
      name += ", or another";
    }
    rows.push_back(make_verdict_row(std::move(name), parts, depth));
    if (part.package.empty() && !part.parts.empty() && part.parts[0].path != part.path) {
      append_part_rows(parts, depth + 1, rows);
    }
  }
}

} // namespace

std::vector<TableRow> build_verdict_rows(std::span<const Result> path_results) {
  ResultsByTarget results;
  for (const Result& result : path_results) {
    results.push_back(&result);
  }
  std::vector<TableRow> rows;
  rows.push_back(make_verdict_row(path_results[0].path, results, 0));
  append_part_rows(results, 1, rows);
  return rows;
}

Span format_verdict(const Result& result) {
  Span span{std::string(name_of(result.verdict)), get_verdict_style(result.verdict)};
  if (result.cuda_error) {
    span.text += format(" (error {})", *result.cuda_error);
  }
  return span;
}

Span format_verdict_with_driver(const Result& result) {
  Span span = format_verdict(result);
  if (!result.min_driver.empty()) {
    span.text += format(", driver {}+", result.min_driver);
  }
  return span;
}

std::vector<std::string> format_assumptions(std::span<const Result> results) {
  std::vector<std::string_view> assumptions;
  std::map<std::string_view, std::set<std::string>> paths_by_assumption;
  std::set<std::string> all_paths;
  for (const Result& result : results) {
    all_paths.insert(result.path);
    for (const std::string& assumption : result.assumptions) {
      std::set<std::string>& paths = paths_by_assumption[assumption];
      if (paths.empty()) {
        assumptions.emplace_back(assumption);
      }
      paths.insert(result.path);
    }
  }
  std::vector<std::string> lines;
  for (const std::string_view assumption : assumptions) {
    lines.push_back(format("assumes {}", assumption));
    if (const std::set<std::string>& paths = paths_by_assumption[assumption]; paths != all_paths) {
      lines.back() += format(" (for {})", format_list({paths.begin(), paths.end()}, 1));
    }
  }
  return lines;
}

std::string format_byte_size(uint64_t byte_count) {
  if (byte_count < 1000) {
    return format("{} B", byte_count);
  }
  if (byte_count < 1'000'000) {
    return format("{:.1f} kB", static_cast<double>(byte_count) / 1e3);
  }
  return format("{:.1f} MB", static_cast<double>(byte_count) / 1e6);
}

std::string_view format_layer_value(const ChainLink& layer) {
  return layer.value.empty() ? "none" : std::string_view(layer.value);
}

std::string_view format_layer_status(const ChainLink& layer) {
  if (layer.verdict < Verdict::unknown) {
    return "broken";
  }
  return layer.verdict == Verdict::unknown ? "unknown" : "";
}

Table make_stack_table(std::span<const ChainLink> layers) {
  Table table{.column_names = {"Layer", "Value", "Status"}};
  for (const ChainLink& layer : layers) {
    table.add_row({{layer.name},
                   {std::string(format_layer_value(layer))},
                   {std::string(format_layer_status(layer)), get_verdict_style(layer.verdict)}});
  }
  return table;
}

Table make_size_table(const CodeSizes& sizes) {
  Table table{.column_names = {"Architecture", "Size"}};
  for (const auto& [arch, byte_count] : sizes.bytes) {
    table.add_row({{arch}, {format_byte_size(byte_count)}});
  }
  return table;
}

void add_skipped_inputs(Document& document, const std::vector<SkippedInput>& skipped, bool is_verbose) {
  constexpr size_t k_max_named_count = 5;
  if (skipped.empty()) {
    return;
  }
  std::vector<std::string> cuda_paths;
  for (const SkippedInput& input : skipped) {
    if (input.may_contain_cuda) {
      cuda_paths.push_back(input.path);
    }
  }
  std::string summary = "skipped " + format_count(skipped.size(), "input");
  if (!is_verbose) {
    summary += " (--verbose says why)";
  }
  if (!is_verbose && !cuda_paths.empty()) {
    summary += "; may contain CUDA code: " + format_list(cuda_paths, k_max_named_count);
  }
  document.add_separator();
  document.add_paragraph({{std::move(summary), SpanStyle::muted}});
  if (is_verbose) {
    for (const SkippedInput& input : skipped) {
      document.add_list_item({{format("{}: {}", input.path, input.reason), SpanStyle::muted}});
    }
  }
}

} // namespace cuvet
