-- A parcel carrier's records. Between them the columns have the common types, with and without NULLs, and are stored with
-- each of DuckDB's compressions.
CREATE MACRO draw(i, salt, n) AS (hash(i, salt) % n::UBIGINT)::BIGINT;
CREATE MACRO skewed(i, salt, n) AS draw(i, salt, n) * draw(i, -salt, n) // n;
CREATE MACRO pick(i, salt, choices) AS choices[1 + draw(i, salt, len(choices))];
CREATE MACRO mostly(i, salt, value) AS CASE WHEN draw(i, -salt, 25) > 0 THEN value END;
CREATE MACRO word(i, salt) AS
  pick(i, salt, ['fragile', 'door', 'neighbour', 'left', 'signed', 'heavy', 'gate', 'returned', 'cold', 'wet', 'late', 'box']);

CREATE TABLE days AS
SELECT (7000 + i)::INTEGER AS day_id, DATE '2015-01-01' + i::INTEGER AS day, year(day)::INTEGER AS year,
  month(day)::INTEGER AS month, (i // 7)::INTEGER AS week, dayname(day) AS weekday
FROM range(20000) t(i);

CREATE TABLE depots AS
SELECT i::INTEGER AS depot_id, 'Depot of district ' || i AS name, pick(i, 1, ['north', 'south', 'east', 'west', 'isles']) AS region,
  (i % 17)::SMALLINT AS zone, draw(i, 2, 900000) / 1e4 AS latitude, (i % 3)::TINYINT AS shifts
FROM range(120) t(i);

CREATE TABLE senders AS
SELECT i AS sender_id, format('Sender {:09d}', i) AS name, md5(i::VARCHAR)::UUID AS token, draw(i, 3, 120)::INTEGER AS depot_id,
  mostly(i, 4, pick(i, 4, ['shop', 'private', 'wholesale trader', 'public office'])) AS kind,
  mostly(i, 5, 'Town ' || draw(i, 5, 700)) AS town, format('{}-{}', 10 + draw(i, 6, 30), draw(i, 7, 9999999)) AS phone,
  (draw(i, 8, 1100000) / 100 - 1000)::DECIMAL(15, 2) AS credit, mostly(i, 9, (1940 + draw(i, 9, 60))::INTEGER) AS founded,
  draw(i, 10, 20) = 0 AS is_blocked
FROM range(90000) t(i);

CREATE TABLE tariffs AS
SELECT i::INTEGER AS tariff_id, format('TARIFF-{:09d}', i // 2) AS code, 'class ' || draw(i, 11, 40) AS class,
  concat_ws(' ', word(i, 12), word(i, 13), word(i, 14), i) AS terms, mostly(i, 15, (draw(i, 15, 9000) / 100)::DECIMAL(7, 2)) AS fee,
  draw(i, 16, 50)::INTEGER AS size
FROM range(15000) t(i);

CREATE TABLE bookings AS
SELECT i * 4 + i % 2 AS booking_id, skewed(i, 17, 90000) AS sender_id, DATE '2020-01-01' + draw(i, 18, 2000)::INTEGER AS booked,
  TIMESTAMP '2020-01-01' + to_seconds(i * 400) AS entered, pick(i, 19, ['A', 'P', 'X']) AS state,
  pick(i, 20, ['same day', 'overnight express', 'economy', 'registered post']) AS service,
  (draw(i, 21, 5000000) / 100)::DECIMAL(15, 2) AS insured,
  concat_ws(' ', word(i, 22), word(i, 23), draw(i, 24, 100000), word(i, 25), word(i, 26)) AS remark
FROM range(350000) t(i);

CREATE TABLE parcels AS
SELECT i // 4 * 4 + i // 4 % 2 AS booking_id, (i % 4)::INTEGER AS piece, draw(i, 27, 15000)::INTEGER AS tariff_id,
  mostly(i, 28, draw(i, 28, 120)::INTEGER) AS depot_id, mostly(i, 29, (8800 + i // 700)::INTEGER) AS day_id,
  mostly(i, 30, draw(i // 4, 30, 90000)) AS recipient_id, DATE '2020-01-01' + draw(i // 4, 18, 2000)::INTEGER AS sent,
  sent + draw(i, 31, 30)::INTEGER AS due, sent + draw(i, 32, 40)::INTEGER AS arrived,
  (1 + draw(i, 33, 60))::DECIMAL(15, 2) AS kilos, (draw(i, 34, 9000000) / 100)::DECIMAL(15, 2) AS postage,
  (draw(i, 35, 12) / 100)::DECIMAL(15, 2) AS rebate, mostly(i, 36, (draw(i, 36, 20000) / 100)::DECIMAL(7, 2)) AS customs,
  mostly(i, 37, draw(i, 37, 100)::INTEGER) AS litres, draw(i, 38, 80000) / 100 AS distance,
  pick(i, 39, ['van', 'bicycle', 'ferry', 'rail', 'hand it to a neighbour']) AS carriage, pick(i, 40, ['y', 'n']) AS tracked
FROM range(1400000) t(i);

CREATE TABLE readings AS
SELECT TIMESTAMP '2020-01-01' + to_microseconds(i * 170000000 + draw(i, 41, 1000000)) AS taken, 'V' || skewed(i, 42, 900) AS van,
  draw(i, 43, 120)::INTEGER AS depot_id, skewed(i // 3, 44, 90000) AS sender_id, round(20 + 9 * sin(i / 3000), 2) AS degrees,
  mostly(i, 45, sqrt(draw(i, 45, 9999))) AS speed, draw(i, 46, 1000)::FLOAT / 8 AS fuel, hash(i) AS serial
FROM range(800000) t(i);

CHECKPOINT;
