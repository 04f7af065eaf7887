-- Four ways in which the left side's times move through the right side's, which has a row at every time.

CREATE TABLE readings AS SELECT i AS time, (hash(i) % 1000)::BIGINT AS value FROM range(scaled(1_000_000)) t(i);

-- case: dense
-- Every probe moves on by one row.
CREATE TABLE probes AS SELECT time FROM readings;
-- inputs: probes readings
SELECT count(*), sum(value) FROM probes ASOF JOIN readings USING (time);

-- case: sparse
-- Every probe moves on by 500 rows.
CREATE TABLE probes AS SELECT time FROM readings WHERE time % 500 = 0;
-- inputs: probes readings
SELECT count(*), sum(value) FROM probes ASOF JOIN readings USING (time);

-- case: mixed
-- Long dense stretches take turns with long sparse ones.
CREATE TABLE probes AS SELECT time FROM readings WHERE time % 10_000 < 2500 OR time % 250 = 0;
-- inputs: probes readings
SELECT count(*), sum(value) FROM probes ASOF JOIN readings USING (time);

-- case: bursty
-- Bursts of 20 rows come at random, so that the size of the next step is hard to foresee.
CREATE TABLE probes AS SELECT time FROM readings WHERE hash(time // 20) % 3 = 0;
-- inputs: probes readings
SELECT count(*), sum(value) FROM probes ASOF JOIN readings USING (time);
