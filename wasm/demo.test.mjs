// The demonstration page, as `make wasm` leaves it, in headless Chromium.

import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { once } from "node:events";
import { createReadStream, existsSync } from "node:fs";
import { createServer } from "node:http";
import { basename, extname } from "node:path";
import { test } from "node:test";
import { chromium } from "playwright-core";

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".wasm": "application/wasm" };

async function serveSite() {
  const server = createServer((request, response) => {
    const file = new URL(`../build/wasm/${basename(request.url)}`, import.meta.url);
    if (!existsSync(file)) return response.writeHead(404).end();
    createReadStream(file).pipe(response.writeHead(200, { "Content-Type": TYPES[extname(request.url)] }));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}

test("the demonstration page", async (suite) => {
  const server = await serveSite();
  suite.after(() => server.close());
  const executablePath = execSync("command -v chromium").toString().trim();
  const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
  const browser = await chromium.launch({ executablePath, args });
  suite.after(() => browser.close());
  const page = await browser.newPage();
  page.setDefaultTimeout(300_000);
  await page.goto(`http://127.0.0.1:${server.address().port}/index.html`);
  assert.equal(await page.getByRole("status").filter({ hasNotText: "Loading" }).textContent(), "Ready");

  const texts = (selector) => page.locator(selector).allTextContents();
  async function run(query) {
    if (query) await page.getByLabel("Query").fill(query);
    await page.getByRole("button").click();
    await page.getByText("Done", { exact: true }).waitFor();
  }

  for (const [index, operator] of ["AGGJOIN", "ASOF_STREAM"].entries()) {
    await suite.test(`the example of ${operator} shows one answer, two plans and two times`, async () => {
      await page.getByLabel("Example").selectOption({ index });
      await run();
      assert.match((await texts("#on td"))[0], /^\d{6,}$/);
      assert.deepEqual(await texts("#on td"), await texts("#off td"));
      assert.deepEqual((await texts(".plan")).map((plan) => plan.includes(operator)), [true, false]);
      assert.match((await texts(".time")).join(), /^\d+ ms,\d+ ms$/);
    });
  }

  await suite.test("markup in a name, a value or an error stays text", async () => {
    await run(`SELECT '<b>value</b>' AS "<b>name</b>", NULL AS nothing;`);
    assert.deepEqual(await texts("#on th, #on td"), ["<b>name</b>", "nothing", "<b>value</b>", "NULL"]);
    await run("SELECT error('<b>oh</b>')");
    assert.match((await texts("#on .error"))[0], /<b>oh<\/b>/);
    assert.equal(await page.locator("b").count(), 0);
  });
});
