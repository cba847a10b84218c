#include "facts/binary/module_content.hpp"

#include "cuda/toolkit.hpp"
#include "facts/binary/cubin.hpp"
#include "facts/binary/fatbin.hpp"
#include "facts/binary/ptx.hpp"
#include "util/error.hpp"

namespace cuvet {
namespace {

const FatbinEntry* find_smallest_image(const Module& module, ImageKind kind) {
  const FatbinEntry* smallest = nullptr;
  for (const FatbinEntry& image : module.images) {
    if (image.kind == kind && (smallest == nullptr || image.uncompressed_size < smallest->uncompressed_size)) {
      smallest = &image;
    }
  }
  return smallest;
}

} // namespace

ModuleContent read_module_content(Bytes file, const Module& module) {
  try {
    if (const FatbinEntry* cubin = find_smallest_image(module, ImageKind::cubin)) {
      return read_cubin_content(ElfFile(extract_image(file, *cubin).bytes));
    }
    if (const FatbinEntry* ptx = find_smallest_image(module, ImageKind::ptx)) {
      return read_ptx_content(extract_image(file, *ptx).bytes.read_c_string(0));
    }
    return {.is_opaque = !module.images.empty()};
  } catch (const Error& error) {
    return {.is_opaque = true, .parse_error = error.what()};
  }
}

std::optional<Version> read_module_toolkit(Bytes file, const Module& module) {
  // A cubin records the exact version, while two toolkits can share a PTX ISA version.
  if (const FatbinEntry* cubin = find_smallest_image(module, ImageKind::cubin)) {
    return read_cubin_toolkit(ElfFile(extract_image(file, *cubin).bytes));
  }
  const FatbinEntry* ptx = find_smallest_image(module, ImageKind::ptx);
  return ptx != nullptr ? find_toolkit_for_ptx(ptx->ptx_version) : std::nullopt;
}

} // namespace cuvet
