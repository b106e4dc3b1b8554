// Heatmaps of runs by message size, as percentages of the baseline, of SOL or of the median.
// By default there is one for each reference that a run failed against.
import { formatPlacementSuffix, sortNumbers } from "../core/aligned_series.js";
import { buildButton, buildTitleBar, buildToggleGroup, html } from "../core/dom.js";
import { exportCsv } from "../core/export.js";
import { Severity, isFailure } from "../core/findings.js";
import {
    capitalize,
    formatPercent,
    formatCount,
    formatFactor,
    formatInteger,
    formatSize,
    formatValue,
} from "../core/format.js";
import {
    REFERENCES,
    collectRows,
    computeCells,
    findWorstCell,
    selectDefaultRows,
} from "./heatmap_rows.js";
import { buildKeyEntry, buildRunHeader, buildSizeGrid, computeGridLayout } from "./size_grid.js";

/** @import { HeatmapCell, HeatmapRow, HeatmapSource, Reference } from "./heatmap_rows.js" */
/**
 * @typedef {object} HeatmapOptions
 * @property {string} title for the name of an exported file
 * @property {HeatmapSource[]} sources
 * @property {boolean} isOverview
 * @property {GroupViewState["get"]} get
 * @property {GroupViewState["set"]} set
 */

const DEFAULT_ROW_COUNT = 12;
const MAX_FAILED_ROWS = 200;
const ROW_COUNT_STEP = 50;

// Attainment is shaded in one hue, because only the evaluation decides which value is too low.
const ATTAINMENT_SCALE = { prefix: "attainment", steps: [25, 50, 70, 80, 90] };
const CHANGE_SCALE = { prefix: "change", steps: [75, 90, 95, 106, 111] };

/** @param {Reference} reference */
function getScale({ name }) {
    return name === "sol" ? ATTAINMENT_SCALE : CHANGE_SCALE;
}

/** @param {HeatmapCell | undefined} cell @param {number} columnSize @param {Reference} reference */
function buildCell(cell, columnSize, reference) {
    if (cell?.value == null)
        return html("td", { class: "missing", title: `${formatSize(columnSize)}: not measured` });
    const { series, size, value, referenceValue, ratio, isRegression } = cell;
    const where = formatSize(size) + formatPlacementSuffix(series);
    const measured = `${where}: ${formatValue(value)} ${series.unit}`;
    if (ratio === null) {
        const reason = referenceValue == null ? `no ${reference.title}` : "too small to compare";
        return html("td", { class: "blank", title: `${measured}, ${reason}` }, "·");
    }
    const { prefix, steps } = getScale(reference);
    // Rounded down as in formatPercent(): 79.6% must not read as a required 80%.
    const percent = Math.floor(ratio * 100 + 1e-9);
    const shade = prefix + steps.filter((step) => percent >= step).length;
    const relation = `${formatPercent(ratio)} of ${reference.title}`;
    return html(
        "td",
        {
            class: isRegression ? `${shade} worse` : shade,
            title: `${measured}, ${relation} (${formatValue(referenceValue)})`,
        },
        percent < 1000 ? String(percent) : formatFactor(ratio),
    );
}

/** @param {Reference} reference @param {HTMLElement} grid */
function buildKey(reference, grid) {
    const { prefix, steps } = getScale(reference);
    const ranges = [
        `below ${steps[0]}%`,
        ...steps.map((step, i) =>
            steps[i + 1] ? `${step}–${steps[i + 1] - 1}` : `${step}% or more`,
        ),
    ];
    const extras = [
        ["worse", "regression beyond tolerance and noise"],
        ["missing", "not measured"],
        ["blank", "not comparable"],
    ];
    return html(
        "div",
        { class: "key" },
        ranges.map((text, i) => buildKeyEntry(prefix + i, text)),
        extras.map(
            ([shade, text]) => grid.querySelector(`.${shade}`) && buildKeyEntry(shade, text),
        ),
    );
}

/** @param {HeatmapRow} row */
function getMetricTitle({ parts }) {
    return parts[0].series.title;
}

/**
 * @param {HeatmapRow[]} rows
 * @param {Reference} reference
 * @param {HeatmapOptions} options
 * @param {number} width
 */
function buildGrid(rows, reference, { isOverview }, width) {
    // Operations round their sizes differently, so the overview has a column per power of two.
    /** @param {number} size */
    const toColumn = (size) =>
        isOverview && size > 0 ? 2 ** Math.floor(Math.log2(size) + 0.1) : size;
    const cellsByRow = rows.map((row) => computeCells(row, reference));
    const sizes = sortNumbers([...new Set(cellsByRow.flat().map(({ size }) => toColumn(size)))]);
    const hasSeveralMetrics = new Set(rows.map((row) => row.parts[0].series.metric)).size > 1;
    const headers = rows.map((row) => {
        const header = row.source.describeRun(row.runIndex);
        const metric = getMetricTitle(row).toLowerCase();
        const suffix = hasSeveralMetrics && header.label !== metric ? `, ${metric}` : "";
        return { ...header, label: header.label + suffix };
    });
    const layout = computeGridLayout(
        headers.map(({ label }) => label),
        sizes,
        width,
    );
    const columnBySize = new Map(layout.chunks.flatMap((chunk, i) => chunk.map((s) => [s, i])));
    const elements = rows.map((row, rowIndex) => {
        /** @type {HeatmapCell[][]} */
        const columns = layout.chunks.map(() => []);
        for (const cell of cellsByRow[rowIndex])
            columns[columnBySize.get(toColumn(cell.size)) ?? 0].push(cell);
        return html(
            "tr",
            {},
            buildRunHeader(row.source.group.runs[row.runIndex], headers[rowIndex]),
            columns.map((cells, i) =>
                buildCell(findWorstCell(cells), layout.chunks[i][0], reference),
            ),
        );
    });
    const firstSizes = layout.chunks.map(([size]) => size);
    return {
        grid: buildSizeGrid(layout, firstSizes, elements),
        mergesSizes: firstSizes.length < sizes.length,
    };
}

