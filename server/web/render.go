package web

import (
	"errors"
	"html/template"
	"io"
	"net/http"
	"strings"
	"unicode"

	"github.com/sluice-tf/sluice/server/web/internal/access"
	"github.com/sluice-tf/sluice/server/web/signin"
)

// views are the templates: the parts that all pages share, and each page's
// copy of them with its own "main".
type views struct {
	parts *template.Template
	pages map[string]*template.Template
}

func (s *Site) parseViews() (err error) {
	s.parts, err = template.New("").Funcs(template.FuncMap{
		"link": s.link,
		"asset": func(name string) (string, error) {
			v, err := version(name)
			return s.link("/static/" + name + "?v=" + v), err
		},
		"ago": ago, "capital": capital, "commas": commas, "contrast": contrastOf, "count": count, "figures": figures, "size": size,
		"hostless": hostless, "kind": kindName, "lockRoute": lockRoute, "projectRoute": projectRoute, "driftTone": driftTone, "until": until, "lower": strings.ToLower, "project": projectName, "prose": prose, "pull": pullName, "state": stateName, "runTime": runTime,
		"jobName": jobName, "outcome": outcome, "passages": passagesOf, "tone": toneOf, "timeInput": timeInput, "withQuery": withQuery,
	}).ParseFS(files, "templates/*.html")
	if err != nil {
		return err
	}
	s.pages = map[string]*template.Template{}
	for _, name := range []string{"home", "projects", "project", "job", "log", "audit", "confirm", "notice"} {
		own := template.Must(s.parts.Clone()) // which fails only once parts has run
		if s.pages[name], err = own.Parse(`{{define "main"}}{{template "` + name + `" .}}{{end}}`); err != nil {
			return err
		}
	}
	return nil
}

// link returns the address that a browser asks for to reach a route.
func (s *Site) link(route string) string { return s.prefix + route }

// frame is what surrounds a page's body.
type frame[Body any] struct {
	Name, Title, User string
	CanSignOut        bool
	Filter            typedFilter // for the links to the lists
	Body              Body
}

// render replaces the characters with which a value or a name could read as another.
func render[Data any](t *template.Template, name string, data Data) (string, error) {
	var html strings.Builder
	err := t.ExecuteTemplate(&html, name, data)
	return strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Bidi_Control, r) {
			return unicode.ReplacementChar
		}
		return r
	}, html.String()), err
}

// show answers with a whole page, or else writes nothing.
func show[Body any](s *Site, w http.ResponseWriter, r *http.Request, status int, name, title string, body Body) error {
	html, err := render(s.pages[name], "page", frame[Body]{name, title, signin.User(r), s.gate.CanSignOut(), typedFilterOf(r.URL.Query()), body})
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, html) // the client may have gone
	return nil
}

// notice answers with a few words: a page for a browser, a line for a script.
func (s *Site) notice(w http.ResponseWriter, r *http.Request, status int, title, text string) {
	body := struct {
		Title, Text string
		Home        bool
	}{title, text, s.gate.On()}
	if !wantsPage(r) || show(s, w, r, status, "notice", title, body) != nil {
		http.Error(w, strings.TrimSpace(title+". "+text), status)
	}
}

func wantsPage(r *http.Request) bool { return strings.Contains(r.Header.Get("Accept"), "text/html") }

func (s *Site) missing(w http.ResponseWriter, r *http.Request) {
	s.notice(w, r, http.StatusNotFound, "There is no such page", "Check that the whole address was copied.")
}

// refusal is an error that is the asker's to fix.
type refusal struct {
	status      int
	title, text string
}

func (r refusal) Error() string { return r.title }

// fail answers with the notice for a page's error.
func (s *Site) fail(w http.ResponseWriter, r *http.Request, err error) {
	switch refused, ok := errors.AsType[refusal](err); {
	case ok:
		s.notice(w, r, refused.status, refused.title, refused.text)
	case errors.Is(err, access.ErrNotOperator):
		s.notice(w, r, http.StatusForbidden, "Only the team's operators may do this",
			"Nothing was done. Ask one of them, or ask the platform team to add your group to the team's operators in repos.yaml.")
	case errors.Is(err, access.ErrNotAdmin):
		s.notice(w, r, http.StatusForbidden, "Only administrators may do this", "Nothing was done. The freeze holds for every team, so ask the platform team.")
	case r.Context().Err() == nil:
		s.log.Error("cannot serve a page", "route", r.Pattern, "error", err)
		s.notice(w, r, http.StatusInternalServerError, "Something went wrong", "Try again. The server's log has the cause.")
	}
}
