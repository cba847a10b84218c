// A fake libcuda that emulates a GPU in host memory. FAKE_CUDA holds "FUNCTION=ACTION" entries:
//   a status; "hang"; "crash"; "exit"; or "wrong", for a bad result. "=ACTION@N" is for the Nth call only.
// FUNCTION may be a kernel's name. "gpus", "version" and "arch" set numbers, and FAKE_LOG is the driver's log.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { k_wrong_result = -1 };

static const char* find_action(const char* name) {
  const size_t size = strlen(name);
  for (const char* position = getenv("FAKE_CUDA"); position != NULL; position = strchr(position + 1, ' ')) {
    position += *position == ' ';
    if (strncmp(position, name, size) == 0 && position[size] == '=') {
      return position + size + 1;
    }
    if (*position == '\0') {
      break;
    }
  }
  return NULL;
}

static int get_setting(const char* name, int default_value) {
  return find_action(name) ? (int)strtol(find_action(name), NULL, 10) : default_value;
}

static int perform_action(const char* name, int call_number) {
  const char* action = find_action(name);
  const char* call_suffix = action ? strpbrk(action, "@ ") : NULL;
  if (action == NULL ||
      (call_suffix != NULL && *call_suffix == '@' && strtol(call_suffix + 1, NULL, 10) != call_number)) {
    return 0;
  }
  while (*action == 'h') {
    pause();
  }
  if (*action == 'c') {
    abort();
  }
  if (*action == 'e') {
    _exit(0);
  }
  return *action == 'w' ? k_wrong_result : get_setting(name, 0);
}

static float texels[4];

static int run_kernel(const char* name, unsigned count, void** arguments) {
  const int outcome = perform_action(name, 1);
  uint32_t* out = arguments ? *(uint32_t**)arguments[0] : NULL;
  for (unsigned i = 0; out != NULL && outcome == 0 && i < count; ++i) {
    if (strcmp(name, "fill") == 0) {
      out[i] = 3 * i + 1;
    } else if (strcmp(name, "count") == 0) {
      out[0] += i;
      out[1] = i;
    } else {
      const unsigned left = (i + 2) / 4;
      ((float*)out)[i] = texels[left] + (texels[left + 1] - texels[left]) * (float)((i + 2) % 4) / 4;
    }
  }
  if (strcmp(name, "greet") == 0 && outcome <= 0) {
    puts(outcome == 0 ? "cuvet 42 2.50" : "cuvet 0 0.00");
  }
  return outcome > 0 ? outcome : 0;
}

static int get_attribute(int attribute) {
  const int arch = get_setting("arch", 90);
  return attribute == 75 ? arch / 10 : attribute == 76 ? arch % 10 : 1;
}

static void* find_function(const char* name);

// clang-format off
#define FUNCTIONS(F) \
  F(cuInit, (unsigned flags), ) \
  F(cuDriverGetVersion, (int* version), *version = get_setting("version", 13000)) \
  F(cuDeviceGetCount, (int* count), *count = get_setting("gpus", 1)) \
  F(cuDeviceGetName, (char* name, int size), strncpy(name, "Fake GPU", size)) \
  F(cuDeviceTotalMem_v2, (size_t* bytes), *bytes = 1 << 30) \
  F(cuDeviceGetAttribute, (int* value, int attribute), *value = get_attribute(attribute)) \
  F(cuDeviceCanAccessPeer, (int* can_access), *can_access = outcome != k_wrong_result) \
  F(cuCtxCreate_v2, (void** context), *context = texels) \
  F(cuCtxGetDevice, (int* device), *device = 0) \
  F(cuCtxGetCurrent, (void), ) F(cuCtxSetCurrent, (void), ) F(cuCtxSynchronize, (void), ) \
  F(cuCtxEnablePeerAccess, (void), ) F(cuStreamQuery, (void), ) F(cuStreamSynchronize, (void), ) \
  F(cuPointerGetAttribute, (void), ) F(cuEventElapsedTime, (void), ) F(cuMemFree_v2, (void), ) \
  F(cuModuleLoad, (void), ) F(cuModuleLoadData, (void), ) F(cuModuleUnload, (void), ) \
  F(cuLibraryGetModule, (void), ) F(cuLibraryGetKernel, (void), ) F(cuLaunchCooperativeKernel, (void), ) \
  F(cuArrayCreate_v2, (void), ) F(cuTexObjectCreate, (void), ) \
  F(cuModuleGetFunction, (char** kernel, void* module, const char* name), *kernel = strdup(name)) \
  F(cuMemAlloc_v2, (void** memory, size_t size), *memory = malloc(size)) \
  F(cuMemHostAlloc, (void** memory, size_t size), *memory = calloc(size, 1)) \
  F(cuMemAllocManaged, (void** memory, size_t size), *memory = malloc(size)) \
  F(cuMemsetD32_v2, (void* to, int value, size_t count), memset(to, value, 4 * count)) \
  F(cuMemcpyHtoD_v2, (void* to, void* from, size_t size), memcpy(to, from, outcome ? 0 : size)) \
  F(cuMemcpyDtoD_v2, (void* to, void* from, size_t size), memcpy(to, from, outcome ? 0 : size)) \
  F(cuMemcpyDtoH_v2, (void* to, void* from, size_t size), memcpy(to, from, outcome ? 0 : size)) \
  F(cuMemcpyDtoHAsync_v2, (void* to, void* from, size_t size), memcpy(to, from, outcome ? 0 : size)) \
  F(cuMemcpyPeer, (void* to, void* a, void* from, void* b, size_t size), memcpy(to, from, outcome ? 0 : size)) \
  F(cuMemcpyHtoA_v2, (void* array, size_t offset, void* from), memcpy(texels, from, sizeof texels)) \
  F(cuLaunchKernel, (char* kernel, unsigned grid, int y, int z, unsigned block, int by, int bz, int shared, \
                     void* stream, void** arguments), return run_kernel(kernel, grid * block, arguments)) \
  F(cuLogsDumpToMemory, (unsigned* iterator, char* text, size_t* size), \
    *size = snprintf(text, *size, "%s", getenv("FAKE_LOG") ? getenv("FAKE_LOG") : "")) \
  F(cuGetProcAddress_v2, (const char* name, void** function), return (*function = find_function(name)) ? 0 : 500)
// clang-format on

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define DEFINE(name, parameters, body)                                                                                 \
  int name parameters {                                                                                                \
    static int calls;                                                                                                  \
    const int outcome = perform_action(#name, ++calls);                                                                \
    if (outcome <= 0) {                                                                                                \
      body;                                                                                                            \
    }                                                                                                                  \
    return outcome > 0 ? outcome : 0;                                                                                  \
  }
// NOLINTNEXTLINE(misc-unused-parameters,clang-analyzer-security.insecureAPI.*)
FUNCTIONS(DEFINE)

// Like cuGetProcAddress, takes `name` without its version suffix, and returns an address that bypasses symbol binding.
static void* find_function(const char* name) {
#define ROW(function, parameters, body) {#function, (void*)(function)},
  static const struct {
    const char* name;
    void* function;
  } rows[] = {FUNCTIONS(ROW)};
  for (size_t i = 0; i < sizeof rows / sizeof *rows; ++i) {
    if (strcspn(rows[i].name, "_") == strlen(name) && strncmp(rows[i].name, name, strlen(name)) == 0) {
      return rows[i].function;
    }
  }
  return NULL;
}
