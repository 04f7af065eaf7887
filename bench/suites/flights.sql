-- Departures from New York in 2013, and the hourly weather at its three airports.

-- case: delay_by_wind
-- Each flight with the last weather report before it left.
CREATE TABLE flights AS
SELECT origin, time_hour::TIMESTAMP + to_minutes(minute + dep_delay) AS time, dep_delay
FROM 'flights/flights.parquet' WHERE dep_delay IS NOT NULL;
CREATE TABLE weather AS
SELECT origin, time_hour::TIMESTAMP AS time, (wind_speed / 5)::BIGINT AS wind
FROM 'flights/weather.parquet' WHERE wind_speed IS NOT NULL;
-- inputs: flights weather
-- polars: flights.sort('time').join_asof(weather, on='time', by='origin', check_sortedness=False)
-- polars: .drop_nulls('wind').group_by('wind').agg(pl.len(), col('dep_delay').mean())
-- clickhouse: same
SELECT wind, count(*), avg(dep_delay) FROM flights ASOF JOIN weather USING (origin, time) GROUP BY wind;

-- case: aircraft_pairs
-- For each pair of airports, the pairs of departures that one aircraft flew.
CREATE TABLE flights AS SELECT tailnum, origin, distance FROM 'flights/flights.parquet' WHERE tailnum IS NOT NULL;
-- inputs: flights flights
SELECT a.origin, b.origin, count(*), avg(b.distance)
FROM flights a JOIN flights b ON a.tailnum = b.tailnum GROUP BY a.origin, b.origin;

-- case: seats_by_maker
-- A foreign key and a small table: official DuckDB has little to waste here.
CREATE TABLE flights AS SELECT tailnum, distance FROM 'flights/flights.parquet' WHERE tailnum IS NOT NULL;
CREATE TABLE planes AS SELECT tailnum, manufacturer, seats FROM 'flights/planes.parquet';
-- inputs: flights planes
-- polars: flights.join(planes, on='tailnum').group_by('manufacturer').agg(col('seats').sum(), col('distance').mean())
-- clickhouse: same
SELECT manufacturer, sum(seats), avg(distance) FROM flights JOIN planes USING (tailnum) GROUP BY manufacturer;
