-- Reads only. Each query is one statement that begins with SELECT or WITH, so that it can also be planned alone.

-- Scans, filters and aggregates
SELECT carriage, tracked, sum(kilos), sum(postage * (1 - rebate)), sum(postage * (1 + rebate) * kilos), avg(rebate), count(*)
  FROM parcels WHERE sent < DATE '2025-03-01' GROUP BY ALL ORDER BY ALL;
SELECT sum(postage * rebate), min(due), max(distance), avg(litres), count(customs) FROM parcels
  WHERE arrived BETWEEN DATE '2021-01-01' AND DATE '2022-06-01' AND rebate > 0.04 AND kilos <= 30;
SELECT depot_id, sum(customs), avg(customs), min(customs), max(litres), sum(litres), stddev(distance), sum(distance) FROM parcels GROUP BY 1;
SELECT booking_id, sum(kilos), count(*), max(arrived) FROM parcels GROUP BY 1 HAVING sum(kilos) > 215;
SELECT recipient_id, tariff_id % 9, sum(customs), avg(distance) FROM parcels GROUP BY ALL ORDER BY 3 DESC, 1, 2 LIMIT 50;
SELECT van, date_trunc('month', taken), count(*), avg(speed), min(degrees), max(taken), sum(fuel), arg_max(degrees, taken) FROM readings
  GROUP BY ALL ORDER BY 3 DESC LIMIT 20;
SELECT depot_id, count(DISTINCT sender_id), count(DISTINCT van), count(*) FILTER (speed > 50), corr(speed, degrees) FROM readings GROUP BY 1;
SELECT count(DISTINCT booking_id), approx_count_distinct(recipient_id), bool_or(due < arrived), any_value(carriage) FROM parcels;
SELECT time_bucket(INTERVAL 90 DAYS, taken), median(degrees), quantile_cont(speed, 0.9), mode(depot_id) FROM readings GROUP BY 1;
SELECT service, median(insured), max(remark), length(string_agg(state)), len(list(sender_id)) FROM bookings GROUP BY 1;
SELECT count(*) FROM (SELECT DISTINCT sender_id, taken::DATE, van FROM readings);
SELECT count(*), sum(kilos) FROM parcels WHERE (carriage IN ('van', 'rail') AND litres BETWEEN 5 AND 40)
  OR (tracked = 'y' AND customs > 150 AND depot_id <> 3) OR depot_id IS NULL OR tariff_id IN (4, 77, 900, 1200, 5000, 7000, 7001);

-- Expressions
SELECT substr(phone, 1, 2), count(*), sum(credit), max(upper(name) || lower(town)), sum(length(token::VARCHAR)) FROM senders GROUP BY 1;
SELECT count(*) FILTER (remark LIKE '%gate%late%'), count(*) FILTER (remark LIKE 'cold%'), count(*) FILTER (remark LIKE '%box'),
  count(*) FILTER (remark ILIKE '%DOOR%'), sum(regexp_matches(remark, '[0-4]{3} s')::INTEGER), max(replace(remark, 'e', '')),
  min(split_part(remark, ' ', 3)::INTEGER), max(trim(left(remark, 9))) FROM bookings;
SELECT year(booked), month(booked), sum(date_diff('day', entered, booked)), max(entered + INTERVAL 3 DAYS), max(booked - INTERVAL 1 MONTH),
  avg(epoch(entered)), max(strftime(entered, '%Y-%m-%d')), sum(hour(entered)), min(entered - booked) FROM bookings GROUP BY ALL;
SELECT sum(CASE WHEN carriage = 'van' THEN customs ELSE 0 END), sum(CASE WHEN arrived - due > 5 THEN 1 WHEN arrived >= due THEN 2 END),
  sum(coalesce(litres, 0) * coalesce(customs, 0)), avg(postage / kilos), sum(round(abs(distance - 400) * 1.6 + 2, 1)),
  max(greatest(due, arrived)), sum(customs::DECIMAL(18, 2) - rebate), sum(litres + piece), avg(ln(1 + distance) / nullif(piece, 0)) FROM parcels;
SELECT sum(list_sum([piece, litres])), max({'day': due, 'piece': piece}), sum(hash(tariff_id, carriage, distance)) FROM parcels WHERE piece = 0;
SELECT word, count(*) FROM (SELECT unnest(string_split(remark, ' ')) AS word FROM bookings) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 9;

-- Joins
SELECT region, year, sum(customs), avg(litres) FROM parcels JOIN depots USING (depot_id) JOIN days USING (day_id) GROUP BY ALL;
SELECT code, terms, avg(customs), sum(litres) FROM parcels JOIN tariffs USING (tariff_id) JOIN days USING (day_id)
  WHERE year = 2022 AND month IN (3, 4, 5) AND class IN ('class 1', 'class 7', 'class 30') AND fee BETWEEN 5 AND 70 GROUP BY ALL ORDER BY ALL LIMIT 100;
SELECT s.name, town, phone, sum(postage * (1 - rebate)) AS paid FROM senders s JOIN bookings USING (sender_id) JOIN parcels USING (booking_id)
  WHERE booked >= DATE '2023-01-01' AND booked < DATE '2023-09-01' AND tracked = 'n' GROUP BY ALL ORDER BY paid DESC LIMIT 20;
