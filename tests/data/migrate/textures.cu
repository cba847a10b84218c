// Uses texture and surface references in every way that could change a result, and prints what it reads.
// textures.txt is what the real references printed.

#include <stdio.h>
#include <string.h>

enum { kSide = 8, kSamples = 256 };

texture<float> line;
texture<int4, 1, cudaReadModeElementType> wide;
texture<unsigned char, 1, cudaReadModeNormalizedFloat> bytes;
texture<short2, 1, cudaReadModeNormalizedFloat> shorts;
texture<char> signed_bytes;
texture<float, cudaTextureType1D> ramp;
texture<float, 2> plane;
texture<uchar4, 2, cudaReadModeNormalizedFloat> colours;
texture<unsigned short, 2> depths;
texture<float, 3> volume;
texture<float, cudaTextureType2DLayered> layers;
texture<float, cudaTextureType1DLayered> strips;
texture<float, cudaTextureTypeCubemap> cube;
texture<float, 2> levels;
namespace inner {
static texture<float, 2> halves(1, cudaFilterModeLinear, cudaAddressModeMirror, cudaCreateChannelDescHalf());
}
surface<void, 2> canvas;

#define FETCH(name, i) tex1Dfetch(name##s, i)
template <class T, cudaTextureReadMode mode>
__device__ __noinline__ float by_value(texture<T, 2, mode> from, float x, float y) {
  return tex2D(from, x, y);
}

enum Source { kLine, kWide, kBytes, kShorts, kSigned, kRamp, kPlane, kColours, kDepths, kVolume, kLayers, kStrips, kCube, kLevels,
              kHalves, kGather, kByValue, kCanvas };

// Samples from a quarter of `extent` below the texture to a quarter above it.
__global__ void sample(Source source, float extent, float* out, long long delay) {
  for (const long long start = clock64(); clock64() - start < delay;) {
  }
  const int i = threadIdx.x;
  const float x = (i % 16 / 10.0f - 0.27f) * extent, y = (i / 16 / 10.0f - 0.23f) * extent, z = (i % 7 / 4.0f - 0.3f) * extent;
  float value = 0;
  switch (source) {
  case kLine: value = tex1Dfetch(line, i + (int)extent); break;
  case kWide: value = tex1Dfetch(wide, i).w % 1000; break;
  case kBytes: value = FETCH(byte, i); break;
  case kShorts: value = FETCH(short, i).y; break;
  case kSigned: value = tex1Dfetch(signed_bytes, i); break;
  case kRamp: value = tex1D(ramp, x); break;
  case kPlane: value = tex2D(plane, x, y); break;
  case kColours: value = tex2D(colours, x, y).z; break;
  case kDepths: value = tex2D(depths, x, y); break;
  case kVolume: value = tex3D(volume, x, y, z); break;
  case kLayers: value = tex2DLayered(layers, x, y, i % 3); break;
  case kStrips: value = tex1DLayered(strips, x, i % 3); break;
  case kCube: value = texCubemap(cube, x - 0.5f, y - 0.5f, z - 0.5f); break;
  case kLevels: value = tex2DLod(levels, x, y, i % 5 / 2.0f); break;
  case kHalves: value = tex2D(inner::halves, x, y); break;
  case kGather: value = tex2Dgather(colours, x, y, 1).w; break;
  case kByValue: value = by_value(plane, x, y); break;
  case kCanvas:
    surf2Dwrite(i * 1.0f, canvas, i % kSide * 4, i / kSide, cudaBoundaryModeZero);
    surf2Dread(&value, canvas, i % kSide * 4, i / kSide, cudaBoundaryModeZero);
    value += surf2Dread<float>(canvas, i % kSide * 4, i / kSide, cudaBoundaryModeZero);
    break;
  }
  out[i] = value;
}

float *out, *numbers;
unsigned char* noise;

void print(const char* name, const float* results) {
  float found[kSamples] = {};
  const cudaError_t launched = cudaGetLastError();
  cudaDeviceSynchronize();
  cudaMemcpy(found, results, sizeof found, cudaMemcpyDeviceToHost);
  unsigned hash = 2166136261u;
  for (size_t at = 0; at < sizeof found; ++at) {
    hash = (hash ^ ((unsigned char*)found)[at]) * 16777619u;
  }
  if (launched != cudaSuccess) {
    printf("%s: %s\n", name, cudaGetErrorName(launched));
  } else {
    printf("%s: %08x %g %g %g\n", name, hash, found[0], found[120], found[kSamples - 1]);
  }
}

