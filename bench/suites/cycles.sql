-- Cyclic joins on the table `edges`. Each edge of `links` leads to the greater node, so that a clique is found once.

CREATE MACRO make_links() AS TABLE
SELECT DISTINCT least(source, target) AS source, greatest(source, target) AS target FROM edges WHERE source <> target ORDER BY ALL;

-- case: triangles
CREATE TABLE links AS FROM make_links();
-- inputs: links
-- ladybug: MATCH (a)-[:links]->(b)-[:links]->(c), (a)-[:links]->(c) RETURN count(*)
SELECT count(*) FROM links ab JOIN links bc ON bc.source = ab.target JOIN links ac ON ac.source = ab.source AND ac.target = bc.target;

-- case: triangles_by_node
CREATE TABLE links AS FROM make_links() UNION ALL SELECT target, source FROM make_links();
-- inputs: links
-- ladybug: MATCH (a)-[:links]->(b)-[:links]->(c), (a)-[:links]->(c) WITH a.id AS node, count(*) AS n RETURN count(*), max(n)
SELECT count(*), max(n) FROM (
  SELECT count(*) AS n
  FROM links ab JOIN links bc ON bc.source = ab.target JOIN links ac ON ac.source = ab.source AND ac.target = bc.target
  GROUP BY ab.source);

-- case: rings_of_four
CREATE TABLE links AS FROM make_links();
-- inputs: links
-- ladybug: MATCH (a)-[:links]->(b)-[:links]->(d), (a)-[:links]->(c)-[:links]->(d) RETURN count(*)
SELECT count(*) FROM links ab, links bd, links ac, links cd
WHERE bd.source = ab.target AND ac.source = ab.source AND cd.source = ac.target AND cd.target = bd.target;

-- case: cliques_of_four
CREATE TABLE links AS FROM make_links();
-- inputs: links
-- ladybug: MATCH (a)-[:links]->(b)-[:links]->(c)-[:links]->(d), (a)-[:links]->(c), (a)-[:links]->(d), (b)-[:links]->(d)
-- ladybug: RETURN count(*)
SELECT count(*) FROM links ab
JOIN links bc ON bc.source = ab.target
JOIN links ac ON ac.source = ab.source AND ac.target = bc.target
JOIN links cd ON cd.source = bc.target
JOIN links ad ON ad.source = ab.source AND ad.target = cd.target
JOIN links bd ON bd.source = ab.target AND bd.target = cd.target;

-- case: triangles_with_tails
CREATE TABLE links AS FROM make_links();
-- inputs: links
-- ladybug: MATCH (a)-[:links]->(b)-[:links]->(c), (a)-[:links]->(c), (c)-[:links]->(d) RETURN count(*)
SELECT count(*)
FROM links ab JOIN links bc ON bc.source = ab.target JOIN links ac ON ac.source = ab.source AND ac.target = bc.target
JOIN links cd ON cd.source = bc.target;

-- case: round_trips
-- A few accounts make most transfers, many of them to the same partners.
CREATE MACRO account(i, salt) AS (scaled(100_000) * pow(hash(i, salt) / pow(2, 64), 3.5))::BIGINT;
CREATE TABLE transfers AS
SELECT account(i, 1) AS source, account(i, 2) AS target, (hash(i, 3) % 5000)::BIGINT AS cents FROM range(scaled(120_000)) t(i);
-- inputs: transfers
-- ladybug: MATCH (a)-[x:transfers]->(b)-[y:transfers]->(c)-[z:transfers]->(a) RETURN count(*), sum(x.cents), min(z.cents)
SELECT count(*), sum(x.cents), min(z.cents)
FROM transfers x JOIN transfers y ON y.source = x.target JOIN transfers z ON z.source = y.target AND z.target = x.source;
