/* Each step makes 50 requests. A request is slow because of a function two calls below it. */
#include "target.h"

#include <unistd.h>

PROBED int flush_to_disk(int state)
{
    usleep(1000);
    return state + 1;
}

PROBED int parse_request(int state)
{
    KEEP(state);
    return state * 3;
}

PROBED int store_record(int state)
{
    state = flush_to_disk(state);
    KEEP(state);
    return state ^ 5;
}

PROBED int serve_request(int state)
{
    return store_record(parse_request(state)) % 1000;
}

int main(void)
{
    int state = 1;
    while (target_next()) {
        for (int request = 0; request < 50; request++)
            state = serve_request(state);
        target_tell("result", state);
    }
    return 0;
}
