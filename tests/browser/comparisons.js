import assert from "node:assert/strict";
import { PHONE, pageTest } from "./browser.js";
import { countPixels, measureOverflow, captureCanvas, readRows, downloadFile } from "./helpers.js";
import { computeMinDistance } from "./color_vision.js";

const OPERATIONS = 9;

const chart = (page, title = "Bus bandwidth") =>
    page.getByRole("group", { name: `${title} by message size` });
const press = (page, name) => page.getByRole("button", { name }).first().click();

pageTest("the verdict comes first, above charts that are really drawn", "two", async (page) => {
    assert.match(await page.locator("section").first().innerText(), /^Pass\s+Both tests passed/);
    assert.equal(await page.locator("canvas").count(), 2);
    for (const title of ["Bus bandwidth", "Latency"])
        for (const run of ["--run0", "--run1"])
            assert.ok((await countPixels(chart(page, title), run)) > 100);
    assert.ok((await countPixels(chart(page), "--text")) > 100, "the SOL line");
    assert.equal(await countPixels(chart(page, "Latency"), "--text"), 0, "latency has no target");
    assert.match(
        await page.locator(".origins").innerText(),
        /^SOL for bus bandwidth: 400 GB\/s\. /,
    );
});

pageTest("each control changes the chart, and the URL restores the view", "two", async (page) => {
    const pictures = new Set([await captureCanvas(chart(page))]);
    for (const name of ["slow", /^SOL$/, "Log"]) {
        await page
            .locator("#g0")
            .getByRole("button", { name, exact: name === "Log" })
            .first()
            .click();
        pictures.add(await captureCanvas(chart(page)));
    }
    assert.equal(await countPixels(chart(page), "--run1"), 0);
    assert.equal(await countPixels(chart(page), "--text"), 0);

    const box = await chart(page).boundingBox();
    await page.mouse.move(box.x + box.width * 0.6, box.y + 100);
    await page.mouse.down();
    await page.mouse.move(box.x + box.width * 0.9, box.y + 100, { steps: 3 });
    await page.mouse.up();
    await press(page, "In-place");
    const zoomed = await captureCanvas(chart(page));
    assert.equal(pictures.add(zoomed).size, 5);

    await page.reload();
    assert.equal(await captureCanvas(chart(page)), zoomed);
    assert.equal(
        await page.getByRole("button", { name: "In-place" }).getAttribute("aria-pressed"),
        "true",
    );
    await press(page, "Reset zoom");
    assert.notEqual(await captureCanvas(chart(page)), zoomed);
    await press(page, "Algorithm");
    assert.ok((await countPixels(chart(page, "Algorithm bandwidth"), "--run0")) > 100);
});

pageTest("the pointer and the keyboard both read values", "two", async (page) => {
    const tooltip = chart(page).locator(".tooltip");
    await chart(page).hover();
    assert.match(await tooltip.innerText(), /KiB[^]*fast[^]*GB\/s/);
    await page.mouse.move(0, 0);
    await chart(page).press("ArrowLeft");
    assert.match(await tooltip.innerText(), /^8 GiB[^]*fast\s+379\.8 GB\/s\s+94\.9% of SOL/);
    await page.keyboard.press("+");
    assert.match(page.url(), /g0\.zoom=18\.00_33\.00/);
    await page.keyboard.press("Escape");
    assert.doesNotMatch(page.url(), /zoom/);
    await page.getByRole("button", { name: "In-place" }).press("Enter");
    assert.equal(await page.locator(":focus").innerText(), "In-place");
});

pageTest("the table joins runs by size, and saves as CSV", "two", async (page) => {
    const rows = await readRows(page.locator(".values tr"));
    assert.deepEqual(rows[1], [
        "Size",
        "SOL",
        "GB/s",
        "% of SOL",
        "GB/s",
        "% of SOL",
        "Difference",
    ]);
    assert.deepEqual(rows[2], ["8 B", "400.0", "0.00", "0.0%", "–", "–", "–"]);
    assert.deepEqual(rows.at(-1), ["8 GiB", "400.0", "379.8", "94.9%", "339.8", "84.9%", "−10.5%"]);
    await page.getByLabel("Difference from").selectOption("slow");
    assert.equal((await readRows(page.locator(".values tr"))).at(-1)[4], "+11.7%");
    assert.match(
        String(await downloadFile(page, "Save the table as CSV")),
        /^8589934592,out_of_place,400,379\.78,0\.94945,/m,
    );
    assert.equal(await page.locator(".heatmap .missing").count(), 3);
    assert.equal((await readRows(page.locator(".heatmap tbody tr")))[1].at(-1), "84");

    const png = await downloadFile(page, "Save Bus bandwidth as PNG");
    assert.equal(png.toString("latin1", 1, 4), "PNG");
    assert.ok(png.length > 20_000);
});

pageTest("without a target the charts and the summary omit SOL", "untargeted", async (page) => {
    assert.match(await page.locator("#verdict").innerText(), /Not evaluated/);
    assert.doesNotMatch(await page.locator("#comparisons").innerText(), /SOL/);
    assert.doesNotMatch(await page.locator("#summary thead").innerText(), /SOL/);
});

