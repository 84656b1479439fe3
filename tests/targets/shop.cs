// An EventSource with events of every shape. Each step is named by its line.
using System;
using System.Collections.Generic;
using System.Diagnostics.Tracing;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

enum Size { Small = 1, Large = 2 }

enum Shelf : byte { Top = 3 }

[EventSource(Name = "Shop-Events")]
sealed class ShopEvents : EventSource
{
    public static readonly ShopEvents Log = new();

    public static class Keywords
    {
        public const EventKeywords Cache = (EventKeywords)1, Orders = (EventKeywords)2;
    }

    [Event(1, Level = EventLevel.Informational, Keywords = Keywords.Cache)]
    public void CacheHit(string cache, int bytes) => WriteEvent(1, cache, bytes);

    [Event(2, Level = EventLevel.Warning, Keywords = Keywords.Cache)]
    public void CacheMiss(string cache) => WriteEvent(2, cache);

    [Event(3, Keywords = Keywords.Orders)]
    public void OrderStart(string customer, int number) => WriteEvent(3, customer, number);

    [Event(4, Keywords = Keywords.Orders)]
    public void OrderStop(int status) => WriteEvent(4, status);

    [Event(5, Level = EventLevel.Verbose)]
    public void Types(bool yes, char letter, byte tiny, short small, long large, ulong huge,
                      float half, double real, Guid id, DateTime when, Size size, string text) =>
        WriteEvent(5, yes, letter, tiny, small, large, huge, half, real, id, when, size, text);

    [Event(6, Level = EventLevel.Error)]
    public void Blob(byte[] data) => WriteEvent(6, data);

    [Event(7)]
    public void Tick(int number) => WriteEvent(7, number);

    [Event(8)]
    public void Never() => WriteEvent(8);

    // These are written wider than they are declared.
    [Event(9)]
    public void Stored(string item, Shelf shelf) => WriteEvent(9, item, shelf);

    [Event(10)]
    public void Weighed(short change, long total) => WriteEvent(10, change, total);

    [Event(11)]
    public void VisitStart() => WriteEvent(11);

    [Event(12)]
    public void VisitStop() => WriteEvent(12);
}

[EventSource(Name = "Shop-Dynamic")]
sealed class DynamicEvents() : EventSource(EventSourceSettings.EtwSelfDescribingEventFormat)
{
    public void Listed(int[] sizes, int last) => WriteEvent(1, sizes, last);

    public void Tagged(IEnumerable<KeyValuePair<string, string>> tags) => WriteEvent(2, tags);
}

static class Shop
{
    static readonly ShopEvents Log = ShopEvents.Log;
    static readonly DynamicEvents Dynamic = new();
    static readonly TaskCompletionSource Released = new();
    static Task held = Task.CompletedTask;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void LookUp(int count)
    {
        for (int i = 0; i < count; i++)
        {
            string cache = i % 2 == 0 ? "prices" : "users";
            if (i % 10 < 7)
                Log.CacheHit(cache, i);
            else
                Log.CacheMiss(cache);
        }
    }

    // It ends on another thread than it began on, while others overlap it.
    static async Task Order(string customer, int number, Func<Task> work)
    {
        Log.OrderStart(customer, number);
        await work();
        Log.OrderStop(200 + number % 2);
    }

    static Task Orders(int count) => Task.WhenAll(Enumerable.Range(0, count).Select(
        i => Order(i % 2 == 0 ? "slow" : "quick", i, () => Task.Delay(i % 2 == 0 ? 200 : 5))));

    static void Rush(int count) => Parallel.ForEachAsync(Enumerable.Range(0, count), (i, _) =>
        new ValueTask(Order("hasty", i, async () => await Task.Yield()))).Wait();

    // Each order places another. Beside several there is a plain one, which ends last.
    static async Task Visit(int count)
    {
        Log.VisitStart();
        Task plain = count > 1 ? Order("plain", 0, () => Released.Task) : Task.CompletedTask;
        Task nested = Task.WhenAll(Enumerable.Range(0, count).Select(
            i => Order("outer", i, () => Order("inner", i, () => Task.Delay(20)))));
        await nested;
        if (count > 1)
            Released.SetResult();
        await plain;
        Log.VisitStop();
    }

