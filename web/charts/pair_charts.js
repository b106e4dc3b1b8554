// The charts of one kind of pair test: the pair matrix, and the distribution of bandwidth.
import { buildSelect, buildToggleGroup, html, svg } from "../core/dom.js";
import { formatCount, formatNumberTick, formatValue } from "../core/format.js";
import { FIRST_BAD_OUTCOME, OUTCOMES, forEachPair } from "../core/pair_matrix.js";
import { getSetting, setSetting } from "../core/url_state.js";
import { drawPairMatrix } from "./pair_matrix_chart.js";
import { buildKeyEntry } from "./size_grid.js";
import { buildSvg, buildSvgFigure, buildSvgText } from "./svg_chart.js";

/** @import { FleetLayout } from "../core/fleet_layout.js" */

const MAX_LEGIBLE_NODES = 32;
const HISTOGRAM_BIN_COUNT = 40;

/**
 * A round step that divides `range` into about five intervals.
 * @param {number} range
 */
function computeTickStep(range) {
    const power = 10 ** Math.floor(Math.log10(range / 5));
    return power * ([1, 2, 5].find((step) => range / (step * power) <= 6) ?? 10);
}

/** @param {PairMatrix} matrix @param {number} nodeCount @param {number} width */
function drawHistogram(matrix, nodeCount, width) {
    const [left, right, top, bottom] = [40, width - 12, 24, 230];
    const limit = (matrix.maxBandwidth ?? 0) * 1.05 || 1;
    const toX = (/** @type {number} */ rate) => left + (rate / limit) * (right - left);
    const bins = Array.from({ length: HISTOGRAM_BIN_COUNT }, () => OUTCOMES.map(() => 0));
    forEachPair(matrix, nodeCount, (_a, _b, outcome, bandwidth) => {
        if (bandwidth !== null) bins[Math.floor((bandwidth / limit) * bins.length)][outcome]++;
    });
    const maxCount = Math.max(1, ...bins.map((counts) => counts.reduce((a, b) => a + b)));
    const toHeight = (/** @type {number} */ count) => (count / maxCount) * (bottom - top);

    const parts = [];
    for (let count = 0; count <= maxCount; count += Math.max(computeTickStep(maxCount), 1)) {
        const y = bottom - toHeight(count);
        parts.push(
            svg("path", { d: `M${left} ${y}H${right}`, class: "rule" }),
            buildSvgText(formatNumberTick(count), left - 6, y, "end"),
        );
    }
    for (let rate = 0; rate <= limit; rate += computeTickStep(limit))
        parts.push(buildSvgText(formatNumberTick(rate), toX(rate), bottom + 14, "middle"));
    bins.forEach((counts, i) => {
        const [from, to] = [i, i + 1].map((edge) => (edge * limit) / bins.length);
        let y = bottom;
        counts.forEach((count, outcome) => {
            if (!count) return;
            // A minimum height keeps one pair in a thousand visible.
            const height = Math.max(toHeight(count), 4);
            y -= height;
            const range = `${formatValue(from)} to ${formatValue(to)} GB/s`;
            parts.push(
                svg(
                    "g",
                    { class: OUTCOMES[outcome].name },
                    svg("title", {}, `${formatCount(count, "pair")} at ${range}`),
                    svg("rect", { x: toX(from), y, width: toX(to) - toX(from) - 1, height }),
                ),
            );
        });
    });
    const median = matrix.medianBandwidth ?? 0;
    const isLabelLeft = median > limit / 3;
    parts.push(
        svg("path", {
            d: `M${toX(median)} 4V${bottom}`,
            class: "marker",
            "stroke-dasharray": "3 3",
        }),
        buildSvgText(
            `median ${formatValue(median)}`,
            toX(median) + (isLabelLeft ? -6 : 6),
            9,
            isLabelLeft ? "end" : "",
        ),
    );
    return buildSvg("histogram", width, bottom + 26, parts);
}

/**
 * A legible subset of a large fleet that shows every fault of `matrix`: the nodes of its bad pairs
 * with their partners, or else the nodes that did not pass with some partners. null if none does.
 * @param {Fleet} fleet
 * @param {PairMatrix} matrix
 */
