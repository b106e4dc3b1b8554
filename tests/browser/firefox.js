// Checks that the page draws in Firefox ESR, which Puppeteer can drive and Playwright cannot.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import puppeteer from "puppeteer-core";
import { countCanvasPixels, findProgram, getReportUrl } from "./helpers.js";

const browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: findProgram("firefox-esr"),
    extraPrefsFirefox: { "network.dns.disabled": true },
    timeout: 120_000,
});
after(() => browser.close());
const page = await browser.newPage();
page.setDefaultTimeout(120_000);
const errors = [];
page.on("pageerror", (error) => errors.push(error.message));

function countVisible(selector) {
    return page.$$eval(
        selector,
        (all) => all.filter((element) => element.getBoundingClientRect().width > 0).length,
    );
}

test("line charts and the heatmap are drawn", async () => {
    await page.goto(getReportUrl("scaling"));
    const canvases = await page.$$("canvas");
    assert.equal(canvases.length, 4);
    for (const canvas of canvases)
        assert.ok((await canvas.evaluate(countCanvasPixels, "--run0")) > 100);
    assert.equal(await countVisible(".heatmap tbody tr"), 8);
    assert.deepEqual(errors, []);
});

test("the node grid and the pair matrix are drawn", async () => {
    await page.goto(getReportUrl("fleet"));
    assert.equal(await page.$eval(".node.failed b", ({ textContent }) => textContent), "node6");
    assert.equal(await countVisible(".matrix .slow rect"), 8);
    assert.deepEqual(errors, []);
});
