// A type that the unit of named.cpp only declares.
struct Elsewhere {
    int first = 1, second = 22;
};

Elsewhere *make_elsewhere()
{
    static Elsewhere one;
    one.first++;
    return &one;
}
