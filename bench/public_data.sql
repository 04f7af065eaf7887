-- Turns the downloads in the current folder into the files that the suites read. docs/benchmarks.md names the sources.

.shell mkdir -p dblp flights

COPY (FROM read_csv('com-dblp.ungraph.txt.gz', delim = '\t', comment = '#', header = false, names = ['fromNode', 'toNode']))
TO 'dblp/edges.parquet';

SET TimeZone = 'UTC';
CREATE MACRO hourly(file) AS TABLE
SELECT * REPLACE (time_hour::TIMESTAMP AS time_hour) FROM read_csv(file, nullstr = ['NA', ''], sample_size = -1);
COPY (FROM hourly('flights.csv')) TO 'flights/flights.parquet';
COPY (FROM hourly('weather.csv')) TO 'flights/weather.parquet';
COPY (FROM read_csv('planes.csv', nullstr = ['NA', ''])) TO 'flights/planes.parquet';
