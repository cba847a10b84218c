// Recent libcuda files have a note such as {"format":1,"CUDA version":"13.0","driver":[535,550,580],"device":[1,2]}.
// Both the installed library and the forward-compatibility library have it: only their paths differ.

#include "facts/binary/driver_library.hpp"

#include "util/json.hpp"
#include "util/strings.hpp"

#include <algorithm>

namespace cuvet {
namespace {

void read_compatibility_note(Bytes note, DriverLibrary& driver) {
  constexpr uint64_t k_max_note_size = 4096;
  const auto json_offset = note.find("{\"");
  if (!json_offset || note.size() > k_max_note_size) {
    return;
  }
  const auto fields = parse_flat_json(note.read_c_string(*json_offset));
  if (const auto cuda_version = fields.find("CUDA version");
      cuda_version != fields.end() && !cuda_version->second.empty()) {
    driver.cuda_version = Version::parse(cuda_version->second.front());
  }
  if (const auto branches = fields.find("driver"); branches != fields.end()) {
    std::vector<int>& numbers = driver.kernel_module_branches.emplace();
    for (const std::string& branch : branches->second) {
      numbers.push_back(Version::parse(branch).value_or(Version()).get_major());
    }
  }
}

// A copy renamed to libcuda.so.1 still contains the versioned path of its application profiles.
std::optional<Version> find_driver_version_string(const ElfFile& elf) {
  constexpr std::string_view k_marker = "/usr/share/nvidia/nvidia-application-profiles-";
  for (const Bytes data : elf.get_data_sections()) {
    for (auto offset = data.find_last(k_marker); offset; offset = data.find_last(k_marker, *offset)) {
      if (const auto version = Version::parse_prefix(data.read_c_string(*offset + k_marker.size()))) {
        return version;
      }
    }
  }
  return std::nullopt;
}

// The stub's cuInit is "return 34", on x86 and on Arm.
bool has_stub_cuinit(const ElfFile& elf, const DynamicSymbols& symbols) {
  constexpr uint64_t k_body_size = 16;
  const auto address = symbols.find_definition("cuInit");
  const Bytes code = address ? elf.slice_at_address(*address) : Bytes();
  const Bytes body = code.slice(0, std::min(code.size(), k_body_size));
  return body.find({"\xB8\x22\0\0\0", 5}) || body.find("\x40\x04\x80\x52");
}

} // namespace

std::optional<Version> parse_driver_file_version(std::string_view name) {
  const auto version = parse_library_version(name);
  return version && version->get_major() >= 100 ? version : std::nullopt;
}

void read_driver_library(const ElfFile& elf, const DynamicSymbols& symbols, std::string_view name, Binary& binary) {
  DriverLibrary& driver = binary.driver.emplace();
  if (const ElfSection* note = elf.find_section(".note.cuda.fwd_compatibility")) {
    read_compatibility_note(note->bytes, driver);
  }
  binary.library_version = parse_driver_file_version(name);
  if (!binary.library_version) {
    binary.library_version = find_driver_version_string(elf);
  }
  // Older stubs return other values, but no stub has a non-weak import, which access to a GPU would need.
  const bool has_only_weak_imports = std::ranges::all_of(symbols.collect_imports(), &ImportedSymbol::is_weak);
  const bool is_unversioned = !driver.cuda_version && !parse_library_version(name).value_or(Version()).has_minor();
  driver.is_stub = has_only_weak_imports && (is_unversioned || has_stub_cuinit(elf, symbols));
}

} // namespace cuvet
