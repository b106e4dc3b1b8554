// The Timeline section of a burn-in: each stage's bandwidth, and the errors, by iteration.
import { createPointTicks } from "../charts/axes.js";
import { buildLineChart, createChartDrawer } from "../charts/line_chart.js";
import { getRunStyle } from "../charts/series_style.js";
import { html, replaceContent } from "../core/dom.js";
import { formatInteger } from "../core/format.js";

/** @param {number} seconds @returns {string} H:MM:SS */
function formatElapsed(seconds) {
    const rounded = Math.round(seconds);
    const pad = (/** @type {number} */ value) => String(value % 60).padStart(2, "0");
    return `${Math.floor(rounded / 3600)}:${pad(Math.floor(rounded / 60))}:${pad(rounded)}`;
}

/** @param {TimelinePoint[]} iterations one point of each @returns {XAxis} */
function buildTimeAxis(iterations) {
    const positions = iterations.map((point) => point.elapsed_seconds);
    return {
        name: "elapsed time",
        positions,
        formatPoint: (i) => `Iteration ${iterations[i].iteration}, ${formatElapsed(positions[i])}`,
        computeTicks: createPointTicks(positions, 70),
        formatTick: formatElapsed,
    };
}

/** @param {TimelinePoint[]} timeline @returns {Chart[]} */
function buildCharts(timeline) {
    const iterations = [...new Map(timeline.map((point) => [point.iteration, point])).values()];
    const xAxis = buildTimeAxis(iterations);
    const stages = [...new Set(timeline.map((point) => point.stage))].map((name) => {
        const own = timeline.filter((point) => point.stage === name);
        const byIteration = new Map(own.map((point) => [point.iteration, point]));
        return { name, points: iterations.map(({ iteration }) => byIteration.get(iteration)) };
    });
    /** @param {string} title @param {string} subtitle @param {string} unit @param {Line[]} lines */
    const buildChart = (title, subtitle, unit, lines) =>
        buildLineChart({
            title,
            subtitle,
            unit,
            caption: [title, subtitle],
            xAxis,
            lines,
            hasLegend: true,
            formatY: unit === "errors" ? formatInteger : undefined,
        });

    const bandwidthCharts = stages
        .filter(({ points }) => points.some((point) => point?.median_gbs !== undefined))
        .map(({ name, points }) =>
            buildChart(`Stage ${name}`, "in GB/s, by elapsed time", "GB/s", [
                { ...getRunStyle(0), label: "median", values: points.map((p) => p?.median_gbs) },
                { ...getRunStyle(1), label: "minimum", values: points.map((p) => p?.min_gbs) },
            ]),
        );
    const errorLines = stages.map(({ name, points }, i) => ({
        ...getRunStyle(i),
        label: name,
        values: points.map((point) => point?.errors ?? 0),
    }));
    const errorChart = buildChart("Errors", "failed results of each stage", "errors", errorLines);
    return [...bandwidthCharts, errorChart];
}

/** @type {SectionFunction} */
export function addTimeline({ timeline = [] }, section) {
    const body = html("div", { class: "charts" });
    section.append(body);
    const drawCharts = createChartDrawer();
    return () => {
        const charts = buildCharts(timeline);
        replaceContent(
            body,
            charts.map(({ figure }) => figure),
        );
        drawCharts(charts);
    };
}
