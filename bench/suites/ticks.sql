-- Each trade with the latest quote of its symbol. No two quotes share a time, so every engine must pick the same one.
-- Polars sorts only where its input is not in time order within each symbol.

CREATE MACRO pick(i, salt, n) AS (hash(i * 8 + salt) % n)::BIGINT;
CREATE MACRO moment(microseconds) AS TIMESTAMP '2026-03-02 09:30:00' + to_microseconds(microseconds);
CREATE MACRO make_quotes(n, symbols) AS TABLE
SELECT 'T' || pick(i, 0, symbols) AS symbol, moment(1000 * i) AS time, 20 + pick(i, 1, 40_000) / 100 AS price
FROM range(scaled(n)) t(i);
CREATE MACRO make_trades(n, symbols, gap) AS TABLE
SELECT 'T' || pick(i, 2, symbols) AS symbol, moment(gap * i + 300) AS time, 1 + pick(i, 3, 500) AS shares
FROM range(scaled(n)) t(i);

-- case: in_time_order
CREATE TABLE quotes AS FROM make_quotes(3_000_000, 1000);
CREATE TABLE trades AS FROM make_trades(1_500_000, 1000, 2000);
-- inputs: trades quotes
-- polars: trades.join_asof(quotes, on='time', by='symbol', check_sortedness=False)
-- polars: .select(col('price').count(), value=(col('shares') * col('price')).sum())
-- clickhouse: same
SELECT count(*), sum(shares * price) FROM trades ASOF JOIN quotes USING (symbol, time);

-- case: in_symbol_order
CREATE TABLE quotes AS FROM make_quotes(3_000_000, 1000) ORDER BY symbol, time;
CREATE TABLE trades AS FROM make_trades(1_500_000, 1000, 2000) ORDER BY symbol, time;
-- inputs: trades quotes
-- polars: trades.join_asof(quotes, on='time', by='symbol', check_sortedness=False)
-- polars: .select(col('price').count(), value=(col('shares') * col('price')).sum())
-- clickhouse: same
SELECT count(*), sum(shares * price) FROM trades ASOF JOIN quotes USING (symbol, time);

-- case: shuffled
CREATE TABLE quotes AS FROM make_quotes(3_000_000, 1000) ORDER BY hash(time);
CREATE TABLE trades AS FROM make_trades(1_500_000, 1000, 2000) ORDER BY hash(time);
-- inputs: trades quotes
-- polars: trades.sort('time').join_asof(quotes.sort('time'), on='time', by='symbol', check_sortedness=False)
-- polars: .select(col('price').count(), value=(col('shares') * col('price')).sum())
-- clickhouse: same
SELECT count(*), sum(shares * price) FROM trades ASOF JOIN quotes USING (symbol, time);

-- case: many_symbols
CREATE TABLE quotes AS FROM make_quotes(1_500_000, scaled(300_000));
CREATE TABLE trades AS FROM make_trades(1_500_000, scaled(300_000), 1000);
-- inputs: trades quotes
-- polars: trades.join_asof(quotes, on='time', by='symbol', check_sortedness=False)
-- polars: .select(col('price').count(), value=(col('shares') * col('price')).sum())
-- clickhouse: same
SELECT count(*), sum(shares * price) FROM trades ASOF JOIN quotes USING (symbol, time);

-- case: few_trades
CREATE TABLE quotes AS FROM make_quotes(3_000_000, 1000);
CREATE TABLE trades AS FROM make_trades(5000, 1000, 600_000);
-- inputs: trades quotes
-- polars: trades.join_asof(quotes, on='time', by='symbol', check_sortedness=False)
-- polars: .select(col('price').count(), value=(col('shares') * col('price')).sum())
-- clickhouse: same
SELECT count(*), sum(shares * price) FROM trades ASOF JOIN quotes USING (symbol, time);

-- case: no_symbol
-- ClickHouse is left out: its hash ASOF join needs an equality key.
CREATE TABLE quotes AS SELECT time, price FROM make_quotes(3_000_000, 1);
CREATE TABLE trades AS SELECT time, shares FROM make_trades(3_000_000, 1, 1000);
-- inputs: trades quotes
-- polars: trades.join_asof(quotes, on='time', check_sortedness=False)
-- polars: .select(col('price').count(), value=(col('shares') * col('price')).sum())
SELECT count(*), sum(shares * price) FROM trades ASOF JOIN quotes USING (time);

-- case: maximum_age
-- Small, because official DuckDB compares every trade with every quote.
CREATE TABLE quotes AS FROM make_quotes(10_000, 20);
CREATE TABLE trades AS FROM make_trades(5000, 20, 2000);
-- inputs: trades quotes
-- polars: trades.join_asof(quotes, on='time', by='symbol', tolerance='25ms', check_sortedness=False)
-- polars: .select(col('price').count(), value=(col('shares') * col('price')).sum())
SELECT count(*), sum(shares * price)
FROM trades t ASOF JOIN quotes q
  ON t.symbol = q.symbol AND t.time >= q.time AND t.time - q.time <= INTERVAL 25 MILLISECONDS;
