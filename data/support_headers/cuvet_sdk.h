/* Shared by the shims for cutil and the samples' helper headers: error checks, options, timers and data files.
   Written by `cuvet migrate`, and yours to keep or change. SPDX-License-Identifier: 0BSD */

#ifndef CUVET_SDK_H
#define CUVET_SDK_H

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#ifdef _WIN32
#include <time.h>
#else
#include <sys/time.h>
#endif

static __inline void cuvet_stop_unless_zero(int status, const char* meaning, const char* what, const char* file,
                                            int line) {
  if (status != 0) {
    fprintf(stderr, "%s:%d: %s failed with status %d (%s)\n", file, line, what, status, meaning);
    exit(EXIT_FAILURE);
  }
}

/* The value of the last -NAME or --NAME=VALUE: empty if it has none, and null if it is not given. */
static __inline const char* cuvet_option(int argc, const char* const* argv, const char* name) {
  const char* value = 0;
  while (--argc > 0) {
    const char *given = argv[argc] + strspn(argv[argc], "-"), *wanted = name;
    for (; *wanted && *wanted != '=' && tolower(*given) == tolower(*wanted); ++given, ++wanted) {
    }
    if (!value && (!*wanted || *wanted == '=') && (!*given || *given == '=' || isdigit(*given))) {
      value = given + (*given == '=');
    }
  }
  return value;
}

#ifdef __cplusplus
extern "C++" {
namespace cuvet {

/* Measures elapsed time in milliseconds. */
class Timer {
public:
  Timer() : m_running(false) { reset(); }
  void start() { m_started = now(), m_running = true; }
  void stop() { m_total += now() - m_started, m_running = false, ++m_laps; }
  void reset() { m_started = now(), m_total = 0, m_laps = 0; }
  float getTime() const { return float(m_total + (m_running ? now() - m_started : 0)); }
  float getAverageTime() const { return m_laps ? float(m_total / m_laps) : 0; }

private:
  static double now() {
#ifdef _WIN32
    return 1e3 * clock() / CLOCKS_PER_SEC;
#else
    timeval moment;
    gettimeofday(&moment, 0);
    return 1e3 * moment.tv_sec + 1e-3 * moment.tv_usec;
#endif
  }
  double m_started, m_total;
  int m_laps;
  bool m_running;
};

/* The caller frees the path. */
inline char* find_file(const char* name, const char* program) {
  const char* const search_paths[] = {"", "data/", "../data/", "../../data/", "src/", "inc/"};
  const char* slash = program ? strrchr(program, '/') : 0;
  const int directory_length = slash ? int(slash - program) + 1 : 0;
  char* path = static_cast<char*>(malloc(directory_length + strlen(name) + 16));
  for (int attempt = 0; attempt < 12; ++attempt) {
    sprintf(path, "%.*s%s%s", attempt < 6 ? 0 : directory_length, slash ? program : "", search_paths[attempt % 6],
            name);
    if (FILE* file = fopen(path, "rb")) {
      return fclose(file), path;
    }
  }
  return free(path), static_cast<char*>(0);
}

/* Whether the fraction of values that differ by more than `tolerance` is below `share`, or is 0 if `share` is 0. */
template <class Value>
bool agree(const Value* expected, const Value* found, unsigned values, float tolerance, float share) {
  unsigned wrong = 0;
  for (unsigned at = 0; at < values; ++at) {
    wrong += !(fabs(double(expected[at]) - double(found[at])) <= tolerance);
  }
  return share == 0 ? wrong == 0 : wrong < values * share;
}

/* Like `agree`, but each difference must be strictly below the larger of `tolerance` and 0.001. */
template <class Value>
bool agree_roughly(const Value* expected, const Value* found, unsigned values, float tolerance, float share) {
  return agree(expected, found, values, nextafterf(tolerance > 1e-3f ? tolerance : 1e-3f, 0), share);
}

inline bool agree_in_norm(const float* expected, const float* found, unsigned values, float tolerance) {
  double difference = 0, norm = 0;
  for (unsigned at = 0; at < values; ++at) {
    difference += double(expected[at] - found[at]) * (expected[at] - found[at]);
    norm += double(expected[at]) * expected[at];
  }
  return norm >= 1e-7 && sqrt(difference / norm) < tolerance;
}

/* Reads numbers into `*values`, allocating it if it is null. Otherwise `*length` must equal the count in the file. */
template <class Value>
bool read_numbers(const char* path, Value** values, unsigned* length, bool = false) {
  FILE* file = fopen(path, "r");
  if (!file) {
    return false;
  }
  unsigned total = 0;
  double number;
  while (fscanf(file, "%lf", &number) == 1) {
    ++total;
  }
  if (!*values) {
    *values = static_cast<Value*>(malloc(sizeof(Value) * (*length = total)));
  }
  rewind(file);
  for (unsigned at = 0; total == *length && fscanf(file, "%lf", &number) == 1; ++at) {
    (*values)[at] = Value(number);
  }
  return fclose(file), total == *length;
}

template <class Value>
bool write_numbers(const char* path, const Value* values, unsigned length, double tolerance = 0, bool = false) {
  FILE* file = fopen(path, "w");
  if (!file) {
    return false;
  }
  fprintf(file, "# %g\n", tolerance);
  for (unsigned at = 0; at < length; ++at) {
    fprintf(file, Value(0.5) != 0 ? "%g " : "%.0f ", double(values[at]));
  }
  return fputc('\n', file), fclose(file) == 0;
}

inline bool read_image_number(FILE* file, unsigned* number) {
  char mark[2];
  while (fscanf(file, " %1[#]%*[^\n]", mark) == 1) {
  }
  return fscanf(file, "%u", number) == 1;
}

/* Reads a binary PGM or PPM. Floats range from 0 to 1. With `pad`, each RGB pixel gets a fourth channel of 0. */
template <bool pad, class Value>
bool load_image(const char* path, Value** pixels, unsigned* columns, unsigned* rows) {
  FILE* file = fopen(path, "rb");
  if (!file) {
    return false;
  }
  const int format = fgetc(file) == 'P' ? fgetc(file) : 0;
  unsigned brightest;
  bool read = (format == '6' || (format == '5' && !pad)) && read_image_number(file, columns) &&
              read_image_number(file, rows) && read_image_number(file, &brightest) && fgetc(file) != EOF;
  const size_t values = read ? size_t(*columns) * *rows * (pad ? 4 : format == '6' ? 3 : 1) : 0;
  if (read && (pad || !*pixels)) {
    *pixels = static_cast<Value*>(malloc(sizeof(Value) * values));
  }
  for (size_t at = 0; read && at < values; ++at) {
    const int byte = pad && at % 4 == 3 ? 0 : fgetc(file);
    (*pixels)[at] = Value(0.5) != 0 ? Value(byte / 255.0f) : Value(byte);
    read = byte != EOF;
  }
  return fclose(file), read;
}

/* With four channels, the fourth is omitted. */
template <int channels, class Value>
bool save_image(const char* path, const Value* pixels, unsigned columns, unsigned rows) {
  FILE* file = fopen(path, "wb");
  if (!file) {
    return false;
  }
  fprintf(file, "P%d\n%u\n%u\n255\n", channels == 1 ? 5 : 6, columns, rows);
  for (size_t at = 0; at < size_t(columns) * rows * channels; ++at) {
    if (at % channels != 3) {
      fputc(int(Value(0.5) != 0 ? pixels[at] * 255.0f : pixels[at]), file);
    }
  }
  return fclose(file) == 0;
}

inline bool images_agree(const char* first, const char* second, float tolerance, float share, bool = false) {
  unsigned char *one = 0, *other = 0;
  unsigned columns, rows, other_columns, other_rows;
  const bool same = load_image<true>(first, &one, &columns, &rows) &&
                    load_image<true>(second, &other, &other_columns, &other_rows) && columns == other_columns &&
                    rows == other_rows && agree(one, other, columns * rows * 4, tolerance, share);
  return free(one), free(other), same;
}

} // namespace cuvet
}
#endif
#endif

