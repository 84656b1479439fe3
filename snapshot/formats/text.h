/* Snapshots as plain text for people. Everything untrusted is cleaned; "-" means unknown. */
#pragma once

#include "snapshot/snapshot.h"

#include <stdio.h>

/* The batch table: what happened since `before`, which may be NULL. Idle rows are left out. */
void snapshot_write_interval(FILE *stream, const struct snapshot *now,
                             const struct snapshot *before, bool ascii);
/* Everything since attach: tables, open and slowest calls, notes and losses. */
void snapshot_write_report(FILE *stream, const struct snapshot *snapshot, bool ascii);
