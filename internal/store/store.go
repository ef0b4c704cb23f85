// Package store keeps what must outlast the process, in SQLite: the commands
// to run, the messages to post, plans, locks and the record of secret reads.
// River delivers the work; the order of it is kept here.
package store

import (
	"context"
	"crypto/cipher"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	_ "modernc.org/sqlite" // the driver

	"github.com/sluice-tf/sluice/internal/forge"
)

//go:embed migrations/*.sql
var migrations embed.FS

const databaseFile = "sluice.db"

// Config says where a Store is and how it works.
type Config struct {
	Dir       string
	KeyFile   string        // "" keeps a key in Dir
	Workers   int           // commands that may run at once
	Retention time.Duration // for finished commands, and topics
	Log       *slog.Logger
}

// Store is safe for concurrent use. One process at a time may have it open.
type Store struct {
	config Config
	db     *sql.DB
	owner  *os.File // locked while the Store is open
	cipher cipher.AEAD
	river  *river.Client[*sql.Tx]
	work   *work
}

// Open opens or makes the database, and brings its schema up to date.
func Open(ctx context.Context, c Config) (_ *Store, err error) {
	s := &Store{config: c}
	if s.owner, err = lockDir(c.Dir); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.cipher, err = loadCipher(c); err != nil {
		return nil, err
	}
	if s.db, err = openDatabase(c.Dir, "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"); err != nil {
		return nil, err
	}
	if err := s.migrate(ctx); err != nil {
		return nil, fmt.Errorf("prepare %s: %w", filepath.Join(c.Dir, databaseFile), err)
	}
	return s, s.makeQueue()
}

func lockDir(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(filepath.Join(dir, "sluice.lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("another server is using %s; stop it, or give this one its own --data-dir", dir), f.Close())
	}
	// SQLite would make the file readable by all, and its journal likewise.
	db, err := os.OpenFile(filepath.Join(dir, databaseFile), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, db.Close()
}

func openDatabase(dir, options string) (*sql.DB, error) {
	path, err := filepath.Abs(filepath.Join(dir, databaseFile))
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: "_pragma=busy_timeout(10000)&" + options}).String())
	if err == nil {
		db.SetMaxOpenConns(1) // as River asks; so inside a transaction, use nothing else
	}
	return db, err
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	own, err := goose.NewProvider(goose.DialectSQLite3, s.db, files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return err
	}
	if have, known, err := own.GetVersions(ctx); err != nil {
		return err
	} else if have > known {
		return fmt.Errorf("its format is version %d, and this Sluice knows up to %d; run a newer release", have, known)
	}
	if _, err := own.Up(ctx); err != nil {
		return err
	}
	rivers, err := rivermigrate.New(riversqlite.New(s.db), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	if err == nil {
		_, err = rivers.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}

// Close closes the database, after Work has returned.
func (s *Store) Close() (err error) {
	if s.db != nil {
		err = s.db.Close()
	}
	return errors.Join(err, s.owner.Close())
}

// Ping reports whether the database answers.
func (s *Store) Ping(ctx context.Context) error {
	return s.db.QueryRowContext(ctx, `SELECT count(*) FROM commands WHERE id = 0`).Scan(new(int))
}

func (s *Store) transact(ctx context.Context, do func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	if err := do(tx); err != nil {
		_ = tx.Rollback() // the first error is the one that tells
		return err
	}
	return tx.Commit()
}

// collect reads all of a query's rows, so that the one connection is free again.
func collect[T any](rows *sql.Rows, err error, scan func(*sql.Rows, *T) error) ([]T, error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []T
	for rows.Next() {
		var item T
		if err := scan(rows, &item); err != nil {
			return nil, err
		}
		all = append(all, item)
	}
	return all, rows.Err()
}

// repoKey is in lower case, since forges ignore the case of names.
func repoKey(repo forge.Repo) string { return strings.ToLower(repo.ID()) }

func now() int64 { return time.Now().UnixMicro() }
