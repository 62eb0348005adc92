/* A program that knows nothing of Bobbin. It loads a plugin that does, unloads it, and goes on. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!plugin)
        return puts(dlerror());
    int (*run)(void) = (int (*)(void))dlsym(plugin, "plugin_run");
    void (*wake)(unsigned long) = (void (*)(unsigned long))dlsym(plugin, "bobbin_wake");
    if (!run || !wake || run() != 0 || dlclose(plugin) != 0)
        return 1;
    usleep(1000);
    wake(1);
    return 0;
}
