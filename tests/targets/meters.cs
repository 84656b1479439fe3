// EventCounters and instruments of every kind. Each step is named by its line.
using System.Collections.Generic;
using System.Diagnostics.Metrics;
using System.Diagnostics.Tracing;

static class Meters
{
    static long visits = 1000, polled = 5000;

    static readonly Meter Meter = new("Shop.Meter");
    static readonly Counter<long> Sold = Meter.CreateCounter<long>("sold", "items", "Paid for");
    static readonly UpDownCounter<int> Carts = Meter.CreateUpDownCounter<int>("carts");
    static readonly Histogram<double> Price = Meter.CreateHistogram<double>("price", "EUR");
    static readonly object[] Observed =
    {
        Meter.CreateObservableGauge("freezer", () => -18.5, "Cel"),
        Meter.CreateObservableCounter("visits", () => visits),
    };

    static readonly EventSource Source = new("Shop-Counters");
    static readonly IncrementingEventCounter Packed = new("packed", Source) { DisplayUnits = "boxes" };
    static readonly EventCounter Weight = new("weight", Source) { DisplayUnits = "kg" };
    static readonly object[] Polled =
    {
        new PollingCounter("shelves", Source, () => 42),
        new IncrementingPollingCounter("polled", Source, () => polled),
    };

    static void Sell(int count, bool weighs = true)
    {
        for (int i = 0; i < count; i++)
        {
            Sold.Add(1, new KeyValuePair<string, object>("kind", i % 4 == 0 ? "pen" : "book"));
            Carts.Add(-1);
            Price.Record(i % 2 == 0 ? 1 : 3);
            Packed.Increment(2);
            if (weighs)
                Weight.WriteMetric(i % 2 == 0 ? 0.5 : 1.5);
            visits++;
            polled++;
        }
    }

    static void Main()
    {
        // Before attach. An EventCounter would hand over its last few measurements even so.
        Sell(7, weighs: false);
        while (Target.Next())
        {
            if (Target.Words[0] == "sell")
                Sell(Target.Number(1, 100));
            else if (Target.Words[0] == "open")
                new Meter("Shop.Annex").CreateObservableGauge("staff", () => 3);
            Target.Tell("enabled", Sold.Enabled || Source.IsEnabled() ? 1 : 0);
        }
    }
}
