// The rows and cells of a heatmap: which runs and metrics it has, their order, and their ratios.
import { computeAttainment, isWithinRounding, scoreCurve } from "../core/aligned_series.js";
import { Severity, getSeverity } from "../core/findings.js";

/**
 * @typedef {object} Reference what the values are divided by
 * @property {"baseline" | "sol" | "median"} name
 * @property {string} title
 * @property {(series: AlignedSeries, curve: Curve) => AlignedValues | undefined} getValues
 */
/**
 * @typedef {object} HeatmapSource the runs of one group
 * @property {Group} group
 * @property {AlignedSeries[]} seriesList of each metric at each placement
 * @property {(run: number) => {label: string, href?: string, style?: SeriesStyle}} describeRun
 */
/**
 * @typedef {object} HeatmapRow one metric of one run
 * @property {HeatmapSource} source
 * @property {number} runIndex
 * @property {{series: AlignedSeries, curve: Curve}[]} parts one per placement
 * @property {number} severity
 * @property {number} score lower is worse
 */
/**
 * @typedef {object} HeatmapCell
 * @property {AlignedSeries} series
 * @property {number} size
 * @property {AlignedValues[0]} value
 * @property {AlignedValues[0]} referenceValue
 * @property {number | null} ratio null if the two values cannot be compared
 * @property {boolean} isRegression
 */

/** @type {Reference[]} */
export const REFERENCES = [
    { name: "baseline", title: "baseline", getValues: (_, curve) => curve.baseline },
    { name: "sol", title: "SOL", getValues: (_, curve) => curve.sol },
    { name: "median", title: "median", getValues: (series, curve) => series.getMedian(curve.kind) },
];

/**
 * A row for every metric of every run that has this reference.
 * @param {HeatmapSource} source
 * @param {Reference} reference
 */
export function collectRows(source, reference) {
    /** @type {Map<number, HeatmapRow>[]} */
    const rowsByRun = source.group.runs.map(() => new Map());
    for (const series of source.seriesList) {
        for (const curve of series.curves) {
            const referenceValues = reference.getValues(series, curve);
            if (!referenceValues) continue;
            const row = rowsByRun[curve.run].get(series.metricIndex) ?? {
                source,
                runIndex: curve.run,
                parts: [],
                severity: getSeverity(
                    source.group.runs[curve.run],
                    (failure) =>
                        failure.metric === series.metricIndex &&
                        failure.reference === reference.name,
                ),
                score: Number.MAX_VALUE,
            };
            row.parts.push({ series, curve });
            row.score = Math.min(row.score, scoreCurve(series, curve, referenceValues));
            rowsByRun[curve.run].set(series.metricIndex, row);
        }
    }
    return rowsByRun.flatMap((rows) => [...rows].sort(([a], [b]) => a - b).map(([, row]) => row));
}

/**
 * The default selection: each run's first metric, and every other metric that failed.
 * @param {HeatmapRow[]} rows as collectRows() orders them
 */
export function selectDefaultRows(rows) {
    return rows.filter((row, i) => {
        const isFirstOfRun =
            rows[i - 1]?.source !== row.source || rows[i - 1].runIndex !== row.runIndex;
        return isFirstOfRun || row.severity === Severity.FAILED;
    });
}

/**
 * A cell for each size and placement. A failed run shows its worst repeat, which the median of its
 * repeats would hide.
 * @param {HeatmapRow} row
 * @param {Reference} reference
 * @returns {HeatmapCell[]}
 */
export function computeCells(row, reference) {
    return row.parts.flatMap(({ series, curve }) => {
        const worstRepeat = series.metric.higherIsBetter ? curve.low : curve.high;
        const values = (row.severity === Severity.FAILED && worstRepeat) || curve.values;
        const referenceValues = reference.getValues(series, curve);
        return series.sizes.map((size, i) => {
            const [value, referenceValue] = [values[i], referenceValues?.[i]];
            const isRegression = reference.name === "baseline" && curve.change?.[i] === -1;
            const isRoundingOnly =
                reference.name !== "sol" &&
                !isRegression &&
                isWithinRounding(value, referenceValue);
            const ratio = isRoundingOnly
                ? null
                : computeAttainment(series.metric, value, referenceValue);
            return { series, size, value, referenceValue, ratio, isRegression };
        });
    });
}

/**
 * The cell that stands for several: a regression, else the lowest ratio, else any measured value.
 * @param {HeatmapCell[]} cells
 * @returns {HeatmapCell | undefined}
 */
export function findWorstCell(cells) {
    /** @param {HeatmapCell} cell */
    const getRatio = ({ ratio, value }) => ratio ?? (value == null ? Number.MAX_VALUE : 1e300);
    return [...cells].sort(
        (a, b) => Number(b.isRegression) - Number(a.isRegression) || getRatio(a) - getRatio(b),
    )[0];
}
