// Makes the Summary, which is in the page as plain HTML, sortable and searchable.
import { getSetting, setSetting } from "../core/url_state.js";
import { buildButton, html, buildSearchBox } from "../core/dom.js";
import { formatInteger, compareNaturally } from "../core/format.js";
import { matchesQuery } from "../core/search.js";
import { exportCsv } from "../core/export.js";

const DEFAULT_ROW_COUNT = 20;
const MAX_FAILED_ROWS = 200;

/**
 * A cell's number, null for none, or its text.
 * @param {HTMLTableSectionElement} test
 * @param {number} column
 */
function getCellValue(test, column) {
    const cell = test.rows[0].cells[column];
    const { value } = cell.dataset;
    return value === undefined
        ? (cell.textContent ?? "")
        : /** @type {number | null} */ (JSON.parse(value));
}

/**
 * Tests without a value come last either way.
 * @param {HTMLTableSectionElement[]} tests
 * @param {number} sort a column from 1, negative for descending
 */
function sortTests(tests, sort) {
    if (!sort) return tests;
    const keyed = tests.map((test) => ({ test, key: getCellValue(test, Math.abs(sort) - 1) }));
    keyed.sort(({ key: a }, { key: b }) => {
        if (a === null || b === null) return Number(a === null) - Number(b === null);
        return (
            Math.sign(sort) *
            (typeof a === "number" ? a - Number(b) : compareNaturally(a, String(b)))
        );
    });
    return keyed.map(({ test }) => test);
}

/** @param {Element} test @param {boolean} isOpen */
function setTestOpen(test, isOpen) {
    test.classList.toggle("open", isOpen);
    test.querySelector("button")?.setAttribute("aria-expanded", String(isOpen));
}

/** @param {Element} test */
function getSearchText(test) {
    return Array.from(test.querySelectorAll("th, .status, dd"), (part) => part.textContent).join(
        " ",
    );
}

/**
 * Its draw function shows the tests that the settings select, and the one that `anchor` names.
 * @type {SectionFunction}
 */
export function addSummary({ fleet }, section) {
    const table = /** @type {HTMLTableElement} */ (section.querySelector("table"));
    const tests = [...table.tBodies];
    // In a validation, failed tests are evidence for the faults above.
    const failedCount = fleet?.isValidation ? 0 : table.querySelectorAll("tbody.failure").length;
    const defaultRowCount = Math.max(DEFAULT_ROW_COUNT, Math.min(failedCount, MAX_FAILED_ROWS));
    const headers = [...table.rows[0].cells].slice(0, -1);
    const titles = headers.map((header) =>
        (header.textContent ?? "")
            .replace("% of SOL", "Attainment")
            .replace("Duration", "Duration s"),
    );
    const count = html("span", { class: "muted", role: "status" });
    /** @type {HTMLTableSectionElement[]} */
    let found = [];
    /** @type {HTMLTableSectionElement[]} */
    let shown = [];

    /** @param {string} key @param {string | null} value */
    const change = (key, value) => {
        setSetting(`summary.${key}`, value);
        draw();
    };
    const search = buildSearchBox("Search tests", "", (text) => change("find", text));
    const more = buildButton("Show more", () => change("rows", String(shown.length * 5)));
    const save = () =>
        exportCsv("summary", [
            titles,
            ...found.map((test) => titles.map((_, i) => getCellValue(test, i))),
        ]);
    const tools = html(
        "div",
        { class: "tools" },
        search,
        buildButton("CSV", save, { "aria-label": "Save the summary as CSV" }),
    );
    section.querySelector("h2")?.after(tools);
    table.after(html("p", { class: "paging" }, count, more));

    const getSort = () => {
        const sort = Number(getSetting("summary.sort"));
        return headers[Math.abs(sort) - 1] ? sort : 0;
    };
    headers.forEach((header, i) => {
        const onclick = () => change("sort", String(getSort() === i + 1 ? -(i + 1) : i + 1));
        header.replaceChildren(html("button", { onclick }, [...header.childNodes]));
    });
    table.onclick = ({ target }) => {
        const test = target instanceof Element && target.closest("tbody button")?.closest("tbody");
        if (test) setTestOpen(test, !test.classList.contains("open"));
    };

    function draw(anchor = "") {
        const query = getSetting("summary.find") ?? "";
        const sort = getSort();
        if (search.value !== query) search.value = query;
        headers.forEach((header, i) => {
            header.ariaSort =
                Math.abs(sort) === i + 1 ? (sort > 0 ? "ascending" : "descending") : null;
        });
        found = sortTests(
            query ? tests.filter((test) => matchesQuery(getSearchText(test), query)) : tests,
            sort,
        );
        for (const test of shown) test.classList.remove("shown");
        shown = found.slice(0, Number(getSetting("summary.rows")) || defaultRowCount);
        const linked = tests.find((test) => test.id === anchor);
        if (linked && !shown.includes(linked)) shown.unshift(linked);
        for (const test of shown) {
            test.classList.add("shown");
            setTestOpen(test, test === linked || test.classList.contains("open"));
        }
        table.tHead?.after(...shown);
        more.hidden = shown.length >= found.length;
        count.textContent =
            shown.length < tests.length
                ? `${formatInteger(shown.length)} of ${formatInteger(query ? found.length : tests.length)} ${query ? "matching " : ""}tests`
                : "";
    }
    return draw;
}
