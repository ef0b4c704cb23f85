package gitlab

import (
	"context"
	"net/http"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-tf/sluice/internal/forge"
)

const active = "active"

// CanWrite implements [forge.Forge]. It takes the role Developer or above.
func (c *Client) CanWrite(ctx context.Context, comment forge.Event) (bool, error) {
	id, err := c.userID(ctx, comment.User)
	if err != nil || id == 0 {
		return false, err
	}
	return c.isDeveloper(ctx, comment.Pull.Repo, id)
}

func (c *Client) isDeveloper(ctx context.Context, repo forge.Repo, userID int64) (bool, error) {
	member, _, err := c.api.ProjectMembers.GetInheritedProjectMember(repo.FullName(), userID, gitlab.WithContext(ctx))
	if statusOf(err) == http.StatusNotFound {
		return false, nil
	} else if err != nil {
		return false, failed("read a member of "+repo.ID(), err)
	}
	return member.State == active && member.AccessLevel >= gitlab.DeveloperPermissions, nil
}

// MemberOf implements [forge.Forge] by checking the candidates, which are the
// full paths of groups. Only direct members count: GitLab hands membership down
// from a parent, which would let the wider group stand in for the narrower.
func (c *Client) MemberOf(ctx context.Context, _ forge.Repo, user string, candidates []string) ([]string, error) {
	id, err := c.userID(ctx, user)
	if err != nil || id == 0 {
		return nil, err
	}
	var groups []string
	for _, group := range candidates {
		member, _, err := c.api.GroupMembers.GetGroupMember(group, id, gitlab.WithContext(ctx))
		if err != nil && statusOf(err) != http.StatusNotFound {
			return nil, failed("read the group "+group, err)
		}
		if err == nil && member.State == active {
			groups = append(groups, group)
		}
	}
	return groups, nil
}

// userID returns 0 if there is no such user.
func (c *Client) userID(ctx context.Context, name string) (int64, error) {
	users, _, err := c.api.Users.ListUsers(&gitlab.ListUsersOptions{Username: &name}, gitlab.WithContext(ctx))
	if err != nil || len(users) != 1 || name == "" {
		return 0, failed("look up the user "+name, err)
	}
	return users[0].ID, nil
}
