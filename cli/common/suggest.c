#include "cli/common/suggest.h"

#include "base/memory.h"
#include "base/text.h"

#include <string.h>

enum {
    LONGEST_WORD = 40
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t typed_length = strlen(suggestion->typed);
    if (typed_length > LONGEST_WORD || strlen(candidate) > LONGEST_WORD)
        return;
    size_t allowed = 1 + typed_length / 5;
    size_t distance = text_edit_distance(suggestion->typed, candidate, allowed);
    if (typed_length >= 3 && strcasestr(candidate, suggestion->typed))
        distance = MIN(distance, allowed);
    if (distance <= allowed && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
