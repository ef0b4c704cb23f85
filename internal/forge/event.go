package forge

import "strings"

// EventKind says what happened to a pull request.
type EventKind string

// The events that Sluice acts on.
const (
	Updated   EventKind = "updated" // opened, pushed to, given another base, or no longer a draft
	Closed    EventKind = "closed"  // merged or not
	Commented EventKind = "commented"
	Queued    EventKind = "queued" // a merge queue wants statuses for its HeadCommit
)

// Event is an authenticated webhook delivery. It is stored as JSON.
type Event struct {
	// ID is the same for every delivery of one event and differs between
	// events on one host. It comes from the signed body, so that a replay
	// under a new delivery header is still recognised.
	ID   string    `json:"id"`
	Kind EventKind `json:"kind"`
	Pull PullRef   `json:"pull"`
	User string    `json:"user"` // who caused it

	// These are of Updated. They are for fetching early: what is run is
	// decided by the pull request as the host reports it then.
	HeadCommit string `json:"head_commit,omitempty"`
	HeadPrefix string `json:"head_prefix,omitempty"` // in place of HeadCommit, from a host that abbreviates it
	BaseBranch string `json:"base_branch,omitempty"`
	Fork       bool   `json:"fork,omitempty"`

	CommentID int64  `json:"comment_id,omitempty"`
	Comment   string `json:"comment,omitempty"`
	// UserCanWrite is set by a host whose payload vouches for the commenter.
	UserCanWrite bool `json:"user_can_write,omitempty"`
}

// HasHead reports whether commit is the head that an Updated event announces.
// Use it rather than HeadCommit, which Bitbucket Cloud leaves empty.
func (e Event) HasHead(commit string) bool {
	if e.HeadPrefix != "" {
		return strings.HasPrefix(commit, e.HeadPrefix)
	}
	return commit == e.HeadCommit
}
