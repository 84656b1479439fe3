// The protocol of target.h, for C#:
//
//     while (Target.Next())
//         Target.Tell("calls", Work());
using System;

static class Target
{
    // The words of the line that began this step.
    public static string[] Words = { "" };

    public static bool Next()
    {
        Console.WriteLine("ready");
        string line = Console.ReadLine();
        Words = (line ?? "").Split(' ');
        return line != null;
    }

    public static int Number(int index, int otherwise) =>
        index < Words.Length ? int.Parse(Words[index]) : otherwise;

    public static void Tell(string name, object value) => Console.WriteLine($"{name}={value}");
}