void show(const char* name, Source source, float extent = 0) {
  sample<<<1, kSamples>>>(source, extent, out, 0);
  print(name, out);
}

void status(const char* name, cudaError_t result) {
  printf("%s: %s, then %s\n", name, cudaGetErrorName(result), cudaGetErrorName(cudaGetLastError()));
}

void allocate() {
  static float counted[1 << 16];
  static unsigned char scattered[1 << 16];
  for (unsigned at = 0; at < 1 << 16; ++at) {
    counted[at] = at + 1.0f;
    scattered[at] = (at * 2654435761u >> 13) & (at % 2 ? 0xbb : 0xff);
  }
  cudaMalloc(&out, 4 * kSamples * sizeof(float));
  cudaMalloc(&numbers, sizeof counted);
  cudaMalloc(&noise, sizeof scattered);
  cudaMemcpy(numbers, counted, sizeof counted, cudaMemcpyHostToDevice);
  cudaMemcpy(noise, scattered, sizeof scattered, cudaMemcpyHostToDevice);
}

void fill(cudaArray_t array, const cudaChannelFormatDesc& format, const void* from, cudaExtent extent) {
  cudaMemcpy3DParms copy = {};
  const size_t row = extent.width * (format.x + format.y + format.z + format.w) / 8;
  copy.extent = make_cudaExtent(extent.width, extent.height ? extent.height : 1, extent.depth ? extent.depth : 1);
  copy.srcPtr = make_cudaPitchedPtr((void*)from, row, row, copy.extent.height);
  copy.dstArray = array;
  copy.kind = cudaMemcpyDeviceToDevice;
  cudaMemcpy3D(&copy);
}

cudaArray_t array_of(const cudaChannelFormatDesc& format, const void* from, int height, int depth, unsigned flags = 0) {
  cudaArray_t array;
  cudaMalloc3DArray(&array, &format, make_cudaExtent(kSide, height, depth), flags);
  fill(array, format, from, make_cudaExtent(kSide, height, depth));
  return array;
}

// Every mode is set after the bind, with no new one.
void show_modes(const char* name, textureReference& reference, Source source, int filters = 2) {
  show(name, source, reference.normalized ? 1 : kSide);
  for (int mode = 0; mode < filters * 8; ++mode) {
    reference.filterMode = cudaTextureFilterMode(mode / 8);
    reference.normalized = mode / 4 % 2;
    reference.addressMode[0] = reference.addressMode[2] = cudaTextureAddressMode(mode % 4);
    reference.addressMode[1] = cudaTextureAddressMode((mode + mode / 8) % 4);
    char label[100];
    sprintf(label, "%s, filter %d, normalized %d, address %d", name, (int)reference.filterMode, (int)reference.normalized,
            (int)reference.addressMode[0]);
    show(label, source, reference.normalized ? 1 : kSide);
  }
}

