// Puts the demonstration page, duckdb-wasm's stable release and the extension into one folder of static files.

import { cpSync } from "node:fs";
import { basename } from "node:path";
import { buildSync } from "esbuild";

const SITE = "../build/wasm";

buildSync({ entryPoints: ["demo/demo.js"], outdir: SITE, bundle: true, format: "esm", minify: true });
for (const file of [
  "demo/index.html",
  "node_modules/duckdb-wasm-1.4.3/dist/duckdb-eh.wasm",
  "node_modules/duckdb-wasm-1.4.3/dist/duckdb-browser-eh.worker.js",
  "../build/extensions/v1.4.3/wasm_eh/aggjoin.duckdb_extension.wasm",
]) {
  cpSync(file, `${SITE}/${basename(file)}`);
}
console.log("The page is in build/wasm. To see it: python3 -m http.server --directory build/wasm");
