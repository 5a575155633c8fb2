-- Text may hold a zero byte, which PostgreSQL refuses; cutting or stripping it merges distinct keys.
-- PostgreSQL halts: code
-- setup
CREATE TABLE scan (code VARCHAR(8) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin PRIMARY KEY, body TEXT);
INSERT INTO scan VALUES ('qr', 'plain'), ('q\0r', 'mid\0dle'), ('q', '\0first');
-- changes
INSERT INTO scan VALUES ('q\0s', 'last\0');
UPDATE scan SET body = '\0' WHERE code = 'q\0r';
