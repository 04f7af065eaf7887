// Runs a visitor's query with the operators on and off. Whatever DuckDB returns goes into the page as text.

import { AsyncDuckDB, VoidLogger } from "duckdb-wasm-1.4.3";

const SHOWN_ROWS = 20;

const TABLES = `
  CREATE TABLE edges AS
  SELECT (hash(i) % 20_000)::INTEGER AS source, (hash(-i) % 20_000)::INTEGER AS target FROM range(300_000) t(i);
  CREATE TABLE quotes AS
  SELECT (hash(i) % 500)::INTEGER AS symbol, TIMESTAMP '2026-01-05' + to_milliseconds(i) AS time,
         (hash(i, 1) % 10_000)::INTEGER AS price
  FROM range(2_000_000) t(i);
  CREATE TABLE trades AS
  SELECT (hash(-i) % 500)::INTEGER AS symbol, TIMESTAMP '2026-01-05' + to_milliseconds(2 * i) AS time,
         1 + i % 9 AS shares
  FROM range(1_000_000) t(i)`;

const EXAMPLES = {
  "Paths of three hops":
    "SELECT count(*) AS paths\nFROM edges a\nJOIN edges b ON a.target = b.source\nJOIN edges c ON b.target = c.source",
  "Each trade with its latest quote":
    "SELECT count(*) AS trades, sum(shares * price) AS value\nFROM trades ASOF JOIN quotes USING (symbol, time)",
};

const [form, examples, editor, button, status] = ["form", "select", "textarea", "button", "[role=status]"].map(
  (selector) => document.querySelector(selector),
);

/** `append` makes a text node of a string, so no content is ever parsed as HTML. */
function element(tag, className, ...content) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...content);
  return node;
}

async function connect() {
  const url = (path) => new URL(path, location.href).href;
  const database = new AsyncDuckDB(new VoidLogger(), new Worker("duckdb-browser-eh.worker.js"));
  await database.instantiate(url("duckdb-eh.wasm"));
  await database.open({ allowUnsignedExtensions: true });
  const connection = await database.connect();
  await connection.query(`LOAD '${url("aggjoin.duckdb_extension.wasm").replaceAll("'", "''")}'`);
  await connection.query(TABLES);
  return connection;
}

function tableOf(result) {
  const names = result.schema.fields.map((field) => field.name);
  const rows = Array.from({ length: result.numRows }, (_, row) =>
    names.map((_, column) => result.getChildAt(column).get(row) ?? "NULL"),
  );
  const line = (tag, cells) => element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  return element("table", "", line("th", names), ...rows.map((cells) => line("td", cells)));
}

async function measure(connection, query, disabledOptimizers) {
  try {
    await connection.query(`SET disabled_optimizers = '${disabledOptimizers}'`);
    // The whole answer is stored, since a LIMIT on the query itself would change its plan and its time.
    const store = `CREATE OR REPLACE TEMPORARY TABLE answer AS FROM (${query}\n)`;
    const start = performance.now();
    const count = (await connection.query(store)).getChildAt(0).get(0);
    const milliseconds = performance.now() - start;
    const plan = (await connection.query(`EXPLAIN FROM (${query}\n)`)).getChildAt(1).get(0);
    return [
      element("p", "time", `${milliseconds.toFixed(0)} ms`),
      tableOf(await connection.query(`SELECT COLUMNS(*)::VARCHAR FROM answer LIMIT ${SHOWN_ROWS}`)),
      element("p", "", count > SHOWN_ROWS ? `The first ${SHOWN_ROWS} of ${count} rows` : ""),
      element("pre", "plan", plan),
    ];
  } catch (error) {
    return [element("pre", "error", error.message)];
  }
}

async function compare(connection) {
  const query = editor.value.replace(/[;\s]+$/, "");
  const [on, off] = document.querySelectorAll("section div");
  button.disabled = true;
  status.textContent = "Running…";
  on.replaceChildren();
  off.replaceChildren();
  on.append(...(await measure(connection, query, "")));
  off.append(...(await measure(connection, query, "extension")));
  button.disabled = false;
  status.textContent = "Done";
}

examples.append(...Object.keys(EXAMPLES).map((name) => new Option(name)));
examples.onchange = () => (editor.value = EXAMPLES[examples.value]);
examples.onchange();

try {
  const connection = await connect();
  form.onsubmit = (event) => {
    event.preventDefault();
    compare(connection);
  };
  button.disabled = false;
  status.textContent = "Ready";
} catch (error) {
  status.textContent = `DuckDB did not start: ${error.message}`;
}
