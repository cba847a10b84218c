#pragma once

// Formats the parts of a check Report that more than one layout, renderer or command shows.

#include "cuvet/report.hpp"
#include "output/document.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace cuvet {

/// `path_results` has one path's result for each target. The first row is that path, and the others are its parts,
/// except for the files of a package. Each row has a name, and then a verdict for each target.
std::vector<TableRow> build_verdict_rows(std::span<const Result> path_results);
/// "fails (error 209)".
Span format_verdict(const Result& result);
/// "runs, driver 525+".
Span format_verdict_with_driver(const Result& result);
/// Each assumption once, with the paths that it applies to unless it applies to all.
std::vector<std::string> format_assumptions(std::span<const Result> results);
/// "3.2 kB".
std::string format_byte_size(uint64_t byte_count);

std::string_view format_layer_value(const ChainLink& layer);
/// Empty for a layer that no finding is about.
std::string_view format_layer_status(const ChainLink& layer);
/// A StackDiagram, for formats without graphics.
Table make_stack_table(std::span<const ChainLink> layers);
/// A SizeChart, for formats without graphics.
Table make_size_table(const CodeSizes& sizes);

/// Counts `skipped`, and names those that may contain CUDA code; with `is_verbose`, each one with its reason.
void add_skipped_inputs(Document& document, const std::vector<SkippedInput>& skipped, bool is_verbose);

} // namespace cuvet
