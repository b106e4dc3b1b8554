// The table of a group's values. Runs that do not fit side by side continue in a table below.
import { buildButton, buildToggleGroup, html, buildSelect } from "../core/dom.js";
import { formatChange, formatValue, formatPercent, formatSize } from "../core/format.js";
import { buildSwatch } from "./series_style.js";
import { exportCsv } from "../core/export.js";
import {
    computeAttainment,
    computeRatio,
    getShownCurves,
    isWithinRounding,
} from "../core/aligned_series.js";

const MAX_SHORT_TABLE_ROWS = 64;
const MAX_RUNS_IN_OPEN_TABLE = 5;
const PHONE_WIDTH = 600;

/**
 * @typedef {object} ValueColumn
 * @property {string} title
 * @property {string} [name] its title in a CSV file, where that differs
 * @property {AlignedValues} values
 * @property {(value: number | null) => string} text
 * @property {(i: number) => string} [style]
 */
/** @typedef {{run?: number, label: string, values: AlignedValues, columns: ValueColumn[]}} Block */

/** @param {AlignedValues} values @returns {ValueColumn} */
function buildSolColumn(values) {
    return { title: "SOL", values, text: formatValue, style: () => "muted" };
}

/** @param {AlignedSeries} series */
function buildSharedColumns(series) {
    return series.sharedSol ? [buildSolColumn(series.sharedSol)] : [];
}

/**
 * @param {string} title
 * @param {AlignedValues} values
 * @param {AlignedValues} reference
 * @returns {ValueColumn}
 */
function buildDifferenceColumn(title, values, reference) {
    const differences = values.map((value, i) => {
        const ratio = computeRatio(value, reference[i]);
        return ratio === null || isWithinRounding(value, reference[i]) ? null : ratio - 1;
    });
    return {
        title,
        values: differences,
        text: (value) => formatChange(value === null ? null : value + 1),
    };
}

/** @param {AlignedSeries} series @param {Omit<Curve, "run" | "kind">} curve */
function buildCurveColumns(series, { values, sol, baseline, change }) {
    /** @type {ValueColumn[]} */
    const columns = [{ title: series.unit, values, text: formatValue, style: () => "value" }];
    if (sol && !series.sharedSol) columns.push(buildSolColumn(sol));
    if (sol) {
        const attainments = values.map((value, i) =>
            computeAttainment(series.metric, value, sol[i]),
        );
        columns.push({
            title: "% of SOL",
            name: "attainment",
            values: attainments,
            text: formatPercent,
        });
    }
    if (baseline) {
        const style = (/** @type {number} */ i) => ["loss", "", "gain"][(change?.[i] ?? 0) + 1];
        columns.push({
            title: "Baseline",
            values: baseline,
            text: formatValue,
            style: () => "muted",
        });
        columns.push({ ...buildDifferenceColumn("Change", values, baseline), style });
    }
    return columns;
}

/**
 * A block of columns for each run that is shown, and the reference block for differences.
 * @param {GroupViewState} view
 * @param {AlignedSeries} series
 */
function buildBlocks(view, series) {
    /** @type {Block[]} */
    const blocks = getShownCurves(view, series).map((curve) => ({
        run: curve.run,
        label: view.group.runs[curve.run].label,
        values: curve.values,
        columns: buildCurveColumns(series, curve),
    }));
    const values = view.medianKind === null ? undefined : series.getMedian(view.medianKind);
    if (values) {
        blocks.unshift({
            label: "Median",
            values,
            columns: buildCurveColumns(series, { values, sol: series.sharedSol }),
        });
    }
    const reference = blocks.find(({ run }) => String(run) === view.get("versus")) ?? blocks[0];
    for (const block of blocks)
        if (block !== reference)
            block.columns.push(buildDifferenceColumn("Difference", block.values, reference.values));
    return { series, blocks, reference };
}

/**
 * For a group of one run: a block per metric. null if the metrics differ in their sizes.
 * @param {GroupViewState} view
 */
function buildSingleRunBlocks({ group, seriesList }) {
    const [first] = seriesList;
    if (group.runs.length > 1 || seriesList.some(({ sizes }) => `${sizes}` !== `${first.sizes}`))
        return null;
    /** @type {Block[]} */
    const blocks = seriesList.map((series) => ({
        label: series.title,
        values: series.curves[0].values,
        columns: buildCurveColumns({ ...series, sharedSol: undefined }, series.curves[0]),
    }));
    return { series: { ...first, title: "", sharedSol: undefined }, blocks, reference: undefined };
}

/**
 * Estimated pixels that keep `label` from breaking inside a word, up to a limit.
 * @param {string} label
 * @param {boolean} isPhone
 */
function estimateLabelWidth(label, isPhone) {
    const characterCount = Math.max(...label.split(" ").map((word) => word.length));
    return isPhone
        ? Math.min(7.6 * characterCount + 6, 140)
        : Math.min(9.4 * characterCount + 28, 260);
}

