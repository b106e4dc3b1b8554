// Bar chart for measurements that have one message size or none: a bar per run.
import { html, svg } from "../core/dom.js";
import { buildSvg, buildSvgFigure, truncateName, buildSvgText } from "./svg_chart.js";
import { formatValue, formatPercent, formatSize } from "../core/format.js";
import { buildChartLines } from "./series_style.js";
import { computeAttainment, formatPlacementSuffix } from "../core/aligned_series.js";

const BAR_PITCH = 24;
const CHARACTER_WIDTH = 6.4;

/** @param {Line} line */
function hasProblem({ result }) {
    return result !== undefined && result !== "passed";
}

/** @param {AlignedSeries} series @param {Line} line */
function formatBarLabel(series, line) {
    const { shape, values, low, high, sol } = line;
    const attainment = computeAttainment(series.metric, values[0], sol?.[0]);
    const ofBaseline = computeAttainment(series.metric, values[0], line.baseline?.[0]);
    const annotations = [
        hasProblem(line) && line.result,
        shape && low && `${formatValue(low[0])} to ${formatValue(high?.[0])}`,
        attainment !== null && `${formatPercent(attainment)} of SOL`,
        ofBaseline !== null && `${formatPercent(ofBaseline)} of baseline`,
    ].filter(Boolean);
    return formatValue(values[0]) + (annotations.length ? ` (${annotations.join(", ")})` : "");
}

/** @param {AlignedSeries} series @param {Line[]} lines @param {number} width */
function drawBars(series, lines, width) {
    const texts = lines.map((line) => formatBarLabel(series, line));
    const characterCount = Math.min(
        Math.max(0, ...lines.map(({ label }) => label.length)),
        Math.floor(width / 15),
    );
    const left = 14 + characterCount * CHARACTER_WIDTH;
    const right = 10 + Math.max(0, ...texts.map((text) => text.length)) * CHARACTER_WIDTH;
    const max = Math.max(...lines.map(({ values }) => Number(values[0]))) || 1;
    const parts = lines.flatMap((line, i) => {
        const color = hasProblem(line) ? "--loss" : line.shape ? "--run0" : "--muted";
        const y = (i + 0.5) * BAR_PITCH;
        const length = (Number(line.values[0]) / max) * Math.max(width - left - right, 30);
        const bar = svg("rect", { x: left, y: y - 7, width: length, height: 14, rx: 2 });
        bar.style.fill = line.reference ? "none" : `var(${color})`;
        bar.style.stroke = `var(${color})`;
        return [
            buildSvgText(truncateName(line.label, characterCount), left - 8, y, "end"),
            bar,
            buildSvgText(texts[i], left + length + 6, y),
        ];
    });
    return buildSvg("bars", width, lines.length * BAR_PITCH, parts);
}

/**
 * @returns {Chart}
 * @param {GroupViewState} view
 * @param {AlignedSeries} series
 */
export function buildBarChart(view, series) {
    const figure = html("div");
    const lines = buildChartLines(view, series).filter(({ values }) => values[0] != null);
    const [size] = series.sizes;
    const subtitle =
        series.unit + (size < 0 ? "" : `, at ${formatSize(size)}`) + formatPlacementSuffix(series);
    const draw = () => {
        const bars = drawBars(series, lines, Math.max(240, Math.min(figure.clientWidth, 640)));
        figure.append(buildSvgFigure(series.title, subtitle, bars));
        return null;
    };
    return { figure, draw };
}
