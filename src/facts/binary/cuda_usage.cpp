// Searching a file's data is the only expensive step in parsing it, so a cheap condition guards each search.

#include "facts/binary/cuda_usage.hpp"

#include "facts/binary/device_code.hpp"
#include "facts/binary/dlopen_names.hpp"
#include "facts/binary/driver_library.hpp"
#include "facts/binary/elf_dynamic.hpp"
#include "facts/binary/runtime_version.hpp"
#include "util/algorithms.hpp"
#include "util/strings.hpp"

namespace cuvet {
namespace {

struct ImportedApis {
  bool has_dlopen = false;
  bool has_module_load = false;
  bool has_cuda_runtime = false;
  bool has_python_module_init = false;
  bool has_nvrtc_get_ptx = false;
  bool has_nvrtc_get_cubin = false;
};

ImportedApis classify_imports(const DynamicSymbols& symbols) {
  ImportedApis imports;
  for (const ImportedSymbol& symbol : symbols.collect_imports()) {
    const std::string_view name = symbol.name;
    if (name == "dlopen" || name == "dlmopen") {
      imports.has_dlopen = true;
    } else if (name.starts_with("cuModuleLoad") || name.starts_with("cuLibraryLoad") ||
               name.starts_with("cudaLibraryLoad")) {
      imports.has_module_load = true;
    } else if (name == "__cudaRegisterFatBinary") {
      imports.has_cuda_runtime = true;
    } else if (name == "nvrtcGetPTX") {
      imports.has_nvrtc_get_ptx = true;
    } else if (name == "nvrtcGetCUBIN" || name.starts_with("__nvJitLink")) {
      imports.has_nvrtc_get_cubin = true;
    } else if (name.starts_with("PyModule") || name.starts_with("Py_InitModule")) {
      imports.has_python_module_init = true;
    }
  }
  return imports;
}

void detect_cuda_runtime(const ElfFile& elf, Binary& binary) {
  binary.contains_runtime = binary.has_role(LibraryRole::runtime) || contains_cuda_runtime(elf);
  if (binary.contains_runtime) {
    binary.runtime_version = read_runtime_version(elf);
  }
}

void read_cuda_library(const ElfFile& elf, const DynamicSymbols& symbols, std::string_view name, Binary& binary) {
  const LibraryInfo& library = *binary.library;
  if (library.role == LibraryRole::driver) {
    read_driver_library(elf, symbols, name, binary);
    return;
  }
  if (library.role == LibraryRole::driver_component) {
    binary.library_version = parse_driver_file_version(name);
    return;
  }
  if (library.role == LibraryRole::runtime ||
      (library.role == LibraryRole::kernel_dispatcher && classify_imports(symbols).has_dlopen)) {
    detect_cuda_runtime(elf, binary);
  }
  if (!library.dlopen_prefix.empty()) {
    binary.dlopen_names = find_sublibrary_names(elf, library.dlopen_prefix);
  }
  const auto version_address =
      library.version_symbol.empty() ? std::nullopt : symbols.find_definition(library.version_symbol);
  if (version_address) {
    const Bytes value = elf.slice_at_address(*version_address);
    binary.library_version = Version(value.read_u8(2), value.read_u8(1));
  } else if (const auto version = parse_library_version(name); version && version->has_minor()) {
    binary.library_version = version;
  }
}

void read_cuda_usage(const ElfFile& elf, const DynamicSymbols& symbols, Binary& binary) {
  const ImportedApis imports = classify_imports(symbols);
  binary.is_python_extension = imports.has_python_module_init && binary.kind == FileKind::library;
  binary.uses_only_nvrtc_ptx = imports.has_nvrtc_get_ptx && !imports.has_nvrtc_get_cubin;
  // A static executable has no imports, but may still call dlopen.
  if (imports.has_dlopen || (binary.linkage.needed.empty() && !binary.modules.empty())) {
    binary.dlopen_names = find_cuda_library_names(elf);
  }
  const bool references_libcuda = std::ranges::any_of(binary.dlopen_names, is_libcuda);
  if (references_libcuda && !imports.has_cuda_runtime) {
    detect_cuda_runtime(elf, binary);
  }
  if (binary.contains_runtime) {
    std::erase_if(binary.dlopen_names, is_libcuda);
  }

  // Without section headers, registered fatbins can be found only by scanning the data.
  const bool has_unlocated_registered_modules =
      elf.sections.empty() && (binary.contains_runtime || imports.has_cuda_runtime);
  binary.loads_modules =
      imports.has_module_load || (references_libcuda && !binary.contains_runtime && binary.modules.empty());
  if (binary.loads_modules || has_unlocated_registered_modules) {
    for (Module& module : find_embedded_modules(elf)) {
      if (has_unlocated_registered_modules && !module.is_standalone) {
        module.role = ModuleRole::registered;
      }
      binary.modules.push_back(std::move(module));
    }
  }
  // Toolkits before 4.0 had no dedicated section for device code.
  if (imports.has_cuda_runtime && binary.modules.empty() && binary.unsupported_container.empty()) {
    binary.unsupported_container = "an unknown container";
  }
}

} // namespace

void read_loadable_elf(const ElfFile& elf, std::string_view name, Binary& binary) {
  if ((elf.type != k_et_exec && elf.type != k_et_dyn) || elf.segments.empty()) {
    return;
  }
  binary.linkage = read_linkage(elf);
  const Linkage& linkage = binary.linkage;
  // Some libraries, libc and libcuda among them, are also executable.
  const bool is_program =
      elf.type == k_et_exec || linkage.is_pie || (!linkage.interpreter.empty() && linkage.soname.empty());
  binary.kind = is_program ? FileKind::program : FileKind::library;
  binary.library = is_program ? nullptr : find_library(linkage.soname.empty() ? name : linkage.soname);

  const DynamicSymbols symbols(elf);
  if (binary.library != nullptr) {
    read_cuda_library(elf, symbols, name, binary);
  } else {
    read_cuda_usage(elf, symbols, binary);
  }
}

} // namespace cuvet
