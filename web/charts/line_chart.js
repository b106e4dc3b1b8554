// A line chart with its title, tooltip, key bindings and PNG export. The caller supplies the x axis.
import { buildButton, buildTitleBar, html, replaceContent } from "../core/dom.js";
import { exportChart } from "../core/export.js";
import { formatNumberTick, formatTimeTick, formatValue } from "../core/format.js";
import { drawPlot } from "./plot.js";
import { buildSwatch } from "./series_style.js";

const MAX_TOOLTIP_LINES = 14;

/**
 * @typedef {object} LineChart
 * @property {string} title
 * @property {string} subtitle
 * @property {string} unit
 * @property {[string, string]} caption title and subtitle of the exported image
 * @property {XAxis} xAxis
 * @property {Line[]} lines
 * @property {boolean} [hasLegend] lists the lines below the chart
 * @property {(value: number) => string} [formatY] for the tooltip; formatValue() by default
 * @property {boolean} [isLog] the y axis is logarithmic
 * @property {(line: Line, index: number) => (string | false | undefined)[]} [annotate] tooltip text
 * @property {import("../core/dom.js").Child} [tools]
 * @property {number[]} [zoom] the visible range of xAxis.positions
 * @property {(range: number[] | null) => void} [onZoom]
 */

/** @param {HTMLElement} tooltip @param {Plot} plot @param {LineChart} chart */
function showTooltip(tooltip, plot, { lines, unit, xAxis, annotate, formatY = formatValue }) {
    const { idx: i, left = -1 } = plot.cursor;
    tooltip.hidden = i == null || left < 0;
    if (i == null) return;
    const rows = lines
        .filter((line) => line.values[i] != null)
        .slice(0, MAX_TOOLTIP_LINES)
        .sort((a, b) => Number(b.values[i]) - Number(a.values[i]))
        .map((line) => {
            const spread =
                line.low && `${formatValue(line.low[i])} to ${formatValue(line.high?.[i])}`;
            const annotations = [spread, ...(annotate?.(line, i) ?? [])];
            return html(
                "tr",
                {},
                html("th", {}, buildSwatch(line), line.label),
                html("td", {}, `${formatY(Number(line.values[i]))} ${unit}`),
                html("td", { class: "muted" }, annotations.filter(Boolean).join(", ")),
            );
        });
    replaceContent(tooltip, html("b", {}, xAxis.formatPoint(i)), html("table", {}, rows));

    // Position beside the cursor, on the wider side of the chart, and inside the viewport.
    const x = left + plot.over.offsetLeft;
    const start = plot.root.getBoundingClientRect().left;
    const [before, after] = [x - tooltip.offsetWidth - 14, x + 14];
    const preferred = x > plot.width / 2 && start + before > 0 ? before : after;
    const last = document.documentElement.clientWidth - start - tooltip.offsetWidth - 4;
    tooltip.style.left = `${Math.min(preferred, last)}px`;
}

/**
 * Arrows move the cursor, + zooms in around it, and - or Escape zooms out.
 * @param {KeyboardEvent} event
 * @param {Plot} plot
 * @param {number[]} zoom
 * @param {LineChart["onZoom"]} onZoom
 */
function handleChartKey(event, plot, [from, to], onZoom) {
    const visible = Array.from(plot.data[0]).filter((x) => x >= from && x <= to);
    const current = visible.indexOf(plot.data[0][plot.cursor.idx ?? -1]);
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (step) {
        const x = visible.at(current < 0 ? Math.min(step, 0) : (current + step) % visible.length);
        plot.setCursor({ left: plot.valToPos(x ?? from, "x"), top: 1 });
    } else if (event.key === "+" || event.key === "=") {
        const center = visible[current] ?? to;
        onZoom?.([(from + center) / 2, (to + center) / 2]);
    } else if (event.key === "-" || event.key === "Escape") onZoom?.(null);
    else return;
    event.preventDefault();
}

/**
 * Call `draw` after `figure` is in the document, where it has a width.
 * @param {LineChart} chart
 * @returns {Chart}
 */
export function buildLineChart(chart) {
    const { title, xAxis, lines, onZoom } = chart;
    const { positions } = xAxis;
    const zoom = chart.zoom ?? [positions[0], positions[positions.length - 1]];
    const keys = `Arrow keys read values${onZoom ? "; plus and minus zoom" : ""}.`;
    const tooltip = html("div", { class: "tooltip", role: "status", hidden: true });
    const area = html(
        "div",
        {
            class: "plot",
            tabindex: 0,
            role: "group",
            "data-key": `${title} chart`,
            "aria-label": `${title} by ${xAxis.name}. ${keys}`,
            ondblclick: () => onZoom?.(null),
        },
        tooltip,
    );
    const save = buildButton("PNG", () => exportChart(area, ...chart.caption, lines), {
        "aria-label": `Save ${title} as PNG`,
    });
    const bar = buildTitleBar([title, html("small", {}, ` ${chart.subtitle}`)], chart.tools, save);

    const draw = () => {
        const plot = drawPlot(area, xAxis, lines, {
            isLog: chart.isLog ?? false,
            zoom,
            formatTick: chart.unit === "µs" ? formatTimeTick : formatNumberTick,
            onZoom,
            onCursor: (moved) => showTooltip(tooltip, moved, chart),
        });
        area.onkeydown = (event) => handleChartKey(event, plot, zoom, onZoom);
        area.onblur = () => plot.setCursor({ left: -10, top: -10 });
        return plot;
    };
    const legend =
        chart.hasLegend &&
        html(
            "div",
            { class: "legend" },
            lines.map((line) => html("span", {}, buildSwatch(line), line.label)),
        );
    return { figure: html("figure", {}, bar, area, legend), draw };
}

/**
 * Returns a function that draws charts and destroys the plots of its previous call.
 * @returns {(charts: Chart[]) => void}
 */
export function createChartDrawer() {
    /** @type {Plot[]} */
    let plots = [];
    return (charts) => {
        const stale = plots;
        plots = charts.flatMap((chart) => chart.draw() ?? []);
        // Deferred, because a stale plot may be handling the event that caused this redraw.
        setTimeout(() => stale.forEach((plot) => plot.destroy()));
    };
}
