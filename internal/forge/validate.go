package forge

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// CommentEventID returns the [Event.ID] for a new comment. A comment that
// arrives through two webhooks is one event.
func CommentEventID(commentID int64) string { return fmt.Sprintf("comment-%d", commentID) }

// PullCommentEventID is [CommentEventID] for a host whose comment ids repeat
// between pull requests.
func PullCommentEventID(ref PullRef, commentID int64) string {
	return fmt.Sprintf("comment-%s#%d-%d", ref.Repo.FullName(), ref.Number, commentID)
}

// PayloadEventID returns the [Event.ID] for an event that has no identifier of
// its own.
func PayloadEventID(payload []byte) string { return fmt.Sprintf("pull-%x", sha256.Sum256(payload)) }

// Validate fails with [ErrMalformed] if the event lacks something that its
// kind needs, or holds a name that is unfit for a path or a command line.
func (e Event) Validate() error {
	if err := e.Pull.Repo.Validate(); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	switch {
	case e.Pull.Number <= 0:
		return fmt.Errorf("%w: it names no pull request", ErrMalformed)
	case e.User == "":
		return fmt.Errorf("%w: it names no user", ErrMalformed)
	case (e.Kind == Updated || e.Kind == Queued) && !IsCommit(e.HeadCommit) && !IsCommitPrefix(e.HeadPrefix):
		return fmt.Errorf("%w: the head %.80q is not a full commit id", ErrMalformed, e.HeadCommit+e.HeadPrefix)
	case e.Kind == Commented && e.CommentID <= 0:
		return fmt.Errorf("%w: the comment has no id", ErrMalformed)
	}
	return nil
}

// Validate fails unless the name, and each part of the owner between slashes,
// can serve as the name of one directory.
func (r Repo) Validate() error {
	for _, part := range append(strings.Split(r.Owner, "/"), r.Name) {
		if part == "" || part == "." || strings.Contains(part, "..") || strings.ContainsAny(part, `/\`) ||
			strings.ContainsFunc(part, unicode.IsControl) || !utf8.ValidString(part) {
			return fmt.Errorf("%.200q is not a usable repository name", r.FullName())
		}
	}
	return nil
}

// IsCommit reports whether s is a full SHA-1 or SHA-256 commit id.
func IsCommit(s string) bool { return (len(s) == 40 || len(s) == 64) && IsCommitPrefix(s) }

// IsCommitPrefix reports whether s is at least the first 12 digits of a commit id.
func IsCommitPrefix(s string) bool { return len(s) >= 12 && strings.Trim(s, "0123456789abcdef") == "" }
