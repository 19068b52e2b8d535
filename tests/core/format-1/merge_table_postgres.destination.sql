PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE IF NOT EXISTS "_spillway_loads" ("writer_id" BIGINT NOT NULL, "table_id" BIGINT, "load_id" BIGINT, "loaded_ms" BIGINT, "contents" TEXT, "table_name" TEXT, "model" TEXT, PRIMARY KEY ("writer_id"));
INSERT INTO _spillway_loads VALUES(6168221418001068816,2369695774794933982,5177476393653879571,1799369800822,'rows','copy','default/shop');
CREATE TABLE IF NOT EXISTS "copy" ("id" BIGINT NOT NULL, "plan" TEXT, PRIMARY KEY ("id"));
INSERT INTO copy VALUES(1,'a');
INSERT INTO copy VALUES(2,'a');
INSERT INTO copy VALUES(3,'a');
COMMIT;
