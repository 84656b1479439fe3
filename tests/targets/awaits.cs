// A little of everything in few bytes: the seed of tests/fuzz/fuzz_assembly.c.
using System.Threading.Tasks;

enum Size : byte { Small, Large }

class Box<T>
{
    public virtual T Item { get; set; }

    public async Task<string> Open(Size size, string key, T[,] all)
    {
        await Task.Yield();
        return size == Size.Small ? key : Item.ToString();
    }

    static int Sum(ref int a, double b, Size size)
    {
        try { return a + (int)b; }
        finally { a = new Box<int>().Item; }
    }
}
