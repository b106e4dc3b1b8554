// Divides a fleet's nodes into groups, and shortens their names.
import { compareNaturally } from "./format.js";

const VERDICTS_WORST_FIRST = ["failed", "flaky", "undecided", "passed"];
const MAX_UNSHORTENED_LENGTH = 12;

/**
 * @typedef {object} NodeGroup a switch or an inferred group, within one side of a partition
 * @property {string} name empty if the fleet has no topology
 * @property {number[]} nodes indexes, in natural order of name
 * @property {{text: string, fault: Fault}[]} marks the faults that affect the whole group
 */
/**
 * @typedef {object} FleetLayout
 * @property {NodeGroup[]} groups by side of a partition, then in natural order
 * @property {string[]} shortNames by node
 * @property {string} suffix what `shortNames` omit
 */

/** @param {string} verdict lower is worse */
export function rankVerdict(verdict) {
    return VERDICTS_WORST_FIRST.indexOf(verdict);
}

/**
 * The longest suffix of all `names` that starts at a separator; empty if they are short anyway.
 * @param {string[]} names
 */
function findCommonSuffix(names) {
    if (names.every(({ length }) => length <= MAX_UNSHORTENED_LENGTH)) return "";
    const candidates = Array.from(names[0].matchAll(/[.-]/g), ({ index }) => names[0].slice(index));
    const isCommon = (/** @type {string} */ suffix) =>
        names.every((name) => name.endsWith(suffix) && name !== suffix);
    return (names.length > 1 && candidates.find(isCommon)) || "";
}

/** @param {Fleet} fleet @returns {FleetLayout} */
export function computeFleetLayout({ nodes, faults }) {
    const partition = faults.find(({ sides }) => sides.length);
    const sideByNode = new Map(partition?.sides.flatMap((side, i) => side.map((n) => [n, i + 1])));
    /** @param {number} node */
    const getSide = (node) => sideByNode.get(node) ?? 0;
    const ordered = [...nodes.keys()].sort(
        (a, b) =>
            getSide(a) - getSide(b) ||
            compareNaturally(nodes[a].group, nodes[b].group) ||
            compareNaturally(nodes[a].name, nodes[b].name),
    );

    /** @type {Map<string, NodeGroup>} */
    const groups = new Map();
    for (const node of ordered) {
        const [name, side] = [nodes[node].group, getSide(node)];
        const key = `${side} ${name}`;
        if (!groups.has(key)) {
            const uplink = faults.find((fault) => fault.part === "switch" && fault.name === name);
            const marks = [
                ...(uplink ? [{ text: `uplink ${uplink.verdict}`, fault: uplink }] : []),
                ...(partition && side
                    ? [{ text: name ? "partitioned" : `partition ${side}`, fault: partition }]
                    : []),
            ];
            groups.set(key, { name, nodes: [], marks });
        }
        groups.get(key)?.nodes.push(node);
    }
    const suffix = findCommonSuffix(nodes.map(({ name }) => name));
    const shortNames = nodes.map(({ name }) => name.slice(0, name.length - suffix.length));
    return { groups: [...groups.values()], shortNames, suffix };
}
