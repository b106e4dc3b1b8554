// A table of runs by message size, used by the heatmap and by the fastest settings of a sweep.
import { html } from "../core/dom.js";
import { formatSize } from "../core/format.js";
import { buildSwatch } from "./series_style.js";

const PHONE_WIDTH = 480;
// The narrowest cell in which three digits are legible.
const MIN_CELL_WIDTH = 25;
const MAX_CELL_WIDTH = 64;

/**
 * @typedef {object} GridLayout
 * @property {number} labelWidth 0 if labels are stacked above their rows
 * @property {number} cellWidth
 * @property {number} maxColumnCount
 * @property {number[][]} chunks the sizes, divided into at most `maxColumnCount` equal chunks
 */

/**
 * @template T
 * @param {T[]} items
 * @param {number} length
 */
export function splitIntoChunks(items, length) {
    return items.flatMap((_, i) => (i % length ? [] : [items.slice(i, i + length)]));
}

/**
 * @param {string[]} labels
 * @param {number[]} sizes
 * @param {number} width
 * @returns {GridLayout}
 */
export function computeGridLayout(labels, sizes, width) {
    const characterCount = Math.max(8, ...labels.map(({ length }) => length));
    const labelWidth = width < PHONE_WIDTH ? 0 : Math.min(7.6 * characterCount + 56, width * 0.28);
    const maxColumnCount = Math.max(Math.floor((width - labelWidth) / MIN_CELL_WIDTH), 1);
    const chunks = splitIntoChunks(sizes, Math.ceil(sizes.length / maxColumnCount));
    const cellWidth = Math.min((width - labelWidth) / chunks.length, MAX_CELL_WIDTH);
    return { labelWidth, cellWidth, maxColumnCount, chunks };
}

/** @param {number} size */
function buildSizeHeader(size) {
    const [number, unit] = formatSize(size).split(" ");
    return html("th", { scope: "col" }, number, html("br"), unit);
}

/** @param {GridLayout} layout @param {number[]} sizes of the columns @param {HTMLElement[]} rows */
export function buildSizeGrid({ labelWidth, cellWidth }, sizes, rows) {
    const header = html("tr", {}, html("td", { class: "corner" }), sizes.map(buildSizeHeader));
    const grid = html(
        "table",
        { class: labelWidth ? "heatmap" : "heatmap stacked" },
        html("thead", {}, header),
        html("tbody", {}, rows),
    );
    grid.style.setProperty("--sizes", String(sizes.length));
    grid.style.setProperty("--label-width", `${labelWidth}px`);
    grid.style.width = `${labelWidth + cellWidth * sizes.length}px`;
    return grid;
}

/**
 * @param {Run} run
 * @param {{label: string, href?: string, style?: SeriesStyle}} header has a style if the run is
 *     drawn in a chart
 */
export function buildRunHeader({ result, test }, { label, href, style }) {
    const link = html("a", { href: href ?? `#test-${test}` }, label);
    const badge = html("span", { class: `status ${result}`, role: "img", "aria-label": result });
    return html(
        "th",
        { scope: "row", title: `${label}: ${result}` },
        html("div", {}, style && buildSwatch(style), link, result !== "passed" && badge),
    );
}

/** @param {string} shade @param {string} text */
export function buildKeyEntry(shade, text) {
    return html("span", {}, html("i", { class: shade }), text);
}