function selectNodesAroundFaults({ nodes }, matrix) {
    /** @type {Set<number>} */
    const suspects = new Set();
    const unhealthy = new Set([...nodes.keys()].filter((n) => nodes[n].verdict !== "passed"));
    const faultNodes = new Set();
    forEachPair(matrix, nodes.length, (a, b, outcome) => {
        if (outcome < FIRST_BAD_OUTCOME) return;
        suspects.add(a).add(b);
        const explained = [a, b].filter((node) => unhealthy.has(node));
        for (const node of explained.length ? explained : [a, b]) faultNodes.add(node);
    });
    if (!suspects.size || faultNodes.size >= MAX_LEGIBLE_NODES) return null;

    const selected = new Set(
        [...new Set([...faultNodes, ...suspects])].slice(0, MAX_LEGIBLE_NODES),
    );
    forEachPair(matrix, nodes.length, (a, b) => {
        const isPartner = suspects.has(a) !== suspects.has(b);
        if (isPartner && selected.size < MAX_LEGIBLE_NODES) selected.add(a).add(b);
    });
    return selected;
}

/**
 * @param {Fleet} fleet
 * @param {FleetLayout} layout
 * @param {PairMatrix} matrix
 * @param {number} width
 * @param {(key: string, value: string) => void} set
 */
function buildMatrixFigure(fleet, layout, matrix, width, set) {
    const subset =
        fleet.nodes.length > MAX_LEGIBLE_NODES ? selectNodesAroundFaults(fleet, matrix) : null;
    const scope = subset && getSetting("fleet.matrix") !== "all" ? "suspects" : "all";
    const toggle = buildToggleGroup(
        "Nodes in the matrix",
        [
            ["suspects", "Around faults"],
            ["all", "All nodes"],
        ],
        scope,
        (value) => set("matrix", value),
    );
    return buildSvgFigure(
        "Pair matrix",
        `GB/s, ${matrix.kind}`,
        drawPairMatrix(fleet, layout, matrix, scope === "all" ? null : subset, width),
        subset && toggle,
    );
}

/** @param {PairMatrix} matrix */
function countBadPairs({ outcomeCounts }) {
    return outcomeCounts.slice(FIRST_BAD_OUTCOME).reduce((a, b) => a + b);
}

/**
 * Opens on the kind of test that has the most bad pairs.
 * @param {Fleet} fleet
 * @param {FleetLayout} layout
 * @param {boolean} isBurnIn
 * @param {number} width
 * @param {() => void} redraw
 */
export function buildPairCharts(fleet, layout, isBurnIn, width, redraw) {
    const { matrices } = fleet;
    if (!matrices.length) return null;
    /** @param {string} key @param {string} value */
    const set = (key, value) => {
        setSetting(`fleet.${key}`, value);
        redraw();
    };
    const matrix =
        matrices.find(({ kind }) => kind === getSetting("fleet.kind")) ??
        [...matrices].sort((a, b) => countBadPairs(b) - countBadPairs(a))[0];
    const chartWidth = width >= 672 ? (width - 32) / 2 : Math.max(width, 240);
    const kindSelect = buildSelect(
        "Pair test",
        matrices.map((entry) => [
            entry.kind,
            countBadPairs(entry) ? `${entry.kind} ✕` : entry.kind,
        ]),
        matrix.kind,
        (value) => set("kind", value),
    );
    const keyEntries = OUTCOMES.map(({ name, title }, outcome) => {
        const count = matrix.outcomeCounts[outcome];
        return count > 0 && buildKeyEntry(name, `${formatCount(count, "pair")}: ${title}`);
    });
    return html(
        "div",
        { class: "panel" },
        kindSelect && html("div", { class: "tools" }, kindSelect),
        html(
            "div",
            { class: "charts" },
            buildMatrixFigure(fleet, layout, matrix, chartWidth, set),
            matrix.maxBandwidth !== null &&
                buildSvgFigure(
                    "Distribution",
                    "pairs by GB/s",
                    drawHistogram(matrix, fleet.nodes.length, chartWidth),
                ),
        ),
        html(
            "div",
            { class: "key" },
            keyEntries,
            fleet.rounds > 0 && html("span", {}, `Search: ${formatCount(fleet.rounds, "round")}.`),
            html(
                "span",
                {},
                `A pair shows its worst result${isBurnIn ? " of the first iteration" : ""}.`,
            ),
        ),
    );
}
