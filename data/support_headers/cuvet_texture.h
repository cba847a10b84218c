/* Texture and surface references, which CUDA 12 removed, on top of texture and surface objects.
   Written by `cuvet migrate`, and yours to keep or change. SPDX-License-Identifier: 0BSD

   A reference becomes a handle in constant memory. Its sampler and bindings are kept on the host, and the object
   behind the handle is replaced whenever they change. That waits for the device, since a running kernel may still
   be using the old object. Older toolkits use their own references. */

#if defined(CUDART_VERSION) && defined(__cplusplus) && !defined(CUVET_TEXTURE_H)
#define CUVET_TEXTURE_H

#if CUDART_VERSION < 12000
#define CUVET_TEXTURE
#define CUVET_SAMPLER(name, arguments) arguments
#else
#define CUVET_TEXTURE __constant__
/* Replaces a constructor's arguments, which a variable in constant memory cannot take. */
#define CUVET_SAMPLER(name, arguments)                                                                                 \
  ;                                                                                                                    \
  static const bool cuvet_sampler_of_##name = ::cuvet::Constructor{name} arguments

/* Few standard headers, as old code that says `using namespace std` may clash with their names. */
#include <atomic>
#include <cuda_runtime.h>
#include <limits.h>
#include <stddef.h>

extern "C++" {
namespace cuvet {

/* The properties encoded in a reference's type. In each handle, it is stored after the texture object. */
struct alignas(8) Kind {
  unsigned char bits, channels, number_format;
  bool reads_normalized, is_surface, is_line;
};

/* The state of one reference in one context. */
struct Binding {
  Binding* next;
  unsigned long long context;
  int device;
  bool bound;
  cudaResourceDesc resource;
  size_t offset;
  unsigned long long object;
};

struct Reference {
  Reference* next;
  const void* handle;
  Kind kind;
  cudaTextureDesc sampler;
  cudaChannelFormatDesc format;
  Binding* bindings;
};

/* Holds the lock on all references for its lifetime. */
class References {
public:
  References() {
    while (busy().test_and_set(std::memory_order_acquire)) {
    }
  }
  ~References() { busy().clear(std::memory_order_release); }

  Reference*& first() {
    static Reference* head;
    return head;
  }

  Reference& of(const void* handle) {
    for (Reference* known = first(); known; known = known->next) {
      if (known->handle == handle) {
        return *known;
      }
    }
    const Kind& kind = static_cast<const Kind*>(handle)[1];
    Reference* fresh = first() = new Reference{first(), handle, kind, {}, {}, nullptr};
    fresh->sampler.addressMode[0] = fresh->sampler.addressMode[1] = fresh->sampler.addressMode[2] =
        cudaAddressModeClamp;
    fresh->sampler.readMode = kind.reads_normalized ? cudaReadModeNormalizedFloat : cudaReadModeElementType;
    const int bits = kind.bits, channels = kind.channels;
    fresh->format = {bits, channels > 1 ? bits : 0, channels > 2 ? bits : 0, channels > 3 ? bits : 0,
                     cudaChannelFormatKind(kind.number_format)};
    return *fresh;
  }

private:
  static std::atomic_flag& busy() {
    static std::atomic_flag flag = ATOMIC_FLAG_INIT;
    return flag;
  }
};

/* The default stream's id differs for each device, and after each reset. */
inline cudaError_t current_context(unsigned long long& context) { return cudaStreamGetId(cudaStreamLegacy, &context); }

inline Binding* binding_in(const Reference& reference, unsigned long long context) {
  Binding* binding = reference.bindings;
  while (binding && binding->context != context) {
    binding = binding->next;
  }
  return binding;
}

/* The device must be idle. */
inline cudaError_t replace_object(const Reference& reference, Binding& binding, const cudaResourceDesc& resource) {
  cudaTextureDesc sampler = reference.sampler;
  if (resource.resType == cudaResourceTypeLinear) {
    sampler.normalizedCoords = 0;
    sampler.filterMode = cudaFilterModePoint;
  }
  /* Otherwise the object would filter a 1D texture with the border texels above and below it. */
  if (reference.kind.is_line) {
    sampler.addressMode[1] = sampler.addressMode[2] = cudaAddressModeClamp;
  }
  unsigned long long object = 0;
  cudaError_t status = reference.kind.is_surface ? cudaCreateSurfaceObject(&object, &resource)
                                                 : cudaCreateTextureObject(&object, &resource, &sampler, nullptr);
  if (status != cudaSuccess) {
    return status;
  }
  status = cudaMemcpyToSymbol(reference.handle, &object, sizeof object);
  const unsigned long long unused = status == cudaSuccess ? binding.object : object;
  if (unused) {
    reference.kind.is_surface ? cudaDestroySurfaceObject(unused) : cudaDestroyTextureObject(unused);
  }
  if (status != cudaSuccess) {
    return status;
  }
  binding.object = object;
  binding.resource = resource;
  /* The copy must complete before any work in a non-blocking stream starts. */
  return cudaStreamSynchronize(0);
}

/* Texture references reported these errors at the kernel launch, and only if the sampler was still invalid then. So
   they are left for cudaGetLastError. */
inline bool is_sampler_fault(cudaError_t status) {
  return status == cudaErrorInvalidFilterSetting || status == cudaErrorInvalidNormSetting;
}

inline bool same_linear_memory(const cudaResourceDesc& one, const cudaResourceDesc& other) {
  const auto &first = one.res.linear, &second = other.res.linear;
  return one.resType == cudaResourceTypeLinear && other.resType == cudaResourceTypeLinear &&
         first.devPtr == second.devPtr && first.sizeInBytes == second.sizeInBytes && first.desc.f == second.desc.f &&
         first.desc.x == second.desc.x && first.desc.y == second.desc.y && first.desc.w == second.desc.w;
}

inline cudaError_t bind_resource(const void* handle, const cudaResourceDesc& resource, size_t offset = 0) {
  unsigned long long context = 0;
  int device = 0;
  cudaError_t status;
  if ((status = current_context(context)) != cudaSuccess || (status = cudaGetDevice(&device)) != cudaSuccess) {
    return status;
  }
  for (bool idle = false;; idle = true) {
    if (idle && (status = cudaDeviceSynchronize()) != cudaSuccess) {
      return status;
    }
    References all;
    Reference& reference = all.of(handle);
    Binding* binding = binding_in(reference, context);
    if (!binding) {
      binding = reference.bindings = new Binding{reference.bindings, context, device, false, {}, 0, 0};
    }
    if (idle || same_linear_memory(binding->resource, resource)) {
      status = idle ? replace_object(reference, *binding, resource) : cudaSuccess;
      if (is_sampler_fault(status) && resource.resType != cudaResourceTypeLinear) {
        binding->resource = resource;
        status = cudaSuccess;
      }
      binding->bound = status == cudaSuccess;
      binding->offset = offset;
      return status;
    }
  }
}

/* Texture references applied a sampler change at the next launch, with no new bind. Linear memory ignores it. */
inline void resample(const Reference& reference) {
  for (Binding* binding = reference.bindings; binding; binding = binding->next) {
    if (!binding->bound || binding->resource.resType == cudaResourceTypeLinear) {
      continue;
    }
    if (is_sampler_fault(cudaPeekAtLastError())) {
      cudaGetLastError();
    }
    const cudaError_t earlier = cudaPeekAtLastError();
    unsigned long long context = 0;
    int current = 0;
    cudaGetDevice(&current);
    if (current != binding->device) {
      cudaSetDevice(binding->device);
    }
    binding->bound = current_context(context) == cudaSuccess && context == binding->context;
    /* It is not an error that the memory has been freed since the bind. */
    if (binding->bound && cudaDeviceSynchronize() == cudaSuccess &&
        replace_object(reference, *binding, binding->resource) == cudaErrorInvalidValue && earlier == cudaSuccess) {
      cudaGetLastError();
    }
    if (current != binding->device) {
      cudaSetDevice(current);
    }
  }
}

/* A field of a reference, whose value is stored at offset `place` in its Reference. The fields overlay the handle, so
   the address of one gives both the handle and, in an array, its index. */
template <class Value, size_t place>
struct Field {
  Field() = default;
  Field(const Field&) = delete;

  operator Value() const {
    References all;
    return in(all.of(handle()));
  }
  Value operator=(Value wanted) {
    References all;
    Reference& reference = all.of(handle());
    if (in(reference) != wanted) {
      in(reference) = wanted;
      resample(reference);
    }
    return wanted;
  }
  Value operator=(const Field& other) { return *this = Value(other); }

private:
  size_t position() const { return reinterpret_cast<size_t>(this) % alignof(Kind); }
  const void* handle() const { return reinterpret_cast<const char*>(this) - position(); }
  Value& in(Reference& reference) const {
    return reinterpret_cast<Value*>(reinterpret_cast<char*>(&reference) + place)[position()];
  }
};

#define CUVET_FIELD(part, type, member)                                                                                \
  ::cuvet::Field<decltype(type::member), offsetof(::cuvet::Reference, part) + offsetof(type, member)>

struct FormatField {
  cudaChannelFormatDesc* operator&() const { return &References().of(this).format; }
  operator cudaChannelFormatDesc&() const { return *operator&(); }
  cudaChannelFormatDesc& operator=(const cudaChannelFormatDesc& wanted) { return *operator&() = wanted; }
  cudaChannelFormatDesc& operator=(const FormatField& other) { return *operator&() = *&other; }
  union {
    CUVET_FIELD(format, cudaChannelFormatDesc, x) x;
    CUVET_FIELD(format, cudaChannelFormatDesc, y) y;
    CUVET_FIELD(format, cudaChannelFormatDesc, z) z;
    CUVET_FIELD(format, cudaChannelFormatDesc, w) w;
    CUVET_FIELD(format, cudaChannelFormatDesc, f) f;
  };
};

struct Handle {
  union {
    unsigned long long object;
    FormatField channelDesc;
    Field<cudaTextureAddressMode, offsetof(Reference, sampler) + offsetof(cudaTextureDesc, addressMode)> addressMode[3];
    CUVET_FIELD(sampler, cudaTextureDesc, normalizedCoords) normalized;
    CUVET_FIELD(sampler, cudaTextureDesc, filterMode) filterMode;
    CUVET_FIELD(sampler, cudaTextureDesc, sRGB) sRGB;
    CUVET_FIELD(sampler, cudaTextureDesc, maxAnisotropy) maxAnisotropy;
    CUVET_FIELD(sampler, cudaTextureDesc, mipmapFilterMode) mipmapFilterMode;
    CUVET_FIELD(sampler, cudaTextureDesc, mipmapLevelBias) mipmapLevelBias;
    CUVET_FIELD(sampler, cudaTextureDesc, minMipmapLevelClamp) minMipmapLevelClamp;
    CUVET_FIELD(sampler, cudaTextureDesc, maxMipmapLevelClamp) maxMipmapLevelClamp;
    CUVET_FIELD(sampler, cudaTextureDesc, disableTrilinearOptimization) disableTrilinearOptimization;
  };
  Kind kind;

  __host__ __device__ constexpr Handle(Kind given) : object(0), kind(given) {}
  __host__ __device__ Handle(const Handle& other) : object(other.object), kind(other.kind) {}
};

struct Constructor {
  Handle& handle;

  bool operator()(const cudaChannelFormatDesc& format) const { return handle.channelDesc = format, true; }
  bool operator()(int normalized = 0, cudaTextureFilterMode filter = cudaFilterModePoint,
                  cudaTextureAddressMode address = cudaAddressModeClamp) const {
    handle.normalized = normalized;
    handle.filterMode = filter;
    handle.addressMode[0] = handle.addressMode[1] = handle.addressMode[2] = address;
    return true;
  }
  bool operator()(int normalized, cudaTextureFilterMode filter, cudaTextureAddressMode address,
                  const cudaChannelFormatDesc& format) const {
    return (*this)(normalized, filter, address) && (*this)(format);
  }
};

/* Objects need aligned memory. As references did, this rounds `start` down and reports the `offset`. */
inline cudaError_t align_down(const void*& start, size_t& skipped, size_t* offset) {
  int device = 0, alignment = 1;
  cudaError_t status = cudaGetDevice(&device);
  if (status == cudaSuccess) {
    status = cudaDeviceGetAttribute(&alignment, cudaDevAttrTextureAlignment, device);
  }
  /* If `offset` is null, an unaligned pointer is passed on unchanged, and CUDA rejects it. */
  skipped = offset ? * offset = reinterpret_cast<size_t>(start) % size_t(alignment) : 0;
  start = static_cast<const char*>(start) - skipped;
  return status;
}

typedef int (*AddressRange)(size_t* base, size_t* bytes, size_t address);

inline AddressRange find_address_range() {
  void* found = nullptr;
#if CUDART_VERSION >= 12050
  cudaGetDriverEntryPointByVersion("cuMemGetAddressRange", &found, 12000, cudaEnableDefault);
#else
  cudaGetDriverEntryPoint("cuMemGetAddressRange", &found, cudaEnableDefault);
#endif
  return reinterpret_cast<AddressRange>(found);
}

/* A texture reference was clamped to its allocation, whatever size was passed, and read zeros beyond it. */
inline size_t bytes_within_reach(const void* start, size_t wanted, const cudaChannelFormatDesc& format) {
  static const AddressRange address_range = find_address_range();
  const size_t address = reinterpret_cast<size_t>(start);
  unsigned long long context = 0;
  size_t base = 0, allocated = 0, texels = 0;
  int device = 0;
  if (wanted == UINT_MAX && cudaGetDevice(&device) == cudaSuccess &&
      cudaDeviceGetTexture1DLinearMaxWidth(&texels, &format, device) == cudaSuccess) {
    wanted = texels * size_t(format.x + format.y + format.z + format.w) / 8;
  }
  /* Querying the context makes it current in this thread, which the driver API requires. */
  const bool is_known =
      address_range && current_context(context) == cudaSuccess && address_range(&base, &allocated, address) == 0;
  return is_known && base + allocated - address < wanted ? base + allocated - address : wanted;
}

/* The format to bind with: by reference, by pointer, or the reference's own. */
struct Format {
  const cudaChannelFormatDesc& value;

  Format(const cudaChannelFormatDesc& given) : value(given) {}
  Format(const cudaChannelFormatDesc* given) : value(*given) {}
  Format(const FormatField& given) : value(*&given) {}
};

/* The reference to bind: by reference or by pointer. */
struct Target {
  const Handle* handle;

  Target(const Handle& given) : handle(&given) {}
  Target(const Handle* given) : handle(given) {}
};

/* A later sampler change must not create an object on a freed array. */
inline void forget_array(const void* array) {
  References all;
  for (Reference* reference = all.first(); reference; reference = reference->next) {
    for (Binding* binding = reference->bindings; binding; binding = binding->next) {
      const cudaResourceDesc& resource = binding->resource;
      if ((resource.resType == cudaResourceTypeArray && resource.res.array.array == array) ||
          (resource.resType == cudaResourceTypeMipmappedArray && resource.res.mipmap.mipmap == array)) {
        binding->bound = false;
      }
    }
  }
}

} // namespace cuvet

inline cudaError_t cuvet_free_array(cudaArray_t array) { return cuvet::forget_array(array), cudaFreeArray(array); }
inline cudaError_t cuvet_free_mipmapped_array(cudaMipmappedArray_t array) {
  return cuvet::forget_array(array), cudaFreeMipmappedArray(array);
}
#define cudaFreeArray cuvet_free_array
#define cudaFreeMipmappedArray cuvet_free_mipmapped_array

struct textureReference : cuvet::Handle {
  using Handle::Handle;
};
struct surfaceReference : cuvet::Handle {
  using Handle::Handle;
};

inline cudaError_t cudaBindTexture(size_t* offset, const textureReference* target, const void* start,
                                   const cudaChannelFormatDesc* format, size_t bytes = UINT_MAX) {
  size_t skipped = 0;
  bytes = cuvet::bytes_within_reach(start, bytes, *format);
  const cudaError_t status = cuvet::align_down(start, skipped, offset);
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeLinear;
  resource.res.linear = {const_cast<void*>(start), *format, bytes + skipped};
  return status != cudaSuccess ? status : cuvet::bind_resource(target, resource, skipped);
}
inline cudaError_t cudaBindTexture(size_t* offset, const textureReference& target, const void* start,
                                   const cudaChannelFormatDesc& format, size_t bytes = UINT_MAX) {
  return cudaBindTexture(offset, &target, start, &format, bytes);
}
inline cudaError_t cudaBindTexture(size_t* offset, const textureReference& target, const void* start,
                                   size_t bytes = UINT_MAX) {
  return cudaBindTexture(offset, &target, start, &target.channelDesc, bytes);
}

inline cudaError_t cudaBindTexture2D(size_t* offset, cuvet::Target target, const void* start, cuvet::Format format,
                                     size_t columns, size_t rows, size_t row_bytes) {
  size_t skipped = 0;
  const cudaError_t status = cuvet::align_down(start, skipped, offset);
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypePitch2D;
  resource.res.pitch2D = {const_cast<void*>(start), format.value, columns, rows, row_bytes};
  return status != cudaSuccess ? status : cuvet::bind_resource(target.handle, resource, skipped);
}
inline cudaError_t cudaBindTexture2D(size_t* offset, const textureReference& target, const void* start, size_t columns,
                                     size_t rows, size_t row_bytes) {
  return cudaBindTexture2D(offset, target, start, target.channelDesc, columns, rows, row_bytes);
}

/* The format argument is ignored: it had to match the array's own format. */
template <class... Unused>
cudaError_t cudaBindTextureToArray(cuvet::Target target, cudaArray_const_t array, const Unused&...) {
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeArray;
  resource.res.array.array = const_cast<cudaArray_t>(array);
  return cuvet::bind_resource(target.handle, resource);
}
template <class... Unused>
cudaError_t cudaBindSurfaceToArray(cuvet::Target target, cudaArray_const_t array, const Unused&...) {
  return cudaBindTextureToArray(target, array);
}
template <class... Unused>
cudaError_t cudaBindTextureToMipmappedArray(cuvet::Target target, cudaMipmappedArray_const_t array, const Unused&...) {
  cudaResourceDesc resource = {};
  resource.resType = cudaResourceTypeMipmappedArray;
  resource.res.mipmap.mipmap = const_cast<cudaMipmappedArray_t>(array);
  return cuvet::bind_resource(target.handle, resource);
}

/* The object stays until the next bind, for any kernel that is still running. */
inline cudaError_t cudaUnbindTexture(cuvet::Target target) {
  unsigned long long context = 0;
  const cudaError_t status = cuvet::current_context(context);
  cuvet::References all;
  if (cuvet::Binding* binding = cuvet::binding_in(all.of(target.handle), context)) {
    binding->bound = false;
  }
  return status;
}

inline cudaError_t cudaGetTextureAlignmentOffset(size_t* offset, cuvet::Target target) {
  unsigned long long context = 0;
  cuvet::current_context(context);
  cuvet::References all;
  const cuvet::Binding* binding = cuvet::binding_in(all.of(target.handle), context);
  return binding && binding->bound ? (*offset = binding->offset, cudaSuccess) : cudaErrorInvalidTextureBinding;
}

inline cudaError_t cudaGetTextureReference(const textureReference** found, const void* symbol) {
  size_t bytes = 0;
  *found = static_cast<const textureReference*>(symbol);
  return cudaGetSymbolSize(&bytes, symbol) == cudaSuccess ? cudaSuccess : cudaErrorInvalidTexture;
}
inline cudaError_t cudaGetSurfaceReference(const surfaceReference** found, const void* symbol) {
  size_t bytes = 0;
  *found = static_cast<const surfaceReference*>(symbol);
  return cudaGetSymbolSize(&bytes, symbol) == cudaSuccess ? cudaSuccess : cudaErrorInvalidSurface;
}

#ifdef __CUDACC__
namespace cuvet {

/* A texel's channels, its floating-point vector type, and the four-component vector of its channel type. */
template <class Texel>
struct Channels {
  static constexpr int bits = 0, number = 0, format = cudaChannelFormatKindNone;
};
#define CUVET_TEXEL(Texel, Scalar, how_many, Floats, Four, kind)                                                       \
  template <>                                                                                                          \
  struct Channels<Texel> {                                                                                             \
    static constexpr int bits = 8 * sizeof(Scalar), number = how_many, format = kind;                                  \
    typedef Floats AsFloats;                                                                                           \
    typedef Four Gathered;                                                                                             \
  };
#define CUVET_TEXELS(Scalar, vector, kind)                                                                             \
  CUVET_TEXEL(Scalar, Scalar, 1, float, vector##4, cudaChannelFormatKind##kind)                                        \
  CUVET_TEXEL(vector##1, Scalar, 1, float1, vector##4, cudaChannelFormatKind##kind)                                    \
  CUVET_TEXEL(vector##2, Scalar, 2, float2, vector##4, cudaChannelFormatKind##kind)                                    \
  CUVET_TEXEL(vector##4, Scalar, 4, float4, vector##4, cudaChannelFormatKind##kind)
CUVET_TEXELS(signed char, char, Signed)
CUVET_TEXELS(unsigned char, uchar, Unsigned)
CUVET_TEXELS(short, short, Signed)
CUVET_TEXELS(unsigned short, ushort, Unsigned)
CUVET_TEXELS(int, int, Signed)
CUVET_TEXELS(unsigned, uint, Unsigned)
CUVET_TEXELS(float, float, Float)
CUVET_TEXEL(char, char, 1, float, char4, CHAR_MIN < 0 ? cudaChannelFormatKindSigned : cudaChannelFormatKindUnsigned)

template <class Texel>
__host__ __device__ constexpr Kind kind_of(bool reads_normalized, bool is_surface, int shape) {
  return {Channels<Texel>::bits,
          Channels<Texel>::number,
          Channels<Texel>::format,
          reads_normalized,
          is_surface,
          shape == cudaTextureType1D || shape == cudaTextureType1DLayered};
}

template <class Texel, cudaTextureReadMode read_mode>
struct Fetch {
  typedef Texel One;
  typedef typename Channels<Texel>::Gathered Four;
};
template <class Texel>
struct Fetch<Texel, cudaReadModeNormalizedFloat> {
  typedef typename Channels<Texel>::AsFloats One;
  typedef float4 Four;
};

} // namespace cuvet

template <class Texel, int shape = cudaTextureType1D, cudaTextureReadMode read_mode = cudaReadModeElementType>
struct texture : textureReference {
  __host__ __device__ constexpr texture()
      : textureReference(cuvet::kind_of<Texel>(read_mode == cudaReadModeNormalizedFloat, false, shape)) {}
};

template <class Texel, int shape = cudaSurfaceType1D>
struct surface : surfaceReference {
  __host__ __device__ constexpr surface() : surfaceReference(cuvet::kind_of<Texel>(false, true, shape)) {}
  /* Reads and writes of a surface specify their own type, so the surface object functions work unchanged. */
  __device__ operator cudaSurfaceObject_t() const { return object; }
};

#define CUVET_FETCH(function, shape, Result)                                                                           \
  template <class Texel, cudaTextureReadMode read_mode, class... Coordinates>                                          \
  __device__ __forceinline__ typename cuvet::Fetch<Texel, read_mode>::Result function(                                 \
      const texture<Texel, cudaTextureType##shape, read_mode>& from, Coordinates... at) {                              \
    return function<typename cuvet::Fetch<Texel, read_mode>::Result>(from.object, at...);                              \
  }
#define CUVET_FETCHES(shape)                                                                                           \
  CUVET_FETCH(tex##shape, shape, One) CUVET_FETCH(tex##shape##Lod, shape, One) CUVET_FETCH(tex##shape##Grad, shape, One)
CUVET_FETCH(tex1Dfetch, 1D, One)
CUVET_FETCH(tex2Dgather, 2D, Four)
CUVET_FETCHES(1D)
CUVET_FETCHES(2D)
CUVET_FETCHES(3D)
CUVET_FETCHES(1DLayered)
CUVET_FETCHES(2DLayered)
CUVET_FETCHES(Cubemap)
CUVET_FETCHES(CubemapLayered)
#endif
}
#endif
#endif
