// Aligns a group's curves on its sizes, so that runs are joined by size and never by row index.
import { formatPlacement } from "./format.js";

const MIN_RUNS_FOR_MEDIAN = 3;
const CURVE_RECORD_LENGTH = 10;

/**
 * Decodes the records that src/report/html/comparisons.c writes.
 * @param {Data} data
 * @param {Run} run
 * @returns {StoredCurve[]}
 */
export function decodeCurves(data, run) {
    const records = /** @type {number[]} */ (data.columns[run.curves]);
    return Array.from({ length: records.length / CURVE_RECORD_LENGTH }, (_, i) => {
        const [placement, metric, sizes, values, low, high, sol, baseline, change, origin] =
            records.slice(i * CURVE_RECORD_LENGTH, (i + 1) * CURVE_RECORD_LENGTH);
        return { placement, metric, sizes, values, low, high, sol, baseline, change, origin };
    });
}

/** @param {number[]} sorted @param {number} fraction */
function computeQuantile(sorted, fraction) {
    const position = (sorted.length - 1) * fraction;
    const below = sorted[Math.floor(position)];
    return below + (sorted[Math.ceil(position)] - below) * (position % 1);
}

/** @param {AlignedValues} values */
export function sortNumbers(values) {
    return values.filter((value) => value != null).sort((a, b) => a - b);
}

/**
 * `value` over `reference`.
 * @param {AlignedValues[0]} value
 * @param {AlignedValues[0]} reference
 */
export function computeRatio(value, reference) {
    return value == null || !reference ? null : value / reference;
}

/**
 * Benchmarks print two decimals, so 0.03 beside 0.02 is rounding and no gain of 50%.
 * @param {AlignedValues[0]} value
 * @param {AlignedValues[0]} other
 */
export function isWithinRounding(value, other) {
    /** @param {AlignedValues[0]} number */
    const isCoarse = (number) =>
        number != null && number < 0.2 && Number(number.toFixed(2)) === number;
    return isCoarse(value) && Math.abs(Number(value) - Number(other)) < 0.011;
}

/**
 * The ratio, inverted for latency so that above 1 is always better.
 * @param {Metric} metric
 * @param {AlignedValues[0]} value
 * @param {AlignedValues[0]} reference
 */
export function computeAttainment(metric, value, reference) {
    return metric.higherIsBetter ? computeRatio(value, reference) : computeRatio(reference, value);
}

/**
 * The union of `lines`, if all exist and they agree wherever they overlap.
 * @param {(AlignedValues | undefined)[]} lines
 */
export function findCommonValues(lines) {
    /** @type {AlignedValues} */
    const common = [];
    for (const own of lines) {
        if (!own) return undefined;
        for (let i = 0; i < own.length; i++) {
            if (common[i] === undefined) common[i] = own[i];
            else if (own[i] !== undefined && own[i] !== common[i]) return undefined;
        }
    }
    return common;
}

/**
 * @param {Data} data
 * @param {Group} group
 * @param {number} placement
 * @param {number} index
 * @returns {AlignedSeries}
 */
