-- Whether the pull request had another head or base than the plan, when it was last read.
ALTER TABLE plans ADD COLUMN outdated BOOLEAN NOT NULL DEFAULT FALSE;
