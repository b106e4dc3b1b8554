// What depends on where linerate is installed. The self-contained tarball has its own C library,
// which cannot rely on the host's locales, iconv modules, GIO modules or NSS modules.
#pragma once

#include <locale.h>

// Loads the tarball's data files, if any. Call before any thread starts: it changes the environment
// temporarily, since a child process must not inherit these paths.
void lr_installation_init();

// The absolute form of `relative_path`, from the directory of the running executable.
char *lr_installation_resolve_path(const char *relative_path);

// A locale whose LC_CTYPE is UTF-8, for freelocale(). Null if the host has none.
locale_t lr_installation_create_utf8_locale();

// The user for Slurm's options: the name, or the numeric ID if NSS cannot resolve that.
const char *lr_installation_get_slurm_user();
