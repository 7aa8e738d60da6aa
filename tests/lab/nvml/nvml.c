/* The calls that read GPUs. With OLD_DRIVER, those that came after driver 470 are left out. */
#include "state.h"
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static nvmlReturn_t copy(const char *value, char *out, unsigned size) {
    return (unsigned)snprintf(out, size, "%s", value) < size ? NVML_SUCCESS : NVML_ERROR_INSUFFICIENT_SIZE;
}

#define FIGURE(key, out) do { \
    if (!*text(device->gpu, key)) return NVML_ERROR_NOT_SUPPORTED; \
    *(out) = number(device->gpu, key); } while (0)
#define GETTER(function, type, key) \
    nvmlReturn_t function(nvmlDevice_t device, type *out) { ENTER(device->gpu); FIGURE(key, out); return NVML_SUCCESS; }
#define NOT_WITH_MIG if (mig_of(device->gpu)->current) return NVML_ERROR_NOT_SUPPORTED

nvmlReturn_t nvmlInitWithFlags(unsigned flags) { ENTER(-1); sessions++; return NVML_SUCCESS; }
nvmlReturn_t nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
nvmlReturn_t nvmlShutdown(void) { ENTER(-1); sessions--; return NVML_SUCCESS; }
const char *nvmlErrorString(nvmlReturn_t code) { return "Test driver error"; }
nvmlReturn_t nvmlSystemGetDriverVersion(char *out, unsigned size) { ENTER(-1); return copy(text(-1, "driver"), out, size); }
nvmlReturn_t nvmlSystemGetCudaDriverVersion(int *out) { ENTER(-1); *out = number(-1, "cuda"); return NVML_SUCCESS; }
nvmlReturn_t nvmlSystemGetCudaDriverVersion_v2(int *out) { return nvmlSystemGetCudaDriverVersion(out); }
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *out) { ENTER(-1); *out = number(-1, "count"); return NVML_SUCCESS; }

nvmlReturn_t nvmlSystemGetProcessName(unsigned pid, char *out, unsigned size) {
    ENTER(-1);
    const char *name = numbered(-1, "process_name", pid);
    if (!*name) return NVML_ERROR_NOT_FOUND;
    copy(name, out, size); /* cropped to fit, as documented */
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *out) {
    ENTER(-1);
    if (index >= number(-1, "count")) return NVML_ERROR_INVALID_ARGUMENT;
    ENTER(index);
    *out = handle_of(index, -1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *out) {
    ENTER(-1);
    for (int gpu = 0; gpu < number(-1, "count"); gpu++)
        if (!strcmp(uuid, text(gpu, "uuid"))) return nvmlDeviceGetHandleByIndex_v2(gpu, out);
    return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *out, unsigned size) {
    ENTER(device->gpu);
    const char *uuid = text(device->gpu, "uuid");
    if (device->slot < 0) return copy(uuid, out, size);
    snprintf(out, size, "MIG-%08x%s", mig_of(device->gpu)->instances[device->slot].serial, uuid + 12);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *out, unsigned size) {
    ENTER(device->gpu);
    return copy(text(device->gpu, "name"), out, size);
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned *out) { ENTER(device->gpu); *out = device->gpu; return NVML_SUCCESS; }

GETTER(nvmlDeviceGetMinorNumber, unsigned, "minor")
GETTER(nvmlDeviceGetBrand, nvmlBrandType_t, "brand")
GETTER(nvmlDeviceGetArchitecture, nvmlDeviceArchitecture_t, "architecture")
GETTER(nvmlDeviceGetFanSpeed, unsigned, "fan_percent")
GETTER(nvmlDeviceGetPowerUsage, unsigned, "power_mw")
GETTER(nvmlDeviceGetEnforcedPowerLimit, unsigned, "power_limit_mw")
GETTER(nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long, "throttle_reasons")
GETTER(nvmlDeviceGetCurrentClocksEventReasons, unsigned long long, "throttle_reasons")
GETTER(nvmlDeviceGetRetiredPagesPendingStatus, nvmlEnableState_t, "retirement_pending")

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor) {
    ENTER(device->gpu);
    sscanf(text(device->gpu, "capability"), "%d.%d", major, minor);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned *out) {
    ENTER(device->gpu); FIGURE("temperature_c", out); return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *out) {
    ENTER(device->gpu); FIGURE("temperature_c", &out->temperature); return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *out) {
    ENTER(device->gpu); NOT_WITH_MIG; FIGURE("gpu_percent", &out->gpu); out->memory = 99; return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t device, unsigned *out, unsigned *period_us) {
    ENTER(device->gpu); NOT_WITH_MIG; FIGURE("encoder_percent", out); *period_us = 167000; return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t device, unsigned *out, unsigned *period_us) {
    ENTER(device->gpu); NOT_WITH_MIG; FIGURE("decoder_percent", out); *period_us = 167000; return NVML_SUCCESS;
}

