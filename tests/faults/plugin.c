/* A plugin that starts a recording, and records names and a type that live in its own memory. */
#include <bobbin/bobbin.h>

BOBBIN_EVENT(from_plugin, (NAME, name, ""))

__attribute__((visibility("default"))) int plugin_run(void)
{
    int result = bobbin_start(NULL);
    from_plugin_emit(BOBBIN_STR("a literal"));
    return result;
}
