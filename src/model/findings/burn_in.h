// Findings of `validate --duration`.
#pragma once

#include "model/finding.h"

// It has the severity of the finding that `detail` quotes.
LR_DEFINE_FINDING(iteration_finding, FAILURE, FLEET,
                  "Iteration {iteration} ({directory}): {detail}");
LR_DEFINE_FINDING(burn_in_incomplete, INCONCLUSIVE, FLEET,
                  "No verdict for {hosts}: the burn-in ended before its --duration.");
LR_DEFINE_FINDING(
    iterations_missing, INCONCLUSIVE, FLEET,
    "No verdict for {hosts}: the logs of an iteration that did not pass are missing.");
LR_DEFINE_FINDING(burn_in_node_dropped, INCONCLUSIVE, FLEET,
                  "No verdict for {hosts}: the burn-in recorded a failure, and ran its later "
                  "iterations without them.");
LR_DEFINE_FINDING(iterations_not_reevaluated, NOT_EVALUATED, FLEET,
                  "The logs of {iteration_count:iteration} are absent, as in a bundle. The run "
                  "recorded no failure in them.");
