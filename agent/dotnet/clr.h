/*
 * The little that the agent uses of .NET's profiling interfaces. They are COM objects: each starts
 * with a pointer to a table of methods, whose places never change. See the runtime's corprof.idl.
 */
#pragma once

#include <stdint.h>

typedef int32_t hresult;
typedef void (*com_method)(void);

struct com_object {
    const com_method *methods;
};

struct guid {
    uint32_t first;
    uint16_t second, third;
    uint8_t rest[8];
};

#define E_FAIL ((hresult)0x80004005)
#define E_NOINTERFACE ((hresult)0x80004002)
#define E_OUTOFMEMORY ((hresult)0x8007000e)
#define E_INVALIDARG ((hresult)0x80070057)

enum com_slot {
    COM_QUERY_INTERFACE = 0,
    COM_RELEASE = 2,

    /* ICorProfilerInfo10 */
    INFO_GET_CLASS_ID_INFO = 14,
    INFO_SET_EVENT_MASK = 16,
    INFO_GET_MODULE_METADATA = 21,
    INFO_GET_IL_FUNCTION_BODY = 22,
    INFO_GET_STRING_LAYOUT_2 = 60,
    INFO_ENUM_MODULES = 66,
    INFO_GET_MODULE_INFO_2 = 70,
    INFO_INITIALIZE_CURRENT_THREAD = 72,
    INFO_REQUEST_REVERT = 74,
    INFO_APPLY_METADATA = 84,
    INFO_REQUEST_REJIT_WITH_INLINERS = 96,

    /* ICorProfilerModuleEnum */
    MODULES_NEXT = 7,

    /* ICorProfilerFunctionControl */
    CONTROL_SET_IL_FUNCTION_BODY = 4,
    CONTROL_SET_IL_MAP = 5,

    /* IMetaDataEmit */
    EMIT_DEFINE_TYPE_REF_BY_NAME = 12,
    EMIT_DEFINE_MEMBER_REF = 14,
    EMIT_GET_TOKEN_FROM_SIG = 23,
};

/* Every argument is an integer or a pointer, and those are passed alike with or without a
 * prototype. A 64-bit argument must have a 64-bit type. */
#define COM_CALL(object, slot, ...) \
    ((hresult(*)(struct com_object *, ...))(object)->methods[slot])(object, ##__VA_ARGS__)
