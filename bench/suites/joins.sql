-- An aggregate over one join. A result of many groups is folded into one row, so that printing is not what is timed.

CREATE MACRO pick(i, salt, n) AS (hash(i * 8 + salt) % n)::BIGINT;
CREATE MACRO make_views(n, users) AS TABLE
SELECT pick(i, 0, scaled(users)) AS visitor, pick(i, 1, 9000) / 10 AS seconds FROM range(scaled(n)) t(i);
CREATE MACRO make_orders(n, users) AS TABLE
SELECT pick(i, 2, scaled(users)) AS visitor, pick(i, 3, 20_000) AS cents FROM range(scaled(n)) t(i);

-- case: ungrouped
CREATE TABLE views AS FROM make_views(3_000_000, 60_000);
CREATE TABLE orders AS FROM make_orders(400_000, 60_000);
-- inputs: views orders
-- polars: views.join(orders, on='visitor').select(pl.len(), col('seconds').mean(), col('cents').sum())
-- clickhouse: same
SELECT count(*), avg(seconds), sum(cents) FROM views JOIN orders USING (visitor);

-- case: grouped_by_key
CREATE TABLE views AS FROM make_views(3_000_000, 200_000);
CREATE TABLE orders AS FROM make_orders(800_000, 200_000);
-- inputs: views orders
-- polars: views.join(orders, on='visitor').group_by('visitor').agg(a=col('seconds').sum(), b=col('cents').max())
-- polars: .select(pl.len(), col('a').max(), col('b').sum())
-- clickhouse: same
SELECT count(*), max(a), sum(b)
FROM (SELECT sum(seconds) AS a, max(cents) AS b FROM views JOIN orders USING (visitor) GROUP BY visitor);

-- case: million_sparse_keys
CREATE TABLE views AS SELECT hash(visitor) AS visitor, seconds FROM make_views(3_000_000, 1_000_000);
CREATE TABLE orders AS SELECT hash(visitor) AS visitor FROM make_orders(2_000_000, 1_000_000);
-- inputs: views orders
-- polars: views.join(orders, on='visitor').group_by('visitor').agg(a=col('seconds').sum())
-- polars: .select(pl.len(), col('a').max())
-- clickhouse: same
SELECT count(*), max(a) FROM (SELECT sum(seconds) AS a FROM views JOIN orders USING (visitor) GROUP BY visitor);

-- case: string_keys
CREATE TABLE views AS SELECT 'visitor' || visitor || '@example.org' AS email, seconds FROM make_views(1_500_000, 100_000);
CREATE TABLE orders AS SELECT 'visitor' || visitor || '@example.org' AS email FROM make_orders(400_000, 100_000);
-- inputs: views orders
-- polars: views.join(orders, on='email').group_by('email').agg(a=col('seconds').sum()).select(pl.len(), col('a').max())
-- clickhouse: same
SELECT count(*), max(a) FROM (SELECT sum(seconds) AS a FROM views JOIN orders USING (email) GROUP BY email);

-- case: foreign_key
-- Each row has one partner, so the join is no larger than its input.
CREATE TABLE orders AS FROM make_orders(6_000_000, 150_000);
CREATE TABLE visitors AS SELECT i AS visitor, 'region ' || pick(i, 4, 30) AS region FROM range(scaled(150_000)) t(i);
-- inputs: orders visitors
-- polars: orders.join(visitors, on='visitor').group_by('region').agg(pl.len(), col('cents').sum())
-- clickhouse: same
SELECT region, count(*), sum(cents) FROM orders JOIN visitors USING (visitor) GROUP BY region;

-- case: left_join
-- How many visitors have no order, one order, and so on.
CREATE TABLE orders AS FROM make_orders(3_000_000, 400_000);
CREATE TABLE visitors AS SELECT i AS visitor FROM range(scaled(500_000)) t(i);
-- inputs: visitors orders
-- polars: visitors.join(orders, on='visitor', how='left').group_by('visitor').agg(n=col('cents').count())
-- polars: .group_by('n').len()
-- clickhouse: same
SELECT n, count(*)
FROM (SELECT count(cents) AS n FROM visitors LEFT JOIN orders USING (visitor) GROUP BY visitor) GROUP BY n;

-- case: matrix_product
-- Groups from both sides, and a product across the join.
CREATE MACRO side() AS (300 * pow(scaled(1_000_000) / 1_000_000, 1 / 3))::BIGINT;
CREATE TABLE a AS SELECT i, k, pick(i * 1000 + k, 0, 100) / 4 AS x FROM range(side()) s(i), range(side()) t(k);
CREATE TABLE b AS SELECT k, j, pick(k * 1000 + j, 1, 100) / 4 AS y FROM range(side()) s(k), range(side()) t(j);
-- inputs: a b
-- polars: a.join(b, on='k').group_by('i', 'j').agg(z=(col('x') * col('y')).sum()).select(pl.len(), col('z').max())
-- clickhouse: same
SELECT count(*), max(z) FROM (SELECT sum(x * y) AS z FROM a JOIN b USING (k) GROUP BY i, j);
