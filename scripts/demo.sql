-- Both jobs on generated data, with Merganser's operators and then with DuckDB's own plans.

CREATE TABLE edges AS
SELECT (hash(i) % 100_000)::INTEGER AS source, (hash(-i) % 100_000)::INTEGER AS target FROM range(1_000_000) t(i);

CREATE TABLE quotes AS
SELECT (hash(i) % 500)::INTEGER AS symbol, TIMESTAMP '2026-01-05' + to_milliseconds(i) AS time, hash(i, 1) % 10_000 AS price
FROM range(5_000_000) t(i);

CREATE TABLE trades AS
SELECT (hash(-i) % 500)::INTEGER AS symbol, TIMESTAMP '2026-01-05' + to_milliseconds(2 * i) AS time, 1 + i % 9 AS shares
FROM range(2_500_000) t(i);

CREATE VIEW three_hop_paths AS
SELECT count(*) AS three_hop_paths
FROM edges a JOIN edges b ON a.target = b.source JOIN edges c ON b.target = c.source;

CREATE VIEW traded_value AS
SELECT count(*) AS trades, sum(shares * price) AS value FROM trades ASOF JOIN quotes USING (symbol, time);

.mode line
.timer on
.print "1. An aggregate over joins: the paths in a graph of a million edges\n\nWith AGGJOIN:"
FROM three_hop_paths;

.print "\nTwo more hops give a hundred times the paths. AGGJOIN builds none of them:"
SELECT count(*) AS five_hop_paths
FROM edges a JOIN edges b ON a.target = b.source JOIN edges c ON b.target = c.source
JOIN edges d ON c.target = d.source JOIN edges e ON d.target = e.source;

.print "\nThree hops with DuckDB's own plan:"
.timer off
SET disabled_optimizers = 'extension';
.timer on
FROM three_hop_paths;

.print "\n2. An ASOF join: each of 2.5 million trades with the latest of 5 million quotes\n\nWith DuckDB's own plan:"
FROM traded_value;

.print "\nWith ASOF_STREAM:"
.timer off
RESET disabled_optimizers;
.timer on
FROM traded_value;
