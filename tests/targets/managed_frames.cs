// Calls the C library under stacks that it knows. Each step is named by its line.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;

namespace Shop;

static unsafe class Libc
{
    [DllImport("libc")]
    public static extern int usleep(int microseconds);

    [DllImport("libc")]
    public static extern void qsort(int* items, nint count, nint size,
                                    delegate* unmanaged<int*, int*, int> compare);
}

// Holds up the compiler in the middle of a method, when that needs an assembly.
class SlowLoader : AssemblyLoadContext
{
    public readonly ManualResetEventSlim Reached = new(), Released = new();

    protected override Assembly Load(AssemblyName name)
    {
        if (name.Name == "System.Text.RegularExpressions")
        {
            Reached.Set();
            Released.Wait();
        }
        return null;
    }
}

static class Frames
{
    static readonly SlowLoader loader = new();
    static Task compiling;
    static int steps, placeInHot;
    static volatile bool churning;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Nap(int microseconds)
    {
        if (microseconds > 0)
            Libc.usleep(microseconds);
        steps++;
    }

    [UnmanagedCallersOnly]
    static unsafe int Compare(int* a, int* b)
    {
        Nap(30_000);
        return *a - *b;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static unsafe void Sort()
    {
        int* items = stackalloc int[] { 2, 1 };
        Libc.qsort(items, 2, sizeof(int), &Compare);
    }

    // The library's method is precompiled, and this is its first use.
    static async Task Search()
    {
        await Task.Yield();
        new List<string> { "a" }.FindLastIndex(item => { Nap(40_000); return true; });
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Hot(int microseconds)
    {
        if (microseconds < 0)
            placeInHot = new StackFrame().GetNativeOffset();
        Nap(microseconds);
        steps++;
    }

    // Returns once the runtime has compiled Hot again, at a higher tier, which moves its code.
    static void TierUp()
    {
        Hot(-1);
        int firstPlace = placeInHot;
        for (int round = 0; round < 40 || placeInHot == firstPlace; round++)
        {
            for (int i = 0; i < 1000; i++)
                Hot(0);
            Thread.Sleep(10);
            Hot(-1);
        }
    }

    // Collections with much to mark, while another thread is in a call.
    static void Collect()
    {
        object[] chain = null;
        for (int i = 0; i < 1_000_000; i++)
            chain = new object[] { chain };
        var sleeper = new Thread(() => Nap(300_000));
        sleeper.Start();
        Thread.Sleep(50);
        TimeSpan before = GC.GetTotalPauseDuration();
        GC.Collect();
        Target.Tell("paused_ns", (GC.GetTotalPauseDuration() - before).Ticks * 100);
        sleeper.Join();
        GC.KeepAlive(chain);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Churn()
    {
        for (int i = 0; i < 100_000; i++)
            steps = steps * 31 + i;
    }

    public static void Late() => Nap(System.Text.RegularExpressions.Regex.CacheSize > 0 ? 50_000 : 0);

    static void BeginCompiling()
    {
        Assembly copy = loader.LoadFromAssemblyPath(typeof(Frames).Assembly.Location);
        compiling = Task.Run(() => copy.GetType("Shop.Frames").GetMethod("Late").Invoke(null, null));
        loader.Reached.Wait();
    }

    static void Main()
    {
        while (Target.Next())
        {
            switch (Target.Words[0])
            {
            case "hot": Hot(Target.Number(1, 20_000)); break;
            case "sort": Sort(); break;
            case "search": Search().Wait(); break;
            case "tier": TierUp(); break;
            case "collect": Collect(); break;
            case "compile": BeginCompiling(); break;
            case "compiled": loader.Released.Set(); compiling.Wait(); break;
            case "hang": new Thread(() => Hot(600_000_000)) { IsBackground = true }.Start(); break;
            case "churn":
                churning = true;
                new Thread(() => { while (churning) Churn(); }) { IsBackground = true }.Start();
                break;
            }
        }
        churning = false;
    }
}
