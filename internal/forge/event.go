package forge

// EventKind says what happened to a pull request.
type EventKind string

// The events that Sluice acts on.
const (
	Updated   EventKind = "updated" // opened, pushed to, or no longer a draft
	Closed    EventKind = "closed"  // merged or not
	Commented EventKind = "commented"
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

	HeadCommit string `json:"head_commit,omitempty"` // Updated only

	CommentID int64  `json:"comment_id,omitempty"`
	Comment   string `json:"comment,omitempty"`
	// UserCanWrite is set by a host whose payload vouches for the commenter.
	UserCanWrite bool `json:"user_can_write,omitempty"`
}