function alignSeries(data, group, placement, index) {
    const stored = group.runs.map((run) =>
        decodeCurves(data, run).find(
            (curve) => curve.placement === placement && curve.metric === index,
        ),
    );
    const grids = new Set(stored.flatMap((curve) => (curve ? [data.columns[curve.sizes]] : [])));
    const sizes = sortNumbers([...new Set([...grids].flat())]);
    const positionBySize = new Map(sizes.map((size, position) => [size, position]));

    /** @type {Curve[]} */
    const curves = stored.flatMap((curve, run) => {
        if (!curve) return [];
        const own = data.columns[curve.sizes];
        /** @param {number} source */
        const align = (source) => {
            const column = data.columns[source];
            if (!column || own.length === sizes.length) return column;
            const aligned = Array(sizes.length).fill(undefined);
            own.forEach((size, i) => (aligned[positionBySize.get(Number(size)) ?? 0] = column[i]));
            return aligned;
        };
        return {
            run,
            kind: group.runs[run].kind,
            isOutsideSample: group.runs[run].isOutsideSample,
            values: align(curve.values) ?? [],
            low: align(curve.low),
            high: align(curve.high),
            sol: align(curve.sol),
            baseline: align(curve.baseline),
            change: align(curve.change),
            origin: data.origins[curve.origin],
        };
    });

    const metric = data.metrics[index];
    /** @type {Map<number, AlignedValues | undefined>} */
    const medians = new Map();
    const { name } = group.placements[placement];
    return {
        metric,
        metricIndex: index,
        placement: formatPlacement(name) && name,
        title:
            metric.name === "bandwidth" && group.hasBusBandwidth ? "Bus bandwidth" : metric.title,
        unit: metric.unit.replace("us", "µs"),
        sizes,
        curves,
        sharedSol: findCommonValues(curves.map(({ sol }) => sol)),
        sharedBaseline: findCommonValues(curves.map(({ baseline }) => baseline)),
        getMedian(kind) {
            if (!medians.has(kind)) {
                const ofKind = selectSample(curves, kind);
                const hasMedian = ofKind.length >= MIN_RUNS_FOR_MEDIAN;
                medians.set(
                    kind,
                    hasMedian ? computeQuantileCurves(sizes, ofKind, [0.5])[0] : undefined,
                );
            }
            return medians.get(kind);
        },
    };
}

/**
 * The runs or curves from which the median of `kind` is computed.
 * @template {Run | Curve} T
 * @param {T[]} items
 * @param {number | null} kind
 */
export function selectSample(items, kind) {
    return items.filter((item) => item.kind === kind && !item.isOutsideSample);
}

/**
 * A quantile curve over `curves` for each of `fractions`.
 * @param {number[]} sizes
 * @param {Curve[]} curves
 * @param {number[]} fractions
 */
export function computeQuantileCurves(sizes, curves, fractions) {
    const columns = sizes.map((_, i) => sortNumbers(curves.map((curve) => curve.values[i])));
    return fractions.map((fraction) =>
        columns.map((column) => (column.length ? computeQuantile(column, fraction) : undefined)),
    );
}

/** @type {WeakMap<Group, AlignedSeries[][]>} */
const seriesCache = new WeakMap();

/**
 * For each placement, an AlignedSeries per measured metric.
 * @param {Data} data
 * @param {Group} group
 */
export function getGroupSeries(data, group) {
    const byPlacement =
        seriesCache.get(group) ??
        group.placements.map((_, placement) =>
            [...data.metrics.keys()]
                .map((metric) => alignSeries(data, group, placement, metric))
                .filter((series) => series.curves.length),
        );
    seriesCache.set(group, byPlacement);
    return byPlacement;
}

/**
 * ", in-place", or empty for a benchmark that has no placements.
 * @param {AlignedSeries} series
 */
export function formatPlacementSuffix({ placement }) {
    return placement && `, ${formatPlacement(placement)}`;
}

/**
 * Mean attainment of `reference` over the largest quarter of the sizes. Lower is worse.
 * @param {AlignedSeries} series
 * @param {Curve} curve
 * @param {AlignedValues | undefined} reference
 */
export function scoreCurve(series, curve, reference) {
    const ratios = curve.values
        .map((value, i) => computeAttainment(series.metric, value, reference?.[i]))
        .filter((ratio) => ratio !== null);
    const top = ratios.slice(-Math.ceil(ratios.length / 4));
    return top.length ? top.reduce((sum, ratio) => sum + ratio) / top.length : Number.MAX_VALUE;
}

/**
 * The curves of the runs in `view.shown`.
 * @param {GroupViewState} view
 * @param {AlignedSeries} series
 */
export function getShownCurves(view, series) {
    return series.curves.filter((curve) => view.shown.includes(curve.run));
}