/** @param {HeatmapRow[]} rows @param {Reference} reference */
function buildCsvRows(rows, reference) {
    const sizes = sortNumbers([
        ...new Set(rows.flatMap(({ parts }) => parts.flatMap(({ series }) => series.sizes))),
    ]);
    const lines = rows.flatMap((row) =>
        row.parts.map((part) => {
            const cells = computeCells({ ...row, parts: [part] }, reference);
            const ratios = new Map(cells.map(({ size, ratio }) => [size, ratio]));
            return [
                row.source.describeRun(row.runIndex).label,
                part.series.placement,
                part.series.metric.name,
                ...sizes.map((size) => ratios.get(size)),
            ];
        }),
    );
    return [["run", "placement", "metric", ...sizes], ...lines];
}

/**
 * @param {HeatmapRow[]} allRows every metric of every run
 * @param {Reference} reference
 * @param {HeatmapOptions} options
 * @param {import("../core/dom.js").Child} referenceToggle
 * @param {number} width
 */
function buildPanel(allRows, reference, options, referenceToggle, width) {
    const { get, set } = options;
    const metricTitles = new Map(
        allRows.map((row) => [row.parts[0].series.metric.name, getMetricTitle(row)]),
    );
    const metric = metricTitles.has(get("heat") ?? "") ? get("heat") : null;
    const rows = metric
        ? allRows.filter(({ parts }) => parts[0].series.metric.name === metric)
        : selectDefaultRows(allRows);
    const sortsByScore = rows.length > DEFAULT_ROW_COUNT;
    rows.sort((a, b) => b.severity - a.severity || (sortsByScore ? a.score - b.score : 0));

    const failedCount = rows.filter(({ severity }) => severity >= Severity.TEST_FAILED).length;
    const defaultLimit = Math.max(DEFAULT_ROW_COUNT, Math.min(failedCount, MAX_FAILED_ROWS));
    const shown = rows.slice(0, Number(get("rows")) || defaultLimit);
    const { grid, mergesSizes } = buildGrid(shown, reference, options, width);

    const shownMetrics = new Set(shown.map(({ parts }) => parts[0].series.metric.name));
    const subject = shownMetrics.size > 1 ? "Results" : getMetricTitle(shown[0]);
    const title = `${subject} against ${reference.title}`;
    const isTruncated = shown.length < rows.length;
    const included = new Set(rows.map((row) => row.source.group.runs[row.runIndex]));
    const omitted = options.sources
        .flatMap(({ group }) => group.runs)
        .filter((run) => !included.has(run));
    const omittedFailures = omitted.filter(({ result }) => isFailure(result)).length;
    const annotations = [
        " %, higher is better",
        options.isOverview && "all operations",
        shown.some(({ parts }) => parts.length > 1) && "the worse placement at each size",
        isTruncated && `the worst ${shown.length} of ${formatInteger(rows.length)}`,
        omitted.length > 0 &&
            `${formatCount(omitted.length, "run")} without ${reference.title} omitted${omittedFailures ? ` (${omittedFailures} failed)` : ""}`,
        mergesSizes && "a cell is the lowest of the sizes up to the next",
    ];
    const save = () => exportCsv(`${options.title} ${title}`, buildCsvRows(rows, reference));
    return html(
        "div",
        { class: "panel" },
        buildTitleBar(
            [title, html("small", {}, annotations.filter(Boolean).join("; "))],
            buildToggleGroup(
                "Heatmap metric",
                [...metricTitles],
                shownMetrics.size > 1 ? "" : [...shownMetrics][0],
                (name) => set("heat", name === metric ? null : name),
            ),
            referenceToggle,
            isTruncated &&
                buildButton("More runs", () => set("rows", String(shown.length + ROW_COUNT_STEP))),
            buildButton("CSV", save, { "aria-label": "Save the heatmap as CSV" }),
        ),
        grid,
        failedCount > shown.length &&
            html("p", { class: "loss" }, `${failedCount - shown.length} more failed.`),
        buildKey(reference, grid),
    );
}

/** @param {HeatmapOptions} options @param {number} width */
export function buildHeatmaps(options, width) {
    const sources = options.sources.map((source) => ({
        ...source,
        seriesList: source.seriesList.filter(({ metric }) => metric.name !== "algorithm_bandwidth"),
    }));
    const available = REFERENCES.filter(({ name }) => name !== "median" || !options.isOverview)
        .map((reference) => ({
            reference,
            rows: sources.flatMap((source) => collectRows(source, reference)),
        }))
        .filter(({ rows }) => rows.length);
    const requested = available.filter(
        ({ reference }) => reference.name === options.get("against"),
    );
    const failed = available.filter(({ rows }) =>
        rows.some(({ severity }) => severity === Severity.FAILED),
    );
    const shown = [requested, failed].find(({ length }) => length) ?? available.slice(0, 1);
    return shown.map(({ reference, rows }) => {
        const toggle = buildToggleGroup(
            "Against",
            available.map((entry) => [entry.reference.name, capitalize(entry.reference.title)]),
            reference.name,
            (name) => options.set("against", name),
        );
        return buildPanel(rows, reference, options, toggle, width);
    });
}
