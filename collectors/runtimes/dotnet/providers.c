#include "collectors/runtimes/dotnet/providers.h"

#include "base/text.h"

bool provider_is_safe(const char *name)
{
    return !text_glob("Microsoft-Windows-DotNETRuntime*", name) &&
           !text_glob("Microsoft-DotNETCore-*", name) &&
           !text_glob("Microsoft-DotNETRuntime*", name) && strcmp(name, "*") != 0;
}

bool provider_is_ordinary(const char *name)
{
    return provider_is_safe(name) && strcmp(name, ACTIVITY_PROVIDER) != 0 &&
           strcmp(name, "System.Diagnostics.Metrics") != 0 &&
           strcmp(name, "Microsoft-Diagnostics-DiagnosticSource") != 0 &&
           !text_glob("Private.InternalDiagnostics.*", name);
}

bool event_is_ordinary(const struct trace_type *type)
{
    return strcmp(type->name, "EventCounters") != 0;
}
