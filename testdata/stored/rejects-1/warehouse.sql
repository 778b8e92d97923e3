BEGIN TRANSACTION;
CREATE TABLE "_driftline_loads" (
  "table_name" TEXT NOT NULL,
  "load_id" BIGINT NOT NULL,
  "loaded_at" TIMESTAMPTZ,
  "job" TEXT,
  "status" TEXT,
  "rows_loaded" BIGINT,
  "rows_rejected" BIGINT,
  "revision" BIGINT,
  "committed" BIGINT,
  "record" TEXT,
  PRIMARY KEY ("table_name", "load_id")
);
INSERT INTO "_driftline_loads" VALUES('t',1,'2026-12-31 11:40:36.991345+00:00','parcels','loaded',2,6,1,1,'{"format":1,"content":{"load_id":1,"loaded_at":"2026-12-31T11:40:36.991345Z","job":"parcels","report":{"status":"loaded","dataset":"parcels","contract_version":1,"owner":null,"load_id":1,"bytes":49,"seconds":{"total":0.092},"files":{"loaded":1,"skipped":0},"rows":{"read":8,"loaded":2,"rejected":6},"drift":[],"warnings":[],"statements":["CREATE TABLE \"t\" (\n  \"id\" BIGINT,\n  \"kg\" BIGINT,\n  \"_load_id\" BIGINT,\n  \"_loaded_at\" TIMESTAMPTZ,\n  \"_source_file\" TEXT,\n  \"_source_row\" BIGINT\n);"],"error":null},"fresh_ledger":false,"restated":[],"loaded":[{"file":{"path":"/srv/feeds/drops/a.csv","size":49,"version":"31-6b363f34.286eac27-6b363f34.286eac27","hash":"75d2f79a4c268564b9032fc85ec62143"},"load_id":1,"source_files":["drops/a.csv"],"rows_read":8,"final_line_end":true,"layouts":[{"source_file":"drops/a.csv","headers":["ID","Kg"],"has_header":true,"settings":[{"name":"delimiter","value":";","declared":false},{"name":"quote","value":"\"","declared":false},{"name":"escape","value":"none","declared":false}],"is_opaque":false,"is_merged":false}]}],"refused":[],"columns":[{"name":"id","type":"int64","file":"drops/a.csv"},{"name":"kg","type":"int64","file":"drops/a.csv"}]}}');
CREATE TABLE "_driftline_rejects" (
  "job" TEXT,
  "load_id" BIGINT,
  "loaded_at" TIMESTAMPTZ,
  "source_file" TEXT,
  "row_number" BIGINT,
  "raw_line" TEXT,
  "column_name" TEXT,
  "reason" TEXT,
  "table_name" TEXT,
  "raw_json" TEXT
);
INSERT INTO "_driftline_rejects" VALUES('parcels',1,'2026-12-31 11:40:36.991345+00:00','drops/a.csv',3,'2;50','kg','the row fails the check `kg < 10`','t',NULL);
INSERT INTO "_driftline_rejects" VALUES('parcels',1,'2026-12-31 11:40:36.991345+00:00','drops/a.csv',4,'3;heavy','kg','`heavy` is not a valid int64','t',NULL);
INSERT INTO "_driftline_rejects" VALUES('parcels',1,'2026-12-31 11:40:36.991345+00:00','drops/a.csv',5,'4;','kg','the value is null, and the column is not nullable','t',NULL);
INSERT INTO "_driftline_rejects" VALUES('parcels',1,'2026-12-31 11:40:36.991345+00:00','drops/a.csv',6,'1;6','id','the value repeats in a unique column; it is first on line 2 of drops/a.csv','t',NULL);
INSERT INTO "_driftline_rejects" VALUES('parcels',1,'2026-12-31 11:40:36.991345+00:00','drops/a.csv',7,'5;7;spare',NULL,'the row has 3 value(s) for 2 column(s)','t',NULL);
INSERT INTO "_driftline_rejects" VALUES('parcels',1,'2026-12-31 11:40:36.991345+00:00','drops/a.csv',8,'6;"8',NULL,'a quote is not closed, or text follows a closing quote','t',NULL);
CREATE TABLE "_driftline_state" (
  "table_name" TEXT NOT NULL,
  "kind" TEXT NOT NULL,
  "last_load" BIGINT,
  "revision" BIGINT,
  "content" TEXT,
  PRIMARY KEY ("table_name", "kind")
);
INSERT INTO "_driftline_state" VALUES('t','counters',1,1,NULL);
INSERT INTO "_driftline_state" VALUES('t','schema',NULL,NULL,'{"format":1,"content":{"since":1,"tables":{"":{"foreign":false,"columns":[{"db_name":"id","sql_type":"BIGINT","name":"id","facts":{"driftline.nullable":"true","driftline.original_name":"ID","driftline.type":"int64"}},{"db_name":"kg","sql_type":"BIGINT","name":"kg","facts":{"driftline.nullable":"false","driftline.original_name":"Kg","driftline.type":"int64"}},{"db_name":"_load_id","sql_type":"BIGINT","name":"_load_id","facts":{"driftline.nullable":"true","driftline.original_name":"_load_id","driftline.type":"int64"}},{"db_name":"_loaded_at","sql_type":"TIMESTAMPTZ","name":"_loaded_at","facts":{"driftline.nullable":"true","driftline.original_name":"_loaded_at","driftline.type":"timestamptz"}},{"db_name":"_source_file","sql_type":"TEXT","name":"_source_file","facts":{"driftline.nullable":"true","driftline.original_name":"_source_file","driftline.type":"string"}},{"db_name":"_source_row","sql_type":"BIGINT","name":"_source_row","facts":{"driftline.nullable":"true","driftline.original_name":"_source_row","driftline.type":"int64"}}],"planned":[]}},"refused":[],"is_swapping":false}}');
CREATE TABLE "t" (
  "id" BIGINT,
  "kg" BIGINT,
  "_load_id" BIGINT,
  "_loaded_at" TIMESTAMPTZ,
  "_source_file" TEXT,
  "_source_row" BIGINT
);
INSERT INTO "t" VALUES(1,5,1,'2026-12-31 11:40:36.991345+00:00','drops/a.csv',2);
INSERT INTO "t" VALUES(7,9,1,'2026-12-31 11:40:36.991345+00:00','drops/a.csv',9);
COMMIT;
