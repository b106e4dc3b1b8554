// The line chart of one metric of a group over message size.
import { computeAttainment, formatPlacementSuffix } from "../core/aligned_series.js";
import { buildToggleGroup } from "../core/dom.js";
import { formatPercent } from "../core/format.js";
import { buildSizeAxis } from "./axes.js";
import { buildLineChart } from "./line_chart.js";
import { buildChartLines } from "./series_style.js";

/**
 * The zoomed x range, or the full range.
 * @param {GroupViewState} view
 * @param {number[]} positions
 */
function getZoomRange(view, positions) {
    const [from, to] = (view.get("zoom") ?? "").split("_").map(Number);
    const inside = positions.filter((x) => x >= from - 0.01 && x <= to + 0.01);
    const shown = inside.length > 1 ? inside : positions;
    return [shown[0], shown[shown.length - 1]];
}

/** @param {GroupViewState} view @param {AlignedSeries} series */
export function buildSizeChart(view, series) {
    const { metric, title, unit } = series;
    const scaleKey = `${metric.name}-scale`;
    const scale = view.get(scaleKey) ?? (metric.higherIsBetter ? "linear" : "log");
    const xAxis = buildSizeAxis(series.sizes);
    // Time ticks include their unit.
    const subtitle = `${metric.unit === "us" ? "" : `in ${unit} `}by message size`;
    return buildLineChart({
        title,
        subtitle,
        unit,
        caption: [
            `${view.group.title}${formatPlacementSuffix(series)}: ${title} ${subtitle}`,
            view.group.context,
        ],
        xAxis,
        lines: buildChartLines(view, series),
        isLog: scale === "log",
        annotate(line, i) {
            const attainment = computeAttainment(metric, line.values[i], line.sol?.[i]);
            return [attainment !== null && `${formatPercent(attainment)} of SOL`];
        },
        tools: buildToggleGroup(
            `${title} scale`,
            [
                ["linear", "Linear"],
                ["log", "Log"],
            ],
            scale,
            (value) => view.set(scaleKey, value),
        ),
        zoom: getZoomRange(view, xAxis.positions),
        onZoom: (range) => view.set("zoom", range && range.map((x) => x.toFixed(2)).join("_")),
    });
}
