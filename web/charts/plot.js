// Draws lines with uPlot.
import uPlot from "uplot";
import { getCssVariable } from "../core/dom.js";
import { sortNumbers } from "../core/aligned_series.js";

// Ticks within a decade, by the pixels that they need.
const LOG_STEPS = [
    { availablePixels: 340, steps: [1, 2, 3, 4, 5, 6, 8] },
    { availablePixels: 170, steps: [1, 2, 3, 5, 7] },
    { availablePixels: 66, steps: [1, 2, 5] },
    { availablePixels: 38, steps: [1, 3] },
];
const MAX_LABELED_MARKERS = 3;

/**
 * As many round ticks per decade as fit.
 * @param {Plot} plot
 * @param {number} min
 * @param {number} max
 */
function computeLogSplits(plot, min, max) {
    const pixels = plot.bbox.height / uPlot.pxRatio / Math.log10(max / min);
    const { steps } = LOG_STEPS.find(({ availablePixels }) => pixels >= availablePixels) ?? {
        steps: [1],
    };
    const splits = [];
    for (let power = Math.floor(Math.log10(min)); 10 ** power <= max; power++)
        splits.push(...steps.map((step) => Number(`${step}e${power}`)));
    return splits.filter((value) => value >= min && value <= max);
}

/**
 * The top of a linear axis: a little above `max`, and past a round tick if one is near.
 * @param {number} max
 */
function roundUp(max) {
    const step = 10 ** Math.floor(Math.log10(max)) / 2;
    return Math.ceil(max / step) * step * 1.04;
}

/** @param {boolean} isLog @returns {import("uplot").Scale} */
function buildValueScale(isLog) {
    if (!isLog) return { range: (_, min, max) => [0, max > 0 ? roundUp(max) : 1] };
    return { distr: 3, range: (_, min, max) => (min > 0 ? [min / 1.6, max * 1.6] : [1, 10]) };
}

/** @param {Plot} plot @param {number} index @param {number} value @returns {[number, number]} */
function toPixel(plot, index, value) {
    return [plot.valToPos(plot.data[0][index], "x", true), plot.valToPos(value, "y", true)];
}

/** @param {Plot} plot @param {Line} line */
function drawBand(plot, { low, high }) {
    if (!low || !high) return;
    /** @param {AlignedValues} edge */
    const pixels = (edge) =>
        edge.flatMap((value, i) => (value == null ? [] : [toPixel(plot, i, value)]));
    plot.ctx.beginPath();
    for (const [x, y] of [...pixels(low), ...pixels(high).reverse()]) plot.ctx.lineTo(x, y);
    plot.ctx.globalAlpha = 0.16;
    plot.ctx.fill();
}

/**
 * Draws a run's marker at each point. Other lines get a dash at isolated points, and a target with
 * few sizes gets a label.
 * @param {Plot} plot
 * @param {Line} line
 */
function drawMarkers(plot, { shape, values, reference }) {
    const path = new Path2D(shape ?? "M-12-1.5h24v3h-24z");
    const points = values.flatMap((value, i) => (value === undefined ? [] : [{ value, i }]));
    const every = shape ? Math.ceil(points.length / 48) : 1;
    const scale = uPlot.pxRatio * (points.length > 20 && shape ? 0.85 : 1);
    points.forEach(({ value, i }, position) => {
        const isAlone = points[position - 1]?.value == null && points[position + 1]?.value == null;
        if (value === null || !(isAlone || (shape && position % every === 0))) return;
        plot.ctx.setTransform(scale, 0, 0, scale, ...toPixel(plot, i, value));
        plot.ctx.fill(path);
        if (reference === "sol" && sortNumbers(values).length <= MAX_LABELED_MARKERS) {
            const side = i > values.length / 2 ? -1 : 1;
            plot.ctx.font = `600 10.5px ${getCssVariable("--font")}`;
            plot.ctx.textAlign = side > 0 ? "left" : "right";
            plot.ctx.textBaseline = "middle";
            plot.ctx.fillText("SOL", 15 * side, 6);
        }
    });
}

