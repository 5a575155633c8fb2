-- Arrays: bounds, dimensions, NULL elements, quoting, and arrays as keys.
-- setup
CREATE TABLE grid (id int PRIMARY KEY, n int[], t text[], b bytea[], x box[], j jsonb[]);
CREATE TABLE route (stops int[] PRIMARY KEY, name text);
INSERT INTO grid VALUES (1, '{1,2}', '{a}', NULL, NULL, NULL);
INSERT INTO route VALUES ('{1,2}', 'short'), ('{1,2,3}', 'long'), ('{}', 'none');
-- changes
INSERT INTO grid VALUES
  (2, '{{1,2},{3,NULL}}', ARRAY['NULL', NULL, '', 'a,b', '"', '\', '{}', ' x '], ARRAY['\x00'::bytea, ''],
   '{(1,1),(0,0);(3,3),(2,2)}', ARRAY['{"a": [1]}'::jsonb, 'null']),
  (3, '[-2:0]={7,8,9}', '{}', '{}', '{}', '{NULL}');
UPDATE grid SET n[5] = 5 WHERE id = 1;
UPDATE route SET stops = stops || 9 WHERE name = 'long';
UPDATE route SET name = 'empty' WHERE stops = '{}';
DELETE FROM route WHERE name = 'short';
