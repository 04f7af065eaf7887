-- Writes and reads files, changes rows, and spills. It leaves the tables in memory, uncompressed, and current.
COPY bookings TO 'bookings.csv';
COPY senders TO 'senders.json';
COPY bookings TO 'bookings.parquet' (COMPRESSION zstd);
COPY parcels TO 'parcels.parquet';
COPY (SELECT *, depot_id % 3 AS part FROM readings) TO 'readings' (FORMAT parquet, PARTITION_BY part);
SELECT max(COLUMNS(*)) FROM 'bookings.csv';
SELECT max(COLUMNS(*)) FROM 'senders.json';
SELECT max(COLUMNS(*)) FROM 'parcels.parquet';
SELECT service, sum(postage), max(remark) FROM 'parcels.parquet' JOIN 'bookings.parquet' USING (booking_id)
  WHERE carriage = 'van' AND booked > DATE '2022-01-01' GROUP BY 1;
SELECT van, avg(speed), max(taken), sum(degrees) FROM 'readings/*/*.parquet' WHERE van >= 'V5' AND sender_id < 50000 GROUP BY 1;

CREATE TABLE accounts (sender_id BIGINT PRIMARY KEY, name VARCHAR, credit DECIMAL(15, 2));
INSERT INTO accounts SELECT sender_id, name, credit FROM senders;
UPDATE accounts SET credit = credit + 1 WHERE sender_id % 3 = 0;
DELETE FROM accounts WHERE credit < 0;
INSERT OR REPLACE INTO accounts SELECT sender_id, town, 0 FROM senders WHERE is_blocked;
SELECT sum(credit), max(name) FROM accounts;
DROP TABLE accounts;

SET memory_limit = '120MB';
SELECT count(*), max(n) FROM (SELECT postage, carriage, due, count(*) AS n FROM parcels GROUP BY ALL);
SELECT * FROM parcels ORDER BY postage OFFSET 1399990;
SELECT max(COLUMNS(*)) FROM parcels a JOIN parcels b USING (booking_id, piece);
RESET memory_limit;

ATTACH ':memory:' AS uncompressed;
COPY FROM DATABASE training TO uncompressed;
USE uncompressed;
