// A web server with a planted fault: one supplier is slow, and another never answers.
//
//     order_server.dll [PORT]      tells its port on loopback
//     order_server.dll 0 WORD      is as without PORT, but has a command line of its own
//     GET /orders/ID               a quote as JSON; slow for every tenth ID, and an error for 13
//     GET /hang                    never ends
using System;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Microsoft.AspNetCore.Builder;
using Microsoft.AspNetCore.Hosting;
using Microsoft.Extensions.DependencyInjection;
using Microsoft.Extensions.Hosting;
using Microsoft.Extensions.Logging;

namespace Shop;

record Quote(int Id, string Supplier, decimal Price, string[] Tags);

interface ISuppliers
{
    Task<decimal> Ask(string supplier, int quantity);
}

class Suppliers : ISuppliers
{
    public async Task<decimal> Ask(string supplier, int quantity)
    {
        await Task.Delay(supplier switch { "initech" => 80, "nobody" => Timeout.Infinite, _ => 0 });
        await Task.Yield();
        return quantity * 1.25m;
    }
}

class Orders(ISuppliers suppliers)
{
    static string SupplierOf(int id) => id % 10 == 0 ? "initech" : id % 2 == 0 ? "acme" : "globex";

    static void Check(int id) => ArgumentOutOfRangeException.ThrowIfEqual(id, 13);

    public async Task<Quote> Place(int id)
    {
        Check(id);
        string supplier = id < 0 ? "nobody" : SupplierOf(id);
        decimal price = await suppliers.Ask(supplier, id % 7);
        return new(id, supplier, price, Enumerable.Range(0, id % 4).Select(n => $"t{n}").ToArray());
    }
}

static class Program
{
    static void Main(string[] arguments)
    {
        var builder = WebApplication.CreateBuilder();
        builder.Logging.ClearProviders();
        builder.WebHost.UseUrls($"http://127.0.0.1:{arguments.FirstOrDefault("0")}");
        builder.Services.AddSingleton<ISuppliers, Suppliers>().AddScoped<Orders>();
        var server = builder.Build();
        server.MapGet("/orders/{id}", (int id, Orders orders) => orders.Place(id));
        server.MapGet("/hang", (Orders orders) => orders.Place(-1));
        server.Start();
        Target.Tell("port", new Uri(server.Urls.First()).Port);
        if (arguments.Length == 1)
            server.WaitForShutdown();
        while (arguments.Length != 1 && Target.Next())
            continue;
    }
}
