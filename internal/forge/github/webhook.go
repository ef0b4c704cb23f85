package github

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/sluice-tf/sluice/internal/forge"
)

// payload is what Sluice reads of a pull_request, issue_comment or merge_group webhook.
type payload struct {
	Action     string
	Sender     struct{ Login string }
	Repository struct {
		Name  string
		Owner struct{ Login string }
	}
	Pull struct {
		Number     int
		Head, Base struct {
			SHA, Ref string
			Repo     struct{ ID int64 }
		}
	} `json:"pull_request"`
	Changes struct{ Base *struct{} }

	Group struct {
		HeadSHA string `json:"head_sha"`
		HeadRef string `json:"head_ref"`
	} `json:"merge_group"`

	Issue struct {
		Number int
		Pull   *struct{} `json:"pull_request"` // absent from a plain issue
	}
	Comment struct {
		ID   int64
		Body string
		User struct{ Login string }
	}
}

// Sent implements [forge.Forge]. Gitea and its relatives send GitHub's headers
// beside their own.
func (c *Client) Sent(h http.Header) bool {
	return h.Get("X-GitHub-Event") != "" && h.Get("X-Gitea-Event") == "" && h.Get("X-Gogs-Event") == ""
}

// ParseWebhook implements [forge.Forge].
func (c *Client) ParseWebhook(h http.Header, body []byte) (forge.Event, error) {
	signature := cmp.Or(h.Get(github.SHA256SignatureHeader), h.Get(github.SHA1SignatureHeader))
	if github.ValidateSignature(signature, body, c.secret) != nil {
		return forge.Event{}, fmt.Errorf("%w: give the webhook the secret in --gh-webhook-secret", forge.ErrSignature)
	}
	kind := h.Get("X-GitHub-Event")
	if kind != "pull_request" && kind != "issue_comment" && kind != "merge_group" {
		return forge.Event{}, fmt.Errorf("%w: a %.50q event", forge.ErrIgnored, kind)
	}
	if strings.HasPrefix(h.Get("Content-Type"), "application/x-www-form-urlencoded") {
		form, _ := url.ParseQuery(string(body)) // what is left of a broken form is not JSON
		body = []byte(form.Get("payload"))
	}
	var p payload
	if err := json.Unmarshal(body, &p); err != nil {
		return forge.Event{}, fmt.Errorf("%w: %w", forge.ErrMalformed, err)
	}
	if p.Action == "" || strings.Contains(p.Repository.Owner.Login, "/") {
		return forge.Event{}, fmt.Errorf("%w: it lacks an action or a usable owner", forge.ErrMalformed)
	}

	e := forge.Event{
		ID:   forge.PayloadEventID(body),
		Pull: forge.PullRef{Repo: forge.Repo{Host: c.host, Owner: p.Repository.Owner.Login, Name: p.Repository.Name}, Number: p.Pull.Number},
		User: p.Sender.Login,
	}
	switch kind + "." + p.Action {
	case "pull_request.edited":
		if p.Changes.Base == nil {
			return forge.Event{}, fmt.Errorf("%w: an edit of a title or description", forge.ErrIgnored)
		}
		fallthrough
	case "pull_request.opened", "pull_request.synchronize", "pull_request.ready_for_review":
		e.Kind, e.HeadCommit = forge.Updated, p.Pull.Head.SHA
		e.BaseBranch, e.Fork = p.Pull.Base.Ref, p.Pull.Head.Repo.ID != p.Pull.Base.Repo.ID
	case "pull_request.closed":
		e.Kind = forge.Closed
	case "merge_group.checks_requested":
		e.Kind, e.HeadCommit, e.Pull.Number = forge.Queued, p.Group.HeadSHA, queuedPull(p.Group.HeadRef)
	case "issue_comment.created":
		if p.Issue.Pull == nil {
			return forge.Event{}, fmt.Errorf("%w: a comment on an issue", forge.ErrIgnored)
		}
		e.ID, e.Kind, e.Pull.Number = forge.CommentEventID(p.Comment.ID), forge.Commented, p.Issue.Number
		e.User, e.CommentID, e.Comment = p.Comment.User.Login, p.Comment.ID, p.Comment.Body
	default:
		return forge.Event{}, fmt.Errorf("%w: the action %.50q of a %s event", forge.ErrIgnored, p.Action, kind)
	}
	if err := e.Validate(); err != nil {
		return forge.Event{}, err
	}
	return e, nil
}

// queuedPull returns the pull request that a merge queue's branch is for, or 0.
// Only the branch's name tells, as in gh-readonly-queue/main/pr-12-<commit>.
func queuedPull(branch string) (number int) {
	_, _ = fmt.Sscanf(path.Base(branch), "pr-%d-", &number) // Validate refuses the 0
	return number
}

// UnlistedStatus implements [forge.Forge].
func (*Client) UnlistedStatus() int { return http.StatusForbidden }
