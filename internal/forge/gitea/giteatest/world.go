// Package giteatest runs a real Gitea on loopback as a [forgetest.World].
package giteatest

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-tf/sluice/internal/forge/forgetest"
)

// Admin administers the site and owns every organisation.
const Admin = "site-admin"

// Password signs any account in.
const Password = "sluice-demo"

// World is a running Gitea.
type World struct {
	URL   string // where a browser finds it
	Token string // the access token of [forgetest.Bot]

	dir    string
	server *server

	mu     sync.Mutex // guards what follows, and the repositories in which commits are made
	owners map[string]bool
	forks  map[string]int // how many pull requests came from a fork, by the fork's name
}

var _ forgetest.World = (*World)(nil)

// Start runs the gitea that is on PATH, with its data in dir. The context
// bounds only the start: Gitea runs until [World.Stop].
func Start(ctx context.Context, dir string) (*World, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s, err := startServer(ctx, filepath.Join(dir, "gitea"))
	if err != nil {
		return nil, err
	}
	w := &World{URL: s.url, dir: dir, server: s, owners: map[string]bool{}, forks: map[string]int{}}
	if err := w.createAccounts(ctx); err != nil {
		w.Stop()
		return nil, fmt.Errorf("cannot create the accounts on Gitea: %w", err)
	}
	return w, nil
}

func (w *World) createAccounts(ctx context.Context) error {
	out, err := w.server.command(ctx, "admin", "user", "create", "--admin", "--must-change-password=false",
		"--username", Admin, "--password", Password, "--email", Admin+"@example.com").CombinedOutput()
	if err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	for _, user := range []string{forgetest.Bot, forgetest.Author, forgetest.Reviewer, forgetest.Reader} {
		if err := w.CreateUser(user); err != nil {
			return err
		}
	}
	// These are the scopes that docs/gitea.md asks for.
	token, _, err := w.As(forgetest.Bot).CreateAccessToken(gitea.CreateAccessTokenOption{
		Name:   "sluice",
		Scopes: []gitea.AccessTokenScope{"write:repository", "write:issue", "read:organization"},
	})
	if err != nil {
		return err
	}
	w.Token = token.Token
	return nil
}

// Stop ends Gitea. Its data stays in the directory.
func (w *World) Stop() { w.server.stop() }

// Flags implements [forgetest.World].
func (w *World) Flags() []string {
	return []string{
		"--gitea-base-url=" + w.URL,
		"--gitea-user=" + forgetest.Bot,
		"--gitea-token=" + w.Token,
		"--gitea-webhook-secret=" + forgetest.Secret,
	}
}

// Env implements [forgetest.World]. Gitea speaks plain HTTP, so it is empty.
func (w *World) Env() []string { return nil }

// As returns Gitea's API as one account sees it.
func (w *World) As(user string) *gitea.Client {
	api, err := gitea.NewClient(w.URL, gitea.SetBasicAuth(user, Password), gitea.SetGiteaVersion(""))
	if err != nil {
		panic(err) // neither option can fail
	}
	return api
}

// CreateUser adds an account that has access to nothing.
func (w *World) CreateUser(name string) error {
	_, _, err := w.As(Admin).AdminCreateUser(gitea.CreateUserOption{
		Username: name, Email: name + "@example.com", Password: Password, MustChangePassword: new(false),
	})
	return err
}

// createOwner makes an organisation whose teams give each account its access.
func (w *World) createOwner(name string) error {
	admin := w.As(Admin)
	if _, _, err := admin.CreateOrg(gitea.CreateOrgOption{Name: name}); err != nil {
		return err
	}
	for _, t := range []struct {
		name    string
		access  gitea.AccessMode
		members []string
	}{
		{"writers", gitea.AccessModeWrite, []string{forgetest.Bot, forgetest.Author, forgetest.Reviewer}},
		{"readers", gitea.AccessModeRead, []string{forgetest.Reader}},
		// Gitea shows a team's members only to its members, hence Bot.
		{forgetest.Team, gitea.AccessModeRead, []string{forgetest.Bot, forgetest.Reviewer}},
	} {
		team, _, err := admin.CreateTeam(name, gitea.CreateTeamOption{
			Name: t.name, Permission: t.access, IncludesAllRepositories: true,
			Units: []gitea.RepoUnitType{gitea.RepoUnitCode, gitea.RepoUnitIssues, gitea.RepoUnitPulls},
		})
		if err != nil {
			return err
		}
		for _, member := range t.members {
			if _, err := admin.AddTeamMember(team.ID, member); err != nil {
				return err
			}
		}
	}
	return nil
}
