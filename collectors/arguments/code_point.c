#include "collectors/arguments/code_point.h"

#include "collectors/symbols/snippet.h"

struct code_point code_point_of_snippets(struct image *image, const struct snippets *snippets)
{
    return (struct code_point){image, snippets->address,
                               snippets->is_line ? NULL : snippets->items->entry,
                               .line = snippets->is_line ? &snippets->items->scope : NULL};
}

struct code_point code_point_of_match(const struct match *match)
{
    if (match->snippets && (match->is_inlined_only || match->snippets->is_line))
        return code_point_of_snippets(match->image, match->snippets);
    return (struct code_point){match->image, .address = match->address};
}
