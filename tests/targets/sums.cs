// An assembly for orders.cs to load late.
namespace Plugin;

public static class Sums
{
    public static int Add(int a, int b) => a + b;
    static void Main() { }
}
