/* A stand-in for libnvidia-ml.so.1, for the real pynvml to load.
 *
 * Each nvmlInit reads the file that SIMULATED_GPUS names. It holds one letter for each GPU:
 *   r  an RTX 3080, which has no MIG     a  an A30 with two MIG instances
 *   u  reports no memory size            l  lost
 *   e  fails with an unknown error
 * or else the number of the error that nvmlInit is to return.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, GPU_IS_LOST = 15, UNKNOWN = 999 };

typedef struct { char kind; unsigned index; const char *profile; unsigned long long mib; } Device;
typedef struct { unsigned long long total, free, used; } Memory;

static char kinds[9];
static Device devices[8], instance;

int nvmlInitWithFlags(unsigned flags) {
    FILE *file = fopen(getenv("SIMULATED_GPUS"), "r");
    if (fscanf(file, "%8s", kinds) != 1) kinds[0] = 0;
    fclose(file);
    return atoi(kinds);
}

int nvmlShutdown(void) { return OK; }

const char *nvmlErrorString(int code) { return "Unknown Error"; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = strlen(kinds);
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device **device) {
    devices[index] = (Device){kinds[index], index, NULL, kinds[index] == 'a' ? 24576 : 10240};
    *device = &devices[index];
    return kinds[index] == 'l' ? GPU_IS_LOST : OK;
}

int nvmlDeviceGetUUID(Device *device, char *text, unsigned size) {
    snprintf(text, size, "%s-%04u", device->profile ? "MIG" : "GPU", device->index);
    return OK;
}

int nvmlDeviceGetName(Device *device, char *text, unsigned size) {
    if (device->profile) snprintf(text, size, "NVIDIA A30 MIG %s", device->profile);
    else snprintf(text, size, device->kind == 'a' ? "NVIDIA A30" : "NVIDIA GeForce RTX 3080");
    return device->kind == 'e' ? UNKNOWN : OK;
}

int nvmlDeviceGetMemoryInfo(Device *device, Memory *memory) {
    *memory = (Memory){device->mib << 20, device->mib << 20, 0};
    return device->kind == 'u' ? NOT_SUPPORTED : OK;
}

#ifndef BEFORE_MIG
int nvmlDeviceGetMigMode(Device *device, unsigned *current, unsigned *pending) {
    *current = *pending = 1;
    return device->kind == 'a' ? OK : NOT_SUPPORTED;
}

int nvmlDeviceGetMaxMigDeviceCount(Device *device, unsigned *count) {
    *count = 4;
    return OK;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Device *device, unsigned slot, Device **found) {
    if (slot == 0) instance = (Device){'a', 100, "2g.12gb", 11968};
    else if (slot == 2) instance = (Device){'a', 102, "1g.6gb", 5952};
    else return NOT_FOUND;
    *found = &instance;
    return OK;
}
#endif
