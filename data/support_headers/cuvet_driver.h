/* CUDA driver API functions with their old signatures, for any toolkit. Include it after cuda.h.
   Written by `cuvet migrate`, and yours to keep or change. SPDX-License-Identifier: 0BSD */

#if defined(CUDA_VERSION) && !defined(CUVET_DRIVER_H)
#define CUVET_DRIVER_H

static __inline const char* cuvet_getCudaDrvErrorString(CUresult status) {
  const char* name = 0;
#if CUDA_VERSION >= 6000
  cuGetErrorName(status, &name);
#endif
  return name ? name : "CUDA_ERROR not found!";
}

#if CUDA_VERSION < 12000
#define cuvet_cuGraphInstantiate cuGraphInstantiate
#define cuvet_cuGetProcAddress cuGetProcAddress
#else
#define cuvet_cuGraphInstantiate(exec, graph, failed_node, log, log_size)                                              \
  ((void)(failed_node), (void)(log), (void)(log_size), cuGraphInstantiate(exec, graph, 0))
#define cuvet_cuGetProcAddress(name, found, version, flags) cuGetProcAddress(name, found, version, flags, 0)
#endif

#if CUDA_VERSION < 13000
#define cuvet_cuCtxCreate cuCtxCreate
#define cuvet_cuMemAdvise cuMemAdvise
#define cuvet_cuMemPrefetchAsync cuMemPrefetchAsync
#define cuvet_cuGraphAddNode cuGraphAddNode
#define cuvet_cuGraphAddDependencies cuGraphAddDependencies
#define cuvet_cuGraphRemoveDependencies cuGraphRemoveDependencies
#define cuvet_cuGraphGetEdges cuGraphGetEdges
#define cuvet_cuGraphNodeGetDependencies cuGraphNodeGetDependencies
#define cuvet_cuGraphNodeGetDependentNodes cuGraphNodeGetDependentNodes
#define cuvet_cuStreamGetCaptureInfo cuStreamGetCaptureInfo
#define cuvet_cuStreamUpdateCaptureDependencies cuStreamUpdateCaptureDependencies
#else

static __inline CUmemLocation cuvet_driver_location(CUdevice device) {
  CUmemLocation location;
  location.type = device == CU_DEVICE_CPU ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE;
  location.id = device == CU_DEVICE_CPU ? 0 : device;
  return location;
}

#define cuvet_cuCtxCreate(context, flags, device) cuCtxCreate(context, 0, flags, device)
#define cuvet_cuMemAdvise(start, bytes, advice, device) cuMemAdvise(start, bytes, advice, cuvet_driver_location(device))
#define cuvet_cuMemPrefetchAsync(start, bytes, device, stream)                                                         \
  cuMemPrefetchAsync(start, bytes, cuvet_driver_location(device), 0, stream)
#define cuvet_cuGraphAddNode(node, graph, after, count, settings) cuGraphAddNode(node, graph, after, 0, count, settings)
#define cuvet_cuGraphAddDependencies(graph, from, to, count) cuGraphAddDependencies(graph, from, to, 0, count)
#define cuvet_cuGraphRemoveDependencies(graph, from, to, count) cuGraphRemoveDependencies(graph, from, to, 0, count)
#define cuvet_cuGraphGetEdges(graph, from, to, count) cuGraphGetEdges(graph, from, to, 0, count)
#define cuvet_cuGraphNodeGetDependencies(node, found, count) cuGraphNodeGetDependencies(node, found, 0, count)
#define cuvet_cuGraphNodeGetDependentNodes(node, found, count) cuGraphNodeGetDependentNodes(node, found, 0, count)
#define cuvet_cuStreamGetCaptureInfo(stream, status, id, graph, nodes, count)                                          \
  cuStreamGetCaptureInfo(stream, status, id, graph, nodes, 0, count)
#define cuvet_cuStreamUpdateCaptureDependencies(stream, nodes, count, flags)                                           \
  cuStreamUpdateCaptureDependencies(stream, nodes, 0, count, flags)
#endif
#endif
