package githubtest

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/forgetest/fakehost"
)

func userJSON(login string) object {
	if strings.HasSuffix(login, "[bot]") {
		return object{"login": login, "type": "Bot"}
	}
	return object{"login": login, "type": "User"}
}

func repoJSON(r *fakehost.Repo) object {
	return object{
		"id": r.Serial, "name": r.Name, "full_name": r.FullName(), "owner": userJSON(r.Owner), "private": true,
		"default_branch": "main", "clone_url": "https://" + r.Host + "/" + r.FullName() + ".git",
	}
}

func (w *World) getRepo(c call) {
	repo, s := repoJSON(c.repo), w.settingsOf(c.repo)
	repo["allow_merge_commit"], repo["allow_rebase_merge"], repo["allow_squash_merge"] = s.allows("merge"), s.allows("rebase"), s.allows("squash")
	c.reply(http.StatusOK, repo)
}

func getPermission(c call) {
	user, permission := c.PathValue("user"), "none"
	switch {
	case fakehost.CanWrite(user):
		permission = "write"
	case user == forgetest.Reader:
		permission = "read"
	case !strings.HasSuffix(user, "[bot]"):
		refuse(c.rw, http.StatusNotFound, user+" is not a user")
		return
	}
	c.reply(http.StatusOK, object{"permission": permission, "role_name": permission, "user": userJSON(user)})
}

func compare(c call) {
	base, head, _ := strings.Cut(c.PathValue("range"), "...")
	if base, head = c.repo.Git.Resolve(base), c.repo.Git.Resolve(head); base == "" || head == "" {
		notFound(c.rw)
		return
	}
	commits := []object{}
	for _, sha := range missingFrom(c.repo, base, head) {
		commits = append(commits, object{"sha": sha, "commit": object{"verification": object{"verified": false, "reason": "unsigned"}}})
	}
	c.reply(http.StatusOK, object{"behind_by": len(missingFrom(c.repo, head, base)), "total_commits": len(commits), "commits": commits})
}

// missingFrom lists the commits that tip has and base lacks.
func missingFrom(r *fakehost.Repo, base, tip string) []string {
	out, _ := r.Git.Run("rev-list", base+".."+tip) // both are known to exist
	return strings.Fields(out)
}

func deleteBranch(c call) {
	if !c.repo.DeleteBranch(c.PathValue("branch")) {
		refuse(c.rw, http.StatusUnprocessableEntity, "Reference does not exist")
		return
	}
	c.rw.WriteHeader(http.StatusNoContent)
}

func createStatus(c call) {
	var s struct {
		State, Context, Description string
		URL                         string `json:"target_url"`
	}
	if !c.decode(&s) {
		return
	}
	commit, earlier := c.PathValue("commit"), 0
	for _, other := range c.repo.Statuses[commit] {
		if other.Context == s.Context {
			earlier++
		}
	}
	switch {
	case c.repo.Git.Resolve(commit) != commit:
		refuse(c.rw, http.StatusUnprocessableEntity, "No commit found for SHA: "+commit)
	case !slices.Contains([]string{"error", "failure", "pending", "success"}, s.State):
		invalid(c.rw, "Status", "state", "state is not included in the list")
	case utf8.RuneCountInString(s.Description) > 140:
		invalid(c.rw, "Status", "description", "description is too long (maximum is 140 characters)")
	case strings.ContainsFunc(s.Description, func(r rune) bool { return r > 0xFFFF }):
		invalid(c.rw, "Status", "description", "description doesn't accept 4-byte Unicode")
	case utf8.RuneCountInString(s.Context) > 255:
		invalid(c.rw, "Status", "context", "context is too long (maximum is 255 characters)")
	case s.URL != "" && !strings.HasPrefix(s.URL, "http://") && !strings.HasPrefix(s.URL, "https://"):
		invalid(c.rw, "Status", "target_url", "target_url must use http(s) scheme")
	case earlier >= 1000:
		invalid(c.rw, "Status", "context", "This SHA and context has reached the maximum number of statuses.")
	default:
		c.repo.AddStatus(c.who.login, forge.Status{Commit: commit, Context: s.Context, State: forge.State(s.State), Description: s.Description, URL: s.URL})
		c.reply(http.StatusCreated, statusJSON(c.repo.Newest(commit)[s.Context]))
	}
}

func listStatuses(c call) {
	var statuses []object
	for _, s := range slices.Backward(c.repo.Statuses[c.PathValue("commit")]) {
		statuses = append(statuses, statusJSON(s))
	}
	c.list(statuses)
}

func statusJSON(s fakehost.Status) object {
	return object{
		"id": s.ID, "node_id": "SC_" + strconv.FormatInt(s.ID, 10), "creator": userJSON(s.User),
		"state": s.State, "context": s.Context, "description": s.Description, "target_url": s.URL,
	}
}
