// Usage: node wasm_host.cjs RELEASE
// Lets the test driver use duckdb-wasm as it uses a shell. docs/testing.md describes the protocol.

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const readline = require("node:readline");

const ROOT = path.resolve(__dirname, "../..");
const QUERY = /^(\s|--.*\n)*(SELECT|FROM|WITH|VALUES|DESCRIBE|\()/i;
const PRINTS = /^(\s|--.*\n)*(EXPLAIN|EXECUTE)/i;

/** Under Node, duckdb-wasm 1.32 reads an extension only from its cache in the home folder, or else from the network. */
function fillExtensionCache() {
  const home = (process.env.HOME = fs.mkdtempSync(path.join(process.cwd(), "home-")));
  fs.mkdirSync(path.join(home, ".duckdb/extensions"), { recursive: true });
  fs.symlinkSync(path.join(ROOT, "build/extensions"), path.join(home, ".duckdb/extensions/extensions"));
}

async function connect(release) {
  const dist = path.join(ROOT, `wasm/node_modules/duckdb-wasm-${release}/dist`);
  const duckdb = require(path.join(dist, "duckdb-node-blocking.cjs"));
  const bundle = (name) => ({ mainModule: path.join(dist, `duckdb-${name}.wasm`) });
  const bundles = { mvp: bundle("mvp"), eh: bundle("eh"), base: bundle("base") };
  const database = await duckdb.createDuckDB(bundles, new duckdb.VoidLogger(), duckdb.NODE_RUNTIME);
  await database.instantiate();
  database.open({ allowUnsignedExtensions: true });
  const connection = database.connect();
  // Parquet, JSON and ICU would be fetched from the network.
  connection.query("SET autoload_known_extensions = false; SET autoinstall_known_extensions = false");
  return connection;
}

function print(table) {
  const columns = table.schema.fields.map((_, index) => table.getChildAt(index));
  const quote = (text) => (/^$|[",\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  for (let row = 0; row < table.numRows; row++) {
    process.stdout.write(columns.map((column) => quote(String(column.get(row) ?? "NULL"))).join() + os.EOL);
  }
}

function run(connection, request) {
  if (QUERY.test(request)) {
    // DuckDB renders the values, since Arrow's types would round some of them and refuse others.
    print(connection.query(`SELECT COLUMNS(*)::VARCHAR FROM (${request.replace(/[;\s]+$/, "")}\n)`));
  } else {
    const table = connection.query(request);
    if (PRINTS.test(request)) print(table);
  }
}

async function serve() {
  fillExtensionCache();
  const connection = await connect(process.argv[2]);
  let request = "";
  for await (const line of readline.createInterface({ input: process.stdin })) {
    if (line.startsWith(".print ")) {
      console.log(line.slice(".print ".length));
    } else if (line === ";") {
      try {
        // These builds refuse a second thread, so a test that asks for several runs on one.
        if (request.trim()) run(connection, request.replace(/SET threads = '?\d+'?/g, "SET threads = 1"));
      } catch (error) {
        // A trap is a crash, and no error of SQL.
        if (!error.message?.includes("Error: ")) throw error;
        fs.writeSync(process.stderr.fd, error.message + os.EOL);
      }
      request = "";
    } else {
      request += line + "\n";
    }
  }
}

serve();
