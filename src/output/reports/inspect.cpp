#include "output/json.hpp"
#include "output/reports/reports.hpp"
#include "output/result_format.hpp"
#include "util/format.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

std::string format_code_kind(const CodeSummary& code) {
  if (code.kind == "cubin") {
    return "cubin (SASS)";
  }
  if (code.kind == "ptx") {
    return "PTX " + code.ptx_version;
  }
  return code.kind == "lto" ? "LTO IR" : "unknown kind";
}

// A subheading with `table` under it, or only `empty_message` if `table` has no rows.
void add_titled_table(Document& document, const char* title, Table table, const char* empty_message) {
  if (table.rows.empty()) {
    document.add_list_item({{empty_message, SpanStyle::muted}});
    return;
  }
  document.add_heading({{title, SpanStyle::muted}}, 2);
  table.text_indent = 2;
  document.add_table(std::move(table));
}

Table make_file_property_table(const Inspection& file) {
  Table table{.column_names = {"Property", "Value"}, .text_indent = 1};
  const auto add_property = [&](const char* name, const std::string& value, const char* value_prefix = "") {
    if (!value.empty()) {
      table.add_row({{name, SpanStyle::muted}, {value_prefix + value}});
    }
  };
  add_property("toolkit", file.toolkit, "CUDA ");
  add_property("runtime", file.runtime, "CUDA ");
  add_property("links", join_strings(file.needs, " "));
  add_property("opens", join_strings(file.opens, " "));
  add_property("oldest driver", file.min_driver);
  return table;
}

Table make_architecture_table(const Inspection& file) {
  Table table{.column_names = {"Architecture", "Kind", "Images", "Size"}};
  for (const CodeSummary& code : file.architectures) {
    std::string size = format_byte_size(code.bytes);
    if (code.compression != "none") {
      size += format(" ({}, {} uncompressed)", code.compression, format_byte_size(code.unpacked_bytes));
    }
    table.add_row({{code.arch}, {format_code_kind(code)}, {format_count(code.images, "image")}, {size}});
  }
  return table;
}

std::string format_gpu_support(const GpuSupport& gpu) {
  std::string text = gpu.verdict == Verdict::partial ? "only some kernels" : "runs";
  if (gpu.from_ptx) {
    text += " from PTX";
  }
  if (!gpu.min_driver.empty()) {
    text += format(", driver {}+", gpu.min_driver);
  }
  return text;
}

bool can_share_row(const GpuSupport& left, const GpuSupport& right) {
  return left.generation == right.generation && left.verdict == right.verdict && left.from_ptx == right.from_ptx &&
         left.min_driver == right.min_driver;
}

Table make_gpu_support_table(const Inspection& file) {
  Table table{.column_names = {"Generation", "Architectures", "Verdict"}};
  const GpuSupport* previous_gpu = nullptr;
  for (const GpuSupport& gpu : file.gpus) {
    if (previous_gpu != nullptr && can_share_row(*previous_gpu, gpu)) {
      table.rows.back().cells[1].text += " " + gpu.arch;
    } else {
      table.add_row({{gpu.generation}, {gpu.arch}, {format_gpu_support(gpu)}});
    }
    previous_gpu = &gpu;
  }
  return table;
}

void add_module_tree(Document& document, const std::vector<ModuleListing>& modules) {
  if (!modules.empty()) {
    document.add_block(Heading{.level = 2, .line = {{"modules", SpanStyle::muted}}, .is_shown_in_text = false});
  }
  for (size_t index = 0; index < modules.size(); ++index) {
    const ModuleListing& module = modules[index];
    std::string label = format("module {}", index + 1);
    if (!module.source.empty()) {
      label += ", " + module.source;
    }
    if (module.relocatable) {
      label += ", relocatable";
    }
    std::vector<std::string> architectures;
    for (const CodeSummary& image : module.images) {
      architectures.push_back(image.arch);
    }
    document.add_list_item({{label + ": ", SpanStyle::muted}, {join_strings(architectures, " ")}});
    for (const std::string& kernel : module.kernels) {
      document.add_list_item({{kernel}}, 2);
    }
  }
}

void add_inspection(Document& document, const Inspection& file) {
  std::string description = file.machine.empty() ? "" : file.machine + " ";
  description += file.kind == "other" ? "file" : file.kind;
  if (!file.uses_cuda) {
    description += " that does not use CUDA";
  }
  document.add_separator();
  document.add_heading({{file.path, SpanStyle::strong}, {": " + description}});
  if (!file.uses_cuda) {
    return;
  }
  document.add_table(make_file_property_table(file));
  add_titled_table(document, "device code", make_architecture_table(file), "no device code");
  if (!file.gpus.empty() || !file.architectures.empty()) {
    add_titled_table(document, "GPUs", make_gpu_support_table(file), "it runs on no known GPU");
  }
  add_module_tree(document, file.modules);
}

Json serialize_code_summary(const CodeSummary& code) {
  return {{"kind", code.kind},
          {"arch", code.arch},
          {"ptx_version", to_json_or_null(code.ptx_version)},
          {"compression", code.compression},
          {"images", code.images},
          {"bytes", code.bytes},
          {"unpacked_bytes", code.unpacked_bytes}};
}

Json serialize_module_listing(const ModuleListing& module) {
  return {{"source", to_json_or_null(module.source)},
          {"relocatable", module.relocatable},
          {"images", to_json_array(module.images, serialize_code_summary)},
          {"kernels", module.kernels}};
}

Json serialize_gpu_support(const GpuSupport& gpu) {
  return {{"arch", gpu.arch},
          {"generation", gpu.generation},
          {"verdict", name_of(gpu.verdict)},
          {"from_ptx", gpu.from_ptx},
          {"min_driver", to_json_or_null(gpu.min_driver)}};
}

Json serialize_inspection(const Inspection& file) {
  return {{"path", file.path},
          {"kind", file.kind},
          {"machine", to_json_or_null(file.machine)},
          {"uses_cuda", file.uses_cuda},
          {"toolkit", to_json_or_null(file.toolkit)},
          {"runtime", to_json_or_null(file.runtime)},
          {"architectures", to_json_array(file.architectures, serialize_code_summary)},
          {"needs", file.needs},
          {"opens", file.opens},
          {"min_driver", to_json_or_null(file.min_driver)},
          {"gpus", to_json_array(file.gpus, serialize_gpu_support)},
          {"modules", to_json_array(file.modules, serialize_module_listing)}};
}

} // namespace

Document make_document(const InspectReport& report, DocumentOptions options) {
  Document document{.command = "inspect"};
  for (const Inspection& file : report.files) {
    add_inspection(document, file);
  }
  if (report.files.empty() && report.findings.empty()) {
    document.add_paragraph({{"nothing here uses CUDA"}});
  }
  document.add_findings(report.findings);
  add_skipped_inputs(document, report.skipped, options.is_verbose);
  return document;
}

std::string to_json(const InspectReport& report) {
  return render_json_report(to_json_array(report.files, serialize_inspection), report.findings,
                            serialize_skipped_inputs(report.skipped));
}

} // namespace cuvet
