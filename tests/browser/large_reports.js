import assert from "node:assert/strict";
import { PHONE, pageTest } from "./browser.js";
import { countPixels, measureOverflow, readRows, downloadFile } from "./helpers.js";

const readSummaryRows = (page) => readRows(page.locator("#summary .shown tr:first-child"));

pageTest(
    "of 1,000 runs the median and the outliers are drawn, and others can be picked",
    "many",
    async (page) => {
        const chart = page.locator(".plot").first();
        const legend = async () =>
            (await page.locator(".legend b").allInnerTexts()).join().replaceAll(/[^,]*\//g, "");
        assert.match(await legend(), /^Median of 1000 runs(,run0017|,run0640){2}$/);
        assert.ok((await countPixels(chart, "--median")) > 100);
        assert.ok((await countPixels(chart, "--run1")) > 100);
        assert.equal(await countPixels(chart, "--run2"), 0);
        assert.match((await readRows(page.locator(".heatmap tbody tr")))[0][0], /run0017|run0640/);

        await page.getByText("Pick runs").click();
        await page.getByLabel("Find a run or host").fill("run0999");
        await page.getByRole("checkbox").click();
        assert.match(await legend(), /run0999$/);
        assert.ok((await countPixels(chart, "--run2")) > 100);
        assert.equal(await page.getByLabel("Find a run or host").inputValue(), "run0999");
    },
);

pageTest("the summary puts failures first, sorts, searches and grows", "many", async (page) => {
    assert.deepEqual(
        (await readSummaryRows(page)).slice(0, 3).map(([result]) => result),
        ["failed", "failed", "passed"],
    );
    await page.getByRole("button", { name: "Show more" }).click();
    assert.equal((await readSummaryRows(page)).length, 100);

    await page.getByRole("button", { name: "Peak" }).click();
    await page.getByRole("button", { name: "Peak" }).click();
    const peaks = (await readSummaryRows(page)).map((row) => Number(row[2]));
    assert.ok(peaks[0] > peaks[99] && peaks.every((peak, i) => i === 0 || peak <= peaks[i - 1]));

    await page.getByLabel("Search tests").fill("run0555");
    assert.equal((await readSummaryRows(page)).length, 1);
    assert.match(
        String(await downloadFile(page, "Save the summary as CSV")),
        /^Result,.*\npassed,.*run0555,3\d\d.*\n$/,
    );

    await page.locator("#verdict .subject").first().click();
    assert.match(await page.locator(":focus").innerText(), /^failed[^]*of the target/);
});

pageTest("the fleet view names the node, with its evidence", "fleet", async (page) => {
    assert.deepEqual(await page.locator(".fault h3").allInnerTexts(), ["node6"]);
    assert.match(
        await page.locator(".fault .logs a").first().getAttribute("href"),
        /node6.*\.log$/,
    );
    assert.deepEqual(await page.locator(".node.failed b").allInnerTexts(), ["node6"]);
    assert.deepEqual(
        (await readSummaryRows(page)).slice(3, 5).map(([result]) => result),
        ["failed", "passed"],
    );
    assert.equal(await page.locator(".matrix .slow").count(), 2 * 4);
    assert.equal(await page.locator(".matrix .passed").count(), 2 * 6);
    assert.match(await page.locator(".histogram .slow title").textContent(), /^4 pairs at 1[45]/);

    await page.getByRole("button", { name: /^node1,/ }).click();
    await page.keyboard.press("ArrowLeft");
    assert.match(await page.locator(".node-panel").innerText(), /^node6\s+failed/);
    assert.equal(await page.locator(".node-panel a").count(), 4);
    assert.ok((await downloadFile(page, "Save Pair matrix as PNG")).length > 10_000);
});

pageTest(
    "in a fleet of 1,024 the matrix starts around the fault",
    "large-fleet",
    async (page) => {
        assert.equal(await page.locator(".node").count(), 1024);
        assert.equal(await page.locator(".matrix .passed").count(), 2 * 6);
        await page.getByRole("button", { name: "All nodes" }).click();
        assert.equal(await page.locator(".matrix .passed").count(), 2 * 514);
        await page.getByLabel("Find a node").fill("node100");
        assert.match(await page.locator(".node-panel").innerText(), /^node100\s[^]*with node99/);
        assert.equal(await measureOverflow(page), 0);
    },
    { viewport: PHONE },
);

pageTest(
    "a validation opens on the rail at fault, and draws one size as bars",
    "out",
    async (page) => {
        assert.match(await page.locator(".fault").innerText(), /^n3 nic1\s+failed NIC/);
        assert.equal(await page.locator(".node.failed small").innerText(), "12.00 GB/s");
        assert.equal((await readSummaryRows(page))[0][0], "slow");
        assert.match(await page.getByLabel("Pair test", { exact: true }).inputValue(), /nic1/);
        assert.ok((await page.locator(".matrix .slow").count()) > 0);
        await page.getByLabel("Pair test", { exact: true }).selectOption({ index: 0 });
        assert.equal(await page.locator(".matrix .slow").count(), 0);

        await page.getByRole("heading", { name: "stage pairs", level: 3 }).click();
        const bars = page.locator(".bars").first();
        await bars.waitFor();
        assert.equal(await bars.locator("rect").count(), 3);
        assert.match(await bars.textContent(), /n\[1-2\]48\.00/);
    },
);