void linear_memory() {
  status("bind with a size", cudaBindTexture(0, line, numbers, 100 * sizeof(float)));
  show("reads past the size", kLine);
  show("reads before the start", kLine, -8);
  status("bind with no size", cudaBindTexture(0, line, numbers));
  show("reads far in", kLine, 65000);
  show("reads past the allocation", kLine, 65400);
  for (int skip = 1; skip < 300; skip += 127) {
    size_t offset = 9999, again = 9999;
    status("unaligned bind", cudaBindTexture(&offset, line, numbers + skip, 100 * sizeof(float)));
    status("its offset", cudaGetTextureAlignmentOffset(&again, line));
    printf("offset %d and %d\n", (int)offset, (int)again);
    show("reads from the boundary", kLine);
    status("unaligned bind with no size", cudaBindTexture(&offset, line, numbers + skip));
    show("reads to the end", kLine, 65300);
  }
  status("unaligned bind with no offset", cudaBindTexture(0, line, numbers + 1, 400));
  status("bind with a size past the allocation", cudaBindTexture(0, line, numbers, 1 << 24));
  show("reads past the allocation", kLine, 65400);
  status("bind with a size that splits a texel", cudaBindTexture(0, line, numbers, 402));
  show("reads past the size", kLine);
  status("bind of no bytes", cudaBindTexture(0, line, numbers, 0));
  printf("bind of a null pointer fails: %d\n", cudaBindTexture(0, line, 0, 0) != cudaSuccess);
  cudaGetLastError();
  line.normalized = true;
  line.filterMode = cudaFilterModeLinear;
  line.addressMode[0] = cudaAddressModeWrap;
  status("bind with a sampler", cudaBindTexture(0, &line, numbers, &line.channelDesc, 400));
  show("fetches ignore the sampler", kLine);
  status("unbind", cudaUnbindTexture(line));
  size_t offset;
  printf("offset when unbound: %s\n", cudaGetErrorName(cudaGetTextureAlignmentOffset(&offset, &line)));
  cudaGetLastError();
  line.normalized = false;
  line.filterMode = cudaFilterModePoint;
  float* mapped;
  cudaHostAlloc(&mapped, 4096, cudaHostAllocMapped);
  cudaMemcpy(mapped, numbers, 4096, cudaMemcpyDeviceToHost);
  status("bind of host memory", cudaBindTexture(0, line, mapped));
  show("host memory", kLine, 900);
  status("halves as floats", cudaBindTexture(0, line, noise, cudaCreateChannelDescHalf(), 400));
  show("halves as floats", kLine);
  printf("the format afterwards: %d\n", (int)line.channelDesc.x);

  cudaBindTexture(0, wide, noise, 2000);
  cudaBindTexture(0, bytes, noise, 200);
  cudaBindTexture(0, shorts, noise);
  cudaBindTexture(0, signed_bytes, noise);
  show("int4", kWide);
  show("normalized bytes", kBytes);
  show("normalized shorts", kShorts);
  show("signed bytes", kSigned);
}

void arrays() {
  cudaBindTextureToArray(ramp, array_of(ramp.channelDesc, numbers, 0, 0));
  show_modes("1D", ramp, kRamp);
  cudaBindTextureToArray(plane, array_of(plane.channelDesc, numbers, kSide, 0));
  show_modes("2D", plane, kPlane);
  show("by value", kByValue, 1);
  cudaBindTextureToArray(colours, array_of(colours.channelDesc, noise, kSide, 0, cudaArrayTextureGather), colours.channelDesc);
  show_modes("normalized uchar4", colours, kColours);
  show("gather", kGather, 1);
  colours.sRGB = 1;
  cudaBindTextureToArray(colours, array_of(colours.channelDesc, noise, kSide, 0));
  show("sRGB", kColours, 1);
  cudaArray_t depth_array = array_of(depths.channelDesc, noise, kSide, 0);
  cudaBindTextureToArray(&depths, depth_array, &depths.channelDesc);
  show_modes("ushort", depths, kDepths, 1);
  depths.filterMode = cudaFilterModeLinear;
  show("integers filtered after the bind", kDepths, 1);
  printf("integers filtered at the bind: %s\n", cudaGetErrorName(cudaBindTextureToArray(depths, depth_array)));
  show("their launch", kDepths, 1);
  cudaBindTextureToArray(depths, array_of(depths.channelDesc, noise + 512, kSide, 0));
  depths.filterMode = cudaFilterModePoint;
  show("mended before the launch", kDepths, 1);
  cudaBindTextureToArray(volume, array_of(volume.channelDesc, numbers, kSide, kSide));
  show_modes("3D", volume, kVolume);
  cudaBindTextureToArray(layers, array_of(layers.channelDesc, numbers, kSide, 3, cudaArrayLayered));
  show_modes("layered", layers, kLayers);
  cudaBindTextureToArray(strips, array_of(strips.channelDesc, numbers, 0, 3, cudaArrayLayered));
  show_modes("layered 1D", strips, kStrips);
  cudaBindTextureToArray(cube, array_of(cube.channelDesc, numbers, kSide, 6, cudaArrayCubemap));
  show_modes("cubemap", cube, kCube);
  cudaBindTextureToArray(inner::halves, array_of(inner::halves.channelDesc, noise, kSide, 0));
  show_modes("constructed", inner::halves, kHalves);

  cudaMipmappedArray_t pyramid;
  cudaMallocMipmappedArray(&pyramid, &levels.channelDesc, make_cudaExtent(kSide, kSide, 0), 3);
  for (int level = 0; level < 3; ++level) {
    cudaArray_t array;
    cudaGetMipmappedArrayLevel(&array, pyramid, level);
    fill(array, levels.channelDesc, numbers + 1000 * level, make_cudaExtent(kSide >> level, kSide >> level, 0));
  }
  levels.normalized = 1;
  status("bind of mipmaps", cudaBindTextureToMipmappedArray(levels, pyramid));
  show("mipmaps", kLevels, 1);
  levels.maxMipmapLevelClamp = 2;
  show("mipmaps, unclamped after the bind", kLevels, 1);
  levels.mipmapFilterMode = cudaFilterModeLinear;
  show("mipmaps, blended after the bind", kLevels, 1);

  cudaArray_t painted = array_of(plane.channelDesc, numbers, kSide, 0, cudaArraySurfaceLoadStore);
  status("bind of a surface", cudaBindSurfaceToArray(canvas, painted));
  show("surface", kCanvas);
  cudaBindTextureToArray(plane, painted);
  show("what the surface wrote", kPlane, 1);
  cudaFreeArray(painted);
  plane.filterMode = cudaFilterModePoint;
  status("a change of sampler after the array has gone", cudaSuccess);
}

