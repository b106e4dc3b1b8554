// What a result was measured with, besides its hardware's speed: versions, variables and hosts.
#pragma once

#include "model/test.h"

// Adds the test's to `context`, an object of strings: "nccl version", "NCCL_ALGO".
void lr_context_add_test(json_t *context, const LrTest *test);
// Adds the hosts that the test ran on to `hosts`, a set of interned names.
void lr_test_collect_hosts(const LrTest *test, GHashTable *hosts);
// Sets "hosts" to the list of that set, unless it is empty.
void lr_context_set_hosts(json_t *context, GHashTable *hosts);

// One "name: before -> after" for each member that differs.
GPtrArray *lr_context_list_differences(json_t *before, json_t *after);
// The first few of those on one line; null for none.
char *lr_context_format_differences(const GPtrArray *context);
