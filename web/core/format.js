// Formats sizes and values as the terminal does.

const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
// As in src/util/format.c: a decimal rounds as it is written, whatever its binary representation.
const ROUNDING_BIAS = 1 + 1e-12;

/** @param {number} size */
export function formatSize(size) {
    if (size < 0) return "no size";
    const unit = size < 1 ? 0 : Math.floor(Math.log2(size) / 10);
    return `${Number((size / 1024 ** unit).toPrecision(4))} ${SIZE_UNITS[unit]}`;
}

/**
 * Three or four significant digits; a dash for a missing value.
 * @param {number | null | undefined} value
 */
export function formatValue(value) {
    if (value == null) return "–";
    const biased = value * ROUNDING_BIAS;
    if (value >= 1000) return formatInteger(Math.round(value));
    const rounded = Number(biased.toPrecision(value >= 1 ? 4 : 3));
    const padded = rounded.toFixed(rounded >= 1000 ? 0 : rounded >= 100 ? 1 : 2);
    return Number(padded) === rounded ? padded : String(rounded);
}

/** @param {number} count */
export function formatInteger(count) {
    return count < 1e4 ? String(count) : String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} count @param {string} noun */
export function formatCount(count, noun) {
    return `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * A tick label: "0.5", "200", "10k".
 * @param {number} value
 */
export function formatNumberTick(value) {
    const power = value >= 1e3 ? Math.min(Math.floor(Math.log10(value) / 3), 4) : 0;
    return Number((value / 1000 ** power).toPrecision(6)) + ["", "k", "M", "G", "T"][power];
}

/**
 * A tick label on a time axis: "20 µs", "10 ms".
 * @param {number} microseconds
 */
export function formatTimeTick(microseconds) {
    const power = microseconds >= 1e6 ? 2 : microseconds >= 1e3 ? 1 : 0;
    return `${formatNumberTick(microseconds / 1000 ** power)} ${["µs", "ms", "s"][power]}`;
}

/**
 * Rounds down, as lr_format_percent() does: 79.96% must not read as a required 80.0%.
 * @param {number | null} ratio
 */
export function formatPercent(ratio) {
    return ratio === null ? "–" : `${(Math.trunc(ratio * 1000 * ROUNDING_BIAS) / 10).toFixed(1)}%`;
}

/**
 * "in_place" becomes "in-place". Empty for a benchmark that has no placements.
 * @param {string} name
 */
export function formatPlacement(name) {
    return name === "no_placement" ? "" : name.replaceAll("_", "-");
}

/** @param {number} ratio */
export function formatFactor(ratio) {
    return `${formatNumberTick(Number(ratio.toPrecision(2)))}×`;
}

/**
 * A ratio as a signed change: 1.05 is "+5.0%".
 * @param {number | null} ratio
 */
export function formatChange(ratio) {
    if (ratio === null) return "–";
    const amount = formatPercent(Math.abs(ratio - 1));
    return amount === "0.0%" ? amount : (ratio > 1 ? "+" : "−") + amount;
}

/** @param {string} text */
export function capitalize(text) {
    return text[0].toUpperCase() + text.slice(1);
}

/** Orders node2 before node10. */
export const compareNaturally = new Intl.Collator("en", { numeric: true }).compare;
