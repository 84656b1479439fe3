#include "cli/commands/list_methods.h"

#include "collectors/assembly/method_code.h"
#include "collectors/assembly/method_labels.h"
#include "snapshot/formats/text_table.h"

enum {
    MAX_ASSEMBLY_COLUMNS = 40
};

struct method_line {
    struct method method;
    char *text;
};

bool method_listing_add(struct method_listing *listing, const struct probe *probe)
{
    char anything[] = "*";
    struct probe chosen = probe ? *probe : (struct probe){.text = anything, .pattern = anything};
    /* A file that was named is meant, even if it is the framework's. */
    if (!listing->files.pid && !chosen.module)
        chosen.module = anything;
    size_t before = listing->methods.count;
    loaded_match(&listing->files, &chosen, &listing->methods);
    return listing->methods.count > before;
}

/* Its label, always with its parameters and their names. */
static char *line_text(const struct method *method)
{
    char *label = method_label(method->assembly, method->token);
    char *parameters = method_parameters_text(method->assembly, method->token, true);
    char *text = xprintf("%.*s%s", (int)strcspn(label, "("), label, parameters);
    free(label);
    free(parameters);
    return text;
}

static int compare_lines(const void *left, const void *right)
{
    const struct method_line *a = left, *b = right;
    int order = strcmp(a->method.assembly->name, b->method.assembly->name);
    order = order ? order : strcmp(a->text, b->text);
    return order ? order : COMPARE(a->method.token, b->method.token);
}

/* Returns whether it can be timed. */
static bool print_plan(const struct method *method)
{
    struct method_code code;
    struct error refusal = {0};
    bool ok = method_code_read(&code, method, &refusal);
    if (!ok)
        text_put_line(stdout, "    not probed: %s", refusal.message);
    else if (method_code_note(&code))
        text_put_line(stdout, "    timed by the agent: %s", method_code_note(&code));
    else
        text_put_line(stdout, "    timed by the agent%s",
                      method->kind == METHOD_ASYNC ? ", until its task completes" : "");
    method_code_finish(&code);
    return ok;
}

void method_listing_print(struct method_listing *listing, bool shows_plan)
{
    if (!listing->methods.count)
        return;
    VEC(struct method_line) lines = {0};
    int columns = (int)strlen("ASSEMBLY");
    vec_each(method, &listing->methods) {
        vec_push(&lines, (struct method_line){*method, line_text(method)});
        columns = MAX(columns, (int)MIN(strlen(method->assembly->name), MAX_ASSEMBLY_COLUMNS));
    }
    vec_sort(&lines, compare_lines);
    printf("%-*s  METHOD\n", columns, "ASSEMBLY");
    size_t count = 0, timed = 0;
    vec_each(line, &lines) {
        if (ferror(stdout) || (line > lines.items && compare_lines(line - 1, line) == 0))
            continue;
        text_put_line(stdout, "%-*s  %s%s", columns, line->method.assembly->name, line->text,
                      line->method.kind == METHOD_ASYNC ? "  async" : "");
        count++;
        timed += shows_plan && print_plan(&line->method);
    }
    if (shows_plan)
        printf("\n%zu of %zu method%s can be timed, with --agent.\n", timed, count,
               count == 1 ? "" : "s");
    vec_each(line, &lines)
        free(line->text);
    vec_finish(&lines);
}

void method_listing_finish(struct method_listing *listing)
{
    vec_finish(&listing->methods);
    loaded_finish(&listing->files);
}