static nvmlReturn_t memory(nvmlDevice_t device, nvmlMemory_v2_t *out) {
    FIGURE("memory_total_mib", &out->total);
    out->total *= MIB;
    out->reserved = number(device->gpu, "memory_reserved_mib") * MIB;
    out->used = number(device->gpu, "memory_used_mib") * MIB;
    if (device->slot >= 0) {
        out->total = instance_memory_mib(&mig_of(device->gpu)->instances[device->slot]) * MIB;
        out->reserved = 0;
        out->used = 12 * MIB;
    }
    out->free = out->total - out->reserved - out->used;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *out) {
    ENTER(device->gpu);
    nvmlMemory_v2_t split = {0};
    nvmlReturn_t code = memory(device, &split);
    *out = (nvmlMemory_t){.total = split.total, .free = split.free, .used = split.used + split.reserved};
    return code;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t type, nvmlEccCounterType_t counter,
                                         unsigned long long *out) {
    ENTER(device->gpu);
    FIGURE("ecc_uncorrectable", out);
    if (type != NVML_MEMORY_ERROR_TYPE_UNCORRECTED || counter != NVML_VOLATILE_ECC) *out += 7; /* harmless ones */
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned *corrected, unsigned *uncorrected,
                                       unsigned *pending, unsigned *failed) {
    ENTER(device->gpu);
    for (int slot = 0; slot < MAX_INSTANCES; slot++)
        if (mig_of(device->gpu)->instances[slot].live) return NVML_ERROR_NOT_SUPPORTED;
    FIGURE("remap_pending", pending); FIGURE("remap_failed", failed);
    *corrected = *uncorrected = 1;
    return NVML_SUCCESS;
}

static int share(nvmlDevice_t one, nvmlDevice_t other, const char *key) {
    return *text(one->gpu, key) && !strcmp(text(one->gpu, key), text(other->gpu, key));
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t one, nvmlDevice_t other, nvmlGpuP2PCapsIndex_t kind, nvmlGpuP2PStatus_t *out) {
    ENTER(one->gpu); ENTER(other->gpu);
    int works = kind != NVML_P2P_CAPS_INDEX_NVLINK || (number(one->gpu, "nvlink_peers") >> other->gpu & 1);
    *out = works ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t one, nvmlDevice_t other, nvmlGpuTopologyLevel_t *out) {
    ENTER(one->gpu); ENTER(other->gpu);
    if (!*text(one->gpu, "numa_node")) return NVML_ERROR_NOT_SUPPORTED;
    *out = share(one, other, "pcie_root") ? NVML_TOPOLOGY_HOSTBRIDGE
         : share(one, other, "numa_node") ? NVML_TOPOLOGY_NODE : NVML_TOPOLOGY_SYSTEM;
    return NVML_SUCCESS;
}

struct nvmlEventSet_st { int watched[MAX_GPUS], seen[MAX_GPUS]; };
nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *out) { ENTER(-1); *out = calloc(1, sizeof **out); return NVML_SUCCESS; }
nvmlReturn_t nvmlEventSetFree(nvmlEventSet_t set) { free(set); return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types, nvmlEventSet_t set) {
    ENTER(device->gpu);
    while (*numbered(device->gpu, "xid", set->seen[device->gpu])) set->seen[device->gpu]++;
    set->watched[device->gpu] = (types & nvmlEventTypeXidCriticalError) != 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait_v2(nvmlEventSet_t set, nvmlEventData_t *out, unsigned timeout_ms) {
    for (unsigned waited_ms = 0;; waited_ms += 50, usleep(50000)) {
        ENTER(-1);
        for (int gpu = 0; gpu < MAX_GPUS; gpu++) {
            const char *xid = set->watched[gpu] ? numbered(gpu, "xid", set->seen[gpu]) : "";
            if (!*xid) continue;
            set->seen[gpu]++;
            *out = (nvmlEventData_t){handle_of(gpu, -1), nvmlEventTypeXidCriticalError, atoi(xid), -1, -1};
            return NVML_SUCCESS;
        }
        if (waited_ms >= timeout_ms) return NVML_ERROR_TIMEOUT;
    }
}

#ifndef OLD_DRIVER
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *out) {
    ENTER(device->gpu);
    return out->version == nvmlMemory_v2 ? memory(device, out) : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields) {
    ENTER(device->gpu);
    for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
        int known = field->fieldId == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION && *text(device->gpu, "recovery_action");
        field->nvmlReturn = known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.uiVal = known ? number(device->gpu, "recovery_action") : 1; /* rubbish where it failed */
    }
    return NVML_SUCCESS;
}

static nvmlReturn_t processes(int gpu, char kind, unsigned *count, nvmlProcessInfo_t *out) {
    size_t stride = sizeof *out + (strncmp(text(-1, "driver"), "535.54", 6) ? 0 : 8); /* that driver's own struct */
    unsigned room = *count, pid;
    long long used_mib;
    char kinds[8];
    *count = 0;
    for (int n = 0; sscanf(numbered(gpu, "process", n), "%u %7s %lld", &pid, kinds, &used_mib) == 3; n++) {
        if (!strchr(kinds, kind)) continue;
        nvmlProcessInfo_t process = {pid, used_mib < 0 ? -1ULL : used_mib * MIB, -1, -1};
        if (*count < room) memcpy((char *)out + *count * stride, &process, sizeof process);
        ++*count;
    }
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

#define PROCESSES(function, kind) nvmlReturn_t function(nvmlDevice_t device, unsigned *count, nvmlProcessInfo_t *out) { \
    ENTER(device->gpu); return processes(device->gpu, kind, count, out); }
PROCESSES(nvmlDeviceGetComputeRunningProcesses_v3, 'C')
PROCESSES(nvmlDeviceGetGraphicsRunningProcesses_v3, 'G')
PROCESSES(nvmlDeviceGetMPSComputeRunningProcesses_v3, 'M')
#endif