#if defined(CUDART_VERSION) && !defined(CUVET_SDK_RUNTIME_H)
#define CUVET_SDK_RUNTIME_H

static __inline void cuvet_check(cudaError_t status, const char* what, const char* file, int line) {
  cuvet_stop_unless_zero(status, cudaGetErrorString(status), what, file, line);
}
#define CUVET_CHECK(call) cuvet_check(call, #call, __FILE__, __LINE__)

/* The usable device with the highest product of multiprocessor count and clock rate. */
static __inline int cuvet_fastest_device(void) {
  int devices = 0, best = 0, processors, clock_rate, mode;
  double fastest = 0;
  CUVET_CHECK(cudaGetDeviceCount(&devices));
  while (devices-- > 0) {
    CUVET_CHECK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, devices));
    CUVET_CHECK(cudaDeviceGetAttribute(&clock_rate, cudaDevAttrClockRate, devices));
    CUVET_CHECK(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, devices));
    if (mode != cudaComputeModeProhibited && 1.0 * processors * clock_rate >= fastest) {
      fastest = 1.0 * processors * clock_rate, best = devices;
    }
  }
  return best;
}

static __inline int cuvet_use_device(int device) {
  CUVET_CHECK(cudaSetDevice(device));
  return device;
}

/* Uses the device that -device=N names, or else `usual`. */
static __inline int cuvet_choose_device(int argc, const char* const* argv, int usual) {
  const char* named = cuvet_option(argc, argv, "device");
  return cuvet_use_device(named ? atoi(named) : usual);
}

static __inline int cuvet_has_capability(int major, int minor) {
  struct cudaDeviceProp properties;
  int device = 0;
  CUVET_CHECK(cudaGetDevice(&device));
  CUVET_CHECK(cudaGetDeviceProperties(&properties, device));
  return properties.major > major || (properties.major == major && properties.minor >= minor);
}

/* Single-precision cores in one multiprocessor. */
static __inline int cuvet_cores(int major, int minor) {
  const int is_narrow = major == 7 || ((major == 6 || major == 8) && minor == 0);
  return major == 1 ? 8 : major == 2 ? 32 + 16 * minor : major == 3 ? 192 : is_narrow ? 64 : 128;
}
#endif
