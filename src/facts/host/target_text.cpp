// The forms in which tools print GPUs:
//
//   name, driver_version                                                 nvidia-smi --query-gpu=... --format=csv
//   NVIDIA A100-SXM4-40GB, 580.65.06
//   GPU 0: NVIDIA A100-SXM4-40GB (UUID: GPU-5c89...)                     nvidia-smi -L
//     MIG 1g.5gb Device 0: (UUID: MIG-c6d4...)
//   00:1e.0 3D controller: NVIDIA Corporation GA102GL [A10G] (rev a1)    lspci; -nn adds [10de:2237]
//   gpu:a100:4(S:0-1),gpu:v100:2                                         Slurm's generic resources (gres.conf(5))

#include "facts/host/target_text.hpp"

#include "util/algorithms.hpp"
#include "util/error.hpp"
#include "util/strings.hpp"

#include <array>

namespace cuvet {
namespace {

constexpr size_t k_max_target_line_size = 256;
constexpr std::string_view k_lspci_vendor = "nvidia corporation";

// Text from web pages, chats and spreadsheets has a byte order mark, no-break spaces, typographic dashes and quotes.
std::string normalize_pasted_text(std::string_view pasted_text) {
  std::string text = replace_all(replace_all(pasted_text, "\u00a0", " "), "\u00d7", "x");
  // A Markdown fence stays recognizable, unless it is on one line with the text.
  if (contains(text, "\n")) {
    text = replace_all(text, "```", "~~~");
  }
  for (const std::string_view dash : {"\u2011", "\u2013"}) {
    text = replace_all(text, dash, "-");
  }
  for (const std::string_view mark : {"\ufeff", "\u200b", "\u2018", "\u2019", "\u201c", "\u201d", "\"", "'", "`"}) {
    text = replace_all(text, mark, "");
  }
  return text;
}

// "(rev a1)", "(UUID: GPU-...)", "(S:0-1)".
std::string remove_parenthesized_details(std::string_view line) {
  constexpr auto k_detail_prefixes =
      std::to_array<std::string_view>({"(rev ", "(prog-if ", "(uuid:", "(s:", "(idx:", "(nvgpu)"});
  std::string text(line);
  for (const std::string_view prefix : k_detail_prefixes) {
    for (size_t start = to_lowercase(text).find(prefix); start != std::string::npos;
         start = to_lowercase(text).find(prefix)) {
      text.erase(start, std::min(text.find(')', start), text.size() - 1) + 1 - start);
    }
  }
  return std::string(trim_whitespace(text));
}

// "00:1e.0" or "0000:00:1e.0".
bool starts_with_pci_address(std::string_view line) {
  const std::string_view address = line.substr(0, line.find(' '));
  const auto numbers = split_string(address, ":.");
  return numbers.size() >= 3 && contains(address, ":") && contains(address, ".") &&
         std::ranges::all_of(numbers, [](std::string_view number) { return parse_number(number, 16).has_value(); });
}

std::optional<int> parse_pci_device_id(std::string_view text) {
  constexpr size_t k_digit_count = 4;
  const auto id = text.size() >= k_digit_count ? parse_number(text.substr(0, k_digit_count), 16) : std::nullopt;
  return id ? std::optional(static_cast<int>(*id)) : std::nullopt;
}

// nullopt for another vendor's device, and for a GPU's audio or USB function or an NVSwitch.
std::optional<TargetLine> parse_lspci_line(std::string_view line) {
  const std::string lowercase_line = to_lowercase(line);
  const size_t vendor_offset = lowercase_line.find(k_lspci_vendor);
  if (vendor_offset == std::string::npos) {
    return std::nullopt;
  }
  const std::string_view device_class = std::string_view(lowercase_line).substr(0, vendor_offset);
  if (!device_class.empty() && !contains(device_class, "vga") && !contains(device_class, "3d controller") &&
      !contains(device_class, "display")) {
    return std::nullopt;
  }
  const std::string_view device = trim_whitespace(line.substr(vendor_offset + k_lspci_vendor.size()));
  TargetLine target{.pci_id = parse_pci_device_id(get_text_after(lowercase_line, "[10de:"))};
  if (!target.pci_id) {
    target.pci_id = parse_pci_device_id(get_text_after(lowercase_line, "corporation device "));
  }
  target.chip = device.substr(0, device.find(' '));
  std::string_view name = contains(device, "[") ? get_text_after(device, "[") : device;
  // One ID may have several names: "[GeForce RTX 3060 Mobile / Max-Q]".
  name = name.substr(0, name.find_first_of("/],"));
  target.fields = trim_whitespace(name);
  if (const std::string_view rest = get_text_after(device, "]"); contains(rest, ",")) {
    target.fields += rest.substr(rest.find(','));
  }
  return target;
}

bool is_slurm_gres(std::string_view lowercase_line) {
  const size_t offset = lowercase_line.find("gpu:");
  return offset != std::string_view::npos && !lowercase_line.substr(offset).starts_with("gpu: ");
}

// Each GPU type in "gpu:TYPE[:COUNT]" or "gres/gpu:TYPE=COUNT". A driver or a CPU may follow the list.
void append_slurm_gpus(std::string_view lowercase_line, std::vector<TargetLine>& targets) {
  std::vector<std::string> types;
  std::string other_fields;
  for (const std::string_view field : split_nonempty(lowercase_line, ",;")) {
    if (!contains(field, "gpu:")) {
      // Other resources are "shard:8" or "cpu=4".
      if (field.find_first_of(":=") == std::string_view::npos || contains(field, "driver") || contains(field, "cuda")) {
        other_fields.append(",").append(field);
      }
      continue;
    }
    const std::string_view resource = get_text_after(field, "gpu:");
    const std::string_view type = resource.substr(0, resource.find_first_of(":= "));
    const bool is_count = parse_number(type) && !contains(resource, ":");
    if (type.empty() || is_count) {
      throw Error("'gpu:{}' has no GPU type. Write it like 'gpu:a100:4'; `sinfo -o %G` lists the types", type);
    }
    types.emplace_back(type);
    other_fields.append(",").append(get_text_after(resource, " "));
  }
  for (const std::string& type : types) {
    targets.push_back({type + other_fields});
  }
}

std::vector<std::string> split_csv_cells(std::string_view line) {
  std::vector<std::string> cells;
  for (const std::string_view cell : split_string(line, ",;\t")) {
    cells.emplace_back(trim_whitespace(cell));
  }
  return cells;
}

// "driver version" is the same column as "driver_version".
std::vector<std::string> split_csv_header(std::string_view lowercase_line) {
  std::vector<std::string> columns = split_csv_cells(lowercase_line);
  for (std::string& column : columns) {
    column = replace_all(column, " ", "_");
  }
  return columns;
}

bool is_gpu_name_column(std::string_view column) { return column == "name" || column == "gpu_name"; }

std::string select_csv_fields(std::string_view line, const std::vector<std::string>& columns) {
  const std::vector<std::string> cells = split_csv_cells(line);
  if (cells.size() != columns.size()) {
    throw Error("the row '{}' has {}, and the header has {}", line, format_count(cells.size(), "column"),
                columns.size());
  }
  std::vector<std::string> fields;
  for (size_t index = 0; index < cells.size(); ++index) {
    // "[N/A]" and "[Not Supported]".
    const bool has_value = !cells[index].empty() && !cells[index].starts_with('[') && cells[index] != "N/A";
    if (is_gpu_name_column(columns[index])) {
      fields.insert(fields.begin(), cells[index]);
    } else if (has_value && (columns[index] == "driver_version" || columns[index] == "driver")) {
      fields.push_back("driver " + cells[index]);
    } else if (has_value && columns[index].starts_with("compute_cap")) {
      fields.push_back(cells[index]);
    }
  }
  return join_strings(fields, ",");
}

// "GPU 0: NAME" and "GPU: NAME".
std::string_view remove_gpu_label(std::string_view line) {
  const std::string label = to_lowercase(line.substr(0, line.find(':')));
  const bool has_label =
      contains(line, ":") && label.starts_with("gpu") && label.find_first_not_of("0123456789 ", 3) == std::string::npos;
  return has_label ? get_text_after(line, ":") : line;
}

} // namespace

std::vector<TargetLine> split_target_text(std::string_view pasted_text) {
  const std::string text = normalize_pasted_text(pasted_text);
  std::vector<TargetLine> targets;
  std::vector<std::string> csv_columns;
  bool is_lspci_output = false;
  for (const std::string_view raw_line : split_nonempty(text, "\r\n")) {
    const std::string line = remove_parenthesized_details(raw_line);
    const std::string lowercase_line = to_lowercase(line);
    const bool is_lspci_detail = is_lspci_output && raw_line.starts_with('\t');
    const bool is_annotation =
        line.starts_with("$ ") || line.starts_with("# ") || trim_whitespace(raw_line).starts_with("~~~");
    const bool is_mig_device = lowercase_line.starts_with("mig ") && contains(lowercase_line, " device ");
    if (line.find_first_not_of(",; \t") == std::string::npos || is_annotation || is_lspci_detail || is_mig_device ||
        lowercase_line == "gres" || line == "(null)") {
      continue;
    }
    if (auto cells = split_csv_header(lowercase_line); std::ranges::any_of(cells, is_gpu_name_column)) {
      csv_columns = std::move(cells);
    } else if (!csv_columns.empty()) {
      targets.push_back({select_csv_fields(raw_line, csv_columns)});
      targets.back().fields = remove_parenthesized_details(targets.back().fields);
    } else if (contains(lowercase_line, k_lspci_vendor) || starts_with_pci_address(line)) {
      is_lspci_output = true;
      if (auto target = parse_lspci_line(line)) {
        targets.push_back(std::move(*target));
      }
    } else if (is_slurm_gres(lowercase_line)) {
      append_slurm_gpus(lowercase_line, targets);
    } else {
      targets.push_back({std::string(remove_gpu_label(line))});
    }
    if (!targets.empty() && targets.back().fields.size() > k_max_target_line_size) {
      throw Error("a GPU's description is longer than {} characters", k_max_target_line_size);
    }
  }
  return targets;
}

} // namespace cuvet