pageTest("runs with different targets each get their own", "each", async (page) => {
    assert.equal(await countPixels(chart(page), "--text"), 0);
    await chart(page).press("ArrowLeft");
    assert.match(
        await chart(page).innerText(),
        /SOL, wide, 32 ranks\s+420\.0[^]*SOL, fast, 16 ranks\s+400\.0/,
    );
    assert.equal(await page.locator("#comparisons .values th", { hasText: /^SOL$/ }).count(), 2);
    const swatches = await page
        .locator('[data-key="sol"] .swatch')
        .evaluateAll((all) => all.map(({ style }) => style.color));
    assert.deepEqual(swatches, ["var(--run0)", "var(--run1)"]);
});

pageTest("a regression leads to its chart, and shows in the heatmap", "baseline", async (page) => {
    await page.locator("#verdict").getByRole("link", { name: "chart" }).first().click();
    assert.equal(await page.locator(":focus").getAttribute("id"), "g0");
    assert.ok((await page.locator(".heatmap .worse").count()) > 0);
    assert.equal(await page.locator(".heatmap .missing").count(), 3);
    assert.deepEqual((await readRows(page.locator(".values tr"))).at(-1), [
        "8 GiB",
        "339.8",
        "379.8",
        "−10.5%",
        "47,396",
        "42,410",
        "+11.7%",
        "181.2",
        "202.6",
        "−10.5%",
    ]);
});

pageTest("a sweep shows repeats as a band, and the fastest setting", "sweep", async (page) => {
    assert.deepEqual(await page.locator(".legend b").allInnerTexts(), [
        "NCCL_ALGO=Ring",
        "NCCL_ALGO=Tree",
    ]);
    await chart(page).press("ArrowLeft");
    assert.match(await chart(page).innerText(), /Ring\s+359\.7 GB\/s\s+323\.7 to 377\.\d/);
    const fastest = (await readRows(page.locator(".fastest-by-size tbody tr"))).map(
        ([label, ...cells]) => [label, cells.findIndex(Boolean), cells.findLastIndex(Boolean)],
    );
    assert.deepEqual(fastest, [
        ["NCCL_ALGO=Ring", 20, 30],
        ["NCCL_ALGO=Tree", 0, 19],
    ]);
});

pageTest("several operations share one heatmap, and failures start open", "suite", async (page) => {
    const rows = await readRows(page.locator("#overview tbody tr"));
    assert.equal(rows.length, OPERATIONS);
    assert.equal(await page.locator("#overview .missing").count(), 0, "rounded sizes line up");
    assert.deepEqual([rows[0].at(-1), rows.at(-1).at(-1)], ["49", "89"]);
    assert.equal(await page.locator("#overview .status.failed").count(), 1);
    assert.equal(await page.locator(".heatmap").count(), 1);
    assert.match(await page.locator(".group[open] > summary").last().innerText(), /failed/);

    const closed = page.locator(".group:not([open])");
    const name = await closed.locator("h3").innerText();
    await page.locator("#overview").getByRole("link", { name, exact: true }).click();
    assert.equal(await closed.count(), 0);
});

pageTest(
    "the axes' labels keep their size on a dense screen",
    "two",
    async (page) => {
        await page.evaluate(() => {
            window.fonts = new Set();
            CanvasRenderingContext2D.prototype.fillText = function () {
                window.fonts.add(parseFloat(this.font));
            };
        });
        await press(page, "In-place");
        assert.deepEqual(await page.evaluate(() => [...window.fonts]), [22]);
    },
    { deviceScaleFactor: 2 },
);

pageTest("the runs' colors are distinguishable for color-blind readers", "two", async (page) => {
    for (const theme of ["light", "dark"]) {
        const colors = await page.evaluate((name) => {
            document.documentElement.dataset.theme = name;
            const style = getComputedStyle(document.documentElement);
            return [0, 1, 2, 3, 4, 5, 6].map((run) => style.getPropertyValue(`--run${run}`));
        }, theme);
        const distance = computeMinDistance(colors);
        assert.ok(distance > 0.09, `${theme}: ${distance}`);
    }
});

pageTest(
    "dark follows the system, and print is light",
    "two",
    async (page) => {
        const background = () =>
            page.evaluate(() => getComputedStyle(document.body).backgroundColor);
        assert.notEqual(await background(), "rgb(255, 255, 255)");
        assert.ok((await countPixels(chart(page), "--run0")) > 100);
        await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
        assert.equal(await background(), "rgb(255, 255, 255)");
        await page.evaluate(() => dispatchEvent(new Event("afterprint")));
        await press(page, "Light");
        assert.equal(await background(), "rgb(255, 255, 255)");
    },
    { colorScheme: "dark" },
);

for (const directory of ["two", "each", "baseline", "sweep", "suite"]) {
    pageTest(
        `${directory} fits a phone`,
        directory,
        async (page) => {
            assert.equal(await measureOverflow(page), 0);
        },
        { viewport: PHONE },
    );
}
