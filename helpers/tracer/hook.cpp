// Replaces a library's symbol table with a copy that points to trampolines. This covers every kind of binding: lazy,
// immediate, dlsym and RTLD_DEEPBIND. It patches no code and maps no executable memory.

#include "hook.hpp"

#include "log_writer.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <span>
#include <utility>

namespace cuvet::tracer {
namespace {

constexpr size_t k_max_hook_count = 4096;

struct HookSlot {
  Hook hook;
  /// Null for a function that came from cuGetProcAddress.
  const link_map* library;
  bool is_released;
};

std::array<HookSlot, k_max_hook_count> hook_slots;
std::atomic<size_t> used_slot_count = 0;
[[gnu::tls_model("initial-exec")]] thread_local uint32_t current_slot_index;

template <typename Indices>
struct TrampolineSet;

template <size_t... Index>
struct TrampolineSet<std::index_sequence<Index...>> {
  template <size_t>
  using Argument = Word;
  using Function = Word (*)(float, float, Argument<Index>...);

  [[gnu::noinline]] static Word dispatch(float first_float, float second_float, Argument<Index>... words) {
    InterceptedCall call{hook_slots[current_slot_index].hook, {words...}, {first_float, second_float}};
    return call.hook.handler(call);
  }

  template <uint32_t SlotIndex>
  static Word enter_slot(float first_float, float second_float, Argument<Index>... words) {
    current_slot_index = SlotIndex;
    return dispatch(first_float, second_float, words...);
  }

  template <uint32_t... SlotIndex>
  static constexpr std::array<Function, sizeof...(SlotIndex)>
  make_table(std::integer_sequence<uint32_t, SlotIndex...> /*indices*/) {
    return {enter_slot<SlotIndex>...};
  }

  static Word invoke_original(const InterceptedCall& call) {
    return std::bit_cast<Function>(call.hook.original_function)(call.float_arguments[0], call.float_arguments[1],
                                                                call.integer_arguments[Index]...);
  }
};

using Trampolines =
    TrampolineSet<std::make_index_sequence<std::tuple_size_v<decltype(InterceptedCall::integer_arguments)>>>;
constexpr auto k_trampolines = Trampolines::make_table(std::make_integer_sequence<uint32_t, k_max_hook_count>());

std::span<HookSlot> get_used_slots() { return {hook_slots.data(), std::min(used_slot_count.load(), k_max_hook_count)}; }
Word get_trampoline_address(const HookSlot& slot) {
  return std::bit_cast<Word>(k_trampolines[static_cast<size_t>(&slot - hook_slots.data())]);
}

Word add_hook(Word function, std::string_view name, CallHandler handler, const link_map* library) {
  const size_t slot_index = used_slot_count++;
  HookSlot* slot = hook_slots.end();
  if (slot_index < k_max_hook_count) {
    slot = &hook_slots[slot_index];
  } else if (library != nullptr) {
    // Only calls from ld.so, which holds its own lock, reuse a released slot.
    slot = std::ranges::find(hook_slots, true, &HookSlot::is_released);
  }
  if (slot == hook_slots.end()) {
    increment_lost_count();
    return function;
  }
  *slot = {.hook = {.handler = handler}, .library = library};
  std::memcpy(slot->hook.name.data(), name.data(), std::min(name.size(), slot->hook.name.size() - 1));
  std::atomic_ref(slot->hook.original_function) = function;
  return get_trampoline_address(*slot);
}

ElfW(Dyn) * find_dynamic_entry(const link_map& library, ElfW(Sxword) tag) {
  ElfW(Dyn)* entry = library.l_ld;
  while (entry->d_tag != tag && entry->d_tag != DT_NULL) {
    ++entry;
  }
  return entry->d_tag == tag ? entry : nullptr;
}

template <typename T>
const T* find_dynamic_table(const link_map& library, ElfW(Sxword) tag) {
  const ElfW(Dyn)* entry = find_dynamic_entry(library, tag);
  return entry != nullptr ? std::bit_cast<const T*>(entry->d_un.d_ptr) : nullptr;
}

// ELF records the count only in the hash table: DT_HASH stores it, and DT_GNU_HASH implies it by where its last chain
// ends.
size_t count_dynamic_symbols(const link_map& library) {
  const auto* hash_table = find_dynamic_table<uint32_t>(library, DT_GNU_HASH);
  if (hash_table == nullptr) {
    return find_dynamic_table<uint32_t>(library, DT_HASH)[1];
  }
  const uint32_t first_hashed_index = hash_table[1];
  const std::span buckets(hash_table + 4 + hash_table[2] * (sizeof(Word) / sizeof(uint32_t)), hash_table[0]);
  uint32_t last_index = std::ranges::max(buckets);
  while (last_index >= first_hashed_index &&
         (buckets.data()[buckets.size() + last_index - first_hashed_index] & 1) == 0) {
    ++last_index;
  }
  return std::max(last_index + 1, first_hashed_index);
}

} // namespace

Word InterceptedCall::invoke_original() const { return Trampolines::invoke_original(*this); }

Word wrap_with_hook(Word function, std::string_view name, CallHandler handler) {
  for (HookSlot& slot : get_used_slots()) {
    if (get_trampoline_address(slot) == function ||
        (!slot.is_released && std::atomic_ref(slot.hook.original_function) == function &&
         slot.hook.handler == handler)) {
      return get_trampoline_address(slot);
    }
  }
  return add_hook(function, name, handler, nullptr);
}

Word resolve_original_function(Word address) {
  const auto slot = std::ranges::find(get_used_slots(), address, get_trampoline_address);
  return slot != get_used_slots().end() ? slot->hook.original_function : address;
}

bool install_export_hooks(link_map& library, CallHandler (*select_handler)(std::string_view name, Word function)) {
  // ld.so makes these addresses absolute, unless the dynamic section is read-only.
  ElfW(Dyn)* symtab_entry = find_dynamic_entry(library, DT_SYMTAB);
  const char* string_table = find_dynamic_table<char>(library, DT_STRTAB);
  if (symtab_entry == nullptr || std::bit_cast<Word>(string_table) < library.l_addr) {
    return false;
  }
  const size_t symbol_count = count_dynamic_symbols(library);
  void* symtab_copy =
      mmap(nullptr, symbol_count * sizeof(ElfW(Sym)), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (symtab_copy == MAP_FAILED) {
    return false;
  }
  std::memcpy(symtab_copy, find_dynamic_table<ElfW(Sym)>(library, DT_SYMTAB), symbol_count * sizeof(ElfW(Sym)));
  for (ElfW(Sym) & symbol : std::span(static_cast<ElfW(Sym)*>(symtab_copy), symbol_count)) {
    const Word function = library.l_addr + symbol.st_value;
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) {
      continue;
    }
    if (const CallHandler handler = select_handler(string_table + symbol.st_name, function)) {
      symbol.st_value = add_hook(function, string_table + symbol.st_name, handler, &library) - library.l_addr;
    }
  }
  symtab_entry->d_un.d_ptr = std::bit_cast<Word>(symtab_copy);
  return true;
}

void release_hooks(const link_map& library) {
  for (HookSlot& slot : get_used_slots()) {
    if (slot.library == &library) {
      slot.is_released = true;
    }
  }
}

} // namespace cuvet::tracer
