// Decodes the pair matrices that src/report/html/pair_matrix.c packs.

// In ascending order of severity. A cell stores the index.
export const OUTCOMES = [
    { name: "passed", title: "as expected", symbol: "" },
    { name: "contention", title: "slowed by contention", symbol: "~" },
    { name: "slow", title: "slow", symbol: "↓" },
    { name: "crash", title: "crash or timeout", symbol: "×" },
    { name: "mismatch", title: "data mismatch", symbol: "≠" },
];
export const FIRST_BAD_OUTCOME = 2;

const LEVEL_BITS = 13;
const NO_BANDWIDTH = 2 ** LEVEL_BITS - 1;

/**
 * Calls `visit` with the worst result of each pair of nodes, a < b. A bandwidth is quantized to
 * `matrix.step`; listResults() has exact values.
 * @param {PairMatrix} matrix
 * @param {number} nodeCount
 * @param {(a: number, b: number, outcome: number, bandwidth: number | null) => void} visit
 */
export function forEachPair(matrix, nodeCount, visit) {
    const bytes = (matrix.decodedCells ??= atob(matrix.cells));
    const { spans, step } = matrix;
    let [index, offset] = [0, 0];
    for (let i = 0; i < spans.length; i += 2) {
        index += spans[i];
        for (const end = index + spans[i + 1]; index < end; index++, offset += 2) {
            const cell = bytes.charCodeAt(offset) | (bytes.charCodeAt(offset + 1) << 8);
            const level = cell & NO_BANDWIDTH;
            visit(
                Math.floor(index / nodeCount),
                index % nodeCount,
                cell >> LEVEL_BITS,
                level === NO_BANDWIDTH ? null : level * step,
            );
        }
    }
}

/**
 * Orders results from worst to best.
 * @param {Pick<PairResult, "outcome" | "bandwidth">} x
 * @param {Pick<PairResult, "outcome" | "bandwidth">} y
 */
export function compareBySeverity(x, y) {
    return y.outcome - x.outcome || (x.bandwidth ?? 0) - (y.bandwidth ?? 0);
}

/**
 * The exact results of the pairs that `includes` accepts, the worst first. A pair that the matrix
 * lists no result for gets one from its cell, without a test.
 * @param {PairMatrix} matrix
 * @param {number} nodeCount
 * @param {(a: number, b: number) => boolean} includes
 * @returns {PairResult[]}
 */
export function listResults(matrix, nodeCount, includes) {
    const results = matrix.results.filter(({ a, b }) => includes(a, b));
    const listed = new Set(results.map(({ a, b }) => a * nodeCount + b));
    forEachPair(matrix, nodeCount, (a, b, outcome, bandwidth) => {
        if (includes(a, b) && !listed.has(a * nodeCount + b))
            results.push({ a, b, outcome, bandwidth, test: null });
    });
    return results.sort(compareBySeverity);
}
