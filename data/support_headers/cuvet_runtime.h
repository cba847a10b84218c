/* The old CUDA runtime API signatures and device properties, for any toolkit. Include it after the runtime.
   Written by `cuvet migrate`, and yours to keep or change. SPDX-License-Identifier: 0BSD */

#if defined(CUDART_VERSION) && !defined(CUVET_RUNTIME_H)
#define CUVET_RUNTIME_H

#if CUDART_VERSION < 12000
#define cuvet_cudaGraphInstantiate cudaGraphInstantiate
#else
#define cuvet_cudaGraphInstantiate(exec, graph, failed_node, log, log_size)                                            \
  ((void)(failed_node), (void)(log), (void)(log_size), cudaGraphInstantiate(exec, graph, 0))
#endif

/* Device code can no longer synchronize with child kernels, and newer GPUs reject the synchronization depth limit. */
#if CUDART_VERSION < 12000 || defined(CUDA_FORCE_CDP1_IF_SUPPORTED)
#define cuvet_cudaDeviceSetLimit cudaDeviceSetLimit
#else
static __inline cudaError_t cuvet_cudaDeviceSetLimit(enum cudaLimit limit, size_t value) {
  return limit == cudaLimitDevRuntimeSyncDepth ? cudaSuccess : cudaDeviceSetLimit(limit, value);
}
#endif

#if CUDART_VERSION < 13000
#define CUVET_PROPERTY(properties, field) ((properties).field)
#define cuvet_cudaMemAdvise cudaMemAdvise
#define cuvet_cudaMemPrefetchAsync cudaMemPrefetchAsync
#define cuvet_cudaGraphAddNode cudaGraphAddNode
#define cuvet_cudaGraphAddDependencies cudaGraphAddDependencies
#define cuvet_cudaGraphRemoveDependencies cudaGraphRemoveDependencies
#define cuvet_cudaGraphGetEdges cudaGraphGetEdges
#define cuvet_cudaGraphNodeGetDependencies cudaGraphNodeGetDependencies
#define cuvet_cudaGraphNodeGetDependentNodes cudaGraphNodeGetDependentNodes
#define cuvet_cudaStreamGetCaptureInfo cudaStreamGetCaptureInfo
#define cuvet_cudaStreamGetCaptureInfo_v2 cudaStreamGetCaptureInfo_v2
#define cuvet_cudaStreamUpdateCaptureDependencies cudaStreamUpdateCaptureDependencies
#else

/* Queries the device that filled `properties`, which need not be the current one. */
static __inline int cuvet_attribute(struct cudaDeviceProp properties, enum cudaDeviceAttr attribute) {
  int devices = 0, device, domain = -1, bus = -1, slot = -1, value = 0;
  cudaGetDeviceCount(&devices);
  for (device = 0; device < devices; ++device) {
    cudaDeviceGetAttribute(&domain, cudaDevAttrPciDomainId, device);
    cudaDeviceGetAttribute(&bus, cudaDevAttrPciBusId, device);
    cudaDeviceGetAttribute(&slot, cudaDevAttrPciDeviceId, device);
    if (domain == properties.pciDomainID && bus == properties.pciBusID && slot == properties.pciDeviceID) {
      cudaDeviceGetAttribute(&value, attribute, device);
      break;
    }
  }
  return value;
}
#define CUVET_PROPERTY(properties, field) cuvet_attribute(properties, CUVET_ATTRIBUTE_##field)
#define CUVET_ATTRIBUTE_clockRate cudaDevAttrClockRate
#define CUVET_ATTRIBUTE_memoryClockRate cudaDevAttrMemoryClockRate
#define CUVET_ATTRIBUTE_computeMode cudaDevAttrComputeMode
#define CUVET_ATTRIBUTE_deviceOverlap cudaDevAttrGpuOverlap
#define CUVET_ATTRIBUTE_kernelExecTimeoutEnabled cudaDevAttrKernelExecTimeout
#define CUVET_ATTRIBUTE_maxTexture1DLinear cudaDevAttrMaxTexture1DLinearWidth
#define CUVET_ATTRIBUTE_singleToDoublePrecisionPerfRatio cudaDevAttrSingleToDoublePrecisionPerfRatio

static __inline struct cudaMemLocation cuvet_location(int device) {
  struct cudaMemLocation location;
  location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
  location.id = device == cudaCpuDeviceId ? 0 : device;
  return location;
}

#ifdef __cplusplus
#define CUVET_OR_ZERO = 0
#else
#define CUVET_OR_ZERO
#endif

static __inline cudaError_t cuvet_cudaMemPrefetchAsync(const void* start, size_t bytes, int device,
                                                       cudaStream_t stream CUVET_OR_ZERO) {
  return cudaMemPrefetchAsync(start, bytes, cuvet_location(device), 0, stream);
}
static __inline cudaError_t cuvet_cudaStreamUpdateCaptureDependencies(cudaStream_t stream, cudaGraphNode_t* nodes,
                                                                      size_t node_count, unsigned flags CUVET_OR_ZERO) {
  return cudaStreamUpdateCaptureDependencies(stream, nodes, 0, node_count, flags);
}
static __inline cudaError_t cuvet_cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus* status,
                                                           unsigned long long* id CUVET_OR_ZERO,
                                                           cudaGraph_t* graph CUVET_OR_ZERO,
                                                           const cudaGraphNode_t** nodes CUVET_OR_ZERO,
                                                           size_t* node_count CUVET_OR_ZERO) {
  return cudaStreamGetCaptureInfo(stream, status, id, graph, nodes, 0, node_count);
}
#define cuvet_cudaStreamGetCaptureInfo_v2 cuvet_cudaStreamGetCaptureInfo
#define cuvet_cudaMemAdvise(start, bytes, advice, device) cudaMemAdvise(start, bytes, advice, cuvet_location(device))
#define cuvet_cudaGraphAddNode(node, graph, after, count, settings)                                                    \
  cudaGraphAddNode(node, graph, after, 0, count, settings)
#define cuvet_cudaGraphAddDependencies(graph, from, to, count) cudaGraphAddDependencies(graph, from, to, 0, count)
#define cuvet_cudaGraphRemoveDependencies(graph, from, to, count) cudaGraphRemoveDependencies(graph, from, to, 0, count)
#define cuvet_cudaGraphGetEdges(graph, from, to, count) cudaGraphGetEdges(graph, from, to, 0, count)
#define cuvet_cudaGraphNodeGetDependencies(node, found, count) cudaGraphNodeGetDependencies(node, found, 0, count)
#define cuvet_cudaGraphNodeGetDependentNodes(node, found, count) cudaGraphNodeGetDependentNodes(node, found, 0, count)
#endif
#endif
