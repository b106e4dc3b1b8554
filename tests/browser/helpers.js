// Reads what a page shows, in any browser.
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { pathToFileURL } from "node:url";

export function findProgram(name) {
    return process.env.PATH.split(delimiter)
        .map((directory) => join(directory, name))
        .find(existsSync);
}

/** The URL of report.html in a directory below the working directory. */
export function getReportUrl(directory) {
    return pathToFileURL(join(directory, "report.html")).href;
}

export function readJson(path) {
    return JSON.parse(readFileSync(path, "utf8"));
}

/** Runs in the page: the number of pixels of `canvas` in the color of the CSS variable `name`. */
export function countCanvasPixels(canvas, name) {
    const hex = getComputedStyle(canvas).getPropertyValue(name);
    const color = [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
    // Read from a copy, since reading the chart's own canvas logs a warning.
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let i = 0; i < data.length; i += 4)
        count += data[i + 3] > 100 && color.every((part, k) => Math.abs(data[i + k] - part) < 6);
    return count;
}

export function countPixels(chart, variable) {
    return chart.locator("canvas").evaluate(countCanvasPixels, variable);
}

/** What a chart's canvas shows, to detect whether it changed. */
export function captureCanvas(chart) {
    return chart.locator("canvas").evaluate((canvas) => canvas.toDataURL());
}

/** The text of each cell of each visible row. */
export function readRows(rows) {
    return rows.evaluateAll((all) =>
        all
            .filter((row) => row.checkVisibility())
            .map((row) => Array.from(row.cells, (cell) => cell.textContent.trim())),
    );
}

/** Presses a button and returns the file that it saves. */
export async function downloadFile(page, name) {
    const [download] = await Promise.all([
        page.waitForEvent("download"),
        page.getByRole("button", { name }).first().click(),
    ]);
    return readFileSync(await download.path());
}

/** How far the page reaches beyond the window's width. */
export function measureOverflow(page) {
    return page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
}