    // It blocks on another thread than it began on.
    static async Task BlockElsewhere()
    {
        await Task.Delay(1);
        WaitForStock();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void WaitForStock() => Released.Task.Wait();

    static void Types()
    {
        Log.Types(true, 'é', 200, -3, -5_000_000_000, ulong.MaxValue, 0.5f, 2.25,
                  new Guid("00112233-4455-6677-8899-aabbccddeeff"),
                  new DateTime(2020, 1, 2, 3, 4, 5, DateTimeKind.Utc), Size.Large, "a\u001b😀");
        Log.Stored("hat", Shelf.Top);
        Log.Weighed(-2, 70);
        Log.Blob(new byte[] { 1, 2, 255 });
        Dynamic.Write("Sold", new { paid = true, item = new { name = "hat", price = 3 },
                                    letter = 'x', last = 9 });
        Dynamic.Listed(new[] { 4, 5 }, 9);
        Dynamic.Tagged(new Dictionary<string, string> { ["shelf"] = "top" });
    }

    // Neither the compilation nor the wait gets a last event.
    static void Fail()
    {
        var invalid = new System.Reflection.Emit.DynamicMethod("Invalid", typeof(int), null);
        invalid.GetILGenerator().Emit(System.Reflection.Emit.OpCodes.Ret);
        try { invalid.CreateDelegate<Func<int>>()(); } catch (InvalidProgramException) { }
        var waiter = new Thread(() =>
        {
            try { lock (Released) { } } catch (ThreadInterruptedException) { }
            Thread.Sleep(Timeout.Infinite);
        }) { IsBackground = true };
        lock (Released)
        {
            waiter.Start();
            for (int i = 0; i < 2; i++)
            {
                SpinWait.SpinUntil(() => waiter.ThreadState.HasFlag(ThreadState.WaitSleepJoin));
                if (i == 0)
                    waiter.Interrupt();
                Thread.Sleep(100);
            }
        }
    }

    static void Large(int count)
    {
        string name = new('x', 30_000);
        for (int i = 0; i < count; i++)
            Log.CacheMiss(name);
    }

    // So many a second, or as fast as it can for 0, under so many more frames.
    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Flood(int count, int rate, int depth)
    {
        if (depth > 0)
        {
            Flood(count, rate, depth - 1);
            GC.KeepAlive(Log);
            return;
        }
        var watch = System.Diagnostics.Stopwatch.StartNew();
        for (int i = 0; i < count; i++)
        {
            Log.Tick(i);
            while (rate > 0 && i % 100 == 99 && i > watch.Elapsed.TotalSeconds * rate)
                Thread.Sleep(1);
        }
    }

    static void Main(string[] arguments)
    {
        if (arguments.Contains("once"))
        {
            LookUp(100);
            return;
        }
        Target.Tell("sources", $"{Log.Name} {Dynamic.Name}");
        while (Target.Next())
        {
            switch (Target.Words[0])
            {
            case "cache": LookUp(Target.Number(1, 100)); break;
            case "orders": Orders(Target.Number(1, 20)).Wait(); break;
            case "rush": Rush(Target.Number(1, 1)); break;
            case "hold": held = Order("patient", 7, () => Released.Task); break;
            case "block": held = Order("blocked", 8, BlockElsewhere); break;
            case "release": Released.SetResult(); held.Wait(); break;
            case "fail": Fail(); break;
            case "desert": new Thread(() => Log.CacheMiss("deserted")).Start(); break;
            case "visit": Visit(Target.Number(1, 1)).Wait(); break;
            case "types": Types(); break;
            case "large": Large(Target.Number(1, 1)); break;
            case "flood": Flood(Target.Number(1, 1000), Target.Number(2, 0), Target.Number(3, 0)); break;
            }
            Target.Tell("tasks_traced", EventSource.GetSources().Count(
                source => source.Name.EndsWith("TplEventSource") && source.IsEnabled()));
            Target.Tell("enabled", Log.IsEnabled() ? 1 : 0);
        }
    }
}
