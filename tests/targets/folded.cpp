/* Two instances of a template with the same code, and a constructor with its two symbols. */
#include "target.h"

template <typename Number> PROBED Number twice(Number number)
{
    return number * 2;
}

struct Table {
    explicit Table(int rows);
    int size;
};

PROBED Table::Table(int rows) : size(rows)
{
}

int main(int count, char **)
{
    return twice<int>(count) + static_cast<int>(twice<unsigned>(count)) + Table(count).size;
}
