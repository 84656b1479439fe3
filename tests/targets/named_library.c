/* With -DLIBRARY, a library with a variable. Without, a program that sets it, and so gets a copy.
 */
#include "target.h"

#ifdef LIBRARY
int verbosity = 1;

PROBED int serve(void)
{
    return verbosity;
}
#else
extern int verbosity;
int serve(void);

int main(void)
{
    verbosity = 5;
    while (target_next())
        KEEP(serve());
}
#endif
