// Every failing finding of the generated reports must be visible without any interaction.
import assert from "node:assert/strict";
import { DESKTOP, PHONE, pageTest } from "./browser.js";
import { measureOverflow, readJson } from "./helpers.js";

// The failures that compare a curve with a reference.
const HEATMAP_CODES = ["regression", "slow_outlier", "below_target", "plateau_below_target"];

/** The visible rows of the heatmaps that have a failed run. */
function readFailedRows(page) {
    return page.locator(".heatmap tbody tr:has(.status.failed)").evaluateAll((rows) =>
        rows
            .filter((row) => row.checkVisibility())
            .map((row) => {
                const link = row.querySelector("a");
                const cells = [...row.querySelectorAll("td")].filter(
                    (cell) =>
                        parseFloat(getComputedStyle(cell).fontSize) >= 10 &&
                        cell.scrollWidth <= cell.clientWidth,
                );
                const read = (subset) => subset.map((cell) => parseInt(cell.textContent));
                return {
                    heading: row.closest(".panel").querySelector("h4").firstChild.textContent,
                    label: link.textContent,
                    href: link.getAttribute("href"),
                    values: read(cells),
                    regressions: read(cells.filter((cell) => cell.matches(".worse"))),
                };
            }),
    );
}

/** The index of the test that a row links to, directly or through its group. */
function resolveTest({ href }, groups) {
    const [, group, run] = href.match(/^#g(\d+)&g\d+\.run=(\d+)$/) ?? [];
    return group ? groups[group].runs[run].test : Number(href.replace("#test-", ""));
}

async function checkDefaultView(page, directory, injected) {
    const { tests } = readJson(`${directory}/summary.json`);
    const { groups } = JSON.parse(await page.locator("#data").textContent());
    const rows = await readFailedRows(page);
    const listedIds = await page
        .locator("#summary tbody.failure:visible")
        .evaluateAll((all) => all.map(({ id }) => id));
    let checkedCount = 0;
    for (const [index, test] of tests.entries()) {
        const failures = test.findings.filter(({ severity }) => severity === "failure");
        assert.equal(listedIds.includes(`test-${index}`), failures.length > 0, test.name);
        const own = rows.filter((row) => resolveTest(row, groups) === index);
        const regression = injected.find(({ name }) => name === test.name);
        if (regression) {
            const values = own.flatMap((row) => row.regressions);
            assert.ok(
                Math.abs(Math.min(...values) - regression.percent) <= 2,
                `${test.name}: ${values}`,
            );
            checkedCount++;
        }
        for (const { metric, code } of failures.filter((finding) =>
            HEATMAP_CODES.includes(finding.code),
        )) {
            const reference = { regression: "baseline", slow_outlier: "median" }[code] ?? "SOL";
            const matching = own.filter(({ heading }) => heading.endsWith(`against ${reference}`));
            const titles = matching.map(({ heading, label }) =>
                `${heading} ${label}`.toLowerCase(),
            );
            assert.ok(
                titles.some((title) => title.includes(metric)),
                `${test.name}: ${metric} against ${reference}`,
            );
        }
    }
    assert.equal(checkedCount, injected.length);
    assert.equal(await measureOverflow(page), 0);
}

for (const [index, [directory, injected]] of Object.entries(readJson("cases.json")).entries()) {
    const viewport = index % 3 ? DESKTOP : PHONE;
    pageTest(
        `${directory} shows its ${injected.length} regressions at ${viewport.width} px`,
        directory,
        (page) => checkDefaultView(page, directory, injected),
        { viewport },
    );
}
