#include "cli/live/pickers.h"

#include "base/clock.h"
#include "cli/live/scope.h"
#include "cli/rules/preset.h"

struct process_survey {
    const struct process_list *list;
    struct error error;
};

static void survey_all_processes(void *data)
{
    struct process_survey *survey = data;
    survey->list = survey_processes(&survey->error);
}

static void show_processes(void *data, void *owner)
{
    struct process_survey *survey = data;
    struct pickers *pickers = owner;
    if (pickers && !survey->list)
        ending_fail(pickers->ending, &survey->error);
    else if (pickers && pickers->notifier->tui)
        tui_set_processes(pickers->notifier->tui, survey->list);
    if (survey->list)
        arena_release(survey->list->arena);
    free(survey);
}

void pickers_list_processes(struct pickers *pickers)
{
    jobs_start(pickers->jobs, survey_all_processes, show_processes,
               xcalloc(1, sizeof(struct process_survey)), pickers);
}

struct function_survey {
    struct scope scope;
    int64_t sample_ns;
    const struct catalog *catalog;
    VEC(struct tui_preset_offer) offers; /* their text is in the catalog's arena */
    struct error error;
};

/* A Go program may have the C library, for cgo, but has locks, memory and I/O of its own. */
static bool is_in_use(const struct catalog *catalog, const struct catalog_entry *entry)
{
    return !catalog->is_go || entry->is_go || entry->is_event;
}

static bool catalog_has(const struct catalog *catalog, const char *text)
{
    struct probe probe;
    if (!probe_parse(&probe, text, NULL))
        return false;
    bool found = false;
    for (size_t i = 0; !found && i < catalog->entries.count; i++) {
        const struct catalog_entry *entry = &catalog->entries.items[i];
        found = is_in_use(catalog, entry) && probe_names_entry(&probe, entry);
    }
    probe_finish(&probe);
    return found;
}

static void offer_presets(struct function_survey *survey)
{
    for (const struct shipped_preset *shipped = shipped_presets; shipped->name; shipped++) {
        struct preset preset;
        bool fits = false;
        if (preset_parse(&preset, shipped->text, shipped->name, NULL))
            vec_each(probe, &preset.fits)
                fits = fits || catalog_has(survey->catalog, *probe);
        if (fits)
            vec_push(&survey->offers,
                     (struct tui_preset_offer){
                         shipped->name, arena_strdup(survey->catalog->arena, preset.description)});
        preset_finish(&preset);
    }
}

static void survey_all_functions(void *data)
{
    struct function_survey *survey = data;
    struct survey_scope scope = scope_for_survey(&survey->scope);
    survey->catalog = survey_functions(&scope, survey->sample_ns, &survey->error);
    if (survey->catalog)
        offer_presets(survey);
}

static void start_survey(struct pickers *pickers, bool children, int64_t sample_ns);

static void show_functions(void *data, void *owner)
{
    struct function_survey *survey = data;
    struct pickers *pickers = owner;
    if (pickers && pickers->notifier->tui) {
        pickers->is_surveying = false;
        if (survey->catalog)
            tui_set_catalog(pickers->notifier->tui, survey->catalog, survey->offers.items,
                            survey->offers.count);
        else
            notify(pickers->notifier, TUI_ERROR, "%s", survey->error.message);
        if (survey->catalog && survey->sample_ns == 0 && !pickers->attachment->is_held)
            start_survey(pickers, survey->scope.children, NS_PER_S);
    }
    if (survey->catalog)
        arena_release(survey->catalog->arena);
    vec_finish(&survey->offers);
    scope_finish(&survey->scope);
    free(survey);
}

static void start_survey(struct pickers *pickers, bool children, int64_t sample_ns)
{
    struct function_survey *survey = xcalloc(1, sizeof *survey);
    survey->scope = scope_of_attachment(pickers->attachment, children);
    survey->sample_ns = sample_ns;
    pickers->is_surveying = true;
    jobs_start(pickers->jobs, survey_all_functions, show_functions, survey, pickers);
}

void pickers_list_functions(struct pickers *pickers, bool children)
{
    if (pickers->attachment->has_exited)
        notify(pickers->notifier, TUI_WARNING, "the target has exited, so nothing can be added");
    else if (!pickers->is_surveying)
        start_survey(pickers, children, 0);
}
