// The Fleet section: the node grid, the selected node's panel, and the pair charts.
import { buildNodeGrid, buildNodePanel } from "../charts/node_grid.js";
import { buildPairCharts } from "../charts/pair_charts.js";
import {
    buildButton,
    buildSearchBox,
    buildTitleBar,
    html,
    preserveFocus,
    replaceContent,
} from "../core/dom.js";
import { exportCsv } from "../core/export.js";
import { computeFleetLayout } from "../core/fleet_layout.js";
import { formatCount } from "../core/format.js";
import { matchesQuery } from "../core/search.js";
import { getSetting, setSetting } from "../core/url_state.js";

/** @param {Fleet} fleet @param {FleetNode[]} nodes */
function exportNodes(fleet, nodes) {
    exportCsv("nodes", [
        ["node", "switch", "verdict", "bandwidth_gbs", "reasons"],
        ...nodes.map(({ name, group, verdict, bandwidth, reasons }) => [
            name,
            group,
            verdict,
            bandwidth,
            reasons.map((index) => fleet.reasons[index]).join(" "),
        ]),
    ]);
}

/** @type {SectionFunction} */
export function addFleet(data, section) {
    const fleet = /** @type {Fleet} */ (data.fleet);
    const layout = computeFleetLayout(fleet);
    const grid = buildNodeGrid(fleet, layout);
    const tiles = [...grid.querySelectorAll("button")];
    const tileNodes = tiles.map((tile) => fleet.nodes[Number(tile.value)]);
    const panel = html("div", { "aria-live": "polite" });
    const charts = html("div");

    function drawSelection() {
        const selected = tileNodes.findIndex(({ name }) => name === getSetting("fleet.node"));
        tiles.forEach((tile, i) => {
            tile.ariaPressed = String(i === selected);
            tile.tabIndex = i === Math.max(selected, 0) ? 0 : -1;
        });
        const tile = tiles[selected];
        replaceContent(panel, tile && buildNodePanel(fleet, layout, Number(tile.value)));
    }
    /** @param {FleetNode | undefined} node */
    function selectNode(node) {
        setSetting("fleet.node", node?.name ?? null);
        drawSelection();
    }
    function drawCharts() {
        preserveFocus(charts, () =>
            replaceContent(
                charts,
                buildPairCharts(
                    fleet,
                    layout,
                    Boolean(data.timeline),
                    charts.clientWidth,
                    drawCharts,
                ),
            ),
        );
    }

    tiles.forEach((tile, i) => {
        tile.onclick = () => selectNode(tile.ariaPressed === "true" ? undefined : tileNodes[i]);
    });
    grid.onkeydown = (event) => {
        const step = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key];
        const next = tiles.findIndex((tile) => tile === event.target) + (step ?? 0);
        if (!step || !tiles[next]) return;
        event.preventDefault();
        tiles[next].focus();
        selectNode(tileNodes[next]);
    };
    const search = buildSearchBox("Find a node", "", (query) => {
        const isMatch = tileNodes.map(({ name, group, verdict }) =>
            matchesQuery(`${name} ${group} ${verdict}`, query),
        );
        tiles.forEach((tile, i) => tile.classList.toggle("faded", !isMatch[i]));
        const names = [query.trim(), query.trim() + layout.suffix];
        const exact = tileNodes.find(({ name }) => names.includes(name));
        selectNode(query ? (exact ?? tileNodes[isMatch.indexOf(true)]) : undefined);
    });
    const title = [
        formatCount(tiles.length, "node"),
        layout.suffix && html("small", {}, ` names end in ${layout.suffix};`),
        html("small", {}, " worst first"),
        html("small", { class: "on-screen" }, " (select one to see its tests)"),
    ];
    const save = buildButton("CSV", () => exportNodes(fleet, tileNodes), {
        "aria-label": "Save the nodes as CSV",
    });
    section
        .querySelector("#host-lists")
        ?.before(html("div", { class: "panel" }, buildTitleBar(title, search, save), grid, panel));
    section.append(charts);
    return () => {
        drawSelection();
        drawCharts();
    };
}
