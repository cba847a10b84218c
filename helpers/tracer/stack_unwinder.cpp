// ld.so loads an LD_AUDIT library into a separate namespace, and libgcc's unwinder searches only one namespace. So the
// tracer links its own copy of the unwinder, and implements the FDE lookup for it.

#include "stack_unwinder.hpp"

#include <dlfcn.h>
#include <unwind.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <span>

namespace cuvet::tracer {
namespace {

constexpr size_t k_max_frame_count = 32;

struct MappedObject {
  Word start;
  Word end;
  const link_map* map;
  const char* eh_frame_header;
};

// dladdr scans a whole symbol table, and most frames are in the same object as the previous one.
[[gnu::tls_model("initial-exec")]] thread_local MappedObject cached_object;

MappedObject find_mapped_object(Word address) {
  if (address >= cached_object.start && address < cached_object.end) {
    return cached_object;
  }
  Dl_info info{};
  link_map* map = nullptr;
  if (dladdr1(std::bit_cast<void*>(address), &info, reinterpret_cast<void**>(&map), RTLD_DL_LINKMAP) == 0) {
    return {};
  }
  MappedObject object{.start = std::bit_cast<Word>(info.dli_fbase), .map = map};
  const auto* header = static_cast<const ElfW(Ehdr)*>(info.dli_fbase);
  for (const auto& segment :
       std::span(std::bit_cast<const ElfW(Phdr)*>(object.start + header->e_phoff), header->e_phnum)) {
    if (segment.p_type == PT_LOAD) {
      object.end = std::max(object.end, map->l_addr + segment.p_vaddr + segment.p_memsz);
    } else if (segment.p_type == PT_GNU_EH_FRAME) {
      object.eh_frame_header = std::bit_cast<const char*>(map->l_addr + segment.p_vaddr);
    }
  }
  cached_object = object;
  return object;
}

void add_object_address(RecordBuilder& record, std::string_view file_field, std::string_view address_field,
                        const link_map& map, Word address) {
  record.add_field(file_field, map.l_name).add_field(address_field, address - map.l_addr);
}

struct UnwindState {
  RecordBuilder& record;
  size_t frame_count;
};

_Unwind_Reason_Code add_stack_frame(_Unwind_Context* context, void* argument) {
  UnwindState& state = *static_cast<UnwindState*>(argument);
  // The return address may belong to the next line or function, so use an address inside the call instruction.
  const Word address = _Unwind_GetIP(context) - 1;
  const link_map* map = find_mapped_object(address).map;
  if (map != nullptr && map->l_ld != _DYNAMIC) {
    add_object_address(state.record, fields::k_frame_file, fields::k_frame_address, *map, address);
    ++state.frame_count;
  }
  return state.frame_count < k_max_frame_count ? _URC_NO_REASON : _URC_END_OF_STACK;
}

} // namespace

bool add_address(RecordBuilder& record, std::string_view file_field, std::string_view address_field, Word address) {
  cached_object = {};
  const link_map* map = find_mapped_object(address).map;
  if (map != nullptr) {
    add_object_address(record, file_field, address_field, *map, address);
  }
  return map != nullptr;
}

void add_stack_trace(RecordBuilder& record) {
  cached_object = {};
  UnwindState state{record, 0};
  _Unwind_Backtrace(add_stack_frame, &state);
}

struct DwarfEhBases {
  void* text;
  void* data;
  const char* function;
};

// Supports the .eh_frame_hdr encoding that the Linux Standard Base specifies and every linker writes: a sorted table
// of 32-bit offsets from the start of the section.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" const void* _Unwind_Find_FDE(const char* address, DwarfEhBases* bases) {
  struct FdeTableEntry {
    int32_t function_offset;
    int32_t fde_offset;
  };
  const char* section = find_mapped_object(std::bit_cast<Word>(address)).eh_frame_header;
  if (section == nullptr || std::memcmp(section, "\x01\x1b\x03\x3b", 4) != 0) {
    return nullptr;
  }
  const std::span rows(reinterpret_cast<const FdeTableEntry*>(section + 12),
                       *reinterpret_cast<const uint32_t*>(section + 8));
  const auto next_row = std::ranges::upper_bound(rows, address - section, {}, &FdeTableEntry::function_offset);
  if (next_row == rows.begin()) {
    return nullptr;
  }
  const char* function = section + std::prev(next_row)->function_offset;
  const char* fde = section + std::prev(next_row)->fde_offset;
  const uint32_t function_size = *reinterpret_cast<const uint32_t*>(fde + 12);
  *bases = {.function = function};
  return address < function + function_size ? fde : nullptr;
}

} // namespace cuvet::tracer
