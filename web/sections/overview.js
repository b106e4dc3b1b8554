// Heatmaps over all groups, if several groups have a target or a baseline.
import { buildHeatmaps } from "../charts/heatmap.js";
import { decodeCurves, getGroupSeries } from "../core/aligned_series.js";
import { html, preserveFocus, replaceContent } from "../core/dom.js";
import { getSetting, setSetting } from "../core/url_state.js";

/** @param {Data} data @param {Group} group */
function hasReference(data, { runs }) {
    return runs.some((run) =>
        decodeCurves(data, run).some(({ sol, baseline }) => sol >= 0 || baseline >= 0),
    );
}

/**
 * @param {Data} data
 * @param {Group} group
 * @param {number} index
 * @returns {import("../charts/heatmap_rows.js").HeatmapSource}
 */
function buildSource(data, group, index) {
    const isTitleSufficient =
        group.runs.length === 1 &&
        data.groups.filter(({ title }) => title === group.title).length === 1;
    return {
        group,
        seriesList: getGroupSeries(data, group).flat(),
        describeRun: (run) => ({
            label: isTitleSufficient ? group.title : `${group.title}: ${group.runs[run].label}`,
            href: `#g${index}&g${index}.run=${run}`,
        }),
    };
}

/**
 * @param {Data} data
 * @param {HTMLElement} parent
 * @returns {DrawFunction | null} null if the page needs no overview
 */
export function addOverview(data, parent) {
    if (
        data.fleet?.isValidation ||
        data.groups.filter((group) => hasReference(data, group)).length < 2
    )
        return null;
    const area = html("div", { id: "overview" });
    parent.append(area);
    /** @type {import("../charts/heatmap.js").HeatmapOptions} */
    const options = {
        title: "overview",
        sources: data.groups.map((group, index) => buildSource(data, group, index)),
        isOverview: true,
        get: (key) => getSetting(`overview.${key}`),
        set(key, value) {
            setSetting(`overview.${key}`, value);
            draw();
        },
    };
    const draw = () =>
        preserveFocus(area, () => replaceContent(area, buildHeatmaps(options, area.clientWidth)));
    return draw;
}
