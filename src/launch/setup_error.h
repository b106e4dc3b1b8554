// Bash with which a rank reports that it cannot start. model/log/launcher_patterns.c has its
// pattern.
#pragma once

// `what` is a string literal, which bash expands.
#define LR_SETUP_ERROR(what) "{ echo \"linerate: $(uname -n) cannot run " what "\" >&2; exit 127; }"

// Fails if `program` is missing or empty. Bash would run an empty file, as a failed copy leaves, as
// a script that succeeds. `advice` is a string literal that ends the message.
#define LR_PROGRAM_CHECK(program, advice)                                                          \
    "[ -s \"$(type -P \"" program                                                                  \
    "\")\" ] || " LR_SETUP_ERROR(program ": it is missing, empty or not executable" advice) "; "
