// Methods of every kind, for timing with the agent. Each step makes a known number of calls.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;

namespace Shop;

enum Size : short { Small = -1, Large = 300 }

class OutOfStock<T> : Exception { }

class Box<T>
{
    public Box(T item) => Item = item;
    public T Item { get; }
    public async Task<T> Later(int delay)
    {
        await Task.Delay(delay);
        return Item;
    }
}

static class Kinds
{
    static int slot;
    public static int Add(int a, int b) => a + b;
    public static string Add(string a, string b) => a + b;
    public static T Same<T>(T item) => item;
    public static int Fibonacci(int n) => n < 2 ? n : Fibonacci(n - 1) + Fibonacci(n - 2);
    public static ref int Slot() => ref slot;
    public static (long, string) Pair(int n) => (n, "pair");

    public static int Nested(int n)
    {
        int Twice(int m) => m + n;
        Func<int, int> next = m => m + 1;
        return next(Twice(n));
    }

    public static int Branchy(int n)
    {
        Span<int> room = stackalloc int[4];
        try
        {
            switch (n % 4)
            {
                case 0: return 7;
                case 1: throw new FormatException();
                case 2: break;
                default: room[0] = n; return room[0];
            }
        }
        catch (FormatException) when (n > 0) { return -1; }
        finally { slot++; }
        return 2;
    }

    public static IEnumerable<int> Steps()
    {
        yield return 1;
        yield return 2;
    }

    public static long All(int n)
    {
        long sum = 0;
        for (int i = 0; i < n; i++)
        {
            Slot() += 1;
            sum += Add(i, 1) + Add("a", "b").Length + Same(i) + Same("s").Length + Fibonacci(5);
            sum += Pair(i).Item1 + Nested(i) + Branchy(i) + new Box<int>(i).Item + Steps().Sum();
            sum += Uri.EscapeDataString("a b").Length;
        }
        return sum;
    }
}

// Methods that share a name. The first is called once, the second twice, and so on.
static class Twins
{
    struct Coin
    {
        public static explicit operator int(Coin coin) => 1;
        public static explicit operator long(Coin coin) => 2;
    }

    static class Jar { public static int Get() => 0; }
    static class Jar<K, V> { public static int Get() => 0; }

    static int Parse(string text) => 0;
    static int Parse<T>(string text) => 0;
    static int Parse(int number) => throw new FormatException();

    public static void All(int one)
    {
        Action<int>[] calls =
        {
            a => Parse(""), b => Parse<int>($"{one}"), c => Jar.Get(), d => Jar<int, int>.Get(),
            e => _ = (int)new Coin(), f => _ = (long)new Coin(), Throw,
        };
        for (int i = 0; i < calls.Length; i++)
            for (int k = 0; k <= i; k++)
                try { calls[i](k); } catch (FormatException) { }
        static void Throw(int n) => Parse(n);
    }
}

// Types whose marks are also a glob's.
static class Marks
{
    static void Pick(int a) { }
    static void Pick(int? a) { }
    static void Pick(out int a) => a = 0;
    static void Pick(int a, in long b) { }
}

interface IUnit { static abstract int One(); }

struct Unit : IUnit, IEquatable<Unit>
{
    public static int One() => 1;
    public bool Equals(Unit other) => true;
}

public static class Emitted
{
    static Func<int> emitted;

    public static int Found() => Inner();
    public static int Inner() => 1;
    public static int Unrelated() => 1;

    // A collectible assembly is optimized at once, and never compiled again.
    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Run()
    {
        if (emitted == null)
        {
            var type = AssemblyBuilder
                .DefineDynamicAssembly(new("made"), AssemblyBuilderAccess.RunAndCollect)
                .DefineDynamicModule("made").DefineType("Made");
            var code = type.DefineMethod("Go", MethodAttributes.Public | MethodAttributes.Static,
                                         typeof(int), null).GetILGenerator();
            code.Emit(OpCodes.Call, typeof(Emitted).GetMethod(nameof(Found)));
            code.Emit(OpCodes.Ret);
            emitted = type.CreateType().GetMethod("Go").CreateDelegate<Func<int>>();
        }
        _ = emitted() + Found() + Unrelated();
    }
}

static class Orders
{
    public static readonly SemaphoreSlim Gate = new(0);

    public static bool Place(int id, string customer, Size size, double price, bool gift,
                             DayOfWeek day, object note)
    {
        Reserve(customer == "slow" ? 300 : 0);
        return id % 2 == 0;
    }

    public static void Reserve(int ms)
    {
        if (ms > 0)
            Thread.Sleep(ms);
    }

    public static void Fail(int n)
    {
        try
        {
            if (n % 3 == 0)
                throw new OutOfStock<int>();
            if (n % 3 == 1)
                throw new InvalidOperationException();
        }
        finally
        {
            try { throw new FormatException(); } catch (FormatException) { }
        }
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Block() => Gate.Wait();

    public static async Task<string> Ship(string city, int delay, int unused)
    {
        await Task.Yield();
        await Pack(delay);
        if (city == "Atlantis")
            throw new TimeoutException();
        return city + "!";
    }

    public static async ValueTask Pack(int delay)
    {
        if (delay > 0)
            await Task.Delay(delay);
    }

    public static async ValueTask<T> Echo<T>(T item)
    {
        await Task.Yield();
        return item;
    }

    public static async Task Hop() => await Task.Yield();
    public static async Task Wait(int order) => await Gate.WaitAsync(order > 0 ? -1 : 0);
    public static async void Forget() => await Task.Yield();

    [AsyncMethodBuilder(typeof(PoolingAsyncValueTaskMethodBuilder))]
    public static async ValueTask Pooled() => await Task.Yield();
}

static class Door
{
    public static void Knock(string who) => Orders.Gate.Wait();

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static void Knock(int times) => Orders.Gate.Wait();
}

static class Hot
{
    public static int Tiny(int n) => n + 1;

