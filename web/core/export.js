// Exports charts as PNG and tables as CSV.
import { getCssVariable, html } from "./dom.js";

const PNG_MARGIN = 16;
const PNG_LINE = 20;

/** @param {string} href @param {string} title @param {string} extension */
function download(href, title, extension) {
    const name = title
        .toLowerCase()
        .match(/[\p{L}\p{N}_]+/gu)
        ?.join("-")
        .slice(0, 100);
    html("a", { href, download: `${name}.${extension}` }).click();
}

/**
 * Text that a spreadsheet would run as a formula gets an apostrophe.
 * @param {string | AlignedValues[0]} cell
 */
function formatCsvCell(cell) {
    if (typeof cell !== "string") return cell == null ? "" : String(Number(cell.toPrecision(12)));
    const text = /^\s*[=+\-@]/.test(cell) ? `'${cell}` : cell;
    return /[",;\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** @param {string} title @param {(string | AlignedValues[0])[][]} rows */
export function exportCsv(title, rows) {
    const text = rows.map((row) => `${row.map(formatCsvCell).join(",")}\n`).join("");
    const href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
    download(href, title, "csv");
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {CanvasRenderingContext2D} context @param {Line} line */
function drawLegendEntry(context, line) {
    context.strokeStyle = context.fillStyle = getCssVariable(line.color);
    context.lineWidth = 1.75;
    context.setLineDash(line.dash ?? []);
    context.stroke(new Path2D("M-11 0h22"));
    context.fill(new Path2D(line.shape));
    context.fillStyle = getCssVariable("--text");
    context.fillText(line.label, 18, 0);
}

/**
 * Exports `image` with its title and legend.
 * @param {HTMLCanvasElement | HTMLImageElement} image
 * @param {DOMRect} box
 * @param {string} title
 * @param {string} subtitle
 * @param {Line[]} legend
 */
function exportImage(image, { width, height }, title, subtitle, legend) {
    // A canvas would blur if it were enlarged; an SVG image does not.
    const scale = image instanceof HTMLCanvasElement ? image.width / width : 2;
    const canvas = html("canvas", {
        width: Math.round((width + 2 * PNG_MARGIN) * scale),
        height: Math.round((height + 2 * PNG_MARGIN + (2.5 + legend.length) * PNG_LINE) * scale),
    });
    const context = canvas.getContext("2d");
    if (!context) return;
    context.fillStyle = getCssVariable("--page");
    context.fillRect(0, 0, canvas.width, canvas.height);
    context.scale(scale, scale);
    context.translate(PNG_MARGIN, PNG_MARGIN);
    context.textBaseline = "middle";
    context.font = `600 14px ${getCssVariable("--font")}`;
    context.fillStyle = getCssVariable("--text");
    context.fillText(title, 0, PNG_LINE / 2, width);
    context.font = `12px ${getCssVariable("--font")}`;
    context.fillStyle = getCssVariable("--muted");
    context.fillText(subtitle, 0, PNG_LINE * 1.5, width);
    context.drawImage(image, 0, PNG_LINE * 2.25, width, height);
    context.translate(11, PNG_LINE * 2 + height);
    for (const line of legend) {
        context.translate(0, PNG_LINE);
        drawLegendEntry(context, line);
    }
    // toBlob() waits for idle time, which takes seconds on a busy machine.
    download(canvas.toDataURL(), title, "png");
}

/**
 * @param {HTMLElement} area
 * @param {string} title
 * @param {string} subtitle
 * @param {Line[]} lines
 */
export function exportChart(area, title, subtitle, lines) {
    const canvas = area.querySelector("canvas");
    const legend = lines.filter((line) => line.label);
    if (canvas) exportImage(canvas, canvas.getBoundingClientRect(), title, subtitle, legend);
}

/**
 * The page's style sheet does not apply inside an image, so computed styles are inlined.
 * @param {SVGElement} element
 * @param {string} title
 * @param {string} subtitle
 */
export async function exportSvg(element, title, subtitle) {
    const copy = /** @type {SVGElement} */ (element.cloneNode(true));
    const copies = copy.querySelectorAll("*");
    element.querySelectorAll("*").forEach((child, i) => {
        const style = getComputedStyle(child);
        for (const name of [
            "fill",
            "stroke",
            "stroke-width",
            "font-size",
            "font-family",
            "font-weight",
            "text-anchor",
            "dominant-baseline",
        ])
            copies[i].setAttribute(name, style.getPropertyValue(name));
    });
    const source = encodeURIComponent(new XMLSerializer().serializeToString(copy));
    const image = html("img", { src: `data:image/svg+xml,${source}` });
    await image.decode();
    exportImage(image, element.getBoundingClientRect(), title, subtitle, []);
}
