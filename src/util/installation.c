#include "util/installation.h"

#include "util/intern.h"

#include <gio/gio.h>
#include <pwd.h>
#include <sys/auxv.h>
#include <unistd.h>

static locale_t bundled_locale;

static void call_with_variable(const char *name, const char *value, void (*function)())
{
    g_autofree char *previous_value = g_strdup(g_getenv(name));
    g_setenv(name, value, true);
    function();
    if (previous_value)
        g_setenv(name, previous_value, true);
    else
        g_unsetenv(name);
}

// glibc reads GCONV_PATH once, at the first conversion.
static void load_iconv_modules()
{
    g_free(g_convert("a", 1, "UTF-16", "UTF-8", nullptr, nullptr, nullptr));
}

static void load_locale()
{
    bundled_locale = lr_installation_create_utf8_locale();
}

// GIO scans GIO_MODULE_DIR once, at the first use of a file.
static void load_gio_modules()
{
    g_vfs_get_default();
}

void lr_installation_init()
{
    g_autofree char *locale_directory = lr_installation_resolve_path("../lib/linerate/locale");
    if (!g_file_test(locale_directory, G_FILE_TEST_IS_DIR))
        return;
    g_autofree char *gconv_directory = lr_installation_resolve_path("../lib/linerate/gconv");
    call_with_variable("GCONV_PATH", gconv_directory, load_iconv_modules);
    call_with_variable("LOCPATH", locale_directory, load_locale);
    call_with_variable("GIO_MODULE_DIR", "/dev/null", load_gio_modules);
}

char *lr_installation_resolve_path(const char *relative_path)
{
    g_autofree char *executable = g_file_read_link("/proc/self/exe", nullptr);
    // Without /proc, the path that execve() received.
    if (!executable)
        executable = g_canonicalize_filename((const char *)getauxval(AT_EXECFN),
                                             nullptr); // NOLINT(*-int-to-ptr)
    g_autofree char *directory = g_path_get_dirname(executable);
    return g_canonicalize_filename(relative_path, directory);
}

locale_t lr_installation_create_utf8_locale()
{
    return bundled_locale ? duplocale(bundled_locale)
                          : newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
}

const char *lr_installation_get_slurm_user()
{
    // g_get_user_name() would return "somebody".
    if (getpwuid(getuid()))
        return g_get_user_name();
    g_autofree char *user_id = g_strdup_printf("%u", getuid());
    return lr_intern_string(user_id);
}
