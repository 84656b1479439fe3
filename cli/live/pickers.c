#include "cli/live/state.h"

#include "base/clock.h"
#include "cli/rules/preset.h"
#include "collectors/survey/survey.h"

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
    struct live *live = owner;
    if (live && !survey->list)
        live_fail(live, &survey->error);
    else if (live && live->notifier.tui)
        tui_set_processes(live->notifier.tui, survey->list);
    if (survey->list)
        arena_release(survey->list->arena);
    free(survey);
}

void pickers_list_processes(struct live *live)
{
    jobs_start(live->jobs, survey_all_processes, show_processes,
               xcalloc(1, sizeof(struct process_survey)));
}

struct function_survey {
    pid_t pid;
    int64_t sample_ns;
    const struct catalog *catalog;
    VEC(struct tui_preset_offer) offers; /* their text is in the catalog's arena */
    struct error error;
};

static bool catalog_has(const struct catalog *catalog, const char *text)
{
    struct probe probe;
    if (!probe_parse(&probe, text, NULL))
        return false;
    bool found = false;
    for (size_t i = 0; !found && i < catalog->entries.count; i++) {
        const struct catalog_entry *entry = &catalog->entries.items[i];
        found = entry->is_event == (probe.kind == PROBE_EVENT) &&
                probe_names(&probe, entry->name, entry->module);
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
    survey->catalog = survey_functions(survey->pid, survey->sample_ns, &survey->error);
    if (survey->catalog)
        offer_presets(survey);
}

static void start_survey(struct live *live, int64_t sample_ns);

static void show_functions(void *data, void *owner)
{
    struct function_survey *survey = data;
    struct live *live = owner;
    if (live && live->notifier.tui) {
        live->surveying = false;
        if (survey->catalog)
            tui_set_catalog(live->notifier.tui, survey->catalog, survey->offers.items,
                            survey->offers.count);
        else
            notify(&live->notifier, TUI_ERROR, "%s", survey->error.message);
        if (survey->catalog && survey->sample_ns == 0 && !live->first_held)
            start_survey(live, NS_PER_S);
    }
    if (survey->catalog)
        arena_release(survey->catalog->arena);
    vec_finish(&survey->offers);
    free(survey);
}

static void start_survey(struct live *live, int64_t sample_ns)
{
    struct function_survey *survey = xcalloc(1, sizeof *survey);
    survey->pid = live->survey_pid;
    survey->sample_ns = sample_ns;
    live->surveying = true;
    jobs_start(live->jobs, survey_all_functions, show_functions, survey);
}

void pickers_list_functions(struct live *live)
{
    if (live->target_gone)
        notify(&live->notifier, TUI_WARNING, "the target has exited, so nothing can be added");
    else if (!live->surveying)
        start_survey(live, 0);
}
