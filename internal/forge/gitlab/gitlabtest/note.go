package gitlabtest

import (
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/forgetest/fakehost"
)

func noteJSON(n *fakehost.Comment) object {
	return object{"id": n.ID, "body": n.Body, "author": userJSON(n.User), "system": false}
}

// listNotes starts with a note such as GitLab writes in a user's name.
func listNotes(c call) {
	notes := []object{{"id": 0, "body": "mentioned in issue #1", "author": userJSON(forgetest.Bot), "system": true}}
	for _, n := range c.pull.Comments {
		notes = append(notes, noteJSON(n))
	}
	if c.URL.Query().Get("sort") != "asc" {
		slices.Reverse(notes)
	}
	c.list(notes)
}

// noteBody reads the text of a note, or refuses the request.
func (c call) noteBody() (body string, ok bool) {
	var req struct{ Body string }
	switch {
	case !c.decode(&req):
	case strings.TrimSpace(req.Body) == "":
		refuse(c.rw, http.StatusBadRequest, `Bad request - Note {:note=>["can't be blank"]}`)
	case utf8.RuneCountInString(req.Body) > 1_000_000:
		refuse(c.rw, http.StatusBadRequest, `Bad request - Note {:note=>["is too long (maximum is 1000000 characters)"]}`)
	default:
		return req.Body, true
	}
	return "", false
}

func createNote(c call) {
	if body, ok := c.noteBody(); ok {
		c.reply(http.StatusCreated, noteJSON(c.pull.AddComment(forgetest.Bot, body)))
	}
}

func onNote(handle func(call, *fakehost.Comment)) func(call) {
	return func(c call) {
		i := slices.IndexFunc(c.pull.Comments, func(n *fakehost.Comment) bool { return n.ID == int64(c.number("note")) })
		if i < 0 {
			refuse(c.rw, http.StatusNotFound, "Not found")
			return
		}
		handle(c, c.pull.Comments[i])
	}
}

func updateNote(c call, n *fakehost.Comment) {
	if n.User != forgetest.Bot {
		refuse(c.rw, http.StatusForbidden, "Forbidden")
	} else if body, ok := c.noteBody(); ok {
		n.Body = body
		c.reply(http.StatusOK, noteJSON(n))
	}
}

func listAwards(c call, n *fakehost.Comment) {
	var awards []object
	for _, name := range n.Reactions {
		awards = append(awards, object{"name": name, "user": userJSON(forgetest.Bot)})
	}
	c.list(awards)
}

func createAward(c call, n *fakehost.Comment) {
	var req struct{ Name string }
	switch {
	case !c.decode(&req):
	case slices.Contains(n.Reactions, req.Name):
		refuse(c.rw, http.StatusNotFound, "Award Emoji Name has already been taken Not Found")
	default:
		n.Reactions = append(n.Reactions, req.Name)
		c.reply(http.StatusCreated, object{"name": req.Name})
	}
}
