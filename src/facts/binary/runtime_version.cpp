// The runtime has its version in no string or note, only in the code of cudaRuntimeGetVersion, which stores a
// constant such as 12040 through its argument. Every runtime from 9.2 to 13.5 contains that code twice. Other libraries
// have a function of the same shape (cuFFT 12.0 stores 12000), but once. The runtime is usually linked last, so the
// search runs backwards and ends within a megabyte.

#include "facts/binary/runtime_version.hpp"

#include "facts/binary/elf_format.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

class RuntimeVersionCandidates {
public:
  /// Returns true if `constant` is a version that was added before, which makes it the only candidate.
  bool add(uint32_t constant) {
    const uint32_t major = constant / 1000;
    const uint32_t minor = constant % 1000 / 10;
    if (constant % 10 != 0 || major < 5 || major > 30 || minor > 9) {
      return false;
    }
    const Version version(static_cast<uint16_t>(major), static_cast<uint16_t>(minor));
    if (contains_value(m_versions, version)) {
      m_versions = {version};
      return true;
    }
    m_versions.push_back(version);
    return false;
  }

  std::optional<Version> get_unique_version() const {
    return m_versions.size() == 1 ? std::optional(m_versions[0]) : std::nullopt;
  }

private:
  std::vector<Version> m_versions;
};

// test %rdi, %rdi; ...; movl $constant, (%rdi); ...; ret. The store's bytes alone also occur inside other instructions.
bool scan_x86_64_for_version(Bytes code, RuntimeVersionCandidates& candidates) {
  constexpr std::string_view k_store = "\xC7\x07";
  const auto is_in_getter = [text = code.to_string_view()](size_t offset) {
    const size_t lookbehind_size = std::min<size_t>(offset, 64);
    return contains(text.substr(offset + 6, 8), "\xC3") &&
           contains(text.substr(offset - lookbehind_size, lookbehind_size), "\x48\x85\xFF");
  };
  for (auto offset = code.find_last(k_store); offset; offset = code.find_last(k_store, *offset)) {
    if (code.contains_range(*offset, 6) && is_in_getter(*offset) && candidates.add(code.read_u32(*offset + 2))) {
      return true;
    }
  }
  return false;
}

// mov wN, #constant; mov w0, #0; str wN, [xM]
bool scan_aarch64_for_version(Bytes code, RuntimeVersionCandidates& candidates) {
  constexpr uint32_t k_move = 0x52800000;
  constexpr uint32_t k_store = 0xb9000000;
  for (uint64_t end = code.size() / 4 * 4; end >= 12; end -= 4) {
    const uint32_t move = code.read_u32(end - 12);
    if ((move & 0xffe00000) == k_move && code.read_u32(end - 8) == k_move &&
        (code.read_u32(end - 4) & 0xfffffc1f) == (k_store | (move & 0x1f)) && candidates.add((move >> 5) & 0xffff)) {
      return true;
    }
  }
  return false;
}

} // namespace

bool contains_cuda_runtime(const ElfFile& elf) {
  // A program may have its own table of error names, but not the name of the driver as well.
  return elf.contains_string_constant("cudaErrorInsufficientDriver") &&
         elf.contains_string_constant("cudaRuntimeGetVersion") &&
         elf.contains_string_constant(get_library_stem(k_libcuda_soname));
}

std::optional<Version> read_runtime_version(const ElfFile& elf) {
  RuntimeVersionCandidates candidates;
  for (const Bytes code : elf.get_code_sections()) {
    if ((elf.platform.elf_machine == k_em_x86_64 && scan_x86_64_for_version(code, candidates)) ||
        (elf.platform.elf_machine == k_em_aarch64 && scan_aarch64_for_version(code, candidates))) {
      break;
    }
  }
  return candidates.get_unique_version();
}

} // namespace cuvet
