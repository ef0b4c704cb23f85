package gitlabtest

import (
	"net/http"
	"slices"

	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/forgetest/fakehost"
)

// The access levels of two roles.
const (
	reporter  = 20
	developer = 30
)

// accounts lists the users. An id is an index plus one.
func accounts() []string {
	return []string{forgetest.Bot, forgetest.Author, forgetest.Reviewer, forgetest.Reader}
}

func userJSON(name string) object {
	return object{"id": slices.Index(accounts(), name) + 1, "username": name, "state": "active"}
}

func listUsers(c call) {
	var users []object
	for _, name := range accounts() {
		if wanted := c.URL.Query().Get("username"); wanted == "" || wanted == name {
			users = append(users, userJSON(name))
		}
	}
	c.list(users)
}

func (c call) user() string {
	if id := c.number("user"); id >= 1 && id <= len(accounts()) {
		return accounts()[id-1]
	}
	return ""
}

func (c call) replyMember(isMember bool) {
	if !isMember {
		refuse(c.rw, http.StatusNotFound, "Not found")
		return
	}
	member := userJSON(c.user())
	member["access_level"] = reporter
	if fakehost.CanWrite(c.user()) {
		member["access_level"] = developer
	}
	c.reply(http.StatusOK, member)
}

func getProjectMember(c call) { c.replyMember(c.user() != "") }

func getGroupMember(c call) {
	c.replyMember(c.PathValue("group") == forgetest.Team && c.user() == forgetest.Reviewer)
}