/** @param {Line[]} lines @param {(plot: Plot, line: Line) => void} draw */
function forEachLine(lines, draw) {
    return (/** @type {Plot} */ plot) => {
        const { ctx, bbox } = plot;
        const margin = 4 * uPlot.pxRatio;
        for (const line of lines) {
            ctx.save();
            ctx.beginPath();
            ctx.rect(bbox.left, bbox.top - margin, bbox.width, bbox.height + 2 * margin);
            ctx.clip();
            ctx.fillStyle = getCssVariable(line.color);
            draw(plot, line);
            ctx.restore();
        }
    };
}

/**
 * A log scale cannot show zero.
 * @param {Line} line
 * @returns {Line}
 */
function removeZeros(line) {
    /** @param {AlignedValues} values */
    const positive = (values) => values.map((value) => (value === 0 ? null : value));
    const { values, low, high } = line;
    return {
        ...line,
        values: positive(values),
        low: low && positive(low),
        high: high && positive(high),
    };
}

/**
 * @param {HTMLElement} parent
 * @param {XAxis} xAxis
 * @param {Line[]} allLines
 * @param {{isLog: boolean, zoom: number[], formatTick: (value: number) => string,
 *     onZoom?: (range: number[]) => void, onCursor: (plot: Plot) => void}} options
 */
export function drawPlot(parent, xAxis, allLines, { isLog, zoom, formatTick, onZoom, onCursor }) {
    const lines = isLog ? allLines.map(removeZeros) : allLines;
    const { positions } = xAxis;
    const pad = Math.max((zoom[1] - zoom[0]) / 60, zoom[0] === zoom[1] ? 1 : 0.05);
    /** @type {import("uplot").Axis} */
    const axis = {
        stroke: getCssVariable("--muted"),
        // uPlot scales only a whole number of pixels to the screen's density.
        font: `11px ${getCssVariable("--font")}`,
        grid: { stroke: getCssVariable("--grid"), width: 1 },
        ticks: { show: false },
    };
    // Two hidden series make the scale cover the bands.
    const extremes = positions.map((_, i) =>
        sortNumbers(lines.flatMap((l) => [l.low?.[i], l.high?.[i]])),
    );
    const columns = [
        ...lines.map((line) => positions.map((_, i) => line.values[i])),
        extremes.map((values) => values.at(0)),
        extremes.map((values) => values.at(-1)),
    ];
    const hiddenSeries = { paths: () => null, points: { show: false } };
    const lineSeries = lines.map((line) => ({
        stroke: getCssVariable(line.color),
        pxAlign: false,
        width: line.reference ? 1.5 : line.shape ? 1.75 : 2.25,
        dash: line.dash?.map((length) => length * uPlot.pxRatio),
        points: { show: false },
    }));

    /** @type {import("uplot").Options} */
    const options = {
        width: parent.clientWidth,
        height: parent.clientHeight,
        padding: [8, 20, 0, 0],
        legend: { show: false },
        cursor: {
            y: false,
            move: (plot, left, top) => [
                left < 0 ? left : plot.valToPos(positions[plot.posToIdx(left)], "x"),
                top,
            ],
            points: { show: false },
            drag: { x: Boolean(onZoom), setScale: false, dist: 6 },
            bind: { dblclick: () => null },
        },
        scales: {
            x: { time: false, min: zoom[0] - pad, max: zoom[1] + pad },
            y: buildValueScale(isLog),
        },
        series: [{}, ...lineSeries, hiddenSeries, hiddenSeries],
        axes: [
            {
                ...axis,
                size: 38,
                gap: 6,
                lineGap: 1.15,
                splits: (plot, _, min, max) => xAxis.computeTicks(min, max, plot.bbox.width),
                values: (_, splits) => splits.map(xAxis.formatTick),
            },
            {
                ...axis,
                size: 54,
                space: 32,
                filter: (_, splits) => splits,
                values: (_, splits) => splits.map(formatTick),
                ...(isLog && { splits: (plot, _, min, max) => computeLogSplits(plot, min, max) }),
            },
        ],
        hooks: {
            drawAxes: [forEachLine(lines, drawBand)],
            draw: [forEachLine(lines, drawMarkers)],
            setCursor: [onCursor],
            setSelect: [
                (plot) => {
                    const { left, width } = plot.select;
                    if (width) onZoom?.([left, left + width].map((x) => plot.posToVal(x, "x")));
                },
            ],
        },
    };
    return new uPlot(options, [positions, ...columns], parent);
}
