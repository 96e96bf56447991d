/* A stand-in for libnvidia-ml.so.1, for the real pynvml to load.
 *
 * Each nvmlInit reads the file that SIMULATED_GPUS names. Its first line has one letter for each GPU:
 *   r  an RTX 3080, which has no MIG     a  an A30 with two MIG instances, 1/0 and 3/0
 *   u  reports no memory size            m  such an A30, for a caller without the monitor capability
 *   n  lists no processes                o  lists only compute processes
 *   l  lost                              e  fails with an unknown error
 *   x  a name that is not UTF-8          y  an A30 like a, with such names     z  such a UUID
 * or else the number of the error that nvmlInit is to return, or H to make it wait for another file.
 *
 * Each further line is a process: GPU index, list (c compute, g graphics, m MPS), pid and GPU instance.
 *
 * -DDRIVER=440, 470 or 53543 gives the process calls of that driver's nvml.h in place of today's.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef DRIVER
#define DRIVER 580
#endif
#define NOT_UTF8 "\xf8\x95\xa0\x81\x8e"

enum { OK = 0, NOT_SUPPORTED = 3, NO_PERMISSION = 4, NOT_FOUND = 6, TOO_SMALL = 7, LOST = 15, UNKNOWN = 999 };
enum { MOST_GPUS = 8, MOST_PROCESSES = 1024, SLOTS = 4 };

typedef struct { char kind; unsigned index, number, instance; const char *profile; unsigned long long mib; } Device;
typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned pid; unsigned long long bytes; unsigned gpu_instance, compute_instance; } ProcessInfo;
typedef struct { unsigned gpu, pid, instance; char list; } Process;

int open_clients;
static char kinds[MOST_GPUS + 2];
static Device devices[MOST_GPUS], instances[MOST_GPUS][SLOTS];
static Process processes[MOST_PROCESSES];
static unsigned process_count;

static int is_a30(Device *device) { return device->kind == 'a' || device->kind == 'm' || device->kind == 'y'; }

static void load(void) {
    FILE *file = fopen(getenv("SIMULATED_GPUS"), "r");
    if (!fgets(kinds, sizeof kinds, file)) kinds[0] = 0;
    kinds[strcspn(kinds, "\n")] = 0;
    for (process_count = 0; process_count < MOST_PROCESSES; process_count++) {
        Process *next = &processes[process_count];
        if (fscanf(file, "%u %c %u %u", &next->gpu, &next->list, &next->pid, &next->instance) != 4) break;
    }
    fclose(file);
}

int nvmlInitWithFlags(unsigned flags) {
    for (load(); kinds[0] == 'H'; load()) usleep(10000);
    memset(instances, 0, sizeof instances);
    for (unsigned index = 0; index < strlen(kinds); index++) {
        Device *device = &devices[index];
        *device = (Device){kinds[index], index, index};
        device->mib = is_a30(device) ? 24576 : 10240;
        if (device->kind == 'a' || device->kind == 'y') {
            instances[index][0] = (Device){device->kind, index, 100 * (index + 1) + 1, 1, "2g.12gb", 11968};
            instances[index][2] = (Device){device->kind, index, 100 * (index + 1) + 3, 3, "1g.6gb", 5952};
        }
    }
    open_clients += !atoi(kinds);
    return atoi(kinds);
}

int nvmlShutdown(void) {
    open_clients--;
    return OK;
}

const char *nvmlErrorString(int code) { return "Unknown Error"; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = strlen(kinds);
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device **device) {
    *device = &devices[index];
    return kinds[index] == 'l' ? LOST : OK;
}

int nvmlDeviceGetUUID(Device *device, char *text, unsigned size) {
    snprintf(text, size, "%s-00000000-0000-0000-0000-%012u", device->profile ? "MIG" : "GPU", device->number);
    if (device->kind == 'z') snprintf(text, size, NOT_UTF8);
    return OK;
}

/* Minor numbers need not follow the indices. */
int nvmlDeviceGetMinorNumber(Device *device, unsigned *minor) {
    *minor = MOST_GPUS - 1 - device->index;
    return OK;
}

int nvmlDeviceGetName(Device *device, char *text, unsigned size) {
    if (device->profile) snprintf(text, size, "NVIDIA A30 MIG %s", device->profile);
    else snprintf(text, size, is_a30(device) ? "NVIDIA A30" : "NVIDIA GeForce RTX 3080");
    if (device->kind == 'x' || device->kind == 'y') snprintf(text, size, NOT_UTF8);
    return device->kind == 'e' ? UNKNOWN : OK;
}

int nvmlDeviceGetMemoryInfo(Device *device, Memory *memory) {
    *memory = (Memory){device->mib << 20, device->mib << 20, 0};
    return device->kind == 'u' ? NOT_SUPPORTED : OK;
}

static int list_processes(Device *device, char list, unsigned *count, char *found, size_t record_size) {
    if (device->kind == 'm') return NO_PERMISSION;
    if (device->kind == 'n' || (device->kind == 'o' && list != 'c')) return NOT_SUPPORTED;
    unsigned room = *count;
    *count = 0;
    for (Process *each = processes; each < processes + process_count; each++) {
        if (each->gpu != device->index || each->list != list) continue;
        ProcessInfo record = {each->pid, 1 << 30, 0xFFFFFFFF, 0xFFFFFFFF};
        if (is_a30(device)) record = (ProcessInfo){each->pid, 1 << 30, each->instance, 0};
        if (*count < room) memcpy(found + *count * record_size, &record, sizeof record);
        ++*count;
    }
    return *count > room ? TOO_SMALL : OK;
}

#define LISTING(name, list, version, record_size) \
    int nvmlDeviceGet##name##RunningProcesses_##version(Device *device, unsigned *count, char *found) { \
        return list_processes(device, list, count, found, record_size); \
    }
#define LISTINGS(version, record_size) \
    LISTING(Compute, 'c', version, record_size) \
    LISTING(Graphics, 'g', version, record_size) \
    LISTING(MPSCompute, 'm', version, record_size)

#if DRIVER != 440
LISTINGS(v2, sizeof(ProcessInfo))
#endif
#if DRIVER == 53543
LISTINGS(v3, sizeof(ProcessInfo) + sizeof(unsigned long long))
#elif DRIVER > 470
LISTINGS(v3, sizeof(ProcessInfo))
#endif

#ifndef BEFORE_MIG
int nvmlDeviceGetMigMode(Device *device, unsigned *current, unsigned *pending) {
    *current = *pending = 1;
    return is_a30(device) ? OK : NOT_SUPPORTED;
}

int nvmlDeviceGetMaxMigDeviceCount(Device *device, unsigned *count) {
    *count = SLOTS;
    return OK;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Device *device, unsigned slot, Device **found) {
    *found = &instances[device->index][slot];
    return (*found)->profile ? OK : NOT_FOUND;
}

int nvmlDeviceGetHandleByUUID(const char *uuid, Device **found) {
    unsigned number = atoi(strrchr(uuid, '-') + 1);
    *found = number < 100 ? &devices[number] : &instances[number / 100 - 1][number % 100 - 1];
    return OK;
}

int nvmlDeviceGetGpuInstanceId(Device *device, unsigned *id) {
    *id = device->instance;
    return OK;
}

int nvmlDeviceGetComputeInstanceId(Device *device, unsigned *id) {
    *id = 0;
    return OK;
}
#endif
