// The Comparisons section: the overview, then each group with its charts, legend, heatmap and table.
import { buildBarChart } from "../charts/bar_chart.js";
import { buildFastestBySize } from "../charts/fastest_by_size.js";
import { buildHeatmaps } from "../charts/heatmap.js";
import { buildLegend, buildTargetOrigins, createRunPicker } from "../charts/legend.js";
import { createChartDrawer } from "../charts/line_chart.js";
import { COLOR_COUNT, getRunStyle } from "../charts/series_style.js";
import { buildSizeChart } from "../charts/size_chart.js";
import { buildValueTable } from "../charts/value_table.js";
import { getGroupSeries, scoreCurve } from "../core/aligned_series.js";
import { buildButton, buildToggleGroup, html, preserveFocus, replaceContent } from "../core/dom.js";
import { findWorstPlacement, getSeverity } from "../core/findings.js";
import { capitalize, formatCount, formatInteger, formatPlacement } from "../core/format.js";
import { getSetting, setSetting } from "../core/url_state.js";
import { addOverview } from "./overview.js";

const MAX_RUNS_DRAWN_IN_FULL = 12;
const MAX_OPEN_GROUPS = 8;

/**
 * The runs to draw when there are too many: those with findings, the most severe first. Without
 * findings, the slowest and the fastest, or else one run each of a sample of the kinds.
 * @param {Group} group
 * @param {AlignedSeries} series
 */
function selectHighlightedRuns({ runs, kinds }, series) {
    const scores = new Map(
        series.curves.map((curve) => [
            curve.run,
            scoreCurve(series, curve, curve.baseline ?? curve.sol ?? series.getMedian(curve.kind)),
        ]),
    );
    /** @param {number} a @param {number} b */
    const compareByScore = (a, b) => (scores.get(a) ?? 0) - (scores.get(b) ?? 0);
    const withFindings = [...runs.keys()]
        .filter((run) => getSeverity(runs[run]))
        .sort((a, b) => getSeverity(runs[b]) - getSeverity(runs[a]) || compareByScore(a, b));
    if (withFindings.length) return withFindings.slice(0, COLOR_COUNT);

    const ordered = [...scores.keys()].sort(compareByScore);
    if (kinds.length === 1) return [ordered[0], ordered[ordered.length - 1]];
    const onePerKind = [...new Map(series.curves.map(({ kind, run }) => [kind, run])).values()];
    const step = (onePerKind.length - 1) / (COLOR_COUNT - 1);
    return Array.from({ length: COLOR_COUNT }, (_, i) => onePerKind[Math.round(i * step)]);
}

/** @param {Group} group @param {AlignedSeries} series @param {GroupViewState["get"]} get */
function getShownRuns(group, series, get) {
    /** @param {string | null} list */
    const parseRuns = (list) =>
        list
            ?.split("_")
            .map(Number)
            .filter((run) => group.runs[run]);
    const getDefault = () =>
        group.runs.length > MAX_RUNS_DRAWN_IN_FULL
            ? selectHighlightedRuns(group, series)
            : group.runs.keys();
    return [
        ...new Set([...(parseRuns(get("show")) ?? getDefault()), ...(parseRuns(get("run")) ?? [])]),
    ];
}

/**
 * The kind whose median is drawn: that of the first shown run which has one.
 * @param {Group} group
 * @param {AlignedSeries} series
 * @param {number[]} shown
 */
function selectMedianKind({ runs, kinds }, series, shown) {
    const candidates = [...shown.map((run) => runs[run].kind), ...kinds.keys()];
    return candidates.find((kind) => series.getMedian(kind)) ?? null;
}

/** @param {Group} group */
function buildSamplingNotice({ runs, runCount }) {
    const sampleSize = runs.filter((run) => !run.isOutsideSample).length;
    const addedCount = runs.length - sampleSize;
    return (
        runs.length < runCount &&
        html(
            "p",
            { class: "muted sampling" },
            `The charts and tables below show an even sample of ${formatInteger(sampleSize)} of the ${formatInteger(runCount)} runs`,
            addedCount > 0 && `, and ${formatInteger(addedCount)} more that failed or are outliers`,
            ". All runs were evaluated: the summary names every failure, and measurements.csv has every value.",
        )
    );
}

/**
 * The series to chart: of bus and algorithm bandwidth only the selected one.
 * @param {GroupViewState} view
 */
function selectChartedSeries(view) {
    const bandwidths = view.seriesList.filter(({ metric }) => metric.name.endsWith("bandwidth"));
    const selected =
        bandwidths.find(({ metric }) => metric.name === view.get("bandwidth")) ?? bandwidths[0];
    const others = view.seriesList.filter((series) => !bandwidths.includes(series));
    return { bandwidths, charted: selected ? [selected, ...others] : others };
}

/** @param {GroupViewState} view */
function buildGroupToolbar(view) {
    const { placements } = view.group;
    const { bandwidths, charted } = selectChartedSeries(view);
    return html(
        "div",
        { class: "tools" },
        buildToggleGroup(
            "Placement",
            placements.map(({ name }) => [name, capitalize(formatPlacement(name) || "unstated")]),
            placements[view.placement].name,
            (name) => view.set("placement", name),
        ),
        buildToggleGroup(
            "Bandwidth",
            bandwidths.map(({ metric, title }) => [metric.name, title.split(" ")[0]]),
            charted[0].metric.name,
            (name) => view.set("bandwidth", name),
        ),
        view.get("zoom")
            ? buildButton("Reset zoom", () => view.set("zoom", null))
            : charted[0].sizes.length > 1 &&
                  html("small", { class: "hint" }, "Drag across a chart to zoom"),
    );
}

