package store

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-tf/sluice/internal/queue"
	"github.com/sluice-tf/sluice/internal/testbed"
)

func sampleJob() Job {
	at := time.UnixMicro(4e15).UTC() // far from any retention
	return Job{
		ID: "job", Seq: 1, Command: 7, Pull: pull(1), PullURL: "url", Branch: "work", Commit: "head", User: "dana", Verb: "plan", Key: project("app"),
		State: JobSucceeded, Summary: "summary", Link: "link", StartedAt: at, FinishedAt: at,
		Steps: []Step{{Stage: "plan", Number: 1, Kind: "env", State: JobSucceeded, StartedAt: at, Set: []Setting{{"A", "the workflow"}}}},
	}
}

func jobsOfASetAreFoundFarBack(s site) {
	store, ctx := s.open(), s.Context()
	for i, name := range slices.Concat([]string{"blue", "blue"}, slices.Repeat([]string{"red"}, 20), []string{"blue"}) {
		check(s, store.SaveJob(ctx, Job{ID: fmt.Sprint(name, i), Pull: pullOf(name, 1)}))
	}
	for filter, want := range map[*JobFilter]string{
		{Within: only("forge/acme/red"), Limit: 2}:             "red21 red20",
		{Within: only("forge/acme/blue"), Limit: 2}:            "blue22 blue1",
		{Within: only("forge/acme/blue"), Limit: 2, Before: 5}: "blue1 blue0",
		{Within: only("forge/acme/blue"), Limit: 30}:           "blue22 blue1 blue0",
		{Within: only(), Limit: 2}:                             "",
	} {
		var ids []string
		for _, j := range must(store.Jobs(ctx, *filter))(s) {
			ids = append(ids, j.ID)
		}
		if got := strings.Join(ids, " "); got != want {
			s.Errorf("got %q, want %q", got, want)
		}
	}
}

func jobsAndLogs(s site) {
	store, ctx, job := s.open(), s.Context(), sampleJob()
	running := job
	running.State, running.FinishedAt, running.Steps = JobRunning, time.Time{}, nil
	check(s, store.SaveJob(ctx, running, job, Job{ID: "other", Pull: pullOf("a_b", 2), State: JobFailed, Error: "bad \x00\xff"}))
	if diff := cmp.Diff(job, must(store.Job(ctx, "job"))(s)); diff != "" {
		s.Error(diff)
	}
	if _, err := store.Job(ctx, "none"); !errors.Is(err, ErrNotFound) {
		s.Errorf("an unknown job: %v", err)
	}
	for filter, want := range map[*JobFilter]string{
		{}: "other job", {Limit: 1}: "other", {Before: 2}: "job", {Repo: "ACME/blue"}: "job", {Repo: "_"}: "other", {Repo: "%"}: "", {Pull: math.MaxInt}: "",
		{Repo: "acme/bl"}: "", {Repo: "acme/"}: "other job", {Repo: "BL"}: "job", {Repo: "org"}: "", {Repo: "forge"}: "other job", {User: "DANA"}: "job",
		{From: job.StartedAt}: "job", {To: job.StartedAt}: "other", {From: job.StartedAt.Add(time.Second)}: "",
		{State: JobFailed}: "other", {Pull: 1, User: "dana", Verb: "plan", Command: 7}: "job",
	} {
		var ids []string
		for _, j := range must(store.Jobs(ctx, *filter))(s) {
			ids = append(ids, j.ID)
		}
		if filter.Repo != "" && RepoHolds(job.Pull.Repo.Key(), filter.Repo) != strings.Contains(want, "job") {
			s.Errorf("RepoHolds and the database disagree on %q", filter.Repo)
		}
		if got := strings.Join(ids, " "); got != want {
			s.Errorf("%+v found %q, want %q", filter, got, want)
		}
	}

	log, text := store.Log(ctx, "job", Output), append([]byte("live\n"), bytes.Repeat([]byte("0123456\x00\xff"), chunkSize/3)...)
	must(log.Write(text[:5]))(s)
	check(s, testbed.Until(ctx, func() (bool, error) { size, err := store.LogSize(ctx, "job", Output); return size == 5, err }))
	must(log.Write(text[5:]))(s)
	check(s, log.Close())
	for _, span := range [][2]int{{0, math.MaxInt}, {3, 4}, {5, chunkSize}, {chunkSize, chunkSize + 9}, {len(text) - 1, 9}, {len(text) + 1, 9}} {
		want := text[min(span[0], len(text)):]
		if got := must(store.ReadLog(ctx, "job", Output, int64(span[0]), span[1]))(s); !bytes.Equal(got, want[:min(span[1], len(want))]) {
			s.Errorf("%d bytes from %d: got %d, starting %.9q", span[1], span[0], len(got), got)
		}
	}
	check(s, store.SaveJobPlan(ctx, "job", text))
	if _, err := store.JobPlan(ctx, "other"); !errors.Is(err, ErrNotFound) || !bytes.Equal(must(store.JobPlan(ctx, "job"))(s), text) {
		s.Errorf("the plans are mixed up: %v", err)
	}
}

