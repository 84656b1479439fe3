/*
 * The program that `perfdash demo` attaches to: the back end of a small shop, with its own load.
 * Web threads serve product pages from a cache in front of a slow table. A checkout thread writes
 * to a journal, and stalls while that is compacted.
 */
#pragma once

/* What it calls its process, as soon as it runs. */
#define DEMO_PROGRAM_NAME "shop"

/* Runs until its parent process has gone. */
int demo_program_main(void);

/* The PROBEs and options of `perfdash attach` that show it best, up to a NULL. */
extern const char *const demo_program_arguments[];
