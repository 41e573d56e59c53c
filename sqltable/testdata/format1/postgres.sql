-- A side table as format 1 wrote it. Never edit this file: every later version must open it.
CREATE TABLE notes (id integer PRIMARY KEY, body text, sent integer NOT NULL, v integer NOT NULL, g varchar(10));
INSERT INTO notes VALUES (1, 'claimed', 0, 1, 'a'), (2, 'waiting', 0, 2, 'b'), (3, 'dead', 0, 3, 'c');
CREATE TABLE "lastcall_notes" (
  key_1 integer NOT NULL,
  state smallint NOT NULL,
  token bigint NOT NULL,
  due_ms bigint NOT NULL,
  seed bigint NOT NULL,
  fingerprint bigint,
  content bigint,
  row_group bigint,
  claimed_group bigint,
  attempts integer,
  crashes integer,
  lone_crashes integer,
  changes integer,
  last_error text,
  PRIMARY KEY (key_1)
);
COMMENT ON TABLE "lastcall_notes" IS 'lastcall format=1&key=id&ordered_by=g&table=notes';
CREATE INDEX ON "lastcall_notes" (state, due_ms);
CREATE UNIQUE INDEX ON "lastcall_notes" (claimed_group);
INSERT INTO lastcall_notes VALUES (1, 1, 7419084662214936275, 1700000000000, 4242424242424242421, -5808609649712063748, NULL, -5808556873153909620, -5808556873153909620, NULL, NULL, NULL, NULL, NULL);
INSERT INTO lastcall_notes VALUES (2, 7, 0, 1700000000000, 4242424242424242421, -5808606351177179115, NULL, -5808553574619024987, NULL, 1, NULL, NULL, NULL, 'status 503');
INSERT INTO lastcall_notes VALUES (3, 8, 0, 1700000000000, 4242424242424242421, -5808607450688807326, 2085426215796254903, -5808554674130653198, NULL, 1, NULL, NULL, NULL, 'status 422');
