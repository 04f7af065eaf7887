-- An aggregate over a tree of three or more tables.

CREATE MACRO pick(i, salt, n) AS (hash(i * 8 + salt) % n)::BIGINT;

-- case: chain
-- Listens, to the playlists that hold the track, to those playlists' followers.
CREATE TABLE listens AS
SELECT pick(i, 0, scaled(100_000)) AS track, pick(i, 1, 3000) / 10 AS seconds FROM range(scaled(1_000_000)) t(i);
CREATE TABLE entries AS
SELECT pick(i, 2, scaled(100_000)) AS track, pick(i, 3, scaled(80_000)) AS playlist FROM range(scaled(500_000)) t(i);
CREATE TABLE follows AS
SELECT pick(i, 4, scaled(80_000)) AS playlist, 16 + pick(i, 5, 60) AS age FROM range(scaled(400_000)) t(i);
-- inputs: listens entries follows
-- staged: WITH f AS (SELECT playlist, count(*) AS n, sum(age)::BIGINT AS ages FROM follows GROUP BY playlist),
-- staged: e AS (SELECT track, sum(n)::BIGINT AS n, sum(ages)::BIGINT AS ages FROM entries JOIN f USING (playlist) GROUP BY track)
-- staged: SELECT sum(n), sum(seconds * n), sum(ages) / sum(n) FROM listens JOIN e USING (track)
-- polars: listens.join(entries, on='track').join(follows, on='playlist')
-- polars: .select(pl.len(), col('seconds').sum(), col('age').mean())
-- clickhouse: same
SELECT count(*), sum(seconds), avg(age)
FROM listens l JOIN entries e ON l.track = e.track JOIN follows f ON e.playlist = f.playlist;

-- case: star
-- Two tables of events around one of patients.
CREATE TABLE patients AS SELECT i AS patient, 'clinic ' || pick(i, 0, 25) AS clinic FROM range(scaled(150_000)) t(i);
CREATE TABLE tests AS
SELECT pick(i, 1, scaled(150_000)) AS patient, pick(i, 2, 2000) / 10 AS result FROM range(scaled(2_000_000)) t(i);
CREATE TABLE doses AS
SELECT pick(i, 3, scaled(150_000)) AS patient, pick(i, 4, 100_000) AS dose FROM range(scaled(750_000)) t(i);
-- inputs: patients tests doses
-- staged: WITH t AS (SELECT patient, count(*) AS tn, sum(result) AS results FROM tests GROUP BY patient),
-- staged: d AS (SELECT patient, count(*) AS dn, max(dose) AS dose FROM doses GROUP BY patient)
-- staged: SELECT clinic, sum(tn * dn), sum(results * dn) / sum(tn * dn), max(dose)
-- staged: FROM patients JOIN t USING (patient) JOIN d USING (patient) GROUP BY clinic
-- polars: tests.join(doses.join(patients, on='patient'), on='patient')
-- polars: .group_by('clinic').agg(pl.len(), col('result').mean(), col('dose').max())
-- clickhouse: same
SELECT clinic, count(*), avg(result), max(dose)
FROM patients p JOIN tests t ON p.patient = t.patient JOIN doses d ON p.patient = d.patient GROUP BY clinic;

-- case: snowflake
-- Foreign keys only, and groups from two branches.
CREATE TABLE sales AS
SELECT pick(i, 0, scaled(50_000)) AS item, pick(i, 1, 2000) AS shop, pick(i, 2, 20_000) AS cents
FROM range(scaled(4_000_000)) t(i);
CREATE TABLE items AS SELECT i AS item, pick(i, 3, 500) AS brand FROM range(scaled(50_000)) t(i);
CREATE TABLE brands AS SELECT i AS brand, 'maker ' || pick(i, 4, 20) AS maker FROM range(500) t(i);
CREATE TABLE shops AS SELECT i AS shop, 'state ' || pick(i, 5, 12) AS state FROM range(2000) t(i);
-- inputs: sales items brands shops
-- polars: sales.join(items.join(brands, on='brand'), on='item').join(shops, on='shop')
-- polars: .group_by('maker', 'state').agg(col('cents').sum())
-- clickhouse: same
SELECT maker, state, sum(cents)
FROM sales s JOIN items i ON s.item = i.item JOIN brands b ON i.brand = b.brand JOIN shops h ON s.shop = h.shop
GROUP BY maker, state;

-- case: two_distinct_counts
-- Two counts for each parent, as an ORM writes them.
CREATE TABLE projects AS SELECT i AS project FROM range(scaled(500)) t(i);
CREATE TABLE tickets AS SELECT i AS ticket, pick(i, 0, scaled(450)) AS project FROM range(scaled(90_000)) t(i);
CREATE TABLE members AS SELECT pick(i, 1, 5000) AS member, pick(i, 2, scaled(480)) AS project FROM range(scaled(24_000)) t(i);
-- inputs: projects tickets members
-- staged: WITH t AS (SELECT project, count(DISTINCT ticket) AS a FROM tickets GROUP BY project),
-- staged: m AS (SELECT project, count(DISTINCT member) AS b FROM members GROUP BY project)
-- staged: SELECT project, coalesce(a, 0), coalesce(b, 0) FROM projects LEFT JOIN t USING (project) LEFT JOIN m USING (project)
-- polars: projects.join(tickets, on='project', how='left').join(members, on='project', how='left')
-- polars: .group_by('project').agg(col('ticket', 'member').drop_nulls().n_unique())
-- clickhouse: same
SELECT p.project, count(DISTINCT ticket), count(DISTINCT member)
FROM projects p LEFT JOIN tickets t ON p.project = t.project LEFT JOIN members m ON p.project = m.project
GROUP BY p.project;
