package store

import (
	"context"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/db"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/queue"
)

// Releasing is the Kind of the command that releases a lock.
const Releasing = "released"

// releasingUser is who asked for a claim's release, while the command that does it has not finished.
const releasingUser = `CASE WHEN release_command = 0 THEN '' ELSE
	coalesce((SELECT c.username FROM commands c WHERE c.id = release_command AND c.finished_at IS NULL), '') END`

// QueueRelease queues the command that releases a lock, and returns its id. It
// queues none and returns 0 if one is waiting already, or the lock is gone.
func (s *Store) QueueRelease(ctx context.Context, l Lock, release queue.Submission) (command int64, err error) {
	err = s.db.WriteDurably(ctx, func(t *db.Tx) {
		command = 0
		if t.Serialize(l.Ref().Repo.Key()); t.Exists(`SELECT 1 FROM claims`+wherePlan+` AND held AND `+releasingUser+` = ''`, planArgs(l.Ref(), l.Key)...) {
			command = s.commands.EnqueueIn(t, release)
			t.Exec(`UPDATE claims SET release_command = $6`+wherePlan, planArgs(l.Ref(), l.Key, command)...)
		}
	})
	return command, err
}

// Release takes a lock from a pull request, discards its plan and records who
// did. It reports whether the pull request held the lock.
func (s *Store) Release(ctx context.Context, pull forge.PullRef, key config.Key, user string) (held bool, err error) {
	err = s.db.Write(ctx, func(t *db.Tx) {
		t.Serialize(pull.Repo.Key())
		if held = t.Exec(`DELETE FROM claims`+wherePlan+` AND held`, planArgs(pull, key)...) > 0; held {
			t.Exec(`UPDATE plans SET state = $6, `+dropSecrets+wherePlan+` AND (state = $7 OR `+isAppliable+`)`, planArgs(pull, key, Discarded, Waiting)...)
			record(t, Action{User: user, Kind: Released, Repo: pull.Repo.ID(), Pull: pull.Number, Subject: key.ID()})
			s.promote(t, pull.Repo)
		}
	})
	return held, err
}
