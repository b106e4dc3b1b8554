import assert from "node:assert/strict";
import { DESKTOP, PHONE, pageTest } from "./browser.js";
import { countPixels, downloadFile, measureOverflow, readRows } from "./helpers.js";

pageTest(
    "scaling charts each series by node count, with SOL and efficiency",
    "scaling",
    async (page) => {
        const chart = page.getByRole("group", { name: "Bus bandwidth by node count" });
        for (const color of ["--run0", "--run1"])
            assert.ok((await countPixels(chart, color)) > 100);
        await chart.press("ArrowLeft");
        assert.match(
            await chart.innerText(),
            /^16 nodes[^]*SOL\s+400\.0[^]*aws\s+341\.\d GB\/s\s+(89\.9|90\.0)% efficiency/,
        );
        const latency = page.getByRole("group", { name: "Latency by node count" });
        assert.ok((await countPixels(latency, "--run1")) > 100);
        assert.deepEqual(await readRows(page.locator("#scaling tr.loss")), [
            ["8", "295.8", "400.0", "79.9%", "36.00"],
        ]);
        assert.match(
            String(await downloadFile(page, "Save the scaling table as CSV")),
            /^gcp,8,295\.8/m,
        );
    },
);

pageTest(
    "scaling fits a phone",
    "scaling",
    async (page) => assert.equal(await measureOverflow(page), 0),
    { viewport: PHONE },
);

pageTest("search finds a host inside a range", "scaling", async (page) => {
    await page.getByLabel("Search tests").fill("gpu09");
    assert.deepEqual(await page.locator("#summary .shown th").allTextContents(), ["nodes16"]);
});

pageTest("exports name the placement", "scaling", async (page) => {
    await page.getByRole("button", { name: "In-place" }).click();
    const [download] = await Promise.all([
        page.waitForEvent("download"),
        page.locator("#g0").getByRole("button", { name: "Save Bus bandwidth as PNG" }).click(),
    ]);
    assert.match(download.suggestedFilename(), /^all_reduce-in-place-/);
    await page.getByText("Table of values").click();
    assert.match(
        String(await downloadFile(page, "Save the table as CSV")),
        /^size_bytes,placement,.*\n8,in_place,/,
    );
    assert.match(
        String(await downloadFile(page, "Save the heatmap as CSV")),
        /,out_of_place,bandwidth,.*\n.*,in_place,bandwidth,/,
    );
});

pageTest("no median is drawn across batch sizes and memory types", "kinds", async (page) => {
    assert.equal(await page.locator(".legend b").count(), 7);
    assert.doesNotMatch(await page.locator("#comparisons").textContent(), /median/i);
    assert.equal(await countPixels(page.locator(".plot").first(), "--median"), 0);
});

pageTest("a report without a speed check is neither green nor a pass", "kinds", async (page) => {
    const headline = page.locator(".headline strong");
    assert.equal(await headline.innerText(), "No errors");
    const readColor = (locator) => locator.evaluate((element) => getComputedStyle(element).color);
    assert.equal(await readColor(headline), await readColor(page.locator("h1")));
    assert.equal(
        await readColor(page.locator("#summary .status").first()),
        await readColor(page.locator("h1")),
    );
    assert.doesNotMatch(await page.title(), /pass/i);
});

pageTest("an inconclusive report says what is missing", "inconclusive", async (page) => {
    assert.match(await page.locator("#verdict").innerText(), /^Inconclusive[^]*Missing evidence/);
    assert.equal(await page.locator("#summary .status.inconclusive").count(), 1);
});

pageTest("the first screen says what the verdict was evaluated against", "basis", async (page) => {
    const basis = page.locator("#basis");
    assert.match(
        await basis.innerText(),
        /^Target\n.*400[^]*Hardware\nnics=1, nic_gbps=400[^]*Baseline\nnixl\/DRAM.log\nDate\n.*\d{4}-\d\d-\d\d[^]*Command\nlinerate report nixl.log/,
    );
    const { y, height } = await basis.boundingBox();
    assert.ok(y + height < DESKTOP.height);
});
