// Opens reports in the Chromium on PATH, with the network blocked. Any request that leaves the
// machine's files, and any message on the console, fails the test that caused it.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { chromium } from "playwright-core";
import { findProgram, getReportUrl } from "./helpers.js";

const browser = await chromium.launch({
    executablePath: findProgram("chromium"),
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
});
after(() => browser.close());

export const DESKTOP = { width: 1280, height: 900 };
export const PHONE = { width: 375, height: 720 };

/** A tab, and the list to which it adds its errors. `options` are Playwright's. */
async function openTab(options) {
    const page = await browser.newPage({ offline: true, ...options });
    page.setDefaultTimeout(120_000);
    const errors = [];
    page.on("console", (message) => errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(error.stack));
    page.on("dialog", (dialog) => errors.push(`dialog: ${dialog.message()}`));
    page.on("request", (request) => {
        if (!/^(file|data|blob):/.test(request.url())) errors.push(request.url());
    });
    return { page, errors };
}

// A new tab costs more than most tests, so those with the same options share one.
const tabs = new Map();
let visitCount = 0;

/** A test on a freshly opened report. `options` are Playwright's, and `hash` for the URL fragment. */
export function pageTest(name, directory, body, settings = {}) {
    const { hash = "", viewport = DESKTOP, colorScheme = "light", ...options } = settings;
    test(name, async () => {
        const key = JSON.stringify(options);
        if (tabs.get(key)?.page.isClosed() ?? true) tabs.set(key, await openTab(options));
        const { page, errors } = tabs.get(key);
        await page.setViewportSize(viewport);
        await page.emulateMedia({ colorScheme });
        await page.mouse.move(0, 0);
        try {
            // A URL that differed only in its hash would not load the page again.
            await page.goto(`${getReportUrl(directory)}?${++visitCount}${hash}`);
            await body(page, errors);
        } finally {
            assert.deepEqual(errors.splice(0), []);
        }
    });
}
