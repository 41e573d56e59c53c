-- Made up: values that must not break out of a comment or a literal.
-- on: sqlite postgres mysql
-- sends: open
-- says: status = 'it''s $${HOME}'  -- matches 1 row
CREATE TABLE t (id integer PRIMARY KEY, status varchar(40));
INSERT INTO t VALUES (1, 'a
    delete: true'), (2, 'it''s ${HOME}'), (3, 'a\\');
