import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { PHONE, pageTest } from "./browser.js";
import { countPixels, downloadFile, measureOverflow, readRows } from "./helpers.js";

const readAxisLabels = (page) => page.locator(".matrix > text.end").allTextContents();

pageTest(
    "failed nodes come first, and crash, mismatch and slow look different",
    "symptoms",
    async (page) => {
        assert.deepEqual((await page.locator(".node b").allInnerTexts()).slice(0, 4), [
            "n7",
            "n9",
            "n11",
            "n1",
        ]);
        const symptoms = page.locator(".node em");
        assert.deepEqual(await symptoms.allInnerTexts(), [
            "crash or timeout",
            "data mismatch",
            "slow",
        ]);
        const colors = await symptoms.evaluateAll((all) =>
            all.map((element) => getComputedStyle(element).color),
        );
        assert.equal(new Set(colors).size, 3);
        assert.equal(await page.locator(".matrix .mismatch text").first().textContent(), "≠");
        assert.equal(await page.locator("#drain").innerText(), "n[7,9,11]");
    },
);

pageTest("each evidence link opens its own fault", "symptoms", async (page) => {
    for (const node of ["n7", "n9", "n11"]) {
        const finding = page.locator("#verdict li", { hasText: new RegExp(`^(Node )?${node}\\b`) });
        await finding.getByRole("link", { name: "evidence" }).click();
        assert.equal(await page.locator(".fault:has(.linked) h3").innerText(), node);
    }
});

pageTest(
    "a node's panel lists its failed tests of a single-node stage",
    "symptoms",
    async (page) => {
        await page.getByRole("button", { name: /^n7,/ }).click();
        const rows = await readRows(page.locator(".node-panel tr"));
        assert.ok(rows.length >= 2);
        for (const row of rows)
            assert.deepEqual(row, ["alone", "health, bench", "crash or timeout", "log"]);
    },
);

pageTest("tile, CSV and metrics.prom give the same bandwidth", "symptoms", async (page) => {
    assert.equal(await page.locator(".node.slow small").innerText(), "12.00 GB/s");
    assert.match(String(await downloadFile(page, "Save the nodes as CSV")), /^n11,,failed,12,/m);
    assert.match(
        readFileSync("symptoms/metrics.prom", "utf8"),
        /second\{node="n11"\} 12000000000$/m,
    );
});

pageTest(
    "a faulty uplink is marked in the grid and in the matrix, which is ordered by switch",
    "uplink",
    async (page) => {
        assert.match(
            await page.locator(".nodes > div").first().innerText(),
            /^leaf2\s*uplink failed/,
        );
        assert.equal(await page.locator("div.faulty-group").count(), 1);
        assert.equal(
            await page.locator(".matrix .faulty-group title").textContent(),
            "leaf2, uplink failed",
        );
        assert.equal(
            (await readAxisLabels(page)).join(" "),
            "n1 n4 n7 n10 n2 n5 n8 n11 n3 n6 n9 n12",
        );
        assert.equal(await page.locator("#drain").innerText(), "none");
    },
);

pageTest(
    "a partition's sides are marked and adjacent, and host names drop their common suffix",
    "partition",
    async (page) => {
        assert.equal(
            (await readAxisLabels(page)).join(" "),
            "gpu1 gpu3 gpu5 gpu7 gpu2 gpu4 gpu6 gpu8",
        );
        assert.deepEqual(await page.locator("div.faulty-group .status").allInnerTexts(), [
            "partitioned",
            "partitioned",
        ]);
        assert.equal(await page.locator(".matrix .faulty-group").count(), 2);
        assert.match(await page.locator("#fleet .bar").first().innerText(), /\.pod7\.example\.com/);
        assert.equal(await measureOverflow(page), 0);
    },
    { viewport: PHONE },
);

/** The color of the matrix image at each [x, y], and the CSS colors of `outcomes`. */
function readMatrixPixels(page, points, outcomes) {
    return page.locator(".matrix image").evaluate(
        async (element, [coordinates, names]) => {
            const image = Object.assign(new Image(), { src: element.getAttribute("href") });
            await image.decode();
            const context = new OffscreenCanvas(image.width, image.height).getContext("2d", {
                willReadFrequently: true,
            });
            context.drawImage(image, 0, 0);
            const style = getComputedStyle(element);
            return {
                actual: coordinates.map(
                    ([x, y]) =>
                        `#${context
                            .getImageData(x, y, 1, 1)
                            .data.slice(0, 3)
                            .reduce((hex, part) => hex + part.toString(16).padStart(2, "0"), "")}`,
                ),
                expected: names.map((name) => style.getPropertyValue(`--outcome-${name}`)),
            };
        },
        [points, outcomes],
    );
}

pageTest(
    "a full fabric matrix opens around the slow node, and has every pair",
    "nic",
    async (page) => {
        assert.match(
            await page.locator(".node").first().getAttribute("title"),
            /^n77, failed, slow, 20\.25 GB/,
        );
        assert.equal((await readAxisLabels(page)).length, 32);
        assert.match(
            await page.locator(".matrix .slow title").first().textContent(),
            /n77.*20\.25 GB\/s, slow$/,
        );
        assert.match(
            await page.locator("#fleet .key").innerText(),
            /15,931 pairs: as expected\s+179 pairs: slow/,
        );
        await page.getByRole("button", { name: "All nodes" }).click();
        const { actual, expected } = await readMatrixPixels(
            page,
            [
                [76, 3],
                [170, 76],
                [75, 3],
                [179, 178],
            ],
            ["slow", "slow", "passed", "passed"],
        );
        assert.deepEqual(actual, expected);
    },
);

pageTest("the image of a partitioned fabric has a block per side", "halves", async (page) => {
    assert.equal(await page.locator(".matrix .faulty-group").count(), 2);
    const { actual, expected } = await readMatrixPixels(
        page,
        [
            [0, 89],
            [0, 90],
            [90, 179],
            [179, 89],
        ],
        ["passed", "slow", "passed", "slow"],
    );
    assert.deepEqual(actual, expected);
});

pageTest(
    "the timeline of a burn-in shows the iteration that was slow",
    "burn-in",
    async (page) => {
        const chart = page.getByRole("group", { name: "Stage fabric by elapsed time" });
        assert.ok((await countPixels(chart, "--run1")) > 100);
        await chart.press("ArrowRight");
        await chart.press("ArrowRight");
        assert.match(await chart.innerText(), /^Iteration 2,[^]*minimum\s+20\.00 GB\/s/);
        assert.match(
            await page.locator("#timeline .legend").first().innerText(),
            /^median\s+minimum$/,
        );
        assert.match(await page.locator("#fleet .key").innerText(), /of the first iteration/);
        assert.equal(await measureOverflow(page), 0);
    },
    { viewport: PHONE },
);
