package authz

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/policy"
)

// directory knows a writer, who is in the team Platform, and fails for "unknown".
type directory struct{}

func (directory) CanWrite(_ context.Context, e forge.Event) (bool, error) {
	if e.User == "unknown" {
		return true, errors.New("the forge failed")
	}
	return e.User == "writer", nil
}

func (directory) MemberOf(_ context.Context, _ forge.Repo, user string, _ []string) ([]string, error) {
	if user == "writer" {
		return []string{"Platform"}, nil
	}
	return nil, nil
}

func TestAuthorize(t *testing.T) {
	type change func(*Authorizer, *Request)
	var (
		by = func(user string) change {
			return func(_ *Authorizer, r *Request) { r.User, r.Comment.User = user, user }
		}
		verb     = func(v grammar.Verb) change { return func(_ *Authorizer, r *Request) { r.Invocation.Verb = v } }
		options  = func(o Options) change { return func(a *Authorizer, _ *Request) { a.Options = o } }
		pull     = func(p forge.Pull) change { return func(_ *Authorizer, r *Request) { r.Pull = p } }
		teams    = func(rules ...TeamRule) change { return func(a *Authorizer, _ *Request) { a.Teams = rules } }
		autoplan = func(_ *Authorizer, r *Request) { r.Comment, r.Autoplan = nil, true }
		help     = func(_ *Authorizer, r *Request) { r.Invocation.Reply = new(grammar.Reply) }
		guess    = func(_ *Authorizer, r *Request) { r.Invocation.Guess = true }
		owner    = func(a *Authorizer, _ *Request) { a.Policies.Owners = policy.Owners{Users: []string{"owner"}} }
		script   = func(pass bool) change {
			return func(a *Authorizer, _ *Request) {
				a.Script = func(context.Context, []string) (bool, error) { return pass, nil }
			}
		}
		closed, fork, draft = pull(forge.Pull{}), pull(forge.Pull{Open: true, Fork: true}), pull(forge.Pull{Open: true, Draft: true})
	)
	const admitted, silent = "<nil>", "passed over"
	for name, c := range map[string]struct {
		changes []change
		want    string
	}{
		"a writer":                          {nil, admitted},
		"a reader":                          {[]change{by("reader")}, "`reader` has no write access"},
		"a reader, where anyone may":        {[]change{by("reader"), options(Options{AnyCommenter: true})}, admitted},
		"an App":                            {[]change{by("renovate[bot]")}, "--trusted-bots"},
		"a reader's help":                   {[]change{by("reader"), help}, "no write access"},
		"a reader's near miss":              {[]change{by("reader"), help, guess}, silent},
		"a reader's cancel":                 {[]change{by("reader"), verb(grammar.Cancel)}, "no write access"},
		"a forge that fails":                {[]change{by("unknown")}, "the forge failed"},
		"an owner's approval":               {[]change{by("owner"), owner, verb(grammar.ApprovePolicies)}, admitted},
		"an owner's plan":                   {[]change{by("owner"), owner}, "no write access"},
		"a reader's approval":               {[]change{by("reader"), owner, verb(grammar.ApprovePolicies)}, "no write access"},
		"a plan when closed":                {[]change{closed}, "is closed; reopen it"},
		"a plan when merged":                {[]change{pull(forge.Pull{Merged: true})}, "has been merged; open a new one"},
		"unlock when closed":                {[]change{closed, verb(grammar.Unlock)}, admitted},
		"help when closed":                  {[]change{closed, help}, admitted},
		"autoplan when closed":              {[]change{closed, autoplan}, silent},
		"a fork":                            {[]change{fork}, "--allow-fork-prs"},
		"a fork's autoplan":                 {[]change{fork, autoplan}, "--allow-fork-prs"},
		"a fork, silenced":                  {[]change{fork, options(Options{SilentForks: true})}, silent},
		"a fork, allowed":                   {[]change{fork, options(Options{Forks: true})}, admitted},
		"a draft's plan":                    {[]change{draft}, admitted},
		"a draft's autoplan":                {[]change{draft, autoplan}, silent},
		"a draft's autoplan, allowed":       {[]change{draft, autoplan, options(Options{AutoplanDrafts: true})}, admitted},
		"autoplan turned off":               {[]change{autoplan, options(Options{NoAutoplan: true})}, silent},
		"a label against autoplan":          {[]change{pull(forge.Pull{Open: true, Labels: []string{"wip"}}), autoplan, options(Options{NoAutoplanLabel: "wip"})}, silent},
		"a team, in another case":           {[]change{teams(TeamRule{"platform", "plan"})}, admitted},
		"a team that may do something else": {[]change{teams(TeamRule{"platform", "apply"})}, "is in no team that may run `plan`"},
		"a rule for state":                  {[]change{teams(TeamRule{"platform", "state"}), verb(grammar.StateMove)}, admitted},
		"any team":                          {[]change{teams(TeamRule{"*", "*"})}, admitted},
		"another team":                      {[]change{teams(TeamRule{"security", "*"})}, "is in no team"},
		"another team's autoplan":           {[]change{teams(TeamRule{"security", "*"}), autoplan}, silent},
		"a script beats the rules":          {[]change{teams(TeamRule{"security", "*"}), script(true)}, admitted},
		"a script that refuses":             {[]change{teams(TeamRule{"*", "*"}), script(false)}, "`team_authz` does not let `writer`"},
	} {
		a := Authorizer{Directory: directory{}}
		r := Request{Pull: forge.Pull{Open: true}, User: "writer", Invocation: grammar.Invocation{Verb: grammar.Plan}, Comment: &forge.Event{User: "writer"}}
		for _, change := range c.changes {
			change(&a, &r)
		}
		_, err := a.Authorize(t.Context(), r)
		if !strings.Contains(fmt.Sprint(err), c.want) || errors.Is(err, ErrSilent) != (c.want == silent) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}
