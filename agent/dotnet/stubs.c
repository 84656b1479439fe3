/* They run as native code does, so a collection never waits for them. */
#include "agent/dotnet/stubs.h"

#include "agent/dotnet/requests.h"
#include "agent/recorder.h"

#include <errno.h>

#define OWN_FRAME ((const uint64_t *)__builtin_frame_address(0))

enum {
    COLLECTOR_BITS = 7 /* in an object's pointer to its type */
};

static struct {
    struct com_object *info;
    uint32_t length_offset, characters_offset; /* in a string */
} runtime;

hresult stubs_init(struct com_object *info)
{
    runtime.info = info;
    return COM_CALL(info, INFO_GET_STRING_LAYOUT_2, &runtime.length_offset,
                    &runtime.characters_offset);
}

static struct value_source source_of(uint64_t word, bool is_string)
{
    if (!is_string || !word)
        return (struct value_source){.number = word};
    return (struct value_source){
        .text = (const char *)word + runtime.characters_offset,
        .text_bytes = sizeof(uint16_t) * *(const uint32_t *)(word + runtime.length_offset),
    };
}

/* The caller says which values are strings, in the bits of the probe above its row. What is in the
 * recording could belong to a later session by the time that it is used. */
static bool is_string(uint64_t probe, size_t field)
{
    return probe >> (DOTNET_STRING_BITS_SHIFT + field) & 1;
}

static uint64_t plain(uint64_t probe)
{
    return recorder_probe((uint32_t)(probe >> 32), (uint32_t)probe % RECORDING_ROWS);
}

static uint64_t perfdash_enter(uint64_t probe, uint64_t anchor)
{
    return recorder_enter(probe, OWN_FRAME, anchor, NULL);
}

static uint64_t perfdash_enter_with(uint64_t probe, uint64_t anchor, uint64_t a, uint64_t b,
                                    uint64_t c, uint64_t d, uint64_t e, uint64_t f, uint64_t g,
                                    uint64_t h)
{
    struct field_sources fields;
    const uint64_t words[RECORDING_FIELDS] = {a, b, c, d, e, f, g, h};
    memcpy(fields.numbers, words, sizeof words);
    fields.text_bits = (uint32_t)probe >> DOTNET_STRING_BITS_SHIFT;
    for (size_t i = 0; fields.text_bits >> i; i++)
        fields.texts[i] = source_of(fields.numbers[i], is_string(probe, i));
    return recorder_enter(plain(probe), OWN_FRAME, anchor, &fields);
}

static uint64_t perfdash_resume(uint64_t probe, uint64_t anchor, uint64_t task_id)
{
    return recorder_resume(probe, anchor, (uint32_t)task_id);
}

static uint64_t perfdash_suspend(uint64_t ticket, uint64_t task_id)
{
    recorder_suspend(ticket, OWN_FRAME, (uint32_t)task_id);
    return 0;
}

static uint64_t perfdash_leave(uint64_t probe, uint64_t ticket, uint64_t task_id, uint64_t result)
{
    const struct call_end end = {(uint32_t)task_id,
                                 .result = source_of(result, is_string(probe, 0))};
    recorder_leave(plain(probe), ticket, OWN_FRAME, &end);
    return 0;
}

static uint64_t perfdash_classify(uint64_t probe, uint64_t exception)
{
    int saved_errno = errno;
    uint64_t class = exception ? *(const uint64_t *)exception & ~(uint64_t)COLLECTOR_BITS : 0;
    uint64_t module = 0;
    uint32_t token = 0;
    bool is_known =
        class && COM_CALL(runtime.info, INFO_GET_CLASS_ID_INFO, class, &module, &token) >= 0;
    errno = saved_errno;
    return is_known ? recorder_failure(probe, (const uint64_t[]){module, token}) : 0;
}

static uint64_t perfdash_fail(uint64_t probe, uint64_t ticket, uint64_t task_id, uint64_t failure)
{
    const struct call_end end = {(uint32_t)task_id, true, .failure = (uint32_t)failure};
    recorder_leave(probe, ticket, OWN_FRAME, &end);
    return 0;
}

void stubs_list(uint64_t addresses[AGENT_MAX_STUBS])
{
    addresses[STUB_ENTER] = (uintptr_t)perfdash_enter;
    addresses[STUB_ENTER_WITH] = (uintptr_t)perfdash_enter_with;
    addresses[STUB_RESUME] = (uintptr_t)perfdash_resume;
    addresses[STUB_SUSPEND] = (uintptr_t)perfdash_suspend;
    addresses[STUB_LEAVE] = (uintptr_t)perfdash_leave;
    addresses[STUB_CLASSIFY] = (uintptr_t)perfdash_classify;
    addresses[STUB_FAIL] = (uintptr_t)perfdash_fail;
}
