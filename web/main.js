// Entry point: draws the page, and redraws it when the URL fragment, theme or width changes.
import {
    buildFragment,
    mergeFragment,
    getSetting,
    loadFragment,
    setSetting,
} from "./core/url_state.js";
import { buildButton, html, replaceContent } from "./core/dom.js";
import { SECTIONS } from "./sections/index.js";

/**
 * Prevents a line break between "4" and "MiB".
 * @param {Element} sentence
 */
function preventUnitBreaks(sentence) {
    const parts = (sentence.textContent ?? "").split(
        /([\d.]+ (?:GB\/s|[KMGT]iB|B|us|s)\b|line \d+)/,
    );
    replaceContent(
        sentence,
        parts.map((part, i) => (i % 2 ? html("span", { class: "quantity" }, part) : part)),
    );
}

function start() {
    /** @type {Data} */
    const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
    const root = document.documentElement;
    const prefersDark = matchMedia("(prefers-color-scheme: dark)");
    const drawFunctions = Object.entries(SECTIONS).flatMap(([id, addSection]) => {
        const section = document.getElementById(id);
        return section ? addSection(data, section) : [];
    });
    document
        .querySelectorAll("#verdict .sentence, .fault p:not(.diagnosis)")
        .forEach(preventUnitBreaks);

    const themeButton = buildButton("Dark", () => {
        setSetting("theme", root.dataset.theme === "dark" ? "light" : "dark");
        draw();
    });
    document.querySelector("header")?.append(themeButton);

    let drawnWidth = 0;
    function draw(anchor = "") {
        const preferred = getSetting("theme") ?? (prefersDark.matches ? "dark" : "light");
        root.dataset.theme = root.classList.contains("printing") ? "light" : preferred;
        themeButton.textContent = preferred === "dark" ? "Light" : "Dark";
        for (const drawSection of drawFunctions) drawSection(anchor);
        drawnWidth = root.clientWidth;
    }

    /** @param {string} anchor */
    function show(anchor) {
        // In a very large report, not every test has a row.
        const target =
            document.getElementById(anchor) ??
            (anchor.startsWith("test-") ? document.getElementById("omitted-tests") : null);
        const details = target?.closest("details");
        if (details) details.open = true;
        draw(anchor);
        if (!target) return;
        document.querySelector(".linked")?.classList.remove("linked");
        target.classList.add("linked");
        target.tabIndex = -1;
        target.focus({ preventScroll: true });
        target.scrollIntoView();
    }

    // An in-page link is merged into the view state; the browser would replace the fragment.
    document.addEventListener("click", (event) => {
        const link = event.target instanceof Element && event.target.closest('a[href^="#"]');
        if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        const anchor = mergeFragment(link.getAttribute("href") ?? "");
        history.pushState(null, "", buildFragment(anchor));
        show(anchor);
    });
    addEventListener("hashchange", () => show(loadFragment()));
    addEventListener("resize", () => root.clientWidth !== drawnWidth && draw());
    prefersDark.addEventListener("change", () => draw());
    for (const name of ["beforeprint", "afterprint"]) {
        addEventListener(name, () => {
            root.classList.toggle("printing", name === "beforeprint");
            draw();
        });
    }
    show(loadFragment());
}

start();
