package store

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// SecretRead records that a secret was read, and never its value.
type SecretRead struct {
	Time    time.Time `json:"time"`
	User    string    `json:"user"`
	Repo    string    `json:"repository"`
	Pull    int       `json:"pull_request"`
	Commit  string    `json:"commit"`
	Project string    `json:"project"`
	Service string    `json:"service"`
	Vault   string    `json:"vault"`
	Name    string    `json:"name"`
	Version string    `json:"version"`
}

// RecordReads adds to the record, with the present time.
func (s *Store) RecordReads(ctx context.Context, reads []SecretRead) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		for _, r := range reads {
			if _, err := tx.ExecContext(ctx, `
				INSERT INTO secret_reads (read_at, username, repo, pull, head_commit, project, service, vault, name, version)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)`,
				now(), r.User, strings.ToLower(r.Repo), r.Pull, r.Commit, r.Project, r.Service, r.Vault, r.Name, r.Version); err != nil {
				return err
			}
		}
		return nil
	})
}

// SecretReads passes each read since a time to visit, oldest first. It only
// reads the data folder, so it works beside a running server.
func SecretReads(ctx context.Context, dir string, since time.Time, visit func(SecretRead) error) error {
	if _, err := os.Stat(filepath.Join(dir, databaseFile)); err != nil {
		return fmt.Errorf("%w; give the server's --data-dir", err)
	}
	db, err := openDatabase(dir, "mode=ro")
	if err != nil {
		return err
	}
	defer db.Close()
	rows, err := db.QueryContext(ctx, `
		SELECT read_at, username, repo, pull, head_commit, project, service, vault, name, version
		FROM secret_reads WHERE read_at >= $1 ORDER BY id`, since.UnixMicro())
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var (
			r  SecretRead
			at int64
		)
		if err := rows.Scan(&at, &r.User, &r.Repo, &r.Pull, &r.Commit, &r.Project, &r.Service, &r.Vault, &r.Name, &r.Version); err != nil {
			return err
		}
		r.Time = time.UnixMicro(at).UTC()
		if err := visit(r); err != nil {
			return err
		}
	}
	return rows.Err()
}
