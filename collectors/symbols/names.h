/* Names of functions as people know them. */
#pragma once

/* Demangled, without parameters, hash or clone suffix: "db::Table::get". The caller frees it. */
char *name_for_display(const char *symbol);
