// The fastest setting of a sweep at each message size, and its gain over the library's default.
import { buildTitleBar, html } from "../core/dom.js";
import { formatChange, formatFactor, formatSize } from "../core/format.js";
import {
    buildKeyEntry,
    buildRunHeader,
    buildSizeGrid,
    computeGridLayout,
    splitIntoChunks,
} from "./size_grid.js";

const GAIN_LABEL = "Gain over default";

/** @param {number} gain 0.05 is 5% faster */
function formatGain(gain) {
    return gain < 0.995 ? `${Math.round(gain * 100)}%` : formatFactor(1 + gain);
}

/** @param {FastestRuns} fastest @param {number} run */
function buildFastestCell({ size, lead, runs }, run) {
    if (!runs.includes(run)) return html("td", { class: "idle" });
    if (runs.length > 1)
        return html("td", { class: "tie", title: `${formatSize(size)}: tie` }, "=");
    const title = `${formatSize(size)}: ${formatChange(1 + lead)} over the next fastest`;
    return html("td", { class: "fastest", title }, formatGain(lead));
}

/** @param {FastestRuns[]} columns */
function buildGainRow(columns) {
    const cells = columns.map(({ gain }) =>
        html("td", { class: "idle" }, gain === null ? "–" : formatGain(gain)),
    );
    return html("tr", {}, html("th", { scope: "row" }, GAIN_LABEL), cells);
}

/**
 * A row for each setting that is the fastest at some size. Sizes that do not fit the width continue
 * in another grid.
 * @param {GroupViewState} view
 * @param {number} width
 */
export function buildFastestBySize(view, width) {
    const { runs, placements } = view.group;
    const { fastest } = placements[view.placement];
    if (!fastest.length) return null;
    // Among many settings, most are tied at some size.
    const listed = [
        ...new Set(fastest.flatMap((entry) => (view.hasManyRuns ? entry.runs[0] : entry.runs))),
    ].sort((a, b) => a - b);
    const hasGain = fastest.some(({ gain }) => gain !== null);
    const labels = [...listed.map((run) => runs[run].label), hasGain ? GAIN_LABEL : ""];
    const sizes = fastest.map(({ size }) => size);
    const gridCount = Math.ceil(
        sizes.length / computeGridLayout(labels, sizes, width).maxColumnCount,
    );
    const columnCount = Math.ceil(sizes.length / gridCount);
    const layout = computeGridLayout(labels, sizes.slice(0, columnCount), width);

    const grids = splitIntoChunks(fastest, columnCount).map((columns) => {
        const rows = listed.map((run) =>
            html(
                "tr",
                {},
                buildRunHeader(runs[run], view.describeRun(run)),
                columns.map((entry) => buildFastestCell(entry, run)),
            ),
        );
        return buildSizeGrid(
            layout,
            columns.map(({ size }) => size),
            hasGain ? [...rows, buildGainRow(columns)] : rows,
        );
    });
    const unlistedCount = runs.length - listed.length;
    return html(
        "div",
        { class: "panel fastest-by-size" },
        buildTitleBar([
            "Fastest setting at each size",
            html(
                "small",
                {},
                unlistedCount > 0 && ` ${unlistedCount} of ${runs.length} never lead`,
            ),
        ]),
        grids,
        html(
            "div",
            { class: "key" },
            buildKeyEntry("fastest", "lead over the next fastest"),
            fastest.some((entry) => entry.runs.length > 1) &&
                buildKeyEntry("tie", "tie: within 2%, or within the range of repeats"),
        ),
    );
}
