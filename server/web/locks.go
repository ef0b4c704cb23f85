package web

import (
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/server/web/internal/access"
)

// lockID is Atlantis's name for a lock. It has no host, and a directory and a
// project's name may both hold slashes, so two locks can have one.
func lockID(l store.Lock) string {
	return strings.TrimSuffix(strings.Join([]string{l.Repo, l.Dir, l.Workspace, l.Name}, "/"), "/")
}

// holding tells a lock from others of its id, and from itself once it has changed hands.
func holding(l store.Lock) string { return l.Ref().String() + " " + l.Workspace + " " + l.Dir }

// lockRoute takes the query of the home page to return to.
func lockRoute(l store.Lock, back string) string {
	return withQuery("/lock", "id", url.QueryEscape(lockID(l)), "held", holding(l), "back", back)
}

// lockToRelease returns the lock that a request names, if its sender may release it.
func lockToRelease(r *http.Request, scope *access.Scope) (store.Lock, error) {
	id, held := r.URL.Query().Get("id"), r.URL.Query().Get("held")
	if id == "" {
		return store.Lock{}, refusal{http.StatusBadRequest, "No lock is named", "Give ?id=owner/repo/dir/workspace, and then /name if the project has one."}
	}
	if !strings.Contains(id, "/") { // links encode it twice, and scripts once or twice
		id, _ = url.QueryUnescape(id)
	}
	locks, err := scope.Locks(r.Context())
	if err != nil {
		return store.Lock{}, err
	}
	locks = slices.DeleteFunc(locks, func(l store.Lock) bool { return lockID(l) != strings.TrimSuffix(id, "/") })
	if len(locks) == 0 {
		return store.Lock{}, refusal{http.StatusNotFound, "There is no such lock", "It may have been released already."}
	}
	switch locks = slices.DeleteFunc(locks, func(l store.Lock) bool { return held != "" && held != holding(l) }); len(locks) {
	case 0:
		return store.Lock{}, refusal{http.StatusConflict, "This lock has changed hands", "Nothing was done. Another pull request holds it now."}
	case 1:
		return locks[0], scope.CheckRelease(locks[0])
	}
	return store.Lock{}, refusal{http.StatusConflict, "Several locks have this id", "Nothing was done. Choose one on the activity page."}
}

func (s *Site) askRelease(w http.ResponseWriter, r *http.Request, scope *access.Scope) error {
	l, err := lockToRelease(r, scope)
	if err != nil {
		return err
	}
	if l.ReleasingBy != "" {
		return refusal{http.StatusConflict, "This lock is being released", l.ReleasingBy + " has asked for that. It happens when the pull request's earlier commands have ended."}
	}
	c := confirmation{
		Question: "Release this lock?", Button: "Release the lock", Target: s.link(lockRoute(l, r.URL.Query().Get("back"))),
		Effect: "Its plan is discarded, and the pull request gets a comment that says so. Any command that it has begun or queued ends first.",
		Facts: []fact{
			{"Project", l.Name, ""}, {"Directory", l.Dir, ""}, {"Workspace", l.Workspace, ""},
			{"Held by", pullName(l.Repo, l.Pull), l.PullURL}, {"Taken", ago(l.TakenAt) + ", by " + l.User, ""},
		},
	}
	if len(l.Waiters) > 0 {
		c.Facts = append(c.Facts, fact{"Next in line", pullName(l.Repo, l.Waiters[0].Pull), l.Waiters[0].PullURL})
		c.Effect += " The next in line takes the lock and is planned."
	}
	return s.ask(w, r, c)
}

func (s *Site) release(w http.ResponseWriter, r *http.Request, scope *access.Scope) error {
	l, err := lockToRelease(r, scope)
	if _, gone := errors.AsType[refusal](err); gone && wantsPage(r) && r.Method == http.MethodPost && r.URL.Query().Has("held") {
		return s.done(w, r, nil, "") // as after a second click: that holder has the lock no more, which is what was asked
	} else if err != nil {
		return err
	}
	return s.done(w, r, scope.ReleaseLock(r.Context(), l), "Releasing the lock "+lockID(l)+".")
}
