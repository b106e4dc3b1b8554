// The x axes of line charts.
import uPlot from "uplot";
import { formatCount, formatInteger, formatSize } from "../core/format.js";

/**
 * Logarithmic, with ticks at powers of two. The unit is below the number, so that more labels fit.
 * @param {number[]} sizes
 * @returns {XAxis}
 */
export function buildSizeAxis(sizes) {
    // Size 0 and "no size" (-1) have no logarithm, and are positioned left of the other sizes.
    const first = Math.floor(Math.log2(sizes.find((size) => size > 0) ?? 1));
    const positions = sizes.map((size) => (size > 0 ? Math.log2(size) : first - 1 + size));
    return {
        name: "message size",
        positions,
        formatPoint: (i) => formatSize(sizes[i]),
        computeTicks(min, max, width) {
            const minStep = ((max - min) * 28 * uPlot.pxRatio) / width;
            const step = [1, 2, 5, 10, 20].find((candidate) => candidate >= minStep) ?? 30;
            const ticks = [];
            const start = Math.max(min, positions[0]);
            const end = Math.min(max, positions[positions.length - 1]);
            for (let x = Math.ceil(start / step) * step; x <= end; x += step) ticks.push(x);
            if (ticks.length > 1) return ticks;
            const inside = positions.filter((x) => x >= min && x <= max);
            return [inside[0], inside[inside.length - 1]];
        },
        formatTick: (x) => formatSize(sizes[positions.indexOf(x)] ?? 2 ** x).replace(" ", "\n"),
    };
}

/**
 * A computeTicks() that puts a tick on each position at least `spacing` pixels from the last tick.
 * @param {number[]} positions
 * @param {number} spacing
 * @returns {XAxis["computeTicks"]}
 */
export function createPointTicks(positions, spacing) {
    return (min, max, width) => {
        const minStep = ((max - min) * spacing * uPlot.pxRatio) / width;
        const ticks = [positions[0]];
        for (const x of positions) if (x - ticks[ticks.length - 1] >= minStep) ticks.push(x);
        return ticks;
    };
}

/**
 * Logarithmic, with a tick at each measured count.
 * @param {number[]} counts ascending and positive
 * @param {string} noun
 * @returns {XAxis}
 */
export function buildCountAxis(counts, noun) {
    const positions = counts.map(Math.log2);
    return {
        name: `${noun} count`,
        positions,
        formatPoint: (i) => formatCount(counts[i], noun),
        computeTicks: createPointTicks(positions, 34),
        formatTick: (x) => formatInteger(Math.round(2 ** x)),
    };
}
