// The targets, hardware and gates of a test. They travel as JSON, as the config spells them, so
// that a run directory stores them unchanged: {"sol": ..., "hardware": ..., "gates": ...}, each
// optional.
#pragma once

#include "util/base.h"

// The key under which merged criteria keep the scalar form of `sol`, beside the lists.
#define LR_SOL_FLAT "flat"

// `lower` overridden by the criteria keys of `higher`, whose other keys are ignored. Either may be
// null. Returns a new reference: to `lower` itself when `higher` adds nothing.
json_t *lr_criteria_merge(json_t *lower, json_t *higher);
// The same for the level of one test, whose own limits and dips need a measurement from that test.
json_t *lr_criteria_merge_test(json_t *lower, json_t *test);