/** @param {Group} group */
function buildGroupHeading(group) {
    const hasSeveralRuns = group.runs.length > 1;
    const context = [hasSeveralRuns && formatCount(group.runCount, "run"), group.context];
    const { failedCount } = group;
    return html(
        "summary",
        {},
        html("h3", {}, group.title),
        failedCount > 0 &&
            html("span", { class: "status failed" }, hasSeveralRuns && `${failedCount} `, "failed"),
        html("small", {}, context.filter(Boolean).join(", ")),
    );
}

/**
 * Reads a group's view state from the URL fragment.
 * @param {Data} data
 * @param {number} index
 * @param {DrawFunction} draw
 * @returns {GroupViewState}
 */
function readViewState(data, index, draw) {
    const group = data.groups[index];
    const hasManyRuns = group.runs.length > MAX_RUNS_DRAWN_IN_FULL;
    /** @type {GroupViewState["get"]} */
    const get = (key) => getSetting(`g${index}.${key}`);
    const requested = group.placements.findIndex(({ name }) => name === get("placement"));
    const placement = requested < 0 ? findWorstPlacement(group) : requested;
    const seriesList = getGroupSeries(data, group)[placement];
    const shown = getShownRuns(group, seriesList[0], get);
    /** @param {number} run */
    const style = (run) => getRunStyle(hasManyRuns ? shown.indexOf(run) : run);
    return {
        group,
        hasManyRuns,
        placement,
        seriesList,
        shown,
        medianKind: hasManyRuns ? selectMedianKind(group, seriesList[0], shown) : null,
        style,
        describeRun: (run) => ({
            label: group.runs[run].label,
            style: shown.includes(run) ? style(run) : undefined,
        }),
        get,
        set(key, value) {
            if (key === "show") setSetting(`g${index}.run`, null);
            setSetting(`g${index}.${key}`, value);
            draw();
        },
    };
}

/** @param {Data} data @param {GroupViewState} view @param {number} width */
function buildGroupHeatmaps(data, { group, hasManyRuns, describeRun, get, set }, width) {
    // For a single size, the bar chart has the same content unless it omits runs.
    const seriesList = getGroupSeries(data, group)
        .flat()
        .filter(({ sizes }) => sizes.length > 1 || hasManyRuns);
    const sources = [{ group, seriesList, describeRun }];
    return buildHeatmaps({ title: group.title, sources, isOverview: false, get, set }, width);
}

/**
 * @param {Data} data
 * @param {number} index
 * @param {HTMLElement} parent
 * @param {{isOpen: boolean, hasHeatmap: boolean}} options
 * @returns {DrawFunction}
 */
function addGroup(data, index, parent, { isOpen, hasHeatmap }) {
    const body = html("div");
    const section = html(
        "details",
        { id: `g${index}`, class: "group", open: isOpen },
        buildGroupHeading(data.groups[index]),
        body,
    );
    parent.append(section);
    const buildPicker = createRunPicker();
    const drawCharts = createChartDrawer();

    function draw() {
        if (!section.open) return body.replaceChildren();
        const view = readViewState(data, index, draw);
        const width = body.clientWidth;
        const charts = selectChartedSeries(view).charted.map((series) =>
            (series.sizes.length > 1 ? buildSizeChart : buildBarChart)(view, series),
        );
        preserveFocus(body, () =>
            replaceContent(
                body,
                buildSamplingNotice(view.group),
                buildGroupToolbar(view),
                html(
                    "div",
                    { class: "charts" },
                    charts.map(({ figure }) => figure),
                ),
                view.seriesList.some(({ sizes }) => sizes.length > 1) && buildLegend(view),
                view.hasManyRuns && buildPicker(view),
                buildTargetOrigins(view),
                buildFastestBySize(view, width),
                hasHeatmap && buildGroupHeatmaps(data, view, width),
                buildValueTable(view, width, data.groups.length === 1),
            ),
        );
        drawCharts(charts);
    }

    section.addEventListener("toggle", () => section.open !== body.hasChildNodes() && draw());
    return draw;
}

/**
 * A few groups start open, those with failures first. A validation's stages start closed.
 * @type {SectionFunction}
 */
export function addComparisons(data, section) {
    const { groups, fleet } = data;
    const drawOverview = addOverview(data, section);
    const openGroups = [...groups]
        .sort((a, b) => Math.sign(b.failedCount) - Math.sign(a.failedCount))
        .slice(0, fleet?.isValidation && groups.length > 1 ? 0 : MAX_OPEN_GROUPS);
    const drawGroups = groups.map((group, index) =>
        addGroup(data, index, section, {
            isOpen: openGroups.includes(group),
            hasHeatmap: !drawOverview || group.runs.length > 1,
        }),
    );
    return () => [drawOverview, ...drawGroups].forEach((draw) => draw?.());
}
