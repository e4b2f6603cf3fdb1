/** AMD's HIP runtime. Nothing here depends on the structs and enums that ROCm 6 changed. */
import { type GpuApi, LAUNCH_PARAMETERS, type Out } from "./gpu-api.js";
import { Library } from "./library.js";

export interface HipApi extends GpuApi {
  setDevice(index: number): number;
  getDevice(index: Out): number;
  errorName(status: number): string | null;
}

export const HIP_RUNTIME_FILES: readonly string[] = [
  "libamdhip64.so.7",
  "libamdhip64.so.6",
  "libamdhip64.so.5",
  "libamdhip64.so",
  "/opt/rocm/lib/libamdhip64.so",
];

export const hip: Library<HipApi> = new Library<HipApi>({
  title: "the HIP runtime",
  files: HIP_RUNTIME_FILES,
  variable: "MILLRACE_HIP_LIBRARY",
  install: "install ROCm",
  missingCode: "DEVICE",
  prototypes: {
    init: "int hipInit(uint)",
    driverVersion: "int hipRuntimeGetVersion(_Out_ int *)",
    deviceCount: "int hipGetDeviceCount(_Out_ int *)",
    deviceGet: "int hipDeviceGet(_Out_ int *, int)",
    deviceName: "int hipDeviceGetName(void *, int, int)",
    deviceTotalMemory: "int hipDeviceTotalMem(_Out_ size_t *, int)",
    deviceBusId: "int hipDeviceGetPCIBusId(void *, int, int)",
    setDevice: "int hipSetDevice(int)",
    getDevice: "int hipGetDevice(_Out_ int *)",
    synchronize: "int hipDeviceSynchronize()",
    errorName: "const char *hipGetErrorName(int)",

    allocate: "int hipMalloc(_Out_ uintptr_t *, size_t)",
    free: "int hipFree(uintptr_t)",
    memoryInfo: "int hipMemGetInfo(_Out_ size_t *, _Out_ size_t *)",
    addressRange: "int hipMemGetAddressRange(_Out_ uintptr_t *, _Out_ size_t *, uintptr_t)",
    pointerAttribute: "int hipPointerGetAttribute(void *, int, uintptr_t)",
    pin: "int hipHostRegister(uintptr_t, size_t, uint)",
    unpin: "int hipHostUnregister(uintptr_t)",
    exportMemory: "int hipIpcGetMemHandle(void *, uintptr_t)",
    importMemory: "int hipIpcOpenMemHandle(_Out_ uintptr_t *, MillraceIpcHandle, uint)",
    closeImport: "int hipIpcCloseMemHandle(uintptr_t)",

    fillBytes: "int hipMemsetD8Async(uintptr_t, uint8_t, size_t, uintptr_t)",
    upload: "int hipMemcpyHtoDAsync(uintptr_t, uintptr_t, size_t, uintptr_t)",
    download: "int hipMemcpyDtoHAsync(uintptr_t, uintptr_t, size_t, uintptr_t)",
    copy: "int hipMemcpyDtoDAsync(uintptr_t, uintptr_t, size_t, uintptr_t)",

    streamCreate: "int hipStreamCreateWithFlags(_Out_ uintptr_t *, uint)",
    streamDestroy: "int hipStreamDestroy(uintptr_t)",
    streamQuery: "int hipStreamQuery(uintptr_t)",
    streamSynchronize: "int hipStreamSynchronize(uintptr_t)",

    moduleLoad: "int hipModuleLoadData(_Out_ uintptr_t *, void *)",
    moduleUnload: "int hipModuleUnload(uintptr_t)",
    moduleFunction: "int hipModuleGetFunction(_Out_ uintptr_t *, uintptr_t, const char *)",
    launch: `int hipModuleLaunchKernel${LAUNCH_PARAMETERS}`,
  },
});
