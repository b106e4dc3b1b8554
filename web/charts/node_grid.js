// The grid of nodes, worst first, and the panel of the selected node.
import { buildStatusBadge, html } from "../core/dom.js";
import { rankVerdict } from "../core/fleet_layout.js";
import { compareNaturally, formatInteger, formatValue } from "../core/format.js";
import { OUTCOMES, compareBySeverity, listResults } from "../core/pair_matrix.js";
import { getLogUrl } from "../core/url_state.js";

/** @import { FleetLayout, NodeGroup } from "../core/fleet_layout.js" */

const MAX_NAMED_TILES = 96;
const MAX_PANEL_ROWS_PER_KIND = 8;
// A block of dense tiles has four rows of eight tiles per unit of width.
const TILES_PER_BLOCK_UNIT = 32;

/** @param {Fleet} fleet @param {FleetLayout} layout @param {number} index */
function buildTile({ nodes }, { shortNames }, index) {
    const { name, verdict, bandwidth, outcome } = nodes[index];
    const symptom = verdict !== "passed" && outcome ? OUTCOMES[outcome] : null;
    const rate = bandwidth === null ? "" : `${formatValue(bandwidth)} GB/s`;
    const title = [name, verdict, symptom?.title, rate].filter(Boolean).join(", ");
    const classes = ["node", verdict, verdict === "failed" && symptom?.name];
    return html(
        "button",
        {
            class: classes.filter(Boolean).join(" "),
            title,
            "aria-label": title,
            value: index,
            tabindex: -1,
        },
        nodes.length <= MAX_NAMED_TILES && [
            html("b", {}, shortNames[index]),
            html("small", {}, rate || (symptom ? "" : verdict)),
            symptom && html("em", {}, symptom.title),
        ],
    );
}

/** @param {NodeGroup} group */
function buildGroupCaption({ name, marks }) {
    return html(
        "small",
        {},
        name || (!marks.length && "no switch"),
        marks.map(({ text, fault }) =>
            html("a", { class: `status ${fault.verdict}`, href: `#${fault.id}` }, text),
        ),
    );
}

/**
 * A tile's value is its node's index.
 * @param {Fleet} fleet
 * @param {FleetLayout} layout
 */
export function buildNodeGrid(fleet, layout) {
    /** @param {number} node */
    const rankNode = (node) => rankVerdict(fleet.nodes[node].verdict);
    const isGrouped = layout.groups.length > 1;
    const blocks = layout.groups
        .map((group) => {
            const nodes = [...group.nodes].sort((a, b) => rankNode(a) - rankNode(b));
            const ranks = group.marks.map(({ fault }) => rankVerdict(fault.verdict));
            return { group, nodes, rank: Math.min(rankNode(nodes[0]), ...ranks) };
        })
        .sort((a, b) => a.rank - b.rank)
        .map(({ group, nodes }) => {
            const block = html(
                "div",
                { class: group.marks.length > 0 && "faulty-group" },
                isGrouped && buildGroupCaption(group),
                html(
                    "div",
                    { class: "tiles" },
                    nodes.map((node) => buildTile(fleet, layout, node)),
                ),
            );
            block.style.setProperty(
                "--units",
                String(Math.ceil(nodes.length / TILES_PER_BLOCK_UNIT)),
            );
            return block;
        });
    const isNamed = fleet.nodes.length <= MAX_NAMED_TILES;
    const style = isNamed ? "named" : isGrouped ? "dense grouped" : "dense";
    return html(
        "div",
        { class: `nodes ${style}`, role: "group", "aria-label": "Nodes. Arrow keys move." },
        blocks,
    );
}

/**
 * The node's pair results and its failed tests of every other scope, the worst first.
 * @param {Fleet} fleet
 * @param {FleetLayout} layout
 * @param {number} index
 */
function listNodeTests({ nodes, matrices }, { shortNames }, index) {
    const pairTests = matrices.flatMap((matrix) =>
        listResults(matrix, nodes.length, (a, b) => a === index || b === index).map((result) => ({
            ...result,
            kind: matrix.kind,
            peers: `with ${shortNames[result.a === index ? result.b : result.a]}`,
        })),
    );
    const otherTests = nodes[index].failedTests.map((test) => ({
        ...test,
        peers: test.nodeCount > 1 ? `in a group of ${test.nodeCount}` : "alone",
    }));
    return [...otherTests, ...pairTests].sort(compareBySeverity);
}

/**
 * The worst few tests of each kind, so that no stage or rail hides another. Passed tests are
 * included only up to the same limit in total.
 * @param {ReturnType<typeof listNodeTests>} tests the worst first
 */
function selectPanelTests(tests) {
    /** @type {Map<string, number>} */
    const counts = new Map();
    return tests.filter(({ kind, outcome }) => {
        const key = outcome ? kind : "";
        counts.set(key, (counts.get(key) ?? 0) + 1);
        return Number(counts.get(key)) <= MAX_PANEL_ROWS_PER_KIND;
    });
}

/** @param {Fleet} fleet @param {FleetLayout} layout @param {number} index */
export function buildNodePanel(fleet, layout, index) {
    const node = fleet.nodes[index];
    const tests = listNodeTests(fleet, layout, index);
    const rows = selectPanelTests(tests).map(({ peers, kind, bandwidth, outcome, test }) => {
        const texts = [
            bandwidth !== null && `${formatValue(bandwidth)} GB/s`,
            outcome > 0 && OUTCOMES[outcome].title,
        ];
        return html(
            "tr",
            {},
            html("th", { scope: "row" }, peers),
            html("td", { class: "muted" }, kind),
            html("td", { class: OUTCOMES[outcome].name }, texts.filter(Boolean).join(", ")),
            html("td", {}, test !== null && html("a", { href: getLogUrl(test) }, "log")),
        );
    });
    const stages = node.stages
        .map(([stage, verdict]) => `${stage}: ${verdict}`)
        .sort(compareNaturally);
    const context = [node.group, stages.length > 0 && `Stage ${stages.join(", ")}`];
    return html(
        "div",
        { class: "node-panel" },
        html("h4", {}, node.name, " ", buildStatusBadge(node.verdict)),
        html("p", { class: "muted" }, context.filter(Boolean).join(". ")),
        node.reasons.map((reason) => html("p", { class: "sentence" }, fleet.reasons[reason])),
        html("table", {}, rows),
        tests.length > rows.length &&
            html(
                "small",
                {},
                `and ${formatInteger(tests.length - rows.length)} more that are no worse`,
            ),
    );
}
