// A command's one definition, from which come its parsing, help, man page and completion.
#pragma once

#include "util/base.h"

enum {
    LR_EXIT_PASS = 0,
    LR_EXIT_FAIL = 1,
    LR_EXIT_ERROR = 2,
    LR_EXIT_SIGNAL = 128, // plus the signal
};

// A flag without a value. GLib writes a whole gboolean, so a bool must not compile here.
#define LR_SWITCH(variable) G_OPTION_ARG_NONE, _Generic(&(variable), gboolean *: &(variable))

// Flags that take text use G_OPTION_ARG_FILENAME, which passes bytes through under any locale.
typedef struct {
    const char *title;
    const GOptionEntry *entries;
} LrFlagGroup;

typedef struct {
    const char *comment;
    const char *command;
} LrExample;

typedef struct {
    const char *name;
    const char
        *operands; // "PATH..." takes one or more, "CONFIG" exactly one, "[DIR...]" any, null none
    const char *summary;
    const char *description;
    LrFlagGroup flags[8];
    LrExample examples[6];
    // Returns the exit status; when it sets `error`, that is printed and the status is 2.
    int (*run)(const char *const *operands, GError **error);
} LrCommand;

extern const LrCommand lr_command_run, lr_command_report, lr_command_validate, lr_command_inventory,
    lr_command_history, lr_command_parse, lr_command_check, lr_command_import, lr_command_schema;

// Ends with null.
extern const LrCommand *const lr_commands[];
