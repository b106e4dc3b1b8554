#include "launch/launcher.h"

static const LrLauncherType *const launchers[] = {
    &lr_launcher_local, &lr_launcher_mpirun,     &lr_launcher_srun,
    &lr_launcher_ssh,   &lr_launcher_kubernetes,
};

const LrLauncherType *lr_launcher_find(const char *name, GError **error)
{
    if (!name)
        return &lr_launcher_mpirun;
    g_autoptr(GString) names = g_string_new(nullptr);
    for (guint i = 0; i < G_N_ELEMENTS(launchers); i++) {
        if (g_str_equal(name, launchers[i]->name))
            return launchers[i];
        g_string_append_printf(names, "%s%s", i ? ", " : "", launchers[i]->name);
    }
    lr_fail(error, "unknown launcher '%s'; expected one of %s", name, names->str);
    return nullptr;
}
