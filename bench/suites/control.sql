-- Timed on two processes of one build. A win here is the machine's noise or the method's bias, and fails the run.

CREATE TABLE events AS
SELECT (hash(i) % 50_000)::BIGINT AS key, i AS time, i % 100 AS value FROM range(scaled(2_000_000)) t(i);

-- case: short_scan
SELECT sum(value) FROM events WHERE key % 3 = 0;

-- case: group_by
SELECT count(*), max(n) FROM (SELECT count(*) AS n FROM events GROUP BY key, value % 8);

-- case: aggregate_over_join
SELECT count(*), sum(a.value) FROM events a JOIN events b USING (key);

-- case: asof_join
SELECT count(*), sum(b.value) FROM events a ASOF JOIN events b ON a.key = b.key AND a.time > b.time;
