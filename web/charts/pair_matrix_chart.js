// The pair matrix: SVG cells that link to their logs, or a raster image when there are too many.
import { getCssVariable, html, svg } from "../core/dom.js";
import { formatValue } from "../core/format.js";
import { FIRST_BAD_OUTCOME, OUTCOMES, forEachPair, listResults } from "../core/pair_matrix.js";
import { getLogUrl } from "../core/url_state.js";
import { buildSvg, buildSvgText, truncateName } from "./svg_chart.js";

/** @import { FleetLayout, NodeGroup } from "../core/fleet_layout.js" */
/**
 * @typedef {object} MatrixGeometry
 * @property {Int32Array} rowByNode -1 for a node that is not shown
 * @property {number} rowCount
 * @property {number} margin the width of the labels
 * @property {number} cellSize
 */

// All pairs of 64 nodes.
const MAX_SVG_PAIRS = 2016;
const MAX_RASTER_SIZE = 512;
const MAX_LABEL_LENGTH = 14;
const LABEL_HEIGHT = 12;

/** @param {PairResult} result @param {string} title @param {number[]} center @param {number} size */
function buildCell({ bandwidth, outcome, test }, title, [x, y], size) {
    const { name, symbol } = OUTCOMES[outcome];
    // A minimum size keeps the cells of a large fleet visible.
    const side = Math.max(size - 1, outcome >= FIRST_BAD_OUTCOME ? 5 : 2);
    const number =
        bandwidth === null || name === "mismatch"
            ? symbol
            : String(Number(bandwidth.toPrecision(size >= 34 ? 3 : 2)));
    const text = size >= Math.max(7 * number.length + 3, 14) ? number : size >= 10 && symbol;
    return svg(
        "a",
        { href: test !== null && getLogUrl(test), class: name, tabindex: -1 },
        svg("title", {}, title),
        svg("rect", {
            x: x - side / 2,
            y: y - side / 2,
            width: side,
            height: side,
            rx: size > 8 ? 2 : 0,
        }),
        text && buildSvgText(text, x, y, "middle"),
    );
}

/** @param {Fleet} fleet @param {PairMatrix} matrix @param {MatrixGeometry} geometry */
function buildCells({ nodes }, matrix, { rowByNode, margin, cellSize }) {
    const results = listResults(
        matrix,
        nodes.length,
        (a, b) => Math.min(rowByNode[a], rowByNode[b]) >= 0,
    );
    // The worst result of a pair is drawn last, on top of its other results.
    return results.reverse().flatMap((result) => {
        const { a, b, bandwidth, outcome } = result;
        const [x, y] = [a, b].map((node) => margin + (rowByNode[node] + 0.5) * cellSize);
        const details = [
            bandwidth !== null && `${formatValue(bandwidth)} GB/s`,
            outcome > 0 && OUTCOMES[outcome].title,
        ];
        const title = `${nodes[a].name} with ${nodes[b].name}: ${details.filter(Boolean).join(", ")}`;
        return [
            buildCell(result, title, [x, y], cellSize),
            buildCell(result, title, [y, x], cellSize),
        ];
    });
}

/**
 * Each pixel has the worst outcome of the pairs that it covers.
 * @param {Fleet} fleet
 * @param {PairMatrix} matrix
 * @param {MatrixGeometry} geometry
 */
function buildRaster({ nodes }, matrix, { rowByNode, rowCount, margin, cellSize }) {
    const size = Math.min(rowCount, MAX_RASTER_SIZE);
    const worst = new Int8Array(size * size).fill(-1);
    forEachPair(matrix, nodes.length, (a, b, outcome) => {
        if (rowByNode[a] < 0 || rowByNode[b] < 0) return;
        const x = Math.floor((rowByNode[a] * size) / rowCount);
        const y = Math.floor((rowByNode[b] * size) / rowCount);
        if (outcome > worst[y * size + x]) worst[y * size + x] = worst[x * size + y] = outcome;
    });
    const canvas = html("canvas", { width: size, height: size });
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    OUTCOMES.forEach(({ name }, outcome) => {
        // One bad pair in a million must be visible.
        const padding = outcome >= FIRST_BAD_OUTCOME && size > 200 ? 1 : 0;
        context.fillStyle = getCssVariable(`--outcome-${name}`);
        for (let i = 0; i < worst.length; i++) {
            if (worst[i] !== outcome) continue;
            const [x, y] = [i % size, Math.floor(i / size)];
            context.fillRect(x - padding, y - padding, 1 + 2 * padding, 1 + 2 * padding);
        }
    });
    return svg("image", {
        href: canvas.toDataURL(),
        x: margin,
        y: margin,
        width: rowCount * cellSize,
        height: rowCount * cellSize,
        "image-rendering": "pixelated",
    });
}

/**
 * Outlines each group's block on the diagonal. A group with a fault also gets bars on both axes.
 * @param {NodeGroup[]} groups
 * @param {MatrixGeometry} geometry
 */