/** @param {GroupViewState} view @param {AlignedSeries} series @param {Block[]} blocks @param {boolean} isPhone */
function buildTable(view, series, blocks, isPhone) {
    const shared = buildSharedColumns(series);
    const columns = [...shared, ...blocks.flatMap((block) => block.columns)];
    const firstColumns = new Set(blocks.map((block) => block.columns[0]));
    const labels = blocks.map(({ run, label, columns: own }) => {
        const attributes = { colspan: own.length, scope: "colgroup", class: "first" };
        const cell = html(
            "th",
            attributes,
            run !== undefined && buildSwatch(view.style(run)),
            label,
        );
        cell.style.minWidth = `${estimateLabelWidth(label, isPhone)}px`;
        return cell;
    });
    const titles = columns.map((column) =>
        html("th", { scope: "col", class: firstColumns.has(column) && "first" }, column.title),
    );
    const rows = series.sizes.map((size, i) =>
        html(
            "tr",
            {},
            html("th", { scope: "row", title: size >= 0 && `${size} bytes` }, formatSize(size)),
            columns.map((column) =>
                html(
                    "td",
                    {
                        class: `${firstColumns.has(column) ? "first " : ""}${column.style?.(i) ?? ""}`,
                    },
                    column.text(column.values[i] ?? null),
                ),
            ),
        ),
    );
    return html(
        "table",
        { class: "values" },
        html(
            "thead",
            {},
            html("tr", {}, html("td", { colspan: 1 + shared.length }), labels),
            html("tr", {}, html("th", { scope: "col" }, "Size"), titles),
        ),
        html("tbody", {}, rows),
    );
}

/**
 * Estimated width of `columns` in pixels.
 * @param {ValueColumn[]} columns
 * @param {boolean} isPhone
 */
function estimateWidth(columns, isPhone) {
    const characterCount = columns.map(({ title, values, text }) =>
        values.reduce(
            (/** @type {number} */ max, value) => Math.max(max, text(value ?? null).length),
            isPhone ? 4 : title.length,
        ),
    );
    return characterCount.reduce(
        (sum, count) => sum + (isPhone ? 6.8 * count + 8 : 8 * count + 30),
        0,
    );
}

/** @param {AlignedSeries} series @param {Block[]} blocks @param {number} width */
function splitBlocks(series, blocks, width) {
    const isPhone = width < PHONE_WIDTH;
    const availablePixels =
        width - (isPhone ? 54 : 90) - estimateWidth(buildSharedColumns(series), isPhone);
    /** @type {Block[][]} */
    const tables = [];
    let left = -1;
    for (const block of blocks) {
        const needed = Math.max(
            estimateWidth(block.columns, isPhone),
            estimateLabelWidth(block.label, isPhone),
        );
        if (needed > left) {
            tables.push([]);
            left = availablePixels;
        }
        tables[tables.length - 1].push(block);
        left -= needed;
    }
    return tables;
}

/**
 * Attainments and differences are exported as ratios, as in measurements.csv.
 * @param {AlignedSeries} series
 * @param {Block[]} blocks
 */
function buildCsvRows(series, blocks) {
    const columns = [
        ...buildSharedColumns(series),
        ...blocks.flatMap(({ label, columns: own }) =>
            own.map((column) => ({ ...column, title: `${label} ${column.name ?? column.title}` })),
        ),
    ];
    return [
        ["size_bytes", "placement", ...columns.map(({ title }) => title)],
        ...series.sizes.map((size, i) => [
            size < 0 ? null : size,
            series.placement,
            ...columns.map(({ values }) => values[i]),
        ]),
    ];
}

/** @param {GroupViewState} view @param {number} width @param {boolean} isAlone the page has no other group */
export function buildValueTable(view, width, isAlone) {
    const singleRun = buildSingleRunBlocks(view);
    const selected =
        view.seriesList.find(({ metric }) => metric.name === view.get("metric")) ??
        view.seriesList[0];
    const { series, blocks, reference } = singleRun ?? buildBlocks(view, selected);
    // A short table is built even while closed, so that the browser's search finds its values.
    const isShort = series.sizes.length <= MAX_SHORT_TABLE_ROWS;
    const hasFewRuns = view.group.runs.length <= MAX_RUNS_IN_OPEN_TABLE;
    const isOpen =
        (view.get("table") ?? (isAlone && isShort && hasFewRuns ? "open" : "")) === "open";
    const summary = html("summary", { "data-key": "table" }, "Table of values");
    summary.onclick = (event) => {
        event.preventDefault();
        view.set("table", isOpen ? "closed" : "open");
    };
    const save = () =>
        exportCsv(
            `${view.group.title} ${series.placement} ${series.title}`,
            buildCsvRows(series, blocks),
        );
    return html(
        "details",
        { class: "panel", open: isOpen },
        summary,
        html(
            "div",
            { class: "tools" },
            !singleRun &&
                buildToggleGroup(
                    "Table metric",
                    view.seriesList.map((item) => [item.metric.name, item.title]),
                    series.metric.name,
                    (name) => view.set("metric", name),
                ),
            reference &&
                buildSelect(
                    "Difference from",
                    blocks.map(({ run, label }) => [String(run ?? ""), label]),
                    String(reference.run ?? ""),
                    (run) => view.set("versus", run),
                ),
            buildButton("CSV", save, { "aria-label": "Save the table as CSV" }),
        ),
        html(
            "p",
            { class: "in-print muted" },
            series.title,
            reference && blocks.length > 1 && `; differences are from ${reference.label}`,
        ),
        (isOpen || isShort) &&
            splitBlocks(series, blocks, width).map((part) =>
                buildTable(view, series, part, width < PHONE_WIDTH),
            ),
    );
}
