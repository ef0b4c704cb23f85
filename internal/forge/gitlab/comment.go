package gitlab

import (
	"context"
	"net/http"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-tf/sluice/internal/forge"
)

// CommentLimit implements [forge.Forge]. It leaves room to fold a comment
// within GitLab's million characters.
func (c *Client) CommentLimit() int { return 999_900 }

// Comment implements [forge.Forge].
func (c *Client) Comment(ctx context.Context, ref forge.PullRef, body string) error {
	_, _, err := c.api.Notes.CreateMergeRequestNote(ref.Repo.FullName(), int64(ref.Number),
		&gitlab.CreateMergeRequestNoteOptions{Body: &body}, gitlab.WithContext(ctx))
	return failed("comment on "+ref.String(), err)
}

// OwnComments implements [forge.Forge].
func (c *Client) OwnComments(ctx context.Context, ref forge.PullRef) ([]forge.Comment, error) {
	notes, err := list("list the comments of "+ref.String(), func(page gitlab.ListOptions) ([]*gitlab.Note, *gitlab.Response, error) {
		return c.api.Notes.ListMergeRequestNotes(ref.Repo.FullName(), int64(ref.Number),
			&gitlab.ListMergeRequestNotesOptions{ListOptions: page, OrderBy: new("created_at"), Sort: new("asc")}, gitlab.WithContext(ctx))
	})
	var own []forge.Comment
	for _, note := range notes {
		if !note.System && strings.EqualFold(note.Author.Username, c.user) {
			own = append(own, forge.Comment{ID: note.ID, Body: note.Body})
		}
	}
	return own, err
}

// Hide implements [forge.Forge].
func (c *Client) Hide(ctx context.Context, ref forge.PullRef, comment forge.Comment) error {
	folded := comment.Folded()
	if folded == comment.Body {
		return nil
	}
	_, _, err := c.api.Notes.UpdateMergeRequestNote(ref.Repo.FullName(), int64(ref.Number), comment.ID,
		&gitlab.UpdateMergeRequestNoteOptions{Body: &folded}, gitlab.WithContext(ctx))
	return failed("hide a comment on "+ref.String(), err)
}

// React implements [forge.Forge].
func (c *Client) React(ctx context.Context, ref forge.PullRef, commentID int64, emoji string) error {
	project, number := ref.Repo.FullName(), int64(ref.Number)
	_, _, err := c.api.AwardEmoji.CreateMergeRequestAwardEmojiOnNote(project, number, commentID,
		&gitlab.CreateAwardEmojiOptions{Name: emoji}, gitlab.WithContext(ctx))
	if statusOf(err) == http.StatusNotFound { // which is also the answer to a repeat
		awards, _, listErr := c.api.AwardEmoji.ListMergeRequestAwardEmojiOnNote(project, number, commentID, nil, gitlab.WithContext(ctx))
		if listErr == nil && slices.ContainsFunc(awards, func(a *gitlab.AwardEmoji) bool { return a.Name == emoji }) {
			return nil
		}
	}
	return failed("react to a comment on "+ref.String(), err)
}
