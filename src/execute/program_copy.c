#include "execute/program_copy.h"

#define VARIABLE_PREFIX "LINERATE_PROGRAM_"

// Linux limits one variable to 128 KiB, and by default all arguments and variables to 2 MiB.
constexpr gsize CHUNK_BYTES = 90 << 10;
constexpr gsize MAX_PROGRAM_BYTES = 8 * CHUNK_BYTES;

const char lr_program_copy_script[] =
    "program=$0; names=${!" VARIABLE_PREFIX "*}; "
    "if [ ! -s \"$0\" ]; then "
    "file=$(mktemp) && for name in $names; do base64 -d <<<\"${!name}\"; done >\"$file\" && "
    "chmod u+x \"$file\" && exec 9<\"$file\" && rm \"$file\" || exit 127; "
    "program=/proc/self/fd/9; fi; "
    "unset $names; exec -a \"$0\" \"$program\" \"$@\"";

GStrv lr_program_copy_encode(const char *path)
{
    g_autofree char *bytes = nullptr;
    gsize length;
    if (!g_file_get_contents(path, &bytes, &length, nullptr) || length > MAX_PROGRAM_BYTES)
        return nullptr;
    g_autoptr(GStrvBuilder) entries = g_strv_builder_new();
    for (gsize offset = 0; offset < length; offset += CHUNK_BYTES) {
        g_autofree char *chunk =
            g_base64_encode((guchar *)bytes + offset, MIN(CHUNK_BYTES, length - offset));
        g_autofree char *entry =
            g_strdup_printf(VARIABLE_PREFIX "%zu=%s", offset / CHUNK_BYTES, chunk);
        g_strv_builder_add(entries, entry);
    }
    return g_strv_builder_end(entries);
}
