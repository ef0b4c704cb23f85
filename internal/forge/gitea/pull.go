package gitea

import (
	"context"
	"errors"
	"fmt"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-tf/sluice/internal/forge"
)

// Pull implements [forge.Forge].
func (c *Client) Pull(ctx context.Context, ref forge.PullRef) (forge.Pull, error) {
	pr, err := c.pull(ctx, ref)
	if err != nil {
		return forge.Pull{}, err
	}
	p := forge.Pull{
		PullRef:    ref,
		URL:        pr.HTMLURL,
		Author:     login(pr.Poster),
		Body:       pr.Body,
		BaseBranch: pr.Base.Ref,
		HeadBranch: pr.Head.Ref,
		HeadCommit: pr.Head.Sha,
		Open:       pr.State == gitea.StateOpen,
		Draft:      pr.Draft,
		// Any reader can open an AGit pull request. Its head is in the base
		// repository too, but has no branch and so no name.
		Fork: pr.Head.Repository == nil || pr.Head.RepoID != pr.Base.RepoID || pr.Head.Name == "",
	}
	if pr.Head.Name != "" {
		p.HeadBranch = pr.Head.Name // Ref turns into refs/pull/N/head once the branch is deleted
	}
	if head := pr.Head.Repository; head != nil {
		p.HeadRepo = forge.Repo{Host: c.Host(), Owner: login(head.Owner), Name: head.Name}
	}
	for _, label := range pr.Labels {
		p.Labels = append(p.Labels, label.Name)
	}
	return p, nil
}

func (c *Client) pull(ctx context.Context, ref forge.PullRef) (*gitea.PullRequest, error) {
	pr, resp, err := c.api(ctx).GetPullRequest(ref.Repo.Owner, ref.Repo.Name, int64(ref.Number))
	if err == nil && (pr.Base == nil || pr.Head == nil || (pr.State == gitea.StateOpen && !forge.IsCommit(pr.Head.Sha))) {
		err = errors.New("Gitea names no head commit")
	}
	return pr, failed("read "+ref.String(), resp, err)
}

// ChangedFiles implements [forge.Forge].
func (c *Client) ChangedFiles(ctx context.Context, ref forge.PullRef) ([]string, error) {
	files, total, err := list(c, "list the changed files of "+ref.String(), func(page gitea.ListOptions) ([]*gitea.ChangedFile, *gitea.Response, error) {
		return c.api(ctx).ListPullRequestFiles(ref.Repo.Owner, ref.Repo.Name, int64(ref.Number), gitea.ListPullRequestFilesOptions{ListOptions: page})
	})
	if err != nil {
		return nil, err
	}
	if len(files) < total {
		return nil, fmt.Errorf("%w: Gitea lists %d of %d", forge.ErrTruncated, len(files), total)
	}
	var paths []string
	for _, f := range files {
		paths = append(paths, f.Filename)
		if f.PreviousFilename != "" && f.PreviousFilename != f.Filename {
			paths = append(paths, f.PreviousFilename)
		}
	}
	return paths, nil
}