function buildGroupOutlines(groups, { rowByNode, margin, cellSize }) {
    if (groups.length < 2) return [];
    return groups.map(({ name, nodes, marks }) => {
        const [start, side] = [margin + rowByNode[nodes[0]] * cellSize, nodes.length * cellSize];
        const outline = svg("path", { d: `M${start} ${start}h${side}v${side}h${-side}z` });
        if (!marks.length) return svg("g", { class: "group-outline" }, outline);
        const [from, length] = [start + 1, Math.max(side - 2, 2)];
        const bars = `M${margin - 3} ${from}v${length}M${from} ${margin - 3}h${length}`;
        return svg(
            "a",
            { class: "group-outline faulty-group", href: `#${marks[0].fault.id}`, tabindex: -1 },
            svg("title", {}, [name, ...marks.map(({ text }) => text)].filter(Boolean).join(", ")),
            outline,
            svg("path", { d: bars, "stroke-width": 4 }),
        );
    });
}

/**
 * Node names if they fit or the fleet has no groups, else group names with faulty groups first.
 * @param {NodeGroup[]} groups
 * @param {string[]} shortNames
 * @param {boolean} namesFit
 * @returns {{text: string, nodes: number[], isFaulty?: boolean}[]}
 */
function listLabels(groups, shortNames, namesFit) {
    if (namesFit || groups.length < 2)
        return groups.flatMap(({ nodes }) =>
            nodes.map((n) => ({ text: shortNames[n], nodes: [n] })),
        );
    return groups
        .map(({ name, nodes, marks }) => ({
            text: name || (marks[0]?.text ?? ""),
            nodes,
            isFaulty: marks.length > 0,
        }))
        .sort((a, b) => Number(b.isFaulty) - Number(a.isFaulty));
}

/**
 * Skips each label that would overlap an earlier one.
 * @param {ReturnType<typeof listLabels>} labels
 * @param {MatrixGeometry} geometry
 */
function buildLabels(labels, { rowByNode, margin, cellSize }) {
    /** @type {number[]} */
    const occupied = [];
    const spacing = cellSize < 6 ? 1.5 * LABEL_HEIGHT : LABEL_HEIGHT;
    return labels.flatMap(({ text, nodes, isFaulty }) => {
        const center = margin + (rowByNode[nodes[0]] + nodes.length / 2) * cellSize;
        if (occupied.some((other) => Math.abs(other - center) < spacing - 0.01)) return [];
        occupied.push(center);
        const [label, style] = [truncateName(text, MAX_LABEL_LENGTH), isFaulty ? " faulty" : ""];
        return [
            buildSvgText(label, margin - 8, center, `end${style}`),
            buildSvgText(label, 8 - margin, center, style, "rotate(-90)"),
        ];
    });
}

/**
 * @param {Fleet} fleet
 * @param {FleetLayout} layout
 * @param {PairMatrix} matrix
 * @param {Set<number> | null} shownNodes null for all
 * @param {number} width
 */
export function drawPairMatrix(fleet, layout, matrix, shownNodes, width) {
    const groups = layout.groups
        .map((group) => ({
            ...group,
            nodes: group.nodes.filter((n) => shownNodes?.has(n) ?? true),
        }))
        .filter(({ nodes }) => nodes.length);
    const order = groups.flatMap(({ nodes }) => nodes);
    const rowByNode = new Int32Array(fleet.nodes.length).fill(-1);
    order.forEach((node, row) => (rowByNode[node] = row));

    const labels = listLabels(groups, layout.shortNames, order.length * LABEL_HEIGHT <= width - 70);
    const labelLength = labels.reduce((max, { text }) => Math.max(max, text.length), 0);
    const margin = 14 + 6.6 * Math.min(labelLength, MAX_LABEL_LENGTH);
    const cellSize = Math.min((width - margin - 3) / order.length, 40);
    const geometry = { rowByNode, rowCount: order.length, margin, cellSize };
    const side = cellSize * order.length;
    const gridLines = (cellSize < 8 ? [] : order).map((_, row) => {
        const offset = margin + row * cellSize;
        return `M${offset} ${margin}v${side}M${margin} ${offset}h${side}`;
    });
    const maxPairCount = Math.min(matrix.pairCount, (order.length * (order.length - 1)) / 2);
    const size = Math.ceil(margin + side + 3);
    return buildSvg("matrix", size, size, [
        svg("path", {
            d: `M${margin} ${margin}h${side}v${side}h${-side}z${gridLines.join("")}`,
            class: "rule",
        }),
        ...buildLabels(labels, geometry),
        ...(maxPairCount <= MAX_SVG_PAIRS
            ? buildCells(fleet, matrix, geometry)
            : [buildRaster(fleet, matrix, geometry)]),
        ...buildGroupOutlines(groups, geometry),
    ]);
}
