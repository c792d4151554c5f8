/* A stand-in for libamdhip64 that holds its caller to HIP's documented rules, and keeps it from
 * what is known to go wrong: code objects in a mapped file, unpinned uploads and fenced timings.
 *
 * "Device" memory is inaccessible except during a call, work on a stream waits until the stream is
 * synchronised, and a launch runs the same kernel's host code. A broken rule aborts the process.
 *
 *   HIP_DOUBLE_GPUS     the GPUs' architectures, separated by commas
 *   HIP_DOUBLE_KERNELS  a folder of host code objects, from `mxray extract`
 *   HIP_DOUBLE_FAIL     a function that fails
 *   HIP_DOUBLE_LOG      a file that gets a line for each call, and for whatever is never released
 *
 * With -DVERSION_5 it lacks what HIP 6 added.
 * With -DREAL_HEADERS -D__HIP_PLATFORM_AMD__ the compiler checks all of it against HIP's headers.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <glob.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#ifdef REAL_HEADERS
#include <hip/hip_runtime_api.h>
#else
typedef int hipError_t, hipMemcpyKind, hipStreamCaptureMode;
enum { hipSuccess = 0, hipErrorNoDevice = 100, hipErrorUnknown = 999 };
enum { hipMemcpyHostToDevice = 1, hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice };
enum { hipStreamCaptureModeThreadLocal = 1, hipEventDisableSystemFence = 0x20000000 };
typedef struct ihipStream_t *hipStream_t;
typedef struct ihipEvent_t *hipEvent_t;
typedef struct ihipModule_t *hipModule_t;
typedef struct ihipModuleSymbol_t *hipFunction_t;
typedef struct ihipGraph *hipGraph_t;
typedef struct hipGraphExec *hipGraphExec_t;
typedef struct {
    _Alignas(8) char name[256];
    char between[904], gcnArchName[256], rest[56];
} hipDeviceProp_tR0600;
#endif

_Static_assert(sizeof(hipDeviceProp_tR0600) == 1472 && _Alignof(hipDeviceProp_tR0600) == 8, "size");
_Static_assert(offsetof(hipDeviceProp_tR0600, gcnArchName) == 1160, "layout");
_Static_assert(hipMemcpyHostToDevice == 1 && hipMemcpyDeviceToHost == 2, "kinds");
_Static_assert(hipMemcpyDeviceToDevice == 3 && hipStreamCaptureModeThreadLocal == 1, "kinds");
_Static_assert(hipEventDisableSystemFence == 0x20000000, "flags");

enum { MAX_ARGUMENTS = 64, MAX_ALLOCATIONS = 64 };

/* A launch, a copy or an event's recording. */
struct work {
    hipFunction_t function;
    void *arguments[MAX_ARGUMENTS];
    unsigned workgroups;
    void *to;
    const void *from;
    size_t bytes;
    hipEvent_t event;
};

struct ihipGraph { struct work *items; size_t count; };
struct hipGraphExec { struct ihipGraph graph; };
struct ihipStream_t { struct ihipGraph waiting, *capture; };
struct ihipEvent_t { unsigned long recorded_at; };
struct ihipModule_t { const char *image; size_t bytes; };
struct ihipModuleSymbol_t { void (*entry)(void *const *, uint32_t, uint32_t); unsigned pointers, arguments; };

static struct { char *start; size_t bytes; } allocations[MAX_ALLOCATIONS], pinned;
static int initialised, stream_gpu, live_objects;
static _Thread_local int current_gpu;
static unsigned long launches;
static hipStream_t only_stream;

