package gitlab

import (
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/sluice-tf/sluice/internal/forge"
)

// payload is what Sluice reads of a merge request or note webhook.
type payload struct {
	Kind    string `json:"object_kind"`
	User    struct{ Username string }
	Project struct {
		Path string `json:"path_with_namespace"`
	}
	// Object is the merge request or the note.
	Object struct {
		Action string

		IID          int
		OldRev       string
		LastCommit   struct{ ID string } `json:"last_commit"`
		TargetBranch string              `json:"target_branch"`
		Source       int64               `json:"source_project_id"`
		Target       int64               `json:"target_project_id"`

		ID     int64
		Note   string
		On     string `json:"noteable_type"` //nolint:misspell // as GitLab spells it
		System bool
	} `json:"object_attributes"`
	Changes struct {
		Draft        struct{ Previous, Current bool }
		TargetBranch *struct{} `json:"target_branch"`
	}
	MergeRequest struct{ IID int } `json:"merge_request"`
}

// Sent implements [forge.Forge].
func (c *Client) Sent(h http.Header) bool { return h.Get("X-Gitlab-Event") != "" }

// ParseWebhook implements [forge.Forge]. GitLab sends the secret itself in
// place of a signature.
func (c *Client) ParseWebhook(h http.Header, body []byte) (forge.Event, error) {
	if subtle.ConstantTimeCompare([]byte(h.Get("X-Gitlab-Token")), c.secret) != 1 {
		return forge.Event{}, fmt.Errorf("%w: give the webhook the secret token in --gitlab-webhook-secret", forge.ErrSignature)
	}
	if kind := h.Get("X-Gitlab-Event"); kind != "Merge Request Hook" && kind != "Note Hook" {
		return forge.Event{}, fmt.Errorf("%w: a %.50q event", forge.ErrIgnored, kind)
	}
	var p payload
	if err := json.Unmarshal(body, &p); err != nil {
		return forge.Event{}, fmt.Errorf("%w: %w", forge.ErrMalformed, err)
	}

	o := p.Object
	e := forge.Event{ID: forge.PayloadEventID(body), Pull: forge.PullRef{Repo: forge.NewRepo(c.Host(), p.Project.Path), Number: o.IID}, User: p.User.Username}
	leftDraft := p.Changes.Draft.Previous && !p.Changes.Draft.Current
	switch {
	case p.Kind == "note" && (o.On != "MergeRequest" || o.System || o.Action == "update"):
		return forge.Event{}, fmt.Errorf("%w: a note that is not a new comment on a merge request", forge.ErrIgnored)
	case p.Kind == "note":
		e.ID, e.Kind, e.Pull.Number = forge.CommentEventID(o.ID), forge.Commented, p.MergeRequest.IID
		e.CommentID, e.Comment = o.ID, o.Note
	case p.Kind != "merge_request":
		return forge.Event{}, fmt.Errorf("%w: it is about neither a merge request nor a note", forge.ErrMalformed)
	case o.Action == "open", o.Action == "update" && (o.OldRev != "" || leftDraft || p.Changes.TargetBranch != nil):
		e.Kind, e.HeadCommit = forge.Updated, o.LastCommit.ID
		e.BaseBranch, e.Fork = o.TargetBranch, o.Source != o.Target
	case o.Action == "close", o.Action == "merge":
		e.Kind = forge.Closed
	default:
		return forge.Event{}, fmt.Errorf("%w: the action %.50q of a merge request event", forge.ErrIgnored, o.Action)
	}
	if err := e.Validate(); err != nil {
		return forge.Event{}, err
	}
	return e, nil
}

// UnlistedStatus implements [forge.Forge]. GitLab disables a webhook after a
// few failures, for every project of a group.
func (*Client) UnlistedStatus() int { return http.StatusOK }
