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
INSERT INTO "_driftline_loads" VALUES('t',1,'2026-12-31 08:36:16.823703+00:00','parcels','loaded',1,0,1,1,'{"format":1,"content":{"load_id":1,"loaded_at":"2026-12-31T08:36:16.823703Z","job":"parcels","report":{"status":"loaded","dataset":"parcels","contract_version":1,"owner":null,"load_id":1,"bytes":36,"seconds":{"total":0.066},"files":{"loaded":1,"skipped":0},"rows":{"read":1,"loaded":1,"rejected":0},"drift":[],"warnings":[],"statements":["CREATE TABLE \"t\" (\n  \"grams\" BIGINT,\n  \"fee\" TEXT,\n  \"sent\" DATE,\n  \"kilos\" BIGINT,\n  \"pounds\" BIGINT,\n  \"share\" TEXT,\n  \"due\" DATE,\n  \"label\" TEXT,\n  \"_load_id\" BIGINT,\n  \"_loaded_at\" TIMESTAMPTZ,\n  \"_source_file\" TEXT,\n  \"_source_row\" BIGINT\n);"],"error":null},"fresh_ledger":false,"restated":[],"loaded":[{"file":{"path":"/srv/feeds/parcels/drops/a.csv","size":36,"version":"24-6b361400.1761d119-6b361400.1761d119","hash":"14c2db11c883e0b17edec6f806e9b747"},"load_id":1,"source_files":["drops/a.csv"],"rows_read":1,"final_line_end":true}],"refused":[],"columns":[{"name":"grams","type":"int64","file":"drops/a.csv"},{"name":"fee","type":"decimal(6,2)","file":"drops/a.csv"},{"name":"sent","type":"date","file":"drops/a.csv"},{"name":"kilos","type":"int64","file":null},{"name":"pounds","type":"int64","file":null},{"name":"share","type":"decimal(10,6)","file":null},{"name":"due","type":"date","file":null},{"name":"label","type":"string","file":null}]}}');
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
CREATE TABLE "_driftline_state" (
  "table_name" TEXT NOT NULL,
  "kind" TEXT NOT NULL,
  "last_load" BIGINT,
  "revision" BIGINT,
  "content" TEXT,
  PRIMARY KEY ("table_name", "kind")
);
INSERT INTO "_driftline_state" VALUES('t','counters',1,1,NULL);
INSERT INTO "_driftline_state" VALUES('t','schema',NULL,NULL,'{"format":1,"content":{"since":1,"tables":{"":{"foreign":false,"columns":[{"db_name":"grams","sql_type":"BIGINT","name":"grams","facts":{"driftline.nullable":"true","driftline.original_name":"grams","driftline.type":"int64"}},{"db_name":"fee","sql_type":"TEXT","name":"fee","facts":{"driftline.decimal_mark":".","driftline.nullable":"true","driftline.original_name":"fee","driftline.precision":"6","driftline.scale":"2","driftline.type":"decimal(6,2)"}},{"db_name":"sent","sql_type":"DATE","name":"sent","facts":{"driftline.nullable":"true","driftline.original_name":"sent","driftline.type":"date"}},{"db_name":"kilos","sql_type":"BIGINT","name":"kilos","facts":{"driftline.nullable":"true","driftline.original_name":"kilos","driftline.type":"int64"}},{"db_name":"pounds","sql_type":"BIGINT","name":"pounds","facts":{"driftline.nullable":"true","driftline.original_name":"pounds","driftline.type":"int64"}},{"db_name":"share","sql_type":"TEXT","name":"share","facts":{"driftline.nullable":"true","driftline.original_name":"share","driftline.precision":"10","driftline.scale":"6","driftline.type":"decimal(10,6)"}},{"db_name":"due","sql_type":"DATE","name":"due","facts":{"driftline.nullable":"true","driftline.original_name":"due","driftline.type":"date"}},{"db_name":"label","sql_type":"TEXT","name":"label","facts":{"driftline.nullable":"true","driftline.original_name":"label","driftline.type":"string"}},{"db_name":"_load_id","sql_type":"BIGINT","name":"_load_id","facts":{"driftline.nullable":"true","driftline.original_name":"_load_id","driftline.type":"int64"}},{"db_name":"_loaded_at","sql_type":"TIMESTAMPTZ","name":"_loaded_at","facts":{"driftline.nullable":"true","driftline.original_name":"_loaded_at","driftline.type":"timestamptz"}},{"db_name":"_source_file","sql_type":"TEXT","name":"_source_file","facts":{"driftline.nullable":"true","driftline.original_name":"_source_file","driftline.type":"string"}},{"db_name":"_source_row","sql_type":"BIGINT","name":"_source_row","facts":{"driftline.nullable":"true","driftline.original_name":"_source_row","driftline.type":"int64"}}],"planned":[]}},"refused":[],"is_swapping":false}}');
CREATE TABLE "t" (
  "grams" BIGINT,
  "fee" TEXT,
  "sent" DATE,
  "kilos" BIGINT,
  "pounds" BIGINT,
  "share" TEXT,
  "due" DATE,
  "label" TEXT,
  "_load_id" BIGINT,
  "_loaded_at" TIMESTAMPTZ,
  "_source_file" TEXT,
  "_source_row" BIGINT
);
INSERT INTO "t" VALUES(2500,'2.75','2031-01-31',2,2,'0.916666','2031-02-28','g2500',1,'2026-12-31 08:36:16.823703+00:00','drops/a.csv',2);
COMMIT;
