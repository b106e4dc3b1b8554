import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { PHONE, pageTest } from "./browser.js";
import { measureOverflow, readRows, downloadFile } from "./helpers.js";

const BUNDLE = "elsewhere/unpacked";
const MARKUP = "<img src=x onerror=alert(1)>";

for (const directory of [BUNDLE, "out"]) {
    pageTest(`every link in ${directory} resolves`, directory, async (page) => {
        const links = await page
            .locator("a")
            .evaluateAll((all) => all.map((a) => [a.getAttribute("href"), a.href]));
        assert.ok(links.filter(([href]) => !href.startsWith("#")).length > 10);
        for (const [href, url] of links) {
            if (href.startsWith("#")) {
                assert.equal(await page.locator(href.split("&")[0]).count(), 1, href);
                continue;
            }
            const path = fileURLToPath(url);
            assert.ok(existsSync(path), href);
            assert.ok(directory !== BUNDLE || path.startsWith(`${resolve(BUNDLE)}/`), href);
        }
    });
}

pageTest(
    "markup in names, hosts and logs stays text",
    BUNDLE,
    async (page) => {
        await page.locator(".plot").first().press("ArrowLeft");
        for (const position of [
            ".legend",
            ".tooltip",
            ".heatmap",
            ".values",
            "#summary th",
            "#summary pre",
            "#reports",
        ])
            assert.ok(
                (await page.locator(position).allTextContents()).join().includes(MARKUP),
                position,
            );
        assert.match(
            await page.locator("#environment").innerText(),
            /<\/script><script>alert\(2\)/,
        );
        assert.equal(await page.locator("img").count(), 0);
        assert.equal(await page.locator("script").count(), 3);
        for (const table of ["table", "summary", "heatmap"]) {
            const csv = String(await downloadFile(page, `Save the ${table} as CSV`));
            assert.match(csv, /'=1\+1/);
            assert.doesNotMatch(csv, /(^|,)"?=/m);
        }
        assert.equal(await measureOverflow(page), 0);
    },
    { viewport: PHONE },
);

pageTest("the policy forbids requests and foreign scripts", BUNDLE, async (page, errors) => {
    const blocked = await page.evaluate(async () => {
        const violation = () =>
            new Promise((done) =>
                addEventListener(
                    "securitypolicyviolation",
                    (event) => done(event.effectiveDirective),
                    { once: true },
                ),
            );
        fetch("summary.json").catch(() => {});
        const first = await violation();
        document.body.append(Object.assign(document.createElement("script"), { text: "alert(3)" }));
        return [first, await violation()];
    });
    assert.deepEqual(blocked, ["connect-src", "script-src-elem"]);
    await page.close();
    assert.ok(errors.splice(0).every((error) => /Content Security Policy/.test(error)));
});

pageTest(
    "without JavaScript the verdict, the summary and the log lines show",
    BUNDLE,
    async (page) => {
        assert.match(await page.locator("#verdict").innerText(), /^Fail[^]*wrong[^]*64 MiB/);
        assert.equal((await readRows(page.locator("#summary tbody tr:first-child"))).length, 5);
        assert.match(await page.locator("#summary").innerText(), /67108864[^]*\s12\b/);
        assert.match(await page.locator("#summary").innerText(), /HF_TOKEN=\[masked\]/);
    },
    { javaScriptEnabled: false },
);

pageTest(
    "an invalid URL fragment is ignored",
    BUNDLE,
    async (page) => {
        assert.equal(await page.locator("canvas").count(), 2);
        assert.equal(await page.locator("#summary .shown").count(), 5);
    },
    {
        hash: "#%zz&g0.show=99_x_1.5_-1&g0.zoom=a&g0.placement=up&g0.metric=no&g0.rows=x&summary.sort=40&g7.run=2",
    },
);
