// From the innermost frame outwards, a stack contains the runtime's private functions, its public function, possibly a
// library such as cuBLAS, the wrappers that nvcc and its headers generate, and finally the program's code.

#include "analysis/live/call_site.hpp"

#include "facts/binary/module_content.hpp"
#include "util/fs/path.hpp"
#include "util/strings.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace cuvet {
namespace {

constexpr std::string_view k_device_stub_prefix = "__device_stub_";
// Since CUDA 13, <<<...>>> compiles to calls to these.
constexpr auto k_launch_function_prefixes = std::to_array<std::string_view>({"__cudaLaunchKernel", "__cudaGetKernel"});
constexpr auto k_internal_function_prefixes =
    std::to_array<std::string_view>({"__cuda", "cudart::", "libcudart_static_", "__wrapper__device_stub_"});
constexpr auto k_system_library_prefixes =
    std::to_array<std::string_view>({"ld-linux", "libc.so", "libdl.so", "libpthread.so", "libffi"});

bool starts_with_any_prefix(std::string_view text, std::span<const std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

// "cudaMalloc" for "cudaError cudaMalloc<int>(int**, unsigned long)".
std::string extract_function_name(const std::string& symbol) {
  std::string name = replace_all(demangle_symbol(symbol), "(anonymous namespace)::", "");
  name.resize(std::min(name.size(), name.find_first_of("<(.")));
  return name.substr(name.rfind(' ') + 1);
}

// Empty if `function_name` is not part of the runtime API.
std::string get_runtime_api_name(std::string_view function_name) {
  if (starts_with_any_prefix(function_name, k_launch_function_prefixes)) {
    return "cudaLaunchKernel";
  }
  const bool is_public = function_name.starts_with("cuda") && function_name.size() > 4 && function_name[4] >= 'A' &&
                         function_name[4] <= 'Z';
  return std::string(is_public ? function_name.substr(0, function_name.find('_')) : "");
}

class CallSiteResolver {
public:
  explicit CallSiteResolver(CallSite call_site) : m_call_site(std::move(call_site)) {}

  /// Call with the innermost frame first. Returns true if this frame is the program's call.
  bool visit_frame(const std::string& path, const Binary& binary, const SourceLocation& location) {
    const std::string function_name = extract_function_name(location.function);
    const std::string api_name = get_runtime_api_name(function_name);
    if (binary.contains_runtime && !m_call_site.runtime_version &&
        (m_call_site.api_function.empty() || !api_name.empty())) {
      m_call_site.runtime_version = binary.runtime_version;
    }
    if (binary.library != nullptr) {
      if (!function_name.empty() && !contains(function_name, "::")) {
        m_call_site.api_function = api_name.empty() ? function_name : api_name;
      }
      return false;
    }
    if (function_name.starts_with(k_device_stub_prefix)) {
      if (m_call_site.kernel_symbol.empty()) {
        m_call_site.kernel_symbol = function_name.substr(k_device_stub_prefix.size());
      }
      m_has_seen_device_stub = true;
      return false;
    }

    const bool is_in_static_runtime = binary.contains_runtime && m_call_site.api_function.empty();
    if (!api_name.empty() && is_in_static_runtime) {
      m_call_site.api_function = api_name;
      return false;
    }
    const bool is_header_wrapper = !api_name.empty() && (api_name == m_call_site.api_function ||
                                                         get_file_name(location.file).starts_with("cuda_runtime"));
    if (is_header_wrapper) {
      return false;
    }
    if (starts_with_any_prefix(function_name, k_internal_function_prefixes) ||
        (is_in_static_runtime && function_name.empty()) || is_kernel_host_stub(function_name, location)) {
      m_call_site.caller.path = path;
      return false;
    }

    // A direct driver call returns the driver's status codes, even if the file also contains a runtime.
    if (m_call_site.api_function.empty()) {
      m_call_site.runtime_version.reset();
    }
    m_call_site.caller = {path, demangle_symbol(location.function), location.file,
                          location.line != 0 ? std::optional(location.line) : std::nullopt};
    return true;
  }

  CallSite take_call_site() && { return std::move(m_call_site); }

private:
  // nvcc generates a host function that has the kernel's name and calls __device_stub_.
  bool is_kernel_host_stub(const std::string& function_name, const SourceLocation& location) const {
    return (m_has_seen_device_stub && function_name == extract_function_name(m_call_site.kernel_symbol)) ||
           (!function_name.empty() && location.function == m_call_site.kernel_symbol);
  }

  CallSite m_call_site;
  bool m_has_seen_device_stub = false;
};

} // namespace

CallSite resolve_call_site(BinaryCache& binaries, Symbolizer& symbolizer, const TraceEvent& event) {
  CallSite call_site{.api_function = event.is_runtime_call() ? event.api_function : "",
                     .kernel_symbol = event.kernel_symbol};
  if (const auto& host_stub = event.host_stub_location) {
    call_site.kernel_symbol = symbolizer.symbolize(host_stub->path, host_stub->address).back().function;
  }
  CallSiteResolver resolver(std::move(call_site));
  for (const StackFrame& frame : event.stack) {
    if (starts_with_any_prefix(get_file_name(frame.path), k_system_library_prefixes)) {
      continue;
    }
    for (const SourceLocation& location : symbolizer.symbolize(frame.path, frame.address)) {
      if (resolver.visit_frame(frame.path, binaries.read(frame.path), location)) {
        return std::move(resolver).take_call_site();
      }
    }
  }
  return std::move(resolver).take_call_site();
}

} // namespace cuvet
