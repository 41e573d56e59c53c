setup: "C:\data\schema.sql"
