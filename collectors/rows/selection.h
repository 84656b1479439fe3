/*
 * A selection is what the user asked to measure, from options and presets. Each `probe` member is
 * a PROBE as typed. A rule applies to what its probe matches, and adds that to the selection;
 * where rules of one kind overlap, the last wins.
 */
#pragma once

#include "base/vec.h"
#include "snapshot/filter.h"
#include "snapshot/parameters.h"
#include "snapshot/splits.h"

enum {
    SELECTION_MAX_FIELDS = 8,
    SELECTION_MAX_POINTS = 8,        /* in one span */
    SELECTION_TEXT_BYTES = 256,      /* a `str` field, unless it asks for more */
    SELECTION_MAX_TEXT_BYTES = 2048, /* all `str` fields of one probe together */
};

enum {
    FIELD_RESULT = -1,
    FIELD_VARIABLE = -2,
    FIELD_PATH = -3,
};

/*
 * A field with a `path` is found through debug information: see arguments/arguments.h. In a rule it
 * has only that and a name, and "*" stands for every parameter. In a row it has been *bound* to the
 * row's function, which has set its kind, size and enumerators, and FIELD_RESULT if it is a result.
 */
struct field_spec {
    const char *name;
    int argument; /* from 0, FIELD_RESULT, FIELD_VARIABLE or FIELD_PATH */
    enum value_kind kind;
    uint16_t size; /* bytes of an integer; the most bytes kept of a string */
    /* Pointers to follow: for each offset in turn, the value becomes what memory holds at value +
     * offset. */
    uint8_t hop_count;
    int32_t hops[2];
    /* A string that ends by a length, as Go's do: the argument that holds it or, for a result, the
     * result that does. Otherwise -1. */
    int length_argument;
    uint8_t result;    /* FIELD_RESULT: which word of the result, from 0 */
    bool is_type_name; /* the string is a mangled C++ type */
    char variable[64]; /* FIELD_VARIABLE: a global of the probe's own file */
    const char *path;  /* or NULL */
    /* The same argument among the source's parameters, of which a `gostr` is one and not two. */
    uint8_t parameter, length_parameter;
    bool is_go_string;

    /* Set by binding. */
    uint8_t intact_arguments;       /* so many argument registers must be intact at the entry */
    bool needs_ret;                 /* a result that is certain only at the `ret` itself */
    struct enumerators enumerators; /* a number that is among them is shown as its name */
    const char *missing;            /* why it is always null, or NULL. The row has a note too */
};

/* As the limit of a probe or a span: the limit for all rows does not apply to it. */
#define STUCK_NEVER UNKNOWN

struct probe_rule {
    const char *probe;
    bool optional;                  /* no error if it matches nothing */
    bool implied;                   /* it only describes what another rule or a span selects */
    const char *category;           /* or NULL */
    LIST(struct field_spec) fields; /* or none */
    const char *by;                 /* a field's name, or NULL */
    int64_t stuck_after_ns;         /* or 0 */
    const char *left_out; /* set by binding: the parameters that `*` could not take; or NULL */
    enum split_form by_form;
    const struct filter *where; /* or NULL */
    /* For events: */
    const char *measure; /* the numeric field whose distribution is kept; NULL: the first */
    const char *level;   /* or NULL */
    LIST(const char *) keywords;
    bool stacks;
};

/* One way of reaching a point. Several with the same index are alternatives. */
struct span_point {
    int index; /* from 0, or SPAN_CANCEL */
    const char *probe;
    bool on_return;
    bool optional;
    bool fallback; /* it has no effect on a span that an ordinary point began */
};

enum {
    SPAN_CANCEL = -1
};

/* A span carries the fields of its first point. */
struct span_rule {
    const char *name;
    LIST(struct span_point) points; /* by ascending index, cancel points last */
    const char *key;                /* a field of every point that pairs them; NULL: the thread */
    const char *category;           /* or NULL */
    const char *by;                 /* or NULL */
    int64_t stuck_after_ns;         /* or 0 */
    bool key_on_thread;             /* points pair by both the key and the thread */
    enum split_form by_form;
    const struct filter *where; /* judged at its first point; or NULL */
};

struct selection {
    struct arena *arena; /* holds the strings and lists */
    VEC(struct probe_rule) probes;
    VEC(struct span_rule) spans;
    int64_t stuck_after_ns; /* for rows with no limit of their own; 0: none */
    /* --level and --keyword, for events that have their own. */
    const char *least_level; /* or NULL */
    LIST(const char *) keywords;
};

/* Takes over what `later` says. */
void probe_rule_overlay(struct probe_rule *settings, const struct probe_rule *later);
/* Whether any call can count as stuck. */
bool selection_has_stuck_limits(const struct selection *selection);

/* The present rule of a row whose fields, split or filter were changed in the dashboard. */
struct edited_row {
    uint32_t id;
    struct probe_rule rule; /* without a probe */
};

struct edited_rows VEC_OF(struct edited_row);
