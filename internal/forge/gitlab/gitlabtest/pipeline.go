package gitlabtest

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/forgetest/fakehost"
)

// pipelineID is the id of every commit's one pipeline.
const pipelineID = 7

// MergeRequestPipelineRef is the ref of the pipeline that
// [Settings.MergeRequestPipeline] gives each commit. A status that joins it
// shows this as its Branch.
const MergeRequestPipelineRef = "refs/merge-requests/1/head"

func jobStates() map[forge.State]string {
	return map[forge.State]string{forge.Pending: "running", forge.Success: "success", forge.Failure: "failed"}
}

// pipeline returns a commit's pipeline, or nil if it has none.
func (w *World) pipeline(r *fakehost.Repo, commit string) object {
	settings, state, ref := w.settings[r], forge.Success, ""
	for name, s := range r.Newest(commit) {
		ref = s.Branch
		if state != forge.Pending && s.State != forge.Success && !slices.Contains(settings.MayFail, name) {
			state = s.State
		}
	}
	if settings.MergeRequestPipeline {
		ref = MergeRequestPipelineRef
	} else if len(r.Statuses[commit]) == 0 {
		return nil
	}
	return object{"id": pipelineID, "sha": commit, "ref": ref, "status": jobStates()[state]}
}

func (w *World) getCommit(c call) {
	commit := c.repo.Git.Resolve(c.PathValue("commit"))
	if commit == "" {
		refuse(c.rw, http.StatusNotFound, "Commit Not Found")
		return
	}
	c.reply(http.StatusOK, object{"id": commit, "last_pipeline": w.pipeline(c.repo, commit)})
}

func (w *World) listStatuses(c call) {
	var statuses []object
	oldestFirst := func(a, b fakehost.Status) int { return cmp.Compare(a.ID, b.ID) }
	for _, s := range slices.SortedFunc(maps.Values(c.repo.Newest(c.PathValue("commit"))), oldestFirst) {
		statuses = append(statuses, object{
			"id": s.ID, "sha": s.Commit, "ref": s.Branch, "name": s.Context, "status": jobStates()[s.State], "pipeline_id": pipelineID,
			"allow_failure": slices.Contains(w.settings[c.repo].MayFail, s.Context),
		})
	}
	c.list(statuses)
}

func (w *World) createStatus(c call) {
	var req struct {
		State, Ref, Name, Description string
		URL                           string `json:"target_url"`
		Pipeline                      int    `json:"pipeline_id"`
	}
	if !c.decode(&req) {
		return
	}
	s := forge.Status{Commit: c.PathValue("commit"), Branch: req.Ref, Context: req.Name, Description: req.Description, URL: req.URL}
	for state, name := range jobStates() {
		if name == req.State {
			s.State = state
		}
	}
	pipeline := w.pipeline(c.repo, s.Commit)
	if req.Pipeline != 0 {
		s.Branch, _ = pipeline["ref"].(string)
	}
	tooLong := func(text string) bool { return utf8.RuneCountInString(text) > 255 }
	switch {
	case c.repo.Git.Resolve(s.Commit) == "":
		refuse(c.rw, http.StatusNotFound, "Commit Not Found")
	case req.Pipeline != 0 && (pipeline == nil || req.Pipeline != pipelineID):
		refuse(c.rw, http.StatusNotFound, "Pipeline for pipeline_id, sha and ref Not Found")
	case s.State == "":
		refuse(c.rw, http.StatusBadRequest, "state does not have a valid value")
	case slices.ContainsFunc([]string{s.Context, s.Description, s.URL}, tooLong):
		refuse(c.rw, http.StatusBadRequest, "is too long (maximum is 255 characters)")
	case s.State == forge.Pending && c.repo.Newest(s.Commit)[s.Context].State == forge.Pending:
		c.reply(http.StatusBadRequest, object{"message": `Cannot transition status via :run from :running (Reason(s): Status cannot transition via "run")`})
	default:
		c.repo.AddStatus(forgetest.Bot, s)
		c.reply(http.StatusCreated, object{"name": s.Context, "status": req.State})
	}
}
