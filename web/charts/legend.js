// A group's legend, where runs are switched on and off, and the origin of its targets.
import {
    buildButton,
    html,
    replaceContent,
    buildSearchBox,
    buildStatusBadge,
} from "../core/dom.js";
import { matchesQuery } from "../core/search.js";
import { formatCount, formatInteger, formatValue } from "../core/format.js";
import {
    MEDIAN_STYLE,
    REFERENCE_STYLES,
    formatMedianLabel,
    buildReferenceLines,
    buildSwatch,
} from "./series_style.js";

const MAX_PICKER_ROWS = 120;
const MAX_ORIGINS = 4;
const MAX_SWATCHES = 3;

/** @param {GroupViewState} view @param {number} run */
function toggleRun(view, run) {
    const others = view.shown.filter((shown) => shown !== run);
    const shown = others.length < view.shown.length ? others : [...others, run];
    view.set("show", shown.join("_") || "none");
}

/**
 * @param {SeriesStyle[]} styles
 * @param {string} key
 * @param {boolean} isOn
 * @param {() => void} toggle
 * @param {...import("../core/dom.js").Child} content
 */
function buildLegendToggle(styles, key, isOn, toggle, ...content) {
    const attributes = { "aria-pressed": String(isOn), "data-key": key, onclick: toggle };
    return html("button", attributes, styles.map(buildSwatch), html("span", {}, content));
}

/** @param {GroupViewState} view @param {number} index */
function buildRunToggle(view, index) {
    const { label, detail, result } = view.group.runs[index];
    return buildLegendToggle(
        [view.style(index)],
        `run ${index}`,
        view.shown.includes(index),
        () => toggleRun(view, index),
        html("b", {}, label),
        result !== "passed" && buildStatusBadge(result),
        detail && html("small", { title: detail }, detail),
    );
}

/** @param {GroupViewState} view @param {"sol" | "baseline"} field */
function buildReferenceToggle(view, field) {
    const style = REFERENCE_STYLES[field];
    const lines = view.seriesList.flatMap((series) => buildReferenceLines(view, series, field));
    if (!lines.length) return null;
    const colors = [...new Set(lines.map(({ color }) => color))];
    const styles = colors.slice(0, MAX_SWATCHES).map((color) => ({ ...style, color }));
    const isOn = view.get(field) !== "off";
    return buildLegendToggle(
        styles,
        field,
        isOn,
        () => view.set(field, isOn ? "off" : null),
        style.label,
        colors.some((color) => color !== style.color) && html("small", {}, "in its run's color"),
    );
}

/** @param {GroupViewState} view */
export function buildLegend(view) {
    const { runs } = view.group;
    const listed = view.hasManyRuns ? view.shown : runs.map((_, index) => index);
    const medianLabel = formatMedianLabel(view);
    const median =
        medianLabel &&
        html(
            "span",
            {},
            buildSwatch(MEDIAN_STYLE),
            html(
                "span",
                {},
                html("b", {}, medianLabel),
                html("small", {}, "Bands: the middle half, and all runs not drawn"),
            ),
        );
    const hasRepeats = view.seriesList.some((series) => series.curves.some((curve) => curve.low));
    const legend = html(
        "div",
        { class: "legend" },
        median,
        listed.map((index) => buildRunToggle(view, index)),
        buildReferenceToggle(view, "sol"),
        buildReferenceToggle(view, "baseline"),
        hasRepeats &&
            !view.hasManyRuns &&
            html("small", {}, "A line is the median of its repeats, a band their range."),
    );
    const characterCount = Math.max(20, ...listed.map((index) => runs[index].label.length));
    legend.style.setProperty("--entry-width", `${Math.min(8.4 * characterCount + 36, 350)}px`);
    return legend;
}

/**
 * Finds and picks among many runs. It persists across redraws of its group, to keep its
 * search query.
 * @returns {(view: GroupViewState) => HTMLElement}
 */
export function createRunPicker() {
    const picker = html("details", { class: "picker" });
    let query = "";
    return (view) => {
        const { runs } = view.group;
        const list = html("div", { class: "picks" });
        const fillList = () => {
            const found = runs.flatMap((run, index) =>
                matchesQuery(`${run.label} ${run.detail} ${run.result}`, query) ? [index] : [],
            );
            const rows = found.slice(0, MAX_PICKER_ROWS).map((index) =>
                html(
                    "label",
                    { title: runs[index].detail },
                    html("input", {
                        type: "checkbox",
                        checked: view.shown.includes(index),
                        "data-key": `pick ${index}`,
                        onchange: () => toggleRun(view, index),
                    }),
                    runs[index].label,
                ),
            );
            const rest = found.length - rows.length;
            const hint = rest
                ? `Search to reach the other ${formatInteger(rest)}.`
                : !found.length && "No run matches.";
            replaceContent(list, rows, hint && html("small", {}, hint));
        };
        fillList();
        const search = buildSearchBox("Find a run or host", query, (text) => {
            query = text;
            fillList();
        });
        const reset = buildButton("Reset", () => view.set("show", null));
        picker.replaceChildren(
            html(
                "summary",
                {},
                `Pick runs (${view.shown.length} of ${formatInteger(runs.length)} are drawn)`,
            ),
            html("div", { class: "tools" }, search, reset),
            list,
        );
        return picker;
    };
}

/**
 * "400 GB/s. ", if `origin` yields a single value.
 * @param {AlignedSeries} series
 * @param {string} origin
 */
function formatFlatTarget({ curves, unit }, origin) {
    const columns = new Set(
        curves.flatMap((curve) => (curve.origin === origin ? [curve.sol] : [])),
    );
    const values = new Set([...columns].flat().filter((value) => value != null));
    const text = `${formatValue([...values][0]).replace(/\.0+$/, "")} ${unit}`;
    return values.size === 1 && `${text}. `;
}

/**
 * Lists the origin of each target.
 * @param {GroupViewState} view
 */
export function buildTargetOrigins(view) {
    const items = view.seriesList.flatMap((series) => {
        /** @type {Map<string, number[]>} */
        const runsByOrigin = new Map();
        for (const { origin, run } of series.curves)
            if (origin)
                (runsByOrigin.get(origin) ?? runsByOrigin.set(origin, []).get(origin))?.push(run);
        const ranked = [...runsByOrigin].sort(([, a], [, b]) => b.length - a.length);
        return ranked
            .filter(
                ([, runs], rank) =>
                    rank < MAX_ORIGINS || runs.some((run) => view.shown.includes(run)),
            )
            .map(([origin, runs]) => {
                const names =
                    runs.length > 3
                        ? formatCount(runs.length, "run")
                        : runs.map((run) => view.group.runs[run].label).join("; ");
                const runSuffix = runs.length < series.curves.length ? ` (${names})` : "";
                return html(
                    "li",
                    {},
                    html("b", {}, `SOL for ${series.title.toLowerCase()}${runSuffix}: `),
                    formatFlatTarget(series, origin),
                    origin,
                );
            });
    });
    return items.length > 0 && html("ul", { class: "origins" }, items);
}
