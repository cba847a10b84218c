#pragma once

#include "analysis/check/rules/rule.hpp"

namespace cuvet {

/// Whether the process needs this library to use CUDA. A `probable_dlopen` library is required only if its requester
/// has no other CUDA library.
bool is_library_required(const LinkMap& link_map, const LibraryLookup& lookup);
/// "./solver is linked against it".
std::string describe_requester(const Scenario& scenario, const LibraryLookup& lookup);
/// "./solver will not start: CAUSE"; "will not load" for a library, and "will fail" if `lookup` happens after startup.
RuleViolation make_library_load_failure(const Scenario& scenario, const LibraryLookup& lookup, std::string_view cause);
/// Returns nullopt if ld.so aborts the program first, or if the program has no CUDA runtime to return a status.
std::optional<CudaStatus> predict_status_without_libcuda(const Scenario& scenario);

/// A failure to access the GPU. A missing, stub or outdated libcuda fails earlier, so its status replaces `status`.
RuleViolation make_unreachable_gpu_failure(const Scenario& scenario, std::string_view cause,
                                           CudaStatus status = CudaStatus::no_device);
/// Whether the process needs a PCI GPU on native Linux, and NVIDIA's kernel module is not loaded.
bool is_kernel_module_missing(const Scenario& scenario);

} // namespace cuvet
