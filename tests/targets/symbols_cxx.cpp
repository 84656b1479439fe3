// C++ names in the forms that people type.
#include <string>

#define KEPT __attribute__((noinline, used))

namespace db
{
struct Table {
    int get(int key) const;
    int get(const char *key);
    int operator()(int key);
    bool operator<(const Table &other);
    std::string name();
    int rows;
};

KEPT int Table::get(int key) const
{
    return rows + key;
}
KEPT int Table::get(const char *key)
{
    return rows + *key;
}
KEPT int Table::operator()(int key)
{
    return rows * key;
}
KEPT bool Table::operator<(const Table &other)
{
    return rows < other.rows;
}
KEPT std::string Table::name()
{
    return "table";
}

template <typename T> KEPT T twice(T value)
{
    return value + value;
}
template int twice<int>(int);
template double twice<double>(double);
} // namespace db

namespace
{
KEPT int hidden(int n)
{
    return n - 1;
}
} // namespace

int main(int argc, char **)
{
    return hidden(argc);
}
