// With a std::string from a literal, clang describes the class but not every struct inside it.
#include "target.h"

#include <string>

PROBED void greet(const std::string &who)
{
    KEEP(who[0]);
}

int main()
{
    while (target_next())
        greet("bob");
}
