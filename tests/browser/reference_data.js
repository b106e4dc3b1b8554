import assert from "node:assert/strict";
import { pageTest } from "./browser.js";
import { countPixels, measureOverflow, readRows } from "./helpers.js";

pageTest(
    "in CloudAI's sample, SOL is drawn for just the runs that have one",
    "cloudai",
    async (page) => {
        const group = page.locator(".group", { hasText: "NCCL_ALGO=Ring" });
        assert.deepEqual(await group.locator(".legend b").allInnerTexts(), [
            "NCCL_ALGO=Ring",
            "NCCL_ALGO=Tree",
        ]);
        const chart = group.locator(".plot").first();
        await chart.press("ArrowLeft");
        assert.match(await chart.innerText(), /SOL, NCCL_ALGO=Ring\s+370\.0/);
        assert.doesNotMatch(await chart.innerText(), /SOL, NCCL_ALGO=Tree/);
        assert.ok((await countPixels(chart, "--run1")) > 100);
        const leads = await readRows(group.locator(".fastest-by-size tbody tr"));
        assert.deepEqual(leads[1], ["NCCL_ALGO=Tree", "=", "=", "=", "", ""]);
    },
);

pageTest("every group of a directory of mixed logs opens and fits", "logs", async (page) => {
    await page.evaluate(() =>
        document.querySelectorAll(".group").forEach((group) => (group.open = true)),
    );
    await page.waitForFunction(() =>
        [...document.querySelectorAll(".group")].every((group) =>
            group.querySelector("canvas, .bars"),
        ),
    );
    assert.ok((await page.locator(".group").count()) > 20);
    assert.equal(await measureOverflow(page), 0);
});
