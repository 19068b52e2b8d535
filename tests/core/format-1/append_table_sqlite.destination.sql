PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE IF NOT EXISTS "_spillway_loads" ("writer_id" BIGINT NOT NULL, "table_id" BIGINT, "load_id" BIGINT, "loaded_ms" BIGINT, "contents" TEXT, "table_name" TEXT, "model" TEXT, PRIMARY KEY ("writer_id"));
INSERT INTO _spillway_loads VALUES(6168221418001068816,2369695774794933982,1276520051762197610,1799369799673,'rows','copy','default/shop');
CREATE TABLE IF NOT EXISTS "copy" ("id" BIGINT, "plan" TEXT);
INSERT INTO copy VALUES(1,'a');
INSERT INTO copy VALUES(2,'a');
INSERT INTO copy VALUES(3,'a');
COMMIT;
