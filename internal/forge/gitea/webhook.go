package gitea

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice-tf/sluice/internal/forge"
)

// payload is what Sluice reads of a pull request or comment webhook.
type payload struct {
	Action     string
	Sender     struct{ Login string }
	Repository struct {
		Name        string
		Owner       struct{ Login string }
		Permissions struct{ Push bool }
	}
	Pull struct {
		Number     int
		Draft      bool
		Head, Base struct {
			SHA, Ref string
			Label    string // the branch; an AGit head has none
			RepoID   int64  `json:"repo_id"`
		}
	} `json:"pull_request"`
	Changes struct{ Title, Ref struct{ From string } } // Ref is the base

	IsPull  bool `json:"is_pull"`
	Issue   struct{ Number int }
	Comment struct {
		ID   int64
		Body string
	}
}

// Sent implements [forge.Forge].
func (c *Client) Sent(h http.Header) bool { return h.Get("X-Gitea-Event") != "" }

// ParseWebhook implements [forge.Forge].
func (c *Client) ParseWebhook(h http.Header, body []byte) (forge.Event, error) {
	// Gitea signs the JSON, even when it sends it inside a form.
	if strings.HasPrefix(h.Get("Content-Type"), "application/x-www-form-urlencoded") {
		form, _ := url.ParseQuery(string(body)) // what is left of a broken form fails the signature
		body = []byte(form.Get("payload"))
	}
	mac := hmac.New(sha256.New, c.secret)
	mac.Write(body)
	if signature, err := hex.DecodeString(h.Get("X-Gitea-Signature")); err != nil || !hmac.Equal(signature, mac.Sum(nil)) {
		return forge.Event{}, fmt.Errorf("%w: give the webhook the secret in --gitea-webhook-secret", forge.ErrSignature)
	}

	kind := cmp.Or(h.Get("X-Gitea-Event-Type"), h.Get("X-Gitea-Event"))
	if kind != "pull_request" && kind != "pull_request_sync" && kind != "pull_request_comment" {
		return forge.Event{}, fmt.Errorf("%w: a %.50q event", forge.ErrIgnored, kind)
	}
	var p payload
	if err := json.Unmarshal(body, &p); err != nil {
		return forge.Event{}, fmt.Errorf("%w: %w", forge.ErrMalformed, err)
	}
	e := forge.Event{
		ID:   forge.PayloadEventID(body),
		Pull: forge.PullRef{Repo: forge.Repo{Host: c.Host(), Owner: p.Repository.Owner.Login, Name: p.Repository.Name}, Number: p.Pull.Number},
		User: p.Sender.Login,
	}
	switch {
	case p.Action == "" || strings.Contains(e.Pull.Repo.Owner, "/"):
		return forge.Event{}, fmt.Errorf("%w: it lacks an action or a usable owner", forge.ErrMalformed)
	case p.Action == "created" && p.IsPull:
		e.ID, e.Kind, e.Pull.Number = forge.CommentEventID(p.Comment.ID), forge.Commented, p.Issue.Number
		e.CommentID, e.Comment = p.Comment.ID, p.Comment.Body
		// In a comment's payload these are the commenter's permissions. In
		// other payloads they may be anyone's.
		e.UserCanWrite = p.Repository.Permissions.Push
	case p.Action == "opened", p.Action == "synchronized", p.Action == "edited" && (p.leftDraft() || p.Changes.Ref.From != ""):
		e.Kind, e.HeadCommit = forge.Updated, p.Pull.Head.SHA
		e.BaseBranch, e.Fork = p.Pull.Base.Ref, p.Pull.Head.RepoID != p.Pull.Base.RepoID || p.Pull.Head.Label == ""
	case p.Action == "closed":
		e.Kind = forge.Closed
	default:
		return forge.Event{}, fmt.Errorf("%w: the action %.50q of a %s event", forge.ErrIgnored, p.Action, kind)
	}
	if err := e.Validate(); err != nil {
		return forge.Event{}, err
	}
	return e, nil
}

// leftDraft reports whether an edit took one of Gitea's default
// work-in-progress prefixes off the title.
func (p *payload) leftDraft() bool {
	before := strings.ToUpper(p.Changes.Title.From)
	return !p.Pull.Draft && (strings.HasPrefix(before, "WIP:") || strings.HasPrefix(before, "[WIP]"))
}

// UnlistedStatus implements [forge.Forge].
func (*Client) UnlistedStatus() int { return http.StatusOK }
