/* Loads the library that it is given, with every symbol bound, and says if that is a profiler. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
    puts(library && dlsym(library, "DllGetClassObject") ? "loaded" : dlerror());
    return 0;
}
