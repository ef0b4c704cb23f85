package giteatest

import (
	"fmt"
	"path/filepath"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
)

// CreateRepo implements [forgetest.World].
func (w *World) CreateRepo(owner, name string, files forgetest.Files, hookURL string) (forge.Repo, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	repo := forge.Repo{Host: w.host(), Owner: owner, Name: name}
	if !w.owners[owner] {
		if err := w.createOwner(owner); err != nil {
			return repo, fmt.Errorf("cannot create the organisation %s: %w", owner, err)
		}
		w.owners[owner] = true
	}
	admin := w.As(Admin)
	if _, _, err := admin.CreateOrgRepo(owner, gitea.CreateRepoOption{Name: name, Private: true, DefaultBranch: "main"}); err != nil {
		return repo, fmt.Errorf("cannot create %s: %w", repo.FullName(), err)
	}
	if _, err := forgetest.InitGit(string(w.clone(repo))); err != nil {
		return repo, err
	}
	if _, err := w.push(repo, repo, forgetest.Author, "refs/heads/main", files); err != nil {
		return repo, err
	}
	if hookURL == "" {
		return repo, nil
	}
	_, _, err := admin.CreateRepoHook(owner, name, gitea.CreateHookOption{
		Type: gitea.HookTypeGitea, Active: true,
		Events: []string{"pull_request", "issue_comment"},
		Config: map[string]string{"url": hookURL, "content_type": "json", "secret": forgetest.Secret},
	})
	return repo, err
}

// Push implements [forgetest.World].
func (w *World) Push(repo forge.Repo, branch string, files forgetest.Files) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.fetch(repo); err != nil {
		return "", err
	}
	return w.push(repo, repo, forgetest.Author, "refs/heads/"+branch, files)
}

// OpenForkPull implements [forgetest.World].
func (w *World) OpenForkPull(repo forge.Repo, files forgetest.Files) (forge.PullRef, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	fork := forge.Repo{Host: repo.Host, Owner: forgetest.Reader, Name: repo.Owner + "-" + repo.Name}
	if w.forks[fork.Name] == 0 {
		if _, _, err := w.As(forgetest.Reader).CreateFork(repo.Owner, repo.Name, gitea.CreateForkOption{Name: &fork.Name}); err != nil {
			return forge.PullRef{}, fmt.Errorf("cannot fork %s: %w", repo.FullName(), err)
		}
	}
	w.forks[fork.Name]++
	branch := fmt.Sprintf("patch-%d", w.forks[fork.Name])
	if err := w.fetch(repo); err != nil {
		return forge.PullRef{}, err
	}
	if _, err := w.push(repo, fork, forgetest.Reader, "refs/heads/"+branch, files); err != nil {
		return forge.PullRef{}, err
	}
	return w.open(repo, forgetest.Reader, forgetest.Reader+":"+branch)
}

// OpenAGitPull has Reader open a pull request with neither a fork nor a
// branch, by pushing to refs/for/main. The webhook tells its number.
func (w *World) OpenAGitPull(repo forge.Repo, topic string, files forgetest.Files) (commit string, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.fetch(repo); err != nil {
		return "", err
	}
	return w.push(repo, repo, forgetest.Reader, "refs/for/main/"+topic, files)
}

// RequireChecks implements [forgetest.World].
func (w *World) RequireChecks(repo forge.Repo, contexts ...string) error {
	admin := w.As(Admin)
	_, _ = admin.DeleteBranchProtection(repo.Owner, repo.Name, "main") // there may be none
	_, _, err := admin.CreateBranchProtection(repo.Owner, repo.Name, gitea.CreateBranchProtectionOption{
		RuleName: "main", EnablePush: true, EnableStatusCheck: true, StatusCheckContexts: contexts,
	})
	return err
}

// SetStatus implements [forgetest.World].
func (w *World) SetStatus(repo forge.Repo, s forge.Status) error {
	_, _, err := w.As(Admin).CreateStatus(repo.Owner, repo.Name, s.Commit, gitea.CreateStatusOption{
		State: gitea.StatusState(s.State), Context: s.Context, Description: s.Description, TargetURL: s.URL,
	})
	return err
}

// Statuses implements [forgetest.World].
func (w *World) Statuses(repo forge.Repo, commit string) (map[string]forge.Status, error) {
	statuses, newest := map[string]forge.Status{}, map[string]int64{}
	for page := 1; ; page++ {
		list, _, err := w.As(Admin).ListStatuses(repo.Owner, repo.Name, commit,
			gitea.ListStatusesOption{ListOptions: gitea.ListOptions{Page: page, PageSize: 50}})
		if err != nil || len(list) == 0 {
			return statuses, err
		}
		for _, s := range list {
			if s.ID > newest[s.Context] {
				newest[s.Context] = s.ID
				statuses[s.Context] = forge.Status{
					Commit: commit, Context: s.Context, State: forge.State(s.State), Description: s.Description, URL: s.TargetURL,
				}
			}
		}
	}
}

func (w *World) host() string { return strings.TrimPrefix(w.URL, "http://") }

// clone returns the copy of repo in which its commits are made.
func (w *World) clone(repo forge.Repo) forgetest.Git {
	return forgetest.Git(filepath.Join(w.dir, "clones", repo.Owner, repo.Name))
}

func (w *World) gitURL(repo forge.Repo, user string) string {
	return fmt.Sprintf("http://%s:%s@%s/%s.git", user, Password, w.host(), repo.FullName())
}

// fetch brings the clone up to date, since a merge moves main and may delete a branch.
func (w *World) fetch(repo forge.Repo) error {
	_, err := w.clone(repo).Run("fetch", "--prune", "--no-auto-gc", w.gitURL(repo, forgetest.Author), "+refs/heads/*:refs/heads/*")
	return err
}

// push commits files in the clone of repo and sends them to target as user.
func (w *World) push(repo, target forge.Repo, user, ref string, files forgetest.Files) (string, error) {
	commit, err := w.clone(repo).Commit(ref, files)
	if err != nil {
		return "", err
	}
	_, err = w.clone(repo).Run("push", w.gitURL(target, user), commit+":"+ref)
	return commit, err
}