#define REQUIRE(rule) \
    ((rule) ? (void)0 : (fprintf(stderr, "%s: broken rule: %s\n", __func__, #rule), abort()))

#define RECORD(format, ...) \
    do { \
        FILE *log = fopen(getenv("HIP_DOUBLE_LOG"), "a"); \
        fprintf(log, format "\n", __VA_ARGS__); \
        fclose(log); \
    } while (0)

/* Logs the call, and fails it if it is the chosen one. */
#define ENTER(format, ...) \
    RECORD("%s" format, __func__, ##__VA_ARGS__); \
    REQUIRE(initialised); \
    if (getenv("HIP_DOUBLE_FAIL") && !strcmp(getenv("HIP_DOUBLE_FAIL"), __func__)) return hipErrorUnknown

static void *create(size_t bytes) { return live_objects++, calloc(1, bytes); }

static hipError_t destroy(void *object) { return live_objects--, free(object), hipSuccess; }

__attribute__((destructor)) static void report_leaks(void) {
    if (live_objects) RECORD("leaked %d", live_objects);
}

/* The architecture of a GPU, up to a comma; NULL if there is no such GPU. */
static const char *architecture(int gpu) {
    const char *rest = getenv("HIP_DOUBLE_GPUS");
    while (rest && gpu--) rest = strchr(rest, ',') ? strchr(rest, ',') + 1 : NULL;
    return rest && *rest ? rest : NULL;
}

static int on_device(const void *pointer, size_t bytes) {
    for (int at = 0; at < MAX_ALLOCATIONS; at++) {
        const char *start = allocations[at].start, *first = pointer;
        if (start && first >= start && first + bytes <= start + allocations[at].bytes) return 1;
    }
    return 0;
}

static int is_pinned(const char *first, size_t bytes) {
    return pinned.start && first >= pinned.start && first + bytes <= pinned.start + pinned.bytes;
}

static int is_in_a_file(const void *pointer) {
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps);
    unsigned long start, end, inode, found = 0;
    while (fscanf(maps, "%lx-%lx %*s %*s %*s %lu%*[^\n]", &start, &end, &inode) == 3)
        if (start <= (uintptr_t)pointer && (uintptr_t)pointer < end) found = inode;
    fclose(maps);
    return found != 0;
}

static void protect(int access) {
    for (int at = 0; at < MAX_ALLOCATIONS; at++)
        if (allocations[at].start) mprotect(allocations[at].start, allocations[at].bytes, access);
}

static void append(struct ihipGraph *list, struct work work) {
    list->items = realloc(list->items, ++list->count * sizeof work);
    list->items[list->count - 1] = work;
}

static hipError_t enqueue(hipStream_t stream, struct work work) {
    append(stream->capture ? stream->capture : &stream->waiting, work);
    return hipSuccess;
}

static hipError_t drain(hipStream_t stream) {
    REQUIRE(!stream->capture);
    protect(PROT_READ | PROT_WRITE);
    for (size_t at = 0; at < stream->waiting.count; at++) {
        struct work *work = &stream->waiting.items[at];
        if (work->function) launches++, work->function->entry(work->arguments, 0, work->workgroups);
        else if (work->event) work->event->recorded_at = launches + 1;
        else memcpy(work->to, work->from, work->bytes);
    }
    protect(PROT_NONE);
    stream->waiting.count = 0;
    return hipSuccess;
}

const char *hipGetErrorString(hipError_t status) {
    return status == hipErrorNoDevice ? "no ROCm-capable device is detected" : "unknown error";
}

hipError_t hipInit(unsigned flags) {
    initialised = flags == 0;
    ENTER("");
    return architecture(0) ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipGetDeviceCount(int *count) {
    ENTER("");
    for (*count = 0; architecture(*count);) ++*count;
    return hipSuccess;
}

#ifndef VERSION_5
hipError_t hipGetDevicePropertiesR0600(hipDeviceProp_tR0600 *properties, int gpu) {
    ENTER(" %d", gpu);
    memset(properties, 0xff, sizeof *properties);
    strcpy(properties->name, "Test double");
    sprintf(properties->gcnArchName, "%.*s", (int)strcspn(architecture(gpu), ","), architecture(gpu));
    return hipSuccess;
}
#endif

hipError_t hipSetDevice(int gpu) {
    ENTER(" %d", gpu);
    REQUIRE(architecture(gpu));
    current_gpu = gpu;
    return hipSuccess;
}

hipError_t hipMalloc(void **pointer, size_t bytes) {
    ENTER(" %zu", bytes);
    REQUIRE(!only_stream || !only_stream->capture);
    int at = 0;
    while (allocations[at].start) REQUIRE(++at < MAX_ALLOCATIONS);
    *pointer = mmap(NULL, bytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(*pointer != MAP_FAILED);
    allocations[at].start = memset(*pointer, 0xff, bytes);
    allocations[at].bytes = bytes;
    live_objects++;
    protect(PROT_NONE);
    return hipSuccess;
}

hipError_t hipFree(void *pointer) {
    ENTER("");
    int at = 0;
    while (allocations[at].start != pointer) REQUIRE(++at < MAX_ALLOCATIONS);
    REQUIRE(!only_stream || !only_stream->capture);
    if (only_stream) drain(only_stream);
    munmap(pointer, allocations[at].bytes);
    allocations[at].start = NULL;
    live_objects--;
    return hipSuccess;
}

hipError_t hipHostMalloc(void **pointer, size_t bytes, unsigned flags) {
    ENTER(" %zu", bytes);
    REQUIRE(!pinned.start && flags == 0);
    *pointer = pinned.start = create(pinned.bytes = bytes);
    return hipSuccess;
}

hipError_t hipHostFree(void *pointer) {
    ENTER("");
    REQUIRE(pointer == pinned.start);
    pinned.start = NULL;
    return destroy(pointer);
}

static hipError_t copy(void *to, const void *from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
    REQUIRE(on_device(to, bytes) == (kind != hipMemcpyDeviceToHost));
    REQUIRE(on_device(from, bytes) == (kind != hipMemcpyHostToDevice));
    REQUIRE(kind != hipMemcpyHostToDevice || is_pinned(from, bytes));
    REQUIRE((char *)to + bytes <= (const char *)from || (const char *)from + bytes <= (char *)to);
    return enqueue(stream, (struct work){.to = to, .from = from, .bytes = bytes});
}

hipError_t hipMemcpyAsync(void *to, const void *from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
    ENTER(" %zu", bytes);
    return copy(to, from, bytes, kind, stream);
}

hipError_t hipMemcpyWithStream(void *to, const void *from, size_t bytes, hipMemcpyKind kind,
                               hipStream_t stream) {
    ENTER(" %zu", bytes);
    copy(to, from, bytes, kind, stream);
    return drain(stream);
}

static unsigned occurrences(hipModule_t module, const char *text) {
    unsigned count = 0;
    const char *at = module->image, *end = at + module->bytes;
    while ((at = memmem(at, end - at, text, strlen(text)))) count++, at++;
    return count;
}

hipError_t hipModuleLoadData(hipModule_t *module, const void *image) {
    ENTER("");
    REQUIRE(!is_in_a_file(image));
    Elf64_Ehdr header;
    memcpy(&header, image, sizeof header);
    REQUIRE(!memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_type == ET_DYN);
    *module = create(sizeof **module);
    **module = (struct ihipModule_t){image, header.e_shoff + header.e_shnum * header.e_shentsize};
    char target[64];
    const char *gpu = architecture(current_gpu);
    sprintf(target, "amdgcn-amd-amdhsa--%.*s", (int)strcspn(gpu, ":,"), gpu);
    REQUIRE(occurrences(*module, target));
    return hipSuccess;
}

hipError_t hipModuleUnload(hipModule_t module) {
    ENTER("");
    return destroy(module);
}

hipError_t hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name) {
    ENTER(" %s", name);
    char text[4096];
    snprintf(text, sizeof text, "%s.kd", name);
    REQUIRE(occurrences(module, text));
    *function = calloc(1, sizeof **function);
    (*function)->pointers = occurrences(module, "global_buffer");
    (*function)->arguments = (*function)->pointers + occurrences(module, "by_value");
    REQUIRE((*function)->arguments <= MAX_ARGUMENTS);

    glob_t objects;
    snprintf(text, sizeof text, "%s/*.so", getenv("HIP_DOUBLE_KERNELS"));
    REQUIRE(glob(text, 0, NULL, &objects) == 0);
    snprintf(text, sizeof text, "%s.launch", name);
    dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
    for (size_t at = 0; !(*function)->entry; at++) {
        REQUIRE(at < objects.gl_pathc);
        *(void **)&(*function)->entry = dlsym(dlopen(objects.gl_pathv[at], RTLD_NOW), text);
    }
    return hipSuccess;
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                 unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                                 hipStream_t stream, void **parameters, void **extra) {
    ENTER(" %u %u", grid_x, block_x);
    REQUIRE(current_gpu == stream_gpu);
    REQUIRE(grid_x > 0 && block_x > 0 && block_x <= 1024 && (uint64_t)grid_x * block_x <= UINT32_MAX);
    REQUIRE(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && shared_bytes == 0 && !extra);
    struct work work = {.function = function, .workgroups = grid_x};
    for (unsigned at = 0; at < function->arguments; at++) {
        work.arguments[at] = *(void **)parameters[at];
        REQUIRE(at >= function->pointers || on_device(work.arguments[at], 0));
    }
    return enqueue(stream, work);
}

hipError_t hipStreamCreate(hipStream_t *stream) {
    ENTER("");
    REQUIRE(!only_stream);
    stream_gpu = current_gpu;
    *stream = only_stream = create(sizeof **stream);
    return hipSuccess;
}

hipError_t hipStreamDestroy(hipStream_t stream) {
    ENTER("");
    REQUIRE(!stream->capture);
    only_stream = NULL;
    return destroy(stream);
}

hipError_t hipStreamSynchronize(hipStream_t stream) {
    ENTER("");
    return stream ? drain(stream) : hipSuccess;
}

hipError_t hipStreamBeginCapture(hipStream_t stream, hipStreamCaptureMode mode) {
    ENTER("");
    REQUIRE(!stream->capture && mode == hipStreamCaptureModeThreadLocal);
    stream->capture = calloc(1, sizeof *stream->capture);
    return hipSuccess;
}

hipError_t hipStreamEndCapture(hipStream_t stream, hipGraph_t *graph) {
    hipGraph_t captured = stream->capture;
    REQUIRE(captured);
    stream->capture = NULL;
    ENTER("");
    live_objects++;
    *graph = captured;
    return hipSuccess;
}

hipError_t hipGraphInstantiateWithFlags(hipGraphExec_t *executable, hipGraph_t graph,
                                        unsigned long long flags) {
    ENTER("");
    REQUIRE(flags == 0);
    *executable = create(sizeof **executable);
    (*executable)->graph = *graph;
    return hipSuccess;
}

hipError_t hipGraphLaunch(hipGraphExec_t executable, hipStream_t stream) {
    ENTER("");
    for (size_t at = 0; at < executable->graph.count; at++) enqueue(stream, executable->graph.items[at]);
    return hipSuccess;
}

hipError_t hipGraphDestroy(hipGraph_t graph) {
    ENTER("");
    return destroy(graph);
}

hipError_t hipGraphExecDestroy(hipGraphExec_t executable) {
    ENTER("");
    return destroy(executable);
}

hipError_t hipEventCreateWithFlags(hipEvent_t *event, unsigned flags) {
    ENTER("");
    REQUIRE(flags == hipEventDisableSystemFence);
    *event = create(sizeof **event);
    return hipSuccess;
}

hipError_t hipEventDestroy(hipEvent_t event) {
    ENTER("");
    return destroy(event);
}

hipError_t hipEventRecord(hipEvent_t event, hipStream_t stream) {
    ENTER("");
    event->recorded_at = 0;
    return enqueue(stream, (struct work){.event = event});
}

hipError_t hipEventSynchronize(hipEvent_t event) {
    ENTER("");
    return event->recorded_at ? hipSuccess : drain(only_stream);
}

/* Each launch takes a quarter of a millisecond. */
hipError_t hipEventElapsedTime(float *milliseconds, hipEvent_t start, hipEvent_t stop) {
    ENTER("");
    REQUIRE(start->recorded_at && stop->recorded_at >= start->recorded_at);
    *milliseconds = 0.25f * (stop->recorded_at - start->recorded_at);
    return hipSuccess;
}
