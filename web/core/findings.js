// Ranks runs by their findings, so that a view which must omit runs never omits a failed one.

export const Severity = Object.freeze({ NONE: 0, SUSPECT: 1, TEST_FAILED: 2, FAILED: 3 });

/** @param {string} result */
export function isFailure(result) {
    return result === "failed" || result === "timeout";
}

/**
 * FAILED if a failure that `applies` is on one of the run's own series. TEST_FAILED if its test
 * failed for any other reason.
 * @param {Run} run
 * @param {(failure: SeriesFailure) => boolean} [applies]
 */
export function getSeverity(run, applies = () => true) {
    if (run.failures.some(applies)) return Severity.FAILED;
    if (isFailure(run.result)) return Severity.TEST_FAILED;
    return run.isSuspect ? Severity.SUSPECT : Severity.NONE;
}

/**
 * Index of the placement that a group opens on: the one with the most failures.
 * @param {Group} group
 */
export function findWorstPlacement(group) {
    const counts = group.placements.map(() => 0);
    for (const run of group.runs) for (const { placement } of run.failures) counts[placement]++;
    return counts.indexOf(Math.max(...counts));
}
