// The lines of a chart, and the color, marker and dash of each. Runs differ in color and in marker.
import { svg } from "../core/dom.js";
import { formatCount } from "../core/format.js";
import { computeQuantileCurves, getShownCurves, selectSample } from "../core/aligned_series.js";

export const COLOR_COUNT = 7;
const SHAPES = [
    "M-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
    "M-2.7-2.7h5.4v5.4h-5.4z",
    "M0-3.8L3.6 2.7H-3.6z",
    "M0-3.8L3.8 0L0 3.8L-3.8 0z",
    "M0 3.8L3.6-2.7H-3.6z",
];
export const REFERENCE_STYLES = {
    sol: { label: "SOL", color: "--text", dash: [7, 4] },
    baseline: { label: "Baseline", color: "--muted", dash: [2, 2] },
};
export const MEDIAN_STYLE = { color: "--median" };

/** @param {number} position @returns {SeriesStyle} */
export function getRunStyle(position) {
    return { color: `--run${position % COLOR_COUNT}`, shape: SHAPES[position % SHAPES.length] };
}

/**
 * A sample of a line, for legends.
 * @param {SeriesStyle} style
 */
export function buildSwatch({ color, shape, dash }) {
    const sample = svg(
        "svg",
        { class: "swatch", viewBox: "-11 -5 22 10", "aria-hidden": "true" },
        svg("path", { d: "M-11 0h22", class: "stroke", "stroke-dasharray": dash?.join(" ") }),
        shape && svg("path", { d: shape }),
    );
    sample.style.color = `var(${color})`;
    return sample;
}

/**
 * One line where all runs agree, and otherwise one for each run in its color.
 * @param {GroupViewState} view
 * @param {AlignedSeries} series
 * @param {"sol" | "baseline"} reference
 * @returns {Line[]}
 */
export function buildReferenceLines(view, series, reference) {
    const style = { ...REFERENCE_STYLES[reference], reference };
    const shared = reference === "sol" ? series.sharedSol : series.sharedBaseline;
    if (shared) return [{ ...style, values: shared }];
    return getShownCurves(view, series).flatMap(({ run, [reference]: values }) => {
        const label = `${style.label}, ${view.group.runs[run].label}`;
        return values ? { ...style, color: view.style(run).color, label, values } : [];
    });
}

/**
 * "Median of 40 runs", with their kind if the group has several. null if no median is drawn.
 * @param {GroupViewState} view
 */
export function formatMedianLabel({ group, medianKind }) {
    if (medianKind === null) return null;
    const runCount = selectSample(group.runs, medianKind).length;
    const suffix = group.kinds.length > 1 ? `, ${group.kinds[medianKind]}` : "";
    const noun = group.runCount > group.runs.length ? "sampled run" : "run";
    return `Median of ${formatCount(runCount, noun)}${suffix}`;
}

/**
 * The median with a band over the interquartile range, and a band over the runs that have no line.
 * @param {GroupViewState} view
 * @param {AlignedSeries} series
 * @returns {Line[]}
 */
function buildMedianLines(view, series) {
    const label = formatMedianLabel(view);
    const curves = series.curves.filter(({ kind }) => kind === view.medianKind);
    if (!label) return [];
    const sample = selectSample(curves, view.medianKind);
    const [low, values, high] = computeQuantileCurves(series.sizes, sample, [0.25, 0.5, 0.75]);
    const undrawn = curves.filter(({ run }) => !view.shown.includes(run));
    const [min, max] = computeQuantileCurves(series.sizes, undrawn, [0, 1]);
    return [
        { ...MEDIAN_STYLE, label: "", values: [], low: min, high: max },
        { ...MEDIAN_STYLE, label, values, low, high, sol: series.sharedSol },
    ];
}

/** @param {GroupViewState} view @param {AlignedSeries} series @returns {Line[]} */
export function buildChartLines(view, series) {
    const curves = getShownCurves(view, series);
    const lines = buildMedianLines(view, series);
    for (const { run, values, low, high, sol, baseline } of curves)
        lines.push({
            ...view.style(run),
            label: view.group.runs[run].label,
            result: view.group.runs[run].result,
            values,
            low,
            high,
            sol,
            baseline,
        });
    const references = /** @type {const} */ (["baseline", "sol"])
        .filter((reference) => view.get(reference) !== "off")
        .flatMap((reference) => buildReferenceLines(view, series, reference));
    return [...lines, ...references];
}
