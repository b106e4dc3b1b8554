import assert from "node:assert/strict";
import { pageTest } from "./browser.js";

pageTest(
    "a sampled page says so, and its median is that of all runs",
    "sampled",
    async (page) => {
        assert.match(await page.locator(".group > summary").innerText(), /6000 failed.*18,000 runs/s);
        assert.match(
            await page.locator(".sampling").innerText(),
            /sample of (99\d|100\d) of the 18,000 runs, and 1000 more that failed/,
        );
        assert.equal(await page.locator(".linked").getAttribute("id"), "omitted-tests");

        await page.locator(".plot").first().hover();
        const median = page.locator(".plot tr", { hasText: "sampled runs" }).first();
        assert.match(await median.innerText(), /35\d\.\d GB\/s/);
    },
    { hash: "#test-18000" },
);
