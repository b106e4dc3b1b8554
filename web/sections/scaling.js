// The Scaling section: bandwidth and latency by node or rank count, with the ceiling and efficiency.
import { buildCountAxis } from "../charts/axes.js";
import { buildLineChart, createChartDrawer } from "../charts/line_chart.js";
import { REFERENCE_STYLES, buildSwatch, getRunStyle } from "../charts/series_style.js";
import { findCommonValues } from "../core/aligned_series.js";
import { buildButton, html, preserveFocus, replaceContent } from "../core/dom.js";
import { exportCsv } from "../core/export.js";
import { isFailure } from "../core/findings.js";
import {
    capitalize,
    formatPercent,
    formatCount,
    formatInteger,
    formatSize,
    formatValue,
} from "../core/format.js";

const MAX_OPEN_STUDIES = 3;

/**
 * @param {ScalingStudy} study
 * @param {ScalingSeries} series
 * @param {"bandwidth" | "latency" | "sol" | "efficiency"} field
 * @returns {AlignedValues}
 */
function alignField({ counts }, { points }, field) {
    return counts.map(
        (count) => points.find((point) => point.count === count)?.[field] ?? undefined,
    );
}

/** @param {ScalingStudy} study @returns {Line[]} one line if all series have the same ceiling */
function buildCeilingLines(study) {
    const lines = study.series
        .map((series, i) => ({
            ...REFERENCE_STYLES.sol,
            label: `SOL, ${series.label}`,
            color: getRunStyle(i).color,
            reference: /** @type {const} */ ("sol"),
            values: alignField(study, series, "sol"),
        }))
        .filter(({ values }) => values.some(Boolean));
    const values = findCommonValues(lines.map((line) => line.values));
    return lines.length && values ? [{ ...lines[0], ...REFERENCE_STYLES.sol, values }] : lines;
}

/** @param {ScalingStudy} study @param {"bandwidth" | "latency"} field */
function buildChart(study, field) {
    const isBandwidth = field === "bandwidth";
    const size = isBandwidth ? study.bandwidthSize : study.latencySize;
    if (size === null) return [];
    const lines = study.series.map((series, i) => ({
        ...getRunStyle(i),
        label: series.label,
        values: alignField(study, series, field),
        efficiency: isBandwidth ? alignField(study, series, "efficiency") : undefined,
    }));
    const title = isBandwidth ? study.bandwidthTitle : "Latency";
    const ceilings = isBandwidth ? buildCeilingLines(study) : [];
    const subtitle = `${isBandwidth ? "in GB/s " : ""}at ${formatSize(size)}, by ${study.axis} count${ceilings.length ? "; SOL is dashed" : ""}`;
    return buildLineChart({
        title,
        subtitle,
        unit: isBandwidth ? "GB/s" : "µs",
        caption: [`${study.title}: ${title} ${subtitle}`, "The worse placement of each run"],
        xAxis: buildCountAxis(study.counts, study.axis),
        lines: [...lines, ...ceilings],
        annotate({ efficiency }, i) {
            const value = efficiency?.[i];
            return [value != null && `${formatPercent(value)} efficiency`];
        },
    });
}

/** @param {ScalingStudy} study @param {ScalingSeries} series @param {number} index */
function buildTable(study, series, index) {
    const { points } = series;
    /** @type {[string, "bandwidth" | "sol" | "efficiency" | "latency"][]} */
    const allColumns = [
        ["GB/s", "bandwidth"],
        ["SOL", "sol"],
        ["Efficiency", "efficiency"],
        ["µs", "latency"],
    ];
    const columns = allColumns.filter(([, field]) => points.some((point) => point[field] !== null));
    const rows = points.map((point) =>
        html(
            "tr",
            { class: isFailure(point.result) && "loss" },
            html(
                "th",
                { scope: "row" },
                isFailure(point.result) &&
                    html("span", { class: "status failed", role: "img", "aria-label": "failed" }),
                html("a", { href: `#test-${point.test}` }, formatInteger(point.count)),
            ),
            columns.map(([, field]) =>
                html(
                    "td",
                    {},
                    (field === "efficiency" ? formatPercent : formatValue)(point[field]),
                ),
            ),
        ),
    );
    const titles = [`${capitalize(study.axis)}s`, ...columns.map(([title]) => title)];
    const reference = `efficiency relative to ${formatCount(series.referenceCount, study.axis)}`;
    return html(
        "table",
        { class: "values" },
        html(
            "caption",
            {},
            buildSwatch(getRunStyle(index)),
            html("b", {}, series.label),
            study.bandwidthSize !== null && html("small", {}, reference),
        ),
        html(
            "thead",
            {},
            html(
                "tr",
                {},
                titles.map((title) => html("th", { scope: "col" }, title)),
            ),
        ),
        html("tbody", {}, rows),
    );
}

/** @param {ScalingStudy} study */
function exportStudy(study) {
    const header = ["series", `${study.axis}s`, "bandwidth_gbs", "sol", "efficiency", "latency_us"];
    const rows = study.series.flatMap(({ label, points }) =>
        points.map((p) => [label, p.count, p.bandwidth, p.sol, p.efficiency, p.latency]),
    );
    exportCsv(`${study.title} scaling`, [header, ...rows]);
}

/** @param {ScalingStudy} study @param {HTMLElement} parent @param {boolean} isOpen */
function addStudy(study, parent, isOpen) {
    const body = html("div");
    const range = `${study.counts[0]} to ${formatCount(Math.max(...study.counts), study.axis)}`;
    const heading = html("summary", {}, html("h3", {}, study.title), html("small", {}, range));
    const details = html("details", { class: "group", open: isOpen }, heading, body);
    parent.append(details);
    const drawCharts = createChartDrawer();

    function draw() {
        if (!details.open) return body.replaceChildren();
        const charts = [buildChart(study, "bandwidth"), buildChart(study, "latency")].flat();
        const save = buildButton("CSV", () => exportStudy(study), {
            "aria-label": "Save the scaling table as CSV",
        });
        preserveFocus(body, () =>
            replaceContent(
                body,
                html(
                    "div",
                    { class: "charts" },
                    charts.map(({ figure }) => figure),
                ),
                html(
                    "div",
                    { class: "scaling-tables" },
                    study.series.map((series, i) => buildTable(study, series, i)),
                    save,
                ),
            ),
        );
        drawCharts(charts);
    }
    details.addEventListener("toggle", () => details.open !== body.hasChildNodes() && draw());
    return draw;
}

/** @type {SectionFunction} */
export function addScaling({ scaling = [] }, section) {
    const drawStudies = scaling.map((study, i) => addStudy(study, section, i < MAX_OPEN_STUDIES));
    return () => drawStudies.forEach((draw) => draw());
}
