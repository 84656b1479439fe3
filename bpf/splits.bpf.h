/*
 * A row's first PD_MAX_SPLITS values have figures in the kernel. The calls with any other value are
 * added up as "other", and each is also sent to the collectors, which find the values among them
 * that take the most time.
 */
#pragma once

#include "bpf/filters.h"
#include "bpf/objects.bpf.h"
#include "bpf/records.bpf.h"

enum {
    SHORT_VALUE_ROOM = 64
};

RING(split_records);

/* The figures for the call's value of the row's `--by` field. */
VERIFIED_ONCE int split_find(struct pd_row *row, const struct pd_call *call, __u64 text_id)
{
    if (!row || !call)
        return 0;
    __u64 field = row->by_field % PD_MAX_FIELDS;
    struct pd_split_key key = {.other_figures = row->other_figures,
                               .read = call->values.read >> field & 1};
    key.number =
        (call->values.read | call->values.cut) >> field & 1 ? call->values.numbers[field] : 0;
    const __u32 *found = bpf_map_lookup_elem(&split_ids, &key);
    if (found)
        return (int)*found;
    if (row->split_count >= PD_MAX_SPLITS || NEXT(row->split_count) > PD_MAX_SPLITS)
        return (int)row->other_figures;

    __u32 index = next_index(&control.last_figures);
    struct pd_split *split = split_at(next_index(&control.last_split));
    const struct pd_layout *layout = layout_at(call->layout);
    if (!split || !layout || !figures_at(index))
        return (int)row->other_figures;
    split->number = key.number;
    split->figures = index;
    split->other_figures = key.other_figures;
    split->pid = call->pid;
    split->read = key.read;
    split->cut = call->values.cut >> field & 1;
    const struct pd_text *text = bpf_map_lookup_elem(&texts, &text_id);
    if (text && key.read && layout->fields[field].flags & PD_FIELD_TEXT) {
        const char *place = text->bytes + (layout->fields[field].text_offset & 0xfff);
        if (bpf_probe_read_kernel_str(split->text, sizeof split->text, place) == PD_LABEL_BYTES)
            split->cut = 1;
    }
    if (bpf_map_update_elem(&split_ids, &key, &index, BPF_NOEXIST) == 0) {
        FRESH(split->row) = call->row;
        return (int)index;
    }
    found = bpf_map_lookup_elem(&split_ids, &key);
    return (int)(found ? *found : row->other_figures);
}

/* The program may have closed it by the call's end, so what it stands for is kept from now, in the
 * spare half of the call's text. */
static __always_inline void descriptor_keep(const struct pd_row *row, const struct pd_call *call,
                                            __u64 text_id)
{
    struct pd_text *text = bpf_map_lookup_elem(&texts, &text_id);
    __u64 field = row->by_field % PD_MAX_FIELDS;
    if (text)
        object_describe((struct pd_object *)(text->bytes + PD_TEXT_BYTES), bpf_get_current_task(),
                        (int)call->values.numbers[field]);
}

static __always_inline void split_begin(struct pd_row *row, struct pd_call *call, __u64 text_id)
{
    if (row->flags & PD_ROW_BY_DESCRIPTOR && !call->has_text)
        text_create(call, text_id, blank_at(0));
    call->split_figures = split_find(row, call, text_id);
    FIGURES_COUNT(call->split_figures, calls);
}

static __always_inline void split_count(struct pd_row *row, struct pd_call *call, __u64 text_id)
{
    split_begin(row, call, text_id);
    if (row->flags & PD_ROW_BY_DESCRIPTOR)
        descriptor_keep(row, call, text_id);
}

/* Reads what is known at the start of a call or at an event, and counts it under its value. */
VERIFIED_ONCE int fields_capture(struct pd_row *row, struct pd_call *call, __u64 text_id)
{
    if (!row || !call)
        return 0;
    if (row->text_bytes) {
        call->has_text = bpf_map_lookup_elem(&texts, &text_id) != NULL;
        if (!call->has_text)
            text_create(call, text_id, blank_at(0));
    }
    fields_read(call, text_id, 0);
    if (row->flags & PD_ROW_SPLIT && call->split_figures != PD_UNDECIDED)
        split_count(row, call, text_id);
    return 0;
}

/* While the ring is filling, its room is kept for the calls that are slower than most. */
static __always_inline bool is_worth_sending(const struct pd_row *row, __u64 total_ns)
{
    if (!total_ns || !ring_fills_over(&split_records, 3))
        return true;
    const struct pd_figures *others = figures_at(row->other_figures);
    return others && total_ns / 2 > others->total_ns / (others->calls | 1);
}

/* `room` must be a constant. */
static __always_inline struct pd_split_record *split_record_sized(__u64 room, const void *value)
{
    struct pd_split_record *record =
        reserve_and_copy(&split_records, sizeof *record, 0, 0, room, value);
    if (record)
        record->text_bytes = room;
    return record;
}

/* With the call's strings, or with what its descriptor stands for. */
static __always_inline struct pd_split_record *
split_record_begin(const struct pd_row *row, const struct pd_call *call, __u64 text_id)
{
    const struct pd_text *text = call->has_text ? bpf_map_lookup_elem(&texts, &text_id) : NULL;
    if (!text)
        return split_record_sized(0, NULL);
    if (row->flags & PD_ROW_BY_DESCRIPTOR)
        return split_record_sized(sizeof(struct pd_object), text->bytes + PD_TEXT_BYTES);
    if (call->text_used <= SHORT_VALUE_ROOM)
        return split_record_sized(SHORT_VALUE_ROOM, text);
    return call->text_used <= SHORT_TEXT_ROOM ? split_record_sized(SHORT_TEXT_ROOM, text)
                                              : split_record_sized(PD_TEXT_BYTES, text);
}

/* For a call that has ended. `total_ns` is 0 for one without a time, and for an event. */
VERIFIED_ONCE int split_send(struct pd_row *row, const struct pd_call *call, __u64 text_id,
                             __u64 total_ns)
{
    if (!row || !call || call->split_figures != row->other_figures)
        return 0;
    struct pd_split_record *record =
        is_worth_sending(row, total_ns) ? split_record_begin(row, call, text_id) : NULL;
    if (!record) {
        ADD(row->unsent_weight, total_ns ? total_ns : 1);
        return 0;
    }
    record->total_ns = total_ns;
    record->start_ns = bpf_ktime_get_ns() - total_ns;
    record->child_ns = call->child_ns;
    record->row = call->row;
    record->figures = call->split_figures;
    record->pid = call->pid;
    record->values = call->values;
    bpf_ringbuf_submit(record, wake_if_filling(&split_records));
    return 0;
}
