package command

import (
	"encoding/json"
	"fmt"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/queue"
	"github.com/sluice-tf/sluice/internal/store"
)

// Request is what the pipeline is asked to do. It is parsed once, when it is
// accepted, and stored as JSON.
type Request struct {
	Trigger    Trigger            `json:"trigger"`
	Subject    Subject            `json:"subject"`
	User       string             `json:"user"`
	Invocation grammar.Invocation `json:"invocation,omitzero"`

	// Event is the comment or push that began it, also if a freed lock resumes it.
	Event *forge.Event `json:"event,omitempty"`
	// Call is set for [ByAPI], and Lock for [ByPage].
	Call *Call       `json:"call,omitempty"`
	Lock *config.Key `json:"lock,omitempty"`
	// Sequel is set for [ByMerge] and [ByDependency], and Drift for a drift check.
	Sequel *sequel     `json:"sequel,omitempty"`
	Drift  *driftCheck `json:"drift,omitempty"`
}

// Trigger is what caused a Request. It is also the stored command's kind.
type Trigger string

// The triggers.
const (
	ByComment   Trigger = "commented"
	ByPush      Trigger = store.Pushed // or the opening of a pull request, or a change of its base
	ByClose     Trigger = "closed"
	ByAPI       Trigger = "called"
	ByPage      Trigger = store.Releasing // someone released a lock there
	ByFreedLock Trigger = store.Unblocked
	// ByCheck asks whether a pull request was closed without our being told.
	ByCheck Trigger = "checked"
	// ByMerge plans or applies a merged pull request, with nobody watching.
	ByMerge Trigger = "merged"
	// ByDependency goes on with an apply, now that a project's dependency is applied.
	ByDependency Trigger = "unblocked dependents"
	ByMergeQueue Trigger = "queued"

	// These start drift checks.
	BySchedule  Trigger = "scheduled"
	ByDriftPage Trigger = "drift page"
	ByDriftAPI  Trigger = "drift call"
)

// name is the trigger as tokens and the audit record give it.
func (t Trigger) name() string {
	return map[Trigger]string{
		ByComment: "comment", ByPush: "push", ByClose: "close", ByAPI: "api", ByPage: "page", ByFreedLock: "freed-lock", ByCheck: "check",
		ByMerge: "merge", ByDependency: "dependency", ByMergeQueue: "merge-queue", BySchedule: "schedule", ByDriftPage: "page", ByDriftAPI: "api",
	}[t]
}

// Subject is what a Request is about: a pull request, or else a Ref.
type Subject struct {
	Repo forge.Repo `json:"repo"`
	Pull int        `json:"pull,omitempty"`
	Ref  *Ref       `json:"ref,omitempty"`
}

// Ref is a branch, tag or commit that has no pull request.
type Ref struct {
	Name       string `json:"name"`
	BaseBranch string `json:"base_branch,omitempty"`
}

// subjectOf is the reverse of key, but for the name of a Ref.
func subjectOf(key forge.PullRef) Subject {
	if key.IsPull() {
		return Subject{Repo: key.Repo, Pull: key.Number}
	}
	return Subject{Repo: key.Repo, Ref: new(Ref)}
}

// key is where the subject's plans, locks and trees are kept. A repository's refs share one.
func (s Subject) key() forge.PullRef { return forge.PullRef{Repo: s.Repo, Number: s.Pull} }

// comment returns the comment that asked for the request, if one did.
func (r Request) comment() *forge.Event {
	if r.Event != nil && r.Event.Kind == forge.Commented {
		return r.Event
	}
	return nil
}

// plansEverything reports whether it plans all that the pull request changes.
func (r Request) plansEverything() bool {
	if r.Sequel != nil {
		return r.Sequel.Whole
	}
	return (r.Trigger == ByPush || r.Trigger == ByComment) && !r.Invocation.Targeted()
}

// afterFreedLock returns the request that plans a project when its lock comes
// free. Equal requests are merged, so it holds nothing that is unique to r.
func (r Request) afterFreedLock(args []string) Request {
	next := Request{Trigger: ByFreedLock, Subject: r.Subject, User: r.User, Invocation: grammar.Invocation{Verb: grammar.Plan, Args: args}}
	if c := r.comment(); c != nil {
		event := *c
		event.ID, event.CommentID, event.Comment = "", 0, ""
		next.Event = &event
	}
	return next
}

func (r Request) encode() []byte {
	payload, _ := json.Marshal(r) // strings and numbers always encode
	return payload
}

// submission tells the queue how to treat the request, which it stores once for each id.
func (r Request) submission(id string) queue.Submission {
	s := queue.Submission{
		EventID: id, Subject: store.SubjectOf(r.Subject.key()),
		Kind: string(r.Trigger), Payload: r.encode(), User: r.User, Title: string(r.Invocation.Verb),
		Supersedes: r.Trigger == ByPush || r.Trigger == ByClose,
	}
	switch {
	case r.Drift != nil:
		s.Title, s.Background = "drift check", true
	case r.Trigger == ByMerge:
		s.Title += ", after the merge"
	case r.Trigger == ByDependency:
		s.Title += ", after a dependency"
	case r.Call != nil && r.Call.Remediation != nil:
		s.Title, s.Kind = s.Title+", to undo drift", remediationKind
	case r.Trigger == ByAPI:
		s.Title += ", by the API"
	case r.Invocation.Reply != nil:
		s.Title = "help"
	default:
		s.Supersedable, s.Urgent = r.Invocation.Verb == grammar.Plan, r.Invocation.Verb == grammar.Cancel
	}
	return s
}

// checkOf returns the submission that asks whether a pull request is still
// open. It is stored once for each occasion.
func checkOf(pull forge.PullRef, occasion int64) queue.Submission {
	return Request{Trigger: ByCheck, Subject: subjectOf(pull)}.submission(fmt.Sprint("check ", pull, " ", occasion))
}
