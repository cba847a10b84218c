#pragma once

// The output of each command: a Document for text, Markdown and HTML, and its JSON. Each pair is defined in the file
// that has the command's name.

#include "cuvet/build.hpp"
#include "cuvet/doctor.hpp"
#include "cuvet/explain.hpp"
#include "cuvet/flags.hpp"
#include "cuvet/inspect.hpp"
#include "cuvet/migrate.hpp"
#include "cuvet/probe.hpp"
#include "cuvet/report.hpp"
#include "cuvet/run.hpp"
#include "cuvet/toolkit.hpp"
#include "output/document.hpp"

#include <string>

namespace cuvet {

Document make_document(const Report& report, DocumentOptions options);
Document make_document(const BuildReport& report, DocumentOptions options);
Document make_document(const DiffReport& report, DocumentOptions options);
Document make_document(const DoctorReport& report, DocumentOptions options);
Document make_document(const ExplainReport& report, DocumentOptions options);
/// The text layout has only the findings, because the value is printed on another stream.
Document make_document(const FlagsReport& report, DocumentOptions options);
Document make_document(const InspectReport& report, DocumentOptions options);
/// The text layout omits the diff, which may be printed on another stream.
Document make_document(const MigrateReport& report, DocumentOptions options);
Document make_document(const ProbeReport& report, DocumentOptions options);
/// The text layout is empty for a run without findings, unless `options.is_verbose`.
Document make_document(const RunReport& report, DocumentOptions options);
Document make_document(const ToolkitReport& report, DocumentOptions options);

/// The diff, followed by the text layout. For a terminal, where both go to one stream.
Document make_document_with_diff(const MigrateReport& report);

std::string to_json(const Report& report);
std::string to_json(const BuildReport& report);
std::string to_json(const DiffReport& report);
std::string to_json(const DoctorReport& report);
std::string to_json(const ExplainReport& report);
std::string to_json(const FlagsReport& report);
std::string to_json(const InspectReport& report);
std::string to_json(const MigrateReport& report);
std::string to_json(const ProbeReport& report);
std::string to_json(const RunReport& report);
std::string to_json(const ToolkitReport& report);

} // namespace cuvet
