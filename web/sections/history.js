// The Trends section: each series over time, with its changes marked and each point linked to its run.
import { buildSvg, buildSvgFigure, buildSvgText } from "../charts/svg_chart.js";
import { html, svg } from "../core/dom.js";
import { formatChange, formatNumberTick, formatValue } from "../core/format.js";

const HEIGHT = 220;
const MARGIN = { left: 52, right: 14, top: 22, bottom: 26 };
const MIN_CHART_WIDTH = 520;
const DATE_LABEL_WIDTH = 110;
// Without it, the noise of an unchanged series would fill the chart.
const MIN_RELATIVE_RANGE = 0.2;

/** @param {number} seconds @param {boolean} withTime */
function formatDate(seconds, withTime) {
    return new Date(seconds * 1000)
        .toISOString()
        .slice(0, withTime ? 16 : 10)
        .replace("T", " ");
}

/** @param {number[]} values @returns {number[]} round ticks whose range contains the values */
function computeTicks(values) {
    const low = Math.min(...values);
    const high = Math.max(...values);
    const padding = Math.max(0, high * MIN_RELATIVE_RANGE - (high - low)) / 2;
    const rough = (high - low + 2 * padding) / 4;
    const magnitude = 10 ** Math.floor(Math.log10(rough));
    const step = magnitude * ([1, 2, 5].find((factor) => factor * magnitude >= rough) ?? 10);
    const first = Math.floor((low - padding) / step);
    const count = Math.ceil((high + padding) / step) - first + 1;
    return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(6)));
}

/**
 * Runs that share a time, as copied files do, are spaced evenly.
 * @param {HistoryRun[]} runs
 * @returns {number[]} the position of each run, from 0 to 1
 */
function computePositions(runs) {
    const span = runs[runs.length - 1].time - runs[0].time;
    const hasDistinctTimes = 2 * new Set(runs.map(({ time }) => time)).size > runs.length;
    return runs.map(({ time }, i) =>
        span && hasDistinctTimes ? (time - runs[0].time) / span : i / Math.max(runs.length - 1, 1),
    );
}

/** @param {HistoryChange} change */
function getChangeClass({ isActive, isWorse }) {
    if (isActive) return "change active";
    return isWorse ? "change" : "change better";
}

/** @param {HistoryChange} change @param {HistoryRun[]} runs */
function describeChange(change, runs) {
    const run = runs[change.run];
    const kind = change.endRun > change.run ? "drift from" : "step at";
    return html(
        "li",
        { class: getChangeClass(change) },
        html("b", {}, formatChange(change.after / change.before)),
        ` ${kind} ${formatDate(run.time, true)}, `,
        html("a", { href: run.url ?? undefined }, run.path),
        change.context.length > 0 && `. What else changed: ${change.context.join("; ")}`,
    );
}

/** @param {HistoryChart} chart @param {Data} data @param {HistoryData} history @param {number} width */
function buildChart(chart, { columns }, { runs }, width) {
    const indexes = /** @type {number[]} */ (columns[chart.runs]);
    const values = /** @type {number[]} */ (columns[chart.values]);
    const ticks = computeTicks(values);
    const positions = computePositions(runs);
    const right = width - MARGIN.right;
    const bottom = HEIGHT - MARGIN.bottom;
    /** @param {number} run */
    const getX = (run) => MARGIN.left + positions[run] * (right - MARGIN.left);
    /** @param {number} value */
    const getY = (value) =>
        bottom - ((value - ticks[0]) / (ticks[ticks.length - 1] - ticks[0])) * (bottom - MARGIN.top);

    const grid = ticks.flatMap((tick) => [
        svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: getY(tick), y2: getY(tick) }),
        buildSvgText(formatNumberTick(tick), MARGIN.left - 6, getY(tick) + 4, "tick end"),
    ]);
    const isShort = runs[runs.length - 1].time - runs[0].time < 3 * 86400;
    let nextLabelX = 0;
    const dates = runs.flatMap(({ time }, run) => {
        if (getX(run) < nextLabelX || getX(run) > width - DATE_LABEL_WIDTH + 20) return [];
        nextLabelX = getX(run) + DATE_LABEL_WIDTH + (isShort ? 20 : 0);
        return [
            svg("line", { class: "grid", x1: getX(run), x2: getX(run), y1: bottom, y2: bottom + 6 }),
            buildSvgText(formatDate(time, isShort), getX(run), HEIGHT - 6, "tick"),
        ];
    });
    const changes = chart.changes.map((change) => {
        const x = getX(change.run);
        const start = getX(change.endRun > change.run ? change.run : Math.max(change.run - 1, 0));
        const path = `M${x} ${MARGIN.top}V${bottom}`;
        const slope = `M${start} ${getY(change.before)}L${getX(change.endRun)} ${getY(change.after)}`;
        return svg("g", { class: getChangeClass(change) }, [
            svg("path", { class: "mark", d: path }),
            svg("path", { class: "slope", d: slope }),
            buildSvgText(formatChange(change.after / change.before), Math.min(x, right - 40), 14),
        ]);
    });
    const points = values.map((value, i) => {
        const run = runs[indexes[i]];
        const label = `${formatDate(run.time, true)}: ${formatValue(value)} (${run.path})`;
        const style = run.hasFailed ? "failed" : undefined;
        const dot = { class: style, cx: getX(indexes[i]), cy: getY(value), r: values.length > 100 ? 2 : 3 };
        return svg("a", { href: run.url ?? undefined, tabindex: -1 }, svg("circle", dot, svg("title", {}, label)));
    });
    const line = values.map((value, i) => `${getX(indexes[i])},${getY(value)}`).join(" ");
    const image = buildSvg("trend", width, HEIGHT, [grid, dates, svg("polyline", { points: line }), changes, points].flat());
    const figure = buildSvgFigure(chart.title, chart.subtitle, image);
    figure.style.width = `${width}px`;
    figure.append(html("ul", {}, chart.changes.map((change) => describeChange(change, runs))));
    return figure;
}

/** @type {SectionFunction} */
export function addHistory(data, section) {
    const container = html("div", { class: "trends" });
    section.append(container);
    return () => {
        const { history } = data;
        if (!history) return;
        const isWide = history.charts.length > 1 && container.clientWidth >= 2 * MIN_CHART_WIDTH;
        const width = Math.floor(isWide ? (container.clientWidth - 32) / 2 : container.clientWidth);
        container.replaceChildren(...history.charts.map((chart) => buildChart(chart, data, history, width)));
    };
}
