/* SQL with its literals taken out, so that statements which differ only in those are one. */
#pragma once

/*
 * Strings and numbers become `?`, a list of them becomes one, and so do the rows of a VALUES list.
 * Comments go, and space shrinks to one. Double quotes are left alone, as they hold a name. The
 * text may be cut anywhere. The result is never longer than it; the caller frees that.
 */
char *sql_shape(const char *statement);