SELECT a.region, b.region, year(sent), sum(postage) FROM parcels p JOIN bookings USING (booking_id) JOIN senders s USING (sender_id)
  JOIN depots a ON a.depot_id = s.depot_id JOIN depots b ON b.depot_id = p.depot_id JOIN tariffs USING (tariff_id)
  WHERE terms LIKE '%cold%' AND a.zone <> b.zone GROUP BY ALL;
SELECT booking_id, booked, sum(postage) FROM bookings JOIN parcels USING (booking_id) WHERE service = 'economy' AND arrived > due
  GROUP BY ALL ORDER BY 3 DESC LIMIT 10;
SELECT class, kind, town, grouping(kind), sum(customs), count(*) FROM parcels JOIN tariffs USING (tariff_id) JOIN senders ON sender_id = recipient_id
  WHERE NOT is_blocked AND founded < 1970 GROUP BY ROLLUP (class, kind, town) ORDER BY ALL NULLS FIRST LIMIT 100;
SELECT n, count(*) FROM (SELECT s.sender_id, count(booking_id) AS n FROM senders s
  LEFT JOIN bookings b ON b.sender_id = s.sender_id AND remark NOT LIKE '%wet%door%' GROUP BY 1) GROUP BY 1;
SELECT count(*), sum(a.customs - coalesce(b.customs, 0)) FROM parcels a LEFT JOIN (FROM parcels WHERE litres < 10) b USING (booking_id, tariff_id);
SELECT count(*), count(a.name), count(b.name) FROM (FROM senders WHERE credit > 0) a FULL JOIN (FROM senders WHERE founded > 1960) b USING (name);
SELECT a.kind, max(b.credit) FROM senders a JOIN senders b USING (token) GROUP BY 1;
SELECT service, count(*), avg(speed) FROM bookings JOIN readings USING (sender_id) WHERE state = 'X' AND depot_id < 30 AND taken > entered GROUP BY 1;
SELECT service, count(*) FROM bookings b WHERE booked < DATE '2021-01-01'
  AND EXISTS (FROM parcels p WHERE p.booking_id = b.booking_id AND due < arrived) GROUP BY 1;
SELECT depot_id, count(*) FROM parcels a WHERE carriage = 'ferry' AND depot_id < 20
  AND NOT EXISTS (FROM parcels b WHERE b.booking_id = a.booking_id AND b.tariff_id <> a.tariff_id AND b.arrived > b.due) GROUP BY 1;
SELECT count(*) FROM senders WHERE sender_id NOT IN (SELECT sender_id FROM bookings WHERE state = 'P')
  OR sender_id IN (SELECT recipient_id FROM parcels WHERE litres = 7);
SELECT sum(postage) FROM parcels p JOIN tariffs t USING (tariff_id)
  WHERE size = 9 AND kilos < (SELECT 0.5 * avg(kilos) FROM parcels WHERE tariff_id = t.tariff_id) AND fee > (SELECT avg(fee) FROM tariffs);
SELECT van, avg(degrees) FROM readings r ASOF JOIN bookings b ON r.sender_id = b.sender_id AND taken >= entered GROUP BY 1 ORDER BY 2 LIMIT 5;
SELECT count(*), sum(insured) FROM bookings JOIN (SELECT taken, taken + INTERVAL 20 MINUTES AS until FROM readings
  WHERE depot_id < 20) ON entered BETWEEN taken AND until;
SELECT count(*) FROM tariffs, depots WHERE fee * zone > latitude + size;

-- Shared subplans, sets, windows and sorts
WITH yearly AS (SELECT name, town, kind, year, sum(customs) AS total FROM parcels JOIN days USING (day_id)
    JOIN senders ON sender_id = recipient_id GROUP BY ALL
  UNION ALL SELECT name, town, kind, -year(booked), sum(insured) FROM bookings JOIN senders USING (sender_id) GROUP BY ALL)
  SELECT a.name, a.town FROM yearly a JOIN yearly b USING (name) WHERE a.year = 2021 AND b.year = -2022 AND a.total > b.total / 90 ORDER BY ALL LIMIT 100;
SELECT count(*) FROM (SELECT name, town FROM senders JOIN bookings USING (sender_id)
  INTERSECT SELECT name, town FROM senders JOIN readings USING (sender_id)
  EXCEPT SELECT name, town FROM senders WHERE is_blocked UNION SELECT code, class FROM tariffs);
SELECT van, degrees FROM readings QUALIFY row_number() OVER (PARTITION BY van ORDER BY speed DESC, taken) = 2 LIMIT 5;
SELECT max(place), sum(total), max(earlier), avg(mean) FROM (SELECT rank() OVER (PARTITION BY service ORDER BY insured DESC) AS place,
  sum(insured) OVER recent AS total, lag(booked) OVER recent AS earlier, avg(insured) OVER (PARTITION BY state, booked) AS mean FROM bookings
  WINDOW recent AS (PARTITION BY sender_id ORDER BY entered ROWS 5 PRECEDING));
SELECT remark, insured FROM bookings ORDER BY service, remark OFFSET 349990;
SELECT * FROM readings ORDER BY sender_id, taken DESC OFFSET 799990;
WITH RECURSIVE chain(id, hops) AS (SELECT sender_id, 0 FROM senders WHERE is_blocked
  UNION SELECT (id * 7 + depot_id) % 90000, hops + 1 FROM chain JOIN senders ON sender_id = id WHERE hops < 9) SELECT count(*) FROM chain;
