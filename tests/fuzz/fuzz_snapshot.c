/* Whatever the reader accepts must go through every format, and be readable once saved again. */
#include "snapshot/formats/csv.h"
#include "snapshot/formats/folded.h"
#include "snapshot/formats/json.h"
#include "snapshot/formats/prometheus.h"
#include "snapshot/formats/text.h"
#include "snapshot/formats/text_diff.h"
#include "snapshot/formats/trace.h"
#include "snapshot/merge.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void write_everything(const struct snapshot *snapshot, const struct snapshot *other)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    snapshot_write_json(stream, snapshot, NULL);
    fflush(stream);
    const struct snapshot *again = snapshot_parse(text, size, NULL);
    if (!again)
        abort();
    snapshot_release(again);

    snapshot_write_report(stream, snapshot, false);
    snapshot_write_csv(stream, snapshot);
    snapshot_write_prometheus(stream, snapshot, true);
    snapshot_write_folded(stream, snapshot);
    snapshot_write_folded_why(stream, snapshot);
    snapshot_write_trace(stream, snapshot);
    struct diff *diff = diff_create(other, snapshot);
    diff_write_text(stream, diff, true);
    diff_destroy(diff);
    fclose(stream);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error error = {0};
    const struct snapshot *snapshot = snapshot_parse((const char *)data, size, &error);
    if (!snapshot) {
        if (error.kind != ERROR_USAGE)
            abort();
        return 0;
    }
    write_everything(snapshot, snapshot);
    struct merge *merge = merge_create();
    bool fits = true;
    for (int copy = 0; fits && copy < 2; copy++)
        fits = merge_add(merge, snapshot, NULL);
    if (fits) {
        const struct snapshot *sum = merge_result(merge);
        write_everything(sum, snapshot);
        snapshot_release(sum);
    }
    merge_destroy(merge);
    snapshot_release(snapshot);
    return 0;
}
