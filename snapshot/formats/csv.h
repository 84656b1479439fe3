/*
 * CSV for spreadsheets and databases. A record is always one line, an unknown number is an empty
 * cell, and no untrusted text becomes a control code or a formula.
 */
#pragma once

#include "base/vec.h"
#include "snapshot/log_row.h"

#include <stdio.h>

/* A log may have been begun with these columns only. */
#define CSV_LOG_BASIC_COLUMNS \
    "id,time,pid,tid,thread,category,name,kind,step,caller,caller_module,step_ns,total_ns,fields"
#define CSV_LOG_COLUMNS CSV_LOG_BASIC_COLUMNS ",at_least"

struct csv_text VEC_OF(char);

/* Adds one line of the call log. `run` is what makes its id unique across runs. */
void csv_add_log_row(struct csv_text *out, uint64_t run, const struct log_row *row);
/* The same in the basic columns. A lower bound is then marked among the fields. */
void csv_add_basic_log_row(struct csv_text *out, uint64_t run, const struct log_row *row);
/* A header, and a record for each function, span, step, event and split. */
void snapshot_write_csv(FILE *stream, const struct snapshot *snapshot);