func TestALongLogKeepsItsEnds(t *testing.T) {
	var end []byte
	size := int64(0)
	log := &Log{save: func(start int64, data []byte) error {
		if start != size {
			t.Errorf("a chunk starts at %d, after %d", start, size)
		}
		size, end = size+int64(len(data)), data
		return nil
	}}
	block := make([]byte, 1<<20)
	for range logHead>>20 + 8 {
		must(log.Write(block))(t)
	}
	must(log.Write([]byte("the end")))(t)
	check(t, log.Close())
	if size > logHead+3*logTail || !bytes.HasSuffix(end, []byte("the end")) || !bytes.Contains(end, []byte("bytes of output cut here")) {
		t.Errorf("kept %d bytes", size)
	}
}

func freezeAndAudit(s site) {
	store, ctx := s.open(), s.Context()
	check(s, errors.Join(store.SetFreeze(ctx, true, "dana"), store.SetFreeze(ctx, true, "late")))
	frozen := must(s.beside(store).Freeze(ctx))(s)
	id := must(store.commands.Enqueue(ctx, queue.Submission{Subject: SubjectOf(pull(1)), Payload: []byte("x"), Title: "apply"}))(s)
	check(s, errors.Join(store.SetFreeze(ctx, false, "erin"), store.Cancel(ctx, id, "fay")))
	if err := store.Cancel(ctx, id+1, "fay"); !errors.Is(err, ErrNotFound) || frozen.User != "dana" || must(store.Freeze(ctx))(s).On() {
		s.Errorf("cancelling nothing: %v; the freeze was %v", err, frozen)
	}
	var got []string
	for _, a := range must(store.Actions(ctx, AuditFilter{}))(s) {
		got = append(got, a.User, string(a.Kind), a.Subject)
	}
	if diff := cmp.Diff([]string{"fay", "cancel", "apply", "erin", "unfreeze", "", "dana", "freeze", ""}, got); diff != "" {
		s.Error(diff)
	}
}

func retentionDeletes(s site) {
	store, ctx, old := s.open(), s.Context(), sampleJob()
	old.ID, old.FinishedAt = "old", time.Now().Add(-2*time.Hour)
	check(s, errors.Join(
		store.SaveJob(ctx, old, sampleJob(), Job{ID: "running", State: JobRunning}), store.SaveJobPlan(ctx, "old", make([]byte, 8<<20)),
		store.RecordReads(ctx, []SecretRead{{Name: "read"}}), store.Sweep(ctx, time.Hour), store.db.Shrink(ctx)))
	if _, err := store.JobPlan(ctx, "old"); !errors.Is(err, ErrNotFound) || len(must(store.Jobs(ctx, JobFilter{}))(s)) != 2 || len(must(store.Reads(ctx, AuditFilter{}))(s)) != 1 {
		s.Errorf("the wrong records are left: %v", err)
	}
	for _, entry := range must(os.ReadDir(s.Config.Dir))(s) {
		if size := must(os.Stat(filepath.Join(s.Config.Dir, entry.Name())))(s).Size(); size > 1<<20 {
			s.Errorf("%s still has %d bytes", entry.Name(), size)
		}
	}
}