void pitched_memory() {
  status("pitched bind", cudaBindTexture2D(0, plane, numbers, kSide, kSide, 512));
  show_modes("pitched", plane, kPlane);
  plane.normalized = 0;
  plane.filterMode = cudaFilterModePoint;
  plane.addressMode[0] = plane.addressMode[1] = cudaAddressModeClamp;
  size_t offset = 9999;
  status("unaligned pitched bind", cudaBindTexture2D(&offset, plane, numbers + 3, plane.channelDesc, kSide, kSide, 512));
  printf("offset %d\n", (int)offset);
  show("reads from the boundary", kPlane, 2 * kSide);
  status("unaligned pitched bind with no offset", cudaBindTexture2D(0, plane, numbers + 3, kSide, kSide, 512));
  status("bind with an odd pitch", cudaBindTexture2D(0, plane, numbers, kSide, kSide, 36));
  float* brief;
  cudaMalloc(&brief, 64 << 20);
  cudaBindTexture2D(0, plane, brief, kSide, kSide, 512);
  cudaFree(brief);
  plane.filterMode = cudaFilterModeLinear;
  status("a change of sampler after the memory has gone", cudaSuccess);
}

// A launch keeps what was bound when it was made.
void streams() {
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  for (int round = 0; round < 4; ++round) {
    cudaBindTexture(0, line, numbers + 1024 * round, 1024);
    sample<<<1, kSamples, 0, round == 2 ? 0 : stream>>>(kLine, 0, out + round * kSamples, 3000000);
    cudaUnbindTexture(line);
  }
  for (int round = 0; round < 4; ++round) {
    print("bound anew under a running kernel", out + round * kSamples);
  }
  const textureReference* found = 0;
  status("lookup", cudaGetTextureReference(&found, &line));
  for (int round = 0; round < 20000; ++round) {
    cudaBindTexture(0, found, numbers + 1024 * (round % 2), &found->channelDesc, 1024);
  }
  show("after many binds", kLine);
}

int main() {
  printf("defaults: %d %d %d, %d %d %d\n", (int)plane.normalized, (int)plane.filterMode, (int)plane.addressMode[2],
         (int)shorts.channelDesc.y, (int)shorts.channelDesc.z, (int)shorts.channelDesc.f);
  allocate();
  linear_memory();
  arrays();
  pitched_memory();
  streams();
  cudaBindTextureToArray(plane, array_of(plane.channelDesc, numbers, kSide, 0));
  cudaDeviceReset();
  plane.filterMode = cudaFilterModePoint;
  allocate();
  status("bind after a reset", cudaBindTexture(0, line, numbers + 1024, 1024));
  show("after a reset", kLine);
  return cudaDeviceSynchronize();
}
