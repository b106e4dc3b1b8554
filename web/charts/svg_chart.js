// Helpers for charts that are drawn in SVG.
import { buildButton, html, svg, buildTitleBar } from "../core/dom.js";
import { exportSvg } from "../core/export.js";

/**
 * @param {string} kind
 * @param {number} width
 * @param {number} height
 * @param {import("../core/dom.js").Child[]} parts
 */
export function buildSvg(kind, width, height, parts) {
    return svg("svg", { class: kind, width, height, viewBox: `0 0 ${width} ${height}` }, parts);
}

/**
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {string} [style]
 * @param {string} [transform]
 */
export function buildSvgText(text, x, y, style, transform) {
    return svg("text", { x, y, class: style, transform }, text);
}

/**
 * Truncates the start of `name`, because names often differ only in their suffix.
 * @param {string} name
 * @param {number} length
 */
export function truncateName(name, length) {
    return name.length > length ? `…${name.slice(1 - length)}` : name;
}

/**
 * @param {string} title
 * @param {string} subtitle
 * @param {SVGElement} image
 * @param {import("../core/dom.js").Child} [tool]
 */
export function buildSvgFigure(title, subtitle, image, tool) {
    const save = buildButton("PNG", () => exportSvg(image, title, subtitle), {
        "aria-label": `Save ${title} as PNG`,
    });
    image.setAttribute("role", "img");
    image.setAttribute("aria-label", `${title}, ${subtitle}`);
    return html(
        "figure",
        {},
        buildTitleBar([title, html("small", {}, ` ${subtitle}`)], tool, save),
        image,
    );
}
