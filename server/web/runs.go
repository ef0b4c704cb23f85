package web

import (
	"net/http"

	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/server/web/internal/access"
)

// runList is one page of runs.
type runList struct {
	Verb    string
	State   store.JobState
	Narrows bool
	Runs    []store.Job
	Pager   pager
}

func (runList) Verbs() []string {
	return []string{"plan", "apply", "policy check", "drift", "import", "state rm", "state mv", "version"}
}

func (runList) States() []store.JobState {
	return []store.JobState{
		store.JobRunning, store.JobSucceeded, store.JobFailed, store.JobBlocked, store.JobCancelled, store.JobSuperseded, store.JobCutOff,
	}
}

// readRuns lists the runs of one project, or of all if that is nil.
func (s *Site) readRuns(r *http.Request, scope *access.Scope, f filter, project *store.ProjectID) (runList, error) {
	query := r.URL.Query()
	jobs := f.forJobs(query)
	jobs.Project = project
	runs, err := scope.Jobs(r.Context(), jobs)
	l := runList{Verb: jobs.Verb, State: jobs.State, Narrows: f.Narrows() || jobs.Verb != "" || jobs.State != ""}
	l.Runs, l.Pager = paged(runs, func(j store.Job) int64 { return j.Seq }, s.link(r.URL.Path), query)
	return l, err
}

// jobName is a job's verb and its project, if it has one.
func jobName(j store.Job) string {
	if j.Dir == "" {
		return capital(j.Verb)
	}
	return capital(j.Verb) + " " + projectName(j.Key)
}

// outcome is how a job ended, in a line.
func outcome(j store.Job) string {
	switch {
	case j.State == store.JobFailed && j.Summary != "":
		return clip(j.Summary, 200)
	case j.Error != "":
		return capital(clip(j.Error, 200))
	case j.Summary != "":
		return figures(j.Summary)
	}
	return stateName(j.State)
}
