#include "collectors/runtimes/dotnet/event_rules.h"

#include "base/text.h"
#include "collectors/runtimes/dotnet/keywords.h"
#include "collectors/symbols/probe.h"

bool event_rules_take(const char *probe)
{
    return probe_is_source_event(probe);
}

static bool add_rule(struct event_rules *rules, struct event_rule rule, struct error *error)
{
    struct probe probe;
    if (!probe_parse(&probe, rule.settings.probe, error))
        return false;
    rule.pattern = arena_strdup(rules->arena, probe.pattern);
    rule.provider_pattern = arena_strndup(rules->arena, probe.pattern, strcspn(probe.pattern, ":"));
    probe_finish(&probe);
    vec_push(&rules->all, rule);
    return true;
}

const char *event_level_name(uint32_t level)
{
    static const char *const names[] = {"info", "error", "error", "warning", "info", "debug"};
    return names[MIN(level, LEVEL_VERBOSE)];
}

static void take_filter(struct event_rules *rules, const struct selection *selection)
{
    const char *level = selection->least_level;
    for (uint32_t i = LEVEL_ERROR; level && i <= LEVEL_VERBOSE; i++)
        if (strcmp(level, event_level_name(i)) == 0)
            rules->level = (enum trace_level)i;
    if (selection->keywords.count) {
        rules->keywords.items = selection->keywords.items;
        rules->keywords.count = selection->keywords.count;
    }
}

uint64_t event_rules_keywords(const struct event_rules *rules)
{
    uint64_t all = 0;
    vec_each(word, &rules->keywords) {
        uint64_t bits = keyword_bits(&(struct keyword_names){0}, *word);
        all |= bits ? bits : ALL_KEYWORDS;
    }
    return all ? all : ALL_KEYWORDS;
}

static bool is_wanted(const struct event_rules *rules, const char *keyword)
{
    vec_each(wanted, &rules->keywords)
        if (strcasecmp(*wanted, keyword) == 0)
            return true;
    return false;
}

bool event_rules_give_keyword(const struct event_rules *rules, const char *name)
{
    vec_each(rule, &rules->all)
        vec_each(keyword, &rule->settings.keywords)
            if (is_wanted(rules, *keyword) && text_glob(rule->pattern, name))
                return true;
    return false;
}

bool event_rules_add(struct event_rules *rules, const struct selection *selection,
                     struct error *error)
{
    take_filter(rules, selection);
    vec_each(settings, &selection->probes)
        if (!add_rule(rules, (struct event_rule){.settings = *settings}, error))
            return false;
    vec_each(each, &selection->spans) {
        const struct span_rule *span = arena_copy(rules->arena, each, 1, sizeof *each);
        vec_each(point, &span->points) {
            struct event_rule rule = {
                {point->probe, .optional = point->optional}, .span = span, .point = *point};
            if (!add_rule(rules, rule, error))
                return error_prefix(error, "span %s", span->name);
        }
    }
    return true;
}

bool event_rule_selects(const struct event_rule *rule)
{
    return !rule->settings.implied;
}

bool event_rule_is_required(const struct event_rule *rule)
{
    return event_rule_selects(rule) && !rule->settings.optional;
}

bool pattern_is_literal(const char *pattern)
{
    return !strpbrk(pattern, "*?");
}

bool event_rules_apply(struct event_rules *rules, const char *name, struct probe_rule *settings)
{
    bool is_selected = false;
    vec_each(rule, &rules->all) {
        if (rule->span || !text_glob(rule->pattern, name))
            continue;
        probe_rule_overlay(settings, &rule->settings);
        is_selected |= event_rule_selects(rule);
        rule->matched = true;
    }
    return is_selected;
}

static const char *ending_of(uint8_t opcode)
{
    if (opcode == OPCODE_START)
        return "Start";
    return opcode == OPCODE_STOP ? "Stop" : "";
}

static bool ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text);
    return length >= strlen(ending) && strcmp(text + length - strlen(ending), ending) == 0;
}

char *event_full_name(const struct trace_type *type)
{
    const char *ending = ending_of(type->opcode);
    if (!type->name[0])
        return xprintf("%s:%u%s", type->provider, type->id, ending);
    return xprintf("%s:%s%s", type->provider, type->name,
                   ends_with(type->name, ending) ? "" : ending);
}

size_t event_task_length(const char *name, uint8_t opcode)
{
    size_t length = strlen(name) - strlen(ending_of(opcode));
    return length - (*ending_of(opcode) && strchr("/._", name[length - 1]));
}

const char *event_opcode_name(uint8_t opcode, struct arena *arena)
{
    static const char *const names[] = {
        "Info",
        "Start",
        "Stop",
        "DataCollectionStart",
        "DataCollectionStop",
        "Extension",
        "Reply",
        "Resume",
        "Suspend",
        "Send",
    };
    enum {
        RECEIVE = 240
    };
    if (opcode < COUNT_OF(names))
        return names[opcode];
    return opcode == RECEIVE ? "Receive" : arena_printf(arena, "%u", opcode);
}
