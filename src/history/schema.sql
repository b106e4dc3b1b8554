-- Version 1. docs/history.md describes the tables.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    path TEXT NOT NULL,
    location TEXT NOT NULL,
    time INTEGER NOT NULL,
    time_source TEXT NOT NULL,
    test_count INTEGER NOT NULL,
    failure TEXT,
    is_part INTEGER NOT NULL
);
CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    test TEXT NOT NULL,
    host TEXT NOT NULL,
    metric TEXT NOT NULL,
    placement TEXT NOT NULL,
    size_bytes INTEGER NOT NULL,
    is_fleet INTEGER NOT NULL,
    accepted_run_id INTEGER,
    UNIQUE (test, host, metric, placement, size_bytes)
);
CREATE TABLE contexts (
    id INTEGER PRIMARY KEY,
    json TEXT NOT NULL UNIQUE
);
-- Clustered by run, so that adding one appends to the file, whatever its size.
CREATE TABLE samples (
    run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    series_id INTEGER NOT NULL REFERENCES series,
    value REAL,
    has_failed INTEGER NOT NULL,
    context_id INTEGER NOT NULL REFERENCES contexts,
    PRIMARY KEY (run_id, series_id)
) WITHOUT ROWID;
