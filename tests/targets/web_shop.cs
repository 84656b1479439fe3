// An ASP.NET server on loopback, with a cache that has an EventSource. Each step tells its counts.
using System;
using System.Diagnostics.Tracing;
using System.Linq;
using System.Net.Http;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.AspNetCore.Http;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Shop;

[EventSource(Name = "Shop-Cache")]
sealed class CacheEvents : EventSource
{
    public static readonly CacheEvents Log = new();

    [Event(1)]
    public void Hit(string type) => WriteEvent(1, type);

    [Event(2)]
    public void Miss(string type) => WriteEvent(2, type);
}

static class Web
{
    static readonly object Stock = new();
    static readonly ManualResetEventSlim Released = new();
    static readonly HttpClient Client = new(new SocketsHttpHandler { UseProxy = false });
    static byte[] garbage;

    // Of ten items in a row, nine prices and five pictures are in the cache.
    static string Item(int id)
    {
        LookUp("prices", id % 10 != 0);
        LookUp("pictures", id % 2 == 0);
        garbage = new byte[60_000];
        return $"item {id}";
    }

    static void LookUp(string type, bool isThere)
    {
        if (isThere)
            CacheEvents.Log.Hit(type);
        else
            CacheEvents.Log.Miss(type);
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string WaitForStock()
    {
        lock (Stock)
            Released.Wait();
        return "stocked";
    }

    static async Task<string> Reserve()
    {
        await Task.Delay(5);
        return WaitForStock();
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static string Refuse() => throw new InvalidOperationException("sold out");

    // Blocks all of the pool's threads, until it adds one.
    static void Starve()
    {
        int started = 0;
        bool done = false;
        for (int i = 0; i < ThreadPool.ThreadCount + Environment.ProcessorCount + 50; i++)
            ThreadPool.QueueUserWorkItem(_ =>
            {
                Interlocked.Increment(ref started);
                while (!Volatile.Read(ref done))
                    Thread.Sleep(10);
            });
        int before;
        do
        {
            before = Volatile.Read(ref started);
            Thread.Sleep(300);
        } while (Volatile.Read(ref started) > before);
        SpinWait.SpinUntil(() => Volatile.Read(ref started) > before);
        Volatile.Write(ref done, true);
    }

    static void Main()
    {
        var builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls("http://127.0.0.1:0");
        var app = builder.Build();
        app.MapGet("/items/{id}", Item);
        app.MapGet("/block", WaitForStock);
        app.MapGet("/reserve", Reserve);
        app.MapGet("/refuse", Refuse);
        app.MapGet("/relay", () => Client.GetStringAsync(app.Urls.First() + "/items/1"));
        app.Start();
        Target.Tell("port", new Uri(app.Urls.First()).Port);
        Target.Tell("cache", CacheEvents.Log.Name);
        while (Target.Next())
        {
            switch (Target.Words[0])
            {
            case "collect": GC.Collect(Target.Number(1, 2)); break;
            case "release": Released.Set(); break;
            case "starve": Starve(); break;
            case "load": System.Reflection.Assembly.Load("System.Formats.Tar"); break;
            }
            for (int generation = 0; generation <= 2; generation++)
                Target.Tell($"collections{generation}", GC.CollectionCount(generation));
            Target.Tell("allocated", GC.GetTotalAllocatedBytes());
        }
    }
}
