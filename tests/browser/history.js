import assert from "node:assert/strict";
import { PHONE, pageTest } from "./browser.js";
import { measureOverflow } from "./helpers.js";

pageTest("a trend has a linked point for each run, and marks its step", "history", async (page) => {
    const chart = page.locator("#trends figure");
    assert.ok((await chart.locator("svg.trend").boundingBox()).width > 1000);
    assert.equal(await chart.locator("a circle").count(), 16);
    assert.match(await chart.locator("svg a").last().getAttribute("href"), /\/2026-03-16\//);
    assert.equal(await chart.locator("svg .change.active").count(), 1);
    assert.match(await chart.locator("li").innerText(), /−24\.9% step at 2026-03-11/);
});

pageTest("a history has no empty target, baseline or environment", "history", async (page) => {
    assert.deepEqual(await page.locator("#basis dt").allInnerTexts(), ["Date", "Command"]);
    assert.equal(await page.locator("#environment").count(), 0);
});

pageTest(
    "a trend fits a phone",
    "history",
    async (page) => {
        assert.ok(await page.locator("svg.trend").isVisible());
        assert.equal(await measureOverflow(page), 0);
    },
    { viewport: PHONE },
);
