-- Joins on inequalities, as people write them. A staged query is the same by a window function or an ASOF join.

CREATE MACRO pick(i, salt, n) AS (hash(i * 8 + salt) % n)::BIGINT;
CREATE MACRO make_readings(n) AS TABLE
SELECT i AS id, pick(i, 0, 800) AS meter, 10 * i AS time, pick(i, 1, 5000) AS watts FROM range(scaled(n)) t(i);
CREATE MACRO make_alarms(n, gap) AS TABLE
SELECT i AS id, pick(i, 2, 800) AS meter, gap * i + 3 AS time FROM range(scaled(n)) t(i);
CREATE MACRO make_bookings(n, salt, longest) AS TABLE
SELECT i AS id, 'H' || pick(i, salt, 40) AS hall, pick(i, salt + 1, scaled(50_000_000)) AS opens, opens + 1 + pick(i, salt + 2, longest) AS closes
FROM range(scaled(n)) t(i);

-- case: rolling_total
CREATE TABLE readings AS FROM make_readings(2_000_000);
-- inputs: readings
-- staged: SELECT count(*), sum(total) FROM (
-- staged: SELECT sum(watts) OVER (PARTITION BY meter ORDER BY time RANGE 400_000 PRECEDING) AS total FROM readings)
-- polars: readings.with_columns(total=col('watts').rolling_sum_by('time', window_size='400000i', closed='both').over('meter'))
-- polars: .select(pl.len(), col('total').sum())
-- clickhouse: SELECT count(*), sum(total) FROM (
-- clickhouse: SELECT sum(watts) OVER (PARTITION BY meter ORDER BY time RANGE 400000 PRECEDING) AS total FROM readings)
SELECT count(*), sum(total) FROM (
  SELECT sum(b.watts) AS total
  FROM readings a JOIN readings b ON a.meter = b.meter AND b.time BETWEEN a.time - 400_000 AND a.time GROUP BY a.id);

-- case: window_peak
CREATE TABLE readings AS FROM make_readings(2_000_000);
CREATE TABLE alarms AS FROM make_alarms(500_000, 40);
-- inputs: alarms readings
-- staged: SELECT count(*), sum(peak) FROM (
-- staged: SELECT alarm, max(watts) OVER (PARTITION BY meter ORDER BY time RANGE 200_000 PRECEDING) AS peak
-- staged: FROM (SELECT true AS alarm, meter, time, NULL AS watts FROM alarms UNION ALL SELECT false, meter, time, watts FROM readings))
-- staged: WHERE alarm
-- polars: pl.concat([readings.select('meter', 'time', 'watts'), alarms.select('meter', 'time')], how='diagonal').sort('time')
-- polars: .with_columns(peak=col('watts').fill_null(0).rolling_max_by('time', window_size='200000i', closed='both').over('meter'))
-- polars: .filter(col('watts').is_null()).select(pl.len(), col('peak').sum())
-- clickhouse: SELECT count(*), sum(peak) FROM (
-- clickhouse: SELECT alarm, max(watts) OVER (PARTITION BY meter ORDER BY time RANGE 200000 PRECEDING) AS peak
-- clickhouse: FROM (SELECT true AS alarm, meter, time, 0 AS watts FROM alarms UNION ALL SELECT false, meter, time, watts FROM readings))
-- clickhouse: WHERE alarm
SELECT count(*), sum(peak) FROM (
  SELECT max(r.watts) AS peak
  FROM alarms a LEFT JOIN readings r ON a.meter = r.meter AND r.time BETWEEN a.time - 200_000 AND a.time GROUP BY a.id);

-- case: overlap_counts
CREATE TABLE bookings AS FROM make_bookings(2_000_000, 0, 500);
CREATE TABLE closures AS FROM make_bookings(100_000, 3, 100_000);
-- inputs: closures bookings
-- polars-bio: pb.count_overlaps(closures, bookings, cols1=['hall', 'opens', 'closes'], cols2=['hall', 'opens', 'closes'])
-- polars-bio: .select(pl.len(), most=col('count').max(), total=col('count').sum())
SELECT count(*), max(n), sum(n) FROM (
  SELECT count(b.id) AS n
  FROM closures c LEFT JOIN bookings b ON c.hall = b.hall AND b.opens < c.closes AND c.opens < b.closes GROUP BY c.id);

