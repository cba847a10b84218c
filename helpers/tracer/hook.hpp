#pragma once

#include <link.h>

#include <array>
#include <bit>
#include <cstdint>
#include <string_view>

namespace cuvet::tracer {

using Word = uintptr_t;

struct Hook;

/// A call to a function of unknown signature. It forwards more arguments than any hooked function takes.
struct InterceptedCall {
  const Hook& hook;
  std::array<Word, 18> integer_arguments;
  std::array<float, 2> float_arguments;

  template <typename T>
  T* get_pointer(size_t index) const {
    return std::bit_cast<T*>(integer_arguments[index]);
  }
  /// Calls the original function with these arguments, and returns its result.
  Word invoke_original() const;
};

using CallHandler = Word (*)(InterceptedCall&);

struct Hook {
  Word original_function;
  CallHandler handler;
  std::array<char, 64> name;
};

/// Returns the trampoline to call instead of `function`.
Word wrap_with_hook(Word function, std::string_view name, CallHandler handler);
/// The original function if `address` is a trampoline, and otherwise `address`.
Word resolve_original_function(Word address);
/// Hooks each export for which `select_handler` returns a handler. No symbol of `library` may be bound yet.
bool install_export_hooks(link_map& library, CallHandler (*select_handler)(std::string_view name, Word function));
/// Frees the hook slots of an unloaded library for reuse.
void release_hooks(const link_map& library);

} // namespace cuvet::tracer
