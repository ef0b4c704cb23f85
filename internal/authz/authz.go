// Package authz decides who may run which command on which pull request, and
// whether a project's requirements are met. It starts no process.
package authz

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/policy"
)

// Options are the server's flags that bear on admission. docs/flags.md explains each.
type Options struct {
	Allowlist    config.Allowlist
	AnyCommenter bool
	Forks        bool
	SilentForks  bool

	NoAutoplan      bool
	NoAutoplanLabel string
	AutoplanDrafts  bool
}

// ErrSilent marks a refusal that gets no reply.
var ErrSilent = errors.New("passed over")

// Silent returns an [ErrSilent] with its reason, for the log.
func Silent(reason string) error { return fmt.Errorf("%w: %s", ErrSilent, reason) }

// ErrNotAllowed is a repository that --repo-allowlist does not name.
var ErrNotAllowed = errors.New("this repository is not in the server's --repo-allowlist")

// Directory is what a forge knows of its users.
type Directory interface {
	CanWrite(ctx context.Context, comment forge.Event) (bool, error)
	MemberOf(ctx context.Context, repo forge.Repo, user string, candidates []string) ([]string, error)
}

// Authorizer applies the rules of one forge.
type Authorizer struct {
	Options
	Directory Directory
	Teams     []TeamRule
	Policies  policy.Config
	// Script, if not nil, decides in place of Teams. It runs team_authz.
	Script func(ctx context.Context, teams []string) (pass bool, err error)
}

// Request is someone's wish to run a command on a pull request.
type Request struct {
	Pull       forge.Pull
	User       string
	Invocation grammar.Invocation
	// Comment is the comment that asked for it, if one did.
	Comment *forge.Event
	// Autoplan is set if nobody asked: there is then nobody to tell of a refusal.
	Autoplan bool
	// AwaitsApply is set if the pull request is merged, and is applied only after that.
	AwaitsApply bool
}

// Authorize returns why a request may not run. If it may, it returns the
// user's teams, as far as they had to be looked up.
func (a Authorizer) Authorize(ctx context.Context, r Request) (teams []string, err error) {
	if r.Autoplan {
		if err := a.checkAutoplan(r.Pull); err != nil {
			return nil, err
		}
	}
	if err := a.checkWriteAccess(ctx, r); err != nil || r.Invocation.Reply != nil {
		return nil, err
	}
	if verb := r.Invocation.Verb; verb != grammar.Unlock && verb != grammar.Cancel && !r.AwaitsApply {
		if err := a.checkPull(r.Pull); err != nil {
			return nil, err
		}
	}
	return a.checkTeams(ctx, r)
}

// Labelled reports whether a pull request has the label that a flag names, if that names one.
func Labelled(pull forge.Pull, label string) bool {
	return label != "" && slices.Contains(pull.Labels, label)
}

func (a Authorizer) checkAutoplan(pull forge.Pull) error {
	switch {
	case a.NoAutoplan:
		return Silent("autoplan is off")
	case !pull.Open:
		return Silent("the pull request is closed")
	case pull.Draft && !a.AutoplanDrafts:
		return Silent("the pull request is a draft")
	case Labelled(pull, a.NoAutoplanLabel):
		return Silent("a label turns autoplan off")
	}
	return nil
}

// checkPull says why a pull request's code may not be run.
func (a Authorizer) checkPull(pull forge.Pull) error {
	switch {
	case pull.Merged:
		return errors.New("the pull request has been merged; open a new one")
	case !pull.Open:
		return errors.New("the pull request is closed; reopen it, or open another")
	case !pull.Fork || a.Forks:
		return nil
	case a.SilentForks:
		return Silent("the pull request is from a fork")
	}
	return errors.New("this server does not run pull requests from a fork; push the branch to the repository itself, or ask the platform team for `--allow-fork-prs`")
}

func (a Authorizer) checkWriteAccess(ctx context.Context, r Request) error {
	if a.AnyCommenter || r.Comment == nil {
		return nil
	}
	can, err := a.Directory.CanWrite(ctx, *r.Comment)
	switch {
	case can && err == nil:
		return nil
	case r.Invocation.Guess:
		return Silent("the commenter has no write access")
	case err != nil:
		return err
	case r.Invocation.Verb == grammar.ApprovePolicies: // the policies' owners need not have write access to every team's repository
		by, err := a.Approver(ctx, r.Pull, r.User)
		if err != nil || a.Policies.OwnedBy(by) {
			return err
		}
	}
	if strings.HasSuffix(r.User, "[bot]") {
		return fmt.Errorf("`%s` has no write access, as no GitHub App has; the platform team can name it in `--trusted-bots`", r.User)
	}
	return fmt.Errorf("`%s` has no write access to this repository; ask someone who has to comment", r.User)
}

// Approver describes a user as the rules for approving policies see them.
func (a Authorizer) Approver(ctx context.Context, pull forge.Pull, user string) (by policy.Approver, err error) {
	by = policy.Approver{User: user, Author: strings.EqualFold(user, pull.Author)}
	if owners := a.Policies.Teams(); len(owners) > 0 {
		by.Teams, err = a.Directory.MemberOf(ctx, pull.Repo, user, owners)
	}
	return by, err
}