-- case: overlap_rows
CREATE TABLE bookings AS FROM make_bookings(120_000, 0, 20_000);
CREATE TABLE closures AS FROM make_bookings(120_000, 3, 100_000);
-- inputs: closures bookings
-- polars-bio: pb.overlap(closures, bookings, cols1=['hall', 'opens', 'closes'], cols2=['hall', 'opens', 'closes'])
-- polars-bio: .select(pl.len(), (col('id_1') ^ col('id_2')).sum())
-- clickhouse: SELECT count(*), sum(bitXor(b.id, c.id)) FROM closures c JOIN bookings b
-- clickhouse: ON c.hall = b.hall AND b.opens < c.closes AND c.opens < b.closes
SELECT count(*), sum(xor(b.id, c.id)) FROM closures c JOIN bookings b ON c.hall = b.hall AND b.opens < c.closes AND c.opens < b.closes;

-- case: points_in_ranges
CREATE TABLE tariffs AS SELECT 1000 * i AS low, low + pick(i, 0, 1000) AS high, pick(i, 1, 90) AS rate FROM range(scaled(500_000)) t(i);
CREATE TABLE calls AS SELECT i AS id, pick(i, 2, scaled(500_000_000)) AS number FROM range(scaled(2_000_000)) t(i);
-- inputs: calls tariffs
-- polars: calls.join_where(tariffs, col('number') >= col('low'), col('number') <= col('high'))
-- polars: .select(pl.len(), (col('id') ^ col('rate')).sum())
SELECT count(*), sum(xor(id, rate)) FROM calls JOIN tariffs ON number BETWEEN low AND high;

-- case: open_each_day
CREATE TABLE leases AS SELECT pick(i, 0, 8) AS kind, pick(i, 1, 3000) AS first, first + pick(i, 2, 400) AS last, pick(i, 3, 900) AS rent
FROM range(scaled(3_000_000)) t(i);
CREATE TABLE days AS SELECT i AS day FROM range(3400) t(i);
-- inputs: days leases
-- staged: SELECT max(due), sum(due) FROM (
-- staged: SELECT sum(change) OVER (PARTITION BY kind ORDER BY day) AS due FROM days CROSS JOIN range(8) k(kind) LEFT JOIN (
-- staged: SELECT kind, day, sum(rent) AS change FROM (SELECT kind, first AS day, rent FROM leases UNION ALL SELECT kind, last + 1, -rent FROM leases)
-- staged: GROUP BY ALL) USING (kind, day))
SELECT max(due), sum(due) FROM (SELECT sum(rent) AS due FROM days JOIN leases ON day BETWEEN first AND last GROUP BY day, kind);

-- case: points_in_boxes
CREATE TABLE masts AS SELECT i AS id, pick(i, 0, 1_000_000) AS x, pick(i, 1, scaled(1_000_000)) AS y FROM range(scaled(500_000)) t(i);
CREATE TABLE homes AS SELECT i AS id, pick(i, 2, 1_000_000) AS x, pick(i, 3, scaled(1_000_000)) AS y FROM range(scaled(500_000)) t(i);
-- inputs: homes masts
SELECT count(*), sum(xor(h.id, m.id)) FROM homes h JOIN masts m ON abs(h.x - m.x) <= 1000 AND abs(h.y - m.y) <= 1000;

-- case: latest_by_lateral
CREATE TABLE readings AS FROM make_readings(2_000_000);
CREATE TABLE alarms AS FROM make_alarms(500_000, 40);
-- inputs: alarms readings
-- staged: SELECT count(*), sum(xor(a.id, watts)) FROM alarms a ASOF JOIN readings r USING (meter, time)
SELECT count(*), sum(xor(a.id, watts)) FROM alarms a,
LATERAL (SELECT watts FROM readings r WHERE r.meter = a.meter AND r.time <= a.time ORDER BY r.time DESC LIMIT 1);
