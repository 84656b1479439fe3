// Runs the C# compiler in this process at each step, and tells a hash of what it wrote.
//
//     compiler_host.dll CSC.DLL OUTPUT ARGUMENT...
using System;
using System.IO;
using System.Linq;
using System.Reflection;
using System.Security.Cryptography;

MethodInfo main = Assembly.LoadFrom(args[0]).EntryPoint;
string[] words = args[2..].Append("-deterministic").Append($"-out:{args[1]}").ToArray();
while (Target.Next())
{
    File.Delete(args[1]);
    Target.Tell("status", main.Invoke(null, new object[] { words }));
    Target.Tell("hash", Convert.ToHexString(SHA256.HashData(File.ReadAllBytes(args[1]))));
}
