/* The views, one to a file. */
#pragma once

#include "tui/widgets/view.h"

extern const struct view_type functions_view, slowest_view, in_flight_view, tree_view, threads_view,
    events_view, heat_map_view, counters_view, detail_view, callers_view, event_tail_view,
    parameters_view, condition_view, sort_menu_view, help_view, process_picker_view,
    function_picker_view;

void parameters_view_set(struct view *view, const struct parameter_listing *listing);
/* Opens on the row's filter. With a `field`, a test of it is begun; with a `value` too, written. */
void condition_view_open(struct scene *scene, uint32_t row_id, const char *field,
                         const struct value *value);
void process_picker_set(struct view *view, const struct process_list *processes);
void function_picker_set(struct view *view, const struct catalog *catalog,
                         const struct tui_preset_offer *offers, size_t offer_count);