    [MethodImpl(MethodImplOptions.NoInlining)]
    public static int Batch(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = Tiny(sum);
        return sum;
    }

    static int Next<T>(int n) where T : IUnit =>
        EqualityComparer<T>.Default.Equals(default, default) ? Tiny(n) : T.One();

    // It is optimized from the start, and never returns.
    [MethodImpl(MethodImplOptions.AggressiveOptimization)]
    public static void Spin(ManualResetEventSlim started)
    {
        for (int n = Kinds.Add(1, 2);; n = Next<Unit>(n))
        {
            started.Set();
            Thread.Sleep(60_000);
        }
    }

    public static async ValueTask<int> Ready(int n) => await new ValueTask<int>(n + 1);

    public static int AsyncBatch(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
            sum = Ready(sum).Result;
        return sum;
    }

    static long stopwatchTicks, stopwatchCalls;

    public static int StopwatchBatch(int n)
    {
        int sum = 0;
        for (int i = 0; i < n; i++)
        {
            long start = Stopwatch.GetTimestamp();
            try { sum = Tiny(sum); }
            finally
            {
                Interlocked.Add(ref stopwatchTicks, Stopwatch.GetTimestamp() - start);
                Interlocked.Increment(ref stopwatchCalls);
            }
        }
        return sum;
    }

    // Tells the picoseconds of a call in the quickest of many batches.
    public static void Measure(Func<int, int> batch, int batches)
    {
        double least = double.MaxValue;
        for (int i = 0; i < batches; i++)
        {
            long start = Stopwatch.GetTimestamp();
            batch(1000);
            least = Math.Min(least, Stopwatch.GetElapsedTime(start).TotalNanoseconds);
        }
        Target.Tell("ps", (long)least);
    }
}

static class Program
{
    static void Fail(int count)
    {
        for (int i = 0; i < count; i++)
        {
            try { Orders.Fail(i); }
            catch (Exception error)
            {
                Target.Tell("line", new StackTrace(error, true).GetFrame(0).GetFileLineNumber());
            }
        }
    }

    static async Task Ship()
    {
        await Task.WhenAll(Enumerable.Range(0, 20).Select(i => Orders.Ship("Oslo", i % 2, 0)));
        await Orders.Ship("Lima", 600, 0);
        await new Box<string>("boxed").Later(1);
        _ = (await Orders.Echo(-1L), await Orders.Echo("text"), await Orders.Echo(("a", -1.0)));
        _ = (await Orders.Echo(Int128.MaxValue), await Orders.Echo(true));
        try { await Orders.Ship("Atlantis", 0, 0); } catch (TimeoutException) { }
    }

    static void OnThreads(int count, Action work)
    {
        var threads = Enumerable.Range(0, count).Select(_ => new Thread(() => work())).ToList();
        threads.ForEach(thread => thread.Start());
        threads.ForEach(thread => thread.Join());
    }

    static void Load(AssemblyLoadContext context, string path)
    {
        MethodInfo add = context.LoadFromAssemblyPath(path).GetType("Plugin.Sums").GetMethod("Add");
        for (int i = 0; i < 5; i++)
            add.Invoke(null, new object[] { i, i });
    }

    static void Step(string word, int count)
    {
        switch (word)
        {
            case "kinds": Target.Tell("sum", Kinds.All(count)); break;
            case "twins": Twins.All(count); break;
            case "emit": Emitted.Run(); break;
            case "fail": Fail(count); break;
            case "ship": Ship().Wait(); break;
            case "block": new Thread(Orders.Block) { IsBackground = true }.Start(); break;
            case "knock": new Thread(() => Door.Knock(count)) { IsBackground = true }.Start(); break;
            case "wait": _ = Orders.Wait(count); break;
            case "open": Orders.Gate.Release(count); break;
            case "measure": Hot.Measure(Hot.Batch, count); break;
            case "measure-async": Hot.Measure(Hot.AsyncBatch, count); break;
            case "measure-stopwatch": Hot.Measure(Hot.StopwatchBatch, count); break;
            case "threads": OnThreads(4, () => Hot.Batch(count)); break;
            case "spin":
                var started = new ManualResetEventSlim();
                new Thread(() => Hot.Spin(started)) { IsBackground = true }.Start();
                started.Wait();
                break;
            case "hop":
                Task.WaitAll(Enumerable.Range(0, 8).Select(_ => Task.Run(async () =>
                {
                    for (int i = 0; i < count; i++)
                        await Orders.Hop();
                })).ToArray());
                break;
            case "place":
                for (int i = 0; i < count; i++)
                    Orders.Place(i, i == 3 ? "slow" : i % 2 == 0 ? "Zoë" : null,
                                 i < 2 ? Size.Small : Size.Large, i / 2.0, i == 3,
                                 DayOfWeek.Friday, null);
                break;
        }
    }

    static void Main(string[] arguments)
    {
        foreach (string word in arguments)
            Step(word, 10);
        while (arguments.Length == 0 && Target.Next())
        {
            if (Target.Words[0] == "load")
                Load(new AssemblyLoadContext(null, Target.Words.Length > 2), Target.Words[1]);
            else
                Step(Target.Words[0], Target.Number(1, 1));
        }
    }
}
